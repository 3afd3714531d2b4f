"""Fit the rich model by reweighted least squares, with class differences shrunk towards none."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from sdeclass.classifiers.motion import tails
from sdeclass.classifiers.motion.history import History
from sdeclass.classifiers.motion.past import Past, squares
from sdeclass.classifiers.motion.rich import RichModel, shock_log_density, whitened
from sdeclass.classifiers.motion.symptoms import spread_differences
from sdeclass.paths import Steps

_ROUNDS = 4
_MOST_LEVEL = 12.0


class _Regression(NamedTuple):
    """How to get every class's slopes and σ from its Gram matrix of inputs and velocities."""

    group: np.ndarray
    isotropic: bool
    per_class: bool | None

    def solve(
        self, grams: np.ndarray, counts: np.ndarray, roots: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, bool]:
        """New slopes and roots, given the last `roots`; and whether the roots differ."""
        d = roots.shape[1]
        grams = _over_rotations(grams, d) if self.isotropic else grams
        slopes = _slopes(grams, counts, roots, self.group)
        residual = np.concatenate([-slopes, np.broadcast_to(np.eye(d), roots.shape)], axis=2)
        return slopes, *_roots(residual @ grams @ residual.mT, counts, self.per_class)


def fit_rich(
    steps: Steps,
    usable: np.ndarray,
    codes: np.ndarray,
    fold: np.ndarray,
    history: History,
    *,
    heavy_tails: bool | None,
    per_class: bool | None,
) -> tuple[RichModel, np.ndarray]:
    """The model, and each step's `(n, K)` log-densities under a fit that left out its fold.

    `codes` and `fold` have one entry per step.
    """
    groups, noise = history.inputs(steps, Past(steps.number))
    ticks, (n, d) = steps.dt / history.tick, steps.dx.shape
    rows = np.vstack([*groups, steps.dx.T / history.scale[:, None] / ticks]) * np.sqrt(ticks)
    group = np.repeat(np.arange(len(groups)), [len(inputs) for inputs in groups])
    regression = _Regression(group, history.isotropic, per_class)

    # In order of class and fold, every Gram matrix is of one slice.
    n_classes, n_folds = codes.max() + 1, fold.max() + 1
    cell = codes * n_folds + fold
    order = np.flatnonzero(usable)[np.argsort(cell[usable], kind="stable")]
    counts = np.bincount(cell[usable], minlength=n_classes * n_folds).reshape(n_classes, n_folds)
    grain = _grain(steps.dx / history.scale, history.floor)
    model, grams = _reweight(
        rows.take(order, 1), noise.take(order, 1), counts, grain, regression, history, heavy_tails
    )

    rows *= np.exp(-np.clip(model.volatility @ noise, model.levels[0], model.levels[2]) / 2)
    regression, held_out = regression._replace(per_class=model.per_class), np.empty((n, n_classes))
    for f in range(n_folds):
        rest = np.arange(n_folds) != f
        slopes, roots, _ = regression.solve(
            grams[:, rest].sum(1), counts[:, rest].sum(1), model.roots
        )
        for part in np.array_split(np.flatnonzero(fold == f), n * n_classes * d // 2**22 + 1):
            shocks = whitened(rows.take(part, 1), slopes, roots)
            held_out[part] = shock_log_density(shocks, roots, model.degrees)
    return model, held_out


def _reweight(
    rows: np.ndarray,
    noise: np.ndarray,
    counts: np.ndarray,
    grain: float,
    regression: _Regression,
    history: History,
    heavy_tails: bool | None,
) -> tuple[RichModel, np.ndarray]:
    """Alternate between the regression and the noise levels and tails that weight it."""
    d, n_steps = len(history.scale), counts.sum(axis=1)
    roots, volatility = np.tile(np.eye(d), (len(counts), 1, 1)), np.zeros(len(noise))
    information = noise @ noise.T + np.eye(len(noise))
    weight, level, degrees = np.ones(rows.shape[1]), np.zeros(rows.shape[1]), np.inf
    by_class = np.split(rows, np.cumsum(n_steps)[:-1], axis=1)
    for round_ in range(_ROUNDS):
        grams = _grams(rows, weight * np.exp(-level), counts, grain, d)
        slopes, roots, differ = regression.solve(grams.sum(axis=1), n_steps, roots)
        if round_ == _ROUNDS - 1:
            break
        size = np.concatenate(
            [squares(whitened(*own)) for own in zip(by_class, slopes, roots, strict=True)]
        )
        size += np.repeat(grain * np.sum(np.linalg.inv(roots) ** 2, axis=(1, 2)), n_steps)
        if round_ == 0:
            # Regressing the log size finds the levels at once, however widely they range.
            volatility = np.linalg.solve(information, noise @ np.log(size / d))
            volatility[0] += np.log(np.mean(size / d * np.exp(-volatility @ noise)))
        else:
            relative = size * np.exp(-level)
            score = np.minimum(tails.weights(relative, d, degrees) * relative / d - 1, 10)
            volatility += np.linalg.solve(information, noise @ score) * (
                1 + (d + 2) / (degrees + d)
            )
        level = np.clip(volatility @ noise, -_MOST_LEVEL, _MOST_LEVEL)
        relative = size * np.exp(-level)
        degrees = tails.fit_degrees(relative, d, heavy_tails) if round_ % 2 == 0 else degrees
        weight = tails.weights(relative, d, degrees)
        weight /= weight.mean()
    n_state = sum(map(len, history.of_state(history.centre[None])))
    uncertainty = np.linalg.inv(_steadied(grams.sum(axis=1)[:, :-d, :-d]))[:, -n_state:, -n_state:]
    levels = np.array([level.min(), level.mean(), level.max()])
    return RichModel(
        history, slopes, roots, volatility, levels, degrees, uncertainty, differ
    ), grams


def _grain(dx: np.ndarray, floor: float) -> float:
    """The variance of rounding. It bounds the density of steps that are exactly zero."""
    sizes = np.abs(dx)
    moved = sizes > 1e-9
    rounded = moved.any() and moved.mean() < 0.99
    return (np.quantile(sizes[moved], 0.05) ** 2 / 6 if rounded else 0.0) + 1e-6 * floor


def _grams(
    rows: np.ndarray, weight: np.ndarray, counts: np.ndarray, grain: float, d: int
) -> np.ndarray:
    """The weighted Gram matrix of each class in each fold."""
    edges, rounding = np.cumsum(counts)[:-1], np.diag(np.arange(len(rows))[::-1] < d) * grain
    parts = zip(np.split(rows * np.sqrt(weight), edges, 1), np.split(weight, edges), strict=True)
    grams = np.stack([part @ part.T + rounding * weights.sum() for part, weights in parts])
    return grams.reshape(*counts.shape, *rounding.shape)


def _over_rotations(grams: np.ndarray, d: int) -> np.ndarray:
    """What Gram matrices of `d`-vectors would be if the data came in every orientation."""
    blocks = grams.reshape(len(grams), -1, d, grams.shape[1] // d, d)
    return np.kron(np.trace(blocks, axis1=2, axis2=4) / d, np.eye(d))


def _steadied(grams: np.ndarray) -> np.ndarray:
    """Add a little to the diagonal, for inputs that repeat each other."""
    diagonal = np.diagonal(grams, axis1=-2, axis2=-1)
    return grams + np.eye(grams.shape[-1]) * (1e-7 * diagonal + 1e-12)[..., None]


def _slopes(
    grams: np.ndarray, counts: np.ndarray, roots: np.ndarray, group: np.ndarray
) -> np.ndarray:
    """Shared slopes plus a part per class. Each group of inputs keeps what exceeds chance."""
    p, d = len(group), roots.shape[1]
    size = np.exp(2 * np.linalg.slogdet(roots).logabsdet / d)
    grams = grams / size[:, None, None]
    shape = np.linalg.cholesky(np.average(roots @ roots.mT / size[:, None, None], 0, counts + 1))
    # Each input is freed of those before it, so that a difference shows in few groups.
    lower = np.linalg.cholesky(_steadied(grams[:, :p, :p].sum(axis=0)))
    white = solve_triangular(lower, np.eye(p), lower=True)
    gram, moment = (
        white @ grams[:, :p, :p] @ white.T,
        white @ grams[:, :p, p:] @ np.linalg.inv(shape).T,
    )

    def by_group(values: np.ndarray) -> np.ndarray:
        return np.bincount(group, values)[group]

    shared = moment.sum(axis=0)
    unexplained = moment - gram @ shared
    share = np.diagonal(gram, axis1=1, axis2=2)
    chance = d * by_group(np.sum(share * (1 - share), axis=0))
    excess = by_group(np.sum(unexplained**2, axis=(0, 2))) - chance - np.sqrt(2 * chance)
    leverage = d * by_group(np.sum(share**2 * (1 - share), axis=0)) + 1e-12
    precision = leverage / np.maximum(excess, 1e-9 * leverage)
    shared *= np.maximum(
        1 - d / (by_group(np.sum(shared**2, 1)) / by_group(np.ones(p)) + 1e-12), 0
    )[:, None]
    own = np.linalg.solve(gram + np.diag(precision), moment - gram @ shared)
    return shape @ (shared + own).mT @ white


def _roots(
    scatter: np.ndarray, counts: np.ndarray, per_class: bool | None
) -> tuple[np.ndarray, bool]:
    """Each class's σ from its `(d, d)` sum of squared residuals; and whether they differ."""
    d, pooled = scatter.shape[1], scatter.sum(axis=0) / max(counts.sum(), 1)
    # Were the steps few, or a coordinate a copy of another, `pooled` alone would be singular.
    blend = min(1.0, 1e-6 + d / (counts.sum() + 1))
    root = np.linalg.cholesky((1 - blend) * pooled + blend * np.diag(np.diag(pooled) + 1e-12))
    inverse = np.linalg.inv(root)
    scatter = inverse @ scatter @ inverse.T
    differ, in_shape = spread_differences(scatter, counts)
    if not (differ if per_class is None else per_class):
        return np.tile(root, (len(counts), 1, 1)), False
    own = (scatter + d * np.eye(d)) / (counts + d)[:, None, None]
    round_ = np.trace(own, axis1=1, axis2=2)[:, None, None] / d * np.eye(d)
    return root @ np.linalg.cholesky(in_shape * own + (1 - in_shape) * round_), True
