"""A correction trained on the labels: random units on each step, pooled by a ridge classifier."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from sdeclass.classifiers.motion.ages import Stretches, sum_by
from sdeclass.classifiers.motion.past import Memory, Past
from sdeclass.classifiers.motion.views import View, Viewer
from sdeclass.likelihood import log_posterior
from sdeclass.paths import Steps
from sdeclass.storage import storable

_CHUNK = 4096
_PROBE_STEPS = 1500
_SLOPE = 1.0
_PENALTIES = (3e-2, 1e-2, 3e-3, 1e-3, 3e-4, 1e-4, 3e-5)
_LEAST_SIGNAL = 2.0


@storable
class Correction(NamedTuple):
    """Per step, one score per class.

    Attributes
    ----------
    viewer : Viewer
    layers : list of (units, inputs + 1) arrays
        For each view, the weights of its units, with the bias last.
    head : (K, all units) array
    """

    viewer: Viewer
    layers: list[np.ndarray]
    head: np.ndarray

    def terms(self, steps: Steps, memory: Memory) -> np.ndarray:
        """The `(n, K)` scores of steps."""
        views = self.viewer.views(steps, Past(steps.number, memory, "views"))
        terms = np.zeros((len(steps.dt), len(self.head)))
        heads = np.split(self.head, np.cumsum([len(layer) for layer in self.layers])[:-1], axis=1)
        for view, layer, head in zip(views, self.layers, heads, strict=True):
            inputs = _with_bias(view, np.float64)
            # A few hundred steps at a time keep the units in the processor's cache.
            for start in range(0, len(terms), 512):
                terms[start : start + 512] += _units(inputs[start : start + 512], layer) @ head.T
        return terms


def _with_bias(view: View, dtype: type) -> np.ndarray:
    return np.vstack([view.inputs, np.ones(view.inputs.shape[1])], dtype=dtype).T


def _units(inputs: np.ndarray, layer: np.ndarray) -> np.ndarray:
    units = inputs @ layer.T.astype(inputs.dtype, copy=False)
    return np.clip(units, -1, 1, out=units)


def fit_correction(
    steps: Steps,
    stretches: Stretches,
    codes: np.ndarray,
    fold: np.ndarray,
    viewer: Viewer,
    rng: np.random.Generator,
) -> tuple[Correction, np.ndarray, bool]:
    """Fit to paths with these `codes`.

    Returns
    -------
    correction : Correction
    held_out : (n_stretches, K) array
        Its scores, summed over each stretch, from a fit that left out the stretch's `fold`.
    signal : bool
        Whether those predict the class better than chance.
    """
    probe = _probe(steps, viewer, rng)
    layers = [_random_layer(view, rng) for view in probe]
    sums = _summed_units(steps, stretches, viewer, layers)
    means, effects = stretches.without_age(sums)
    prior = np.concatenate(
        [np.full(len(w), view.weight / len(w)) for view, w in zip(probe, layers, strict=True)]
    )
    balance = 1 / np.bincount(codes)[codes]
    centre = np.average(means, axis=0, weights=balance)
    spread = np.sqrt(np.average((means - centre) ** 2, axis=0, weights=balance))
    gain = np.sqrt(prior / prior.sum()) / (spread + 0.02 * spread.mean() + 1e-6)
    features = (means - centre) * gain

    heads, held = _cross_validate(features, codes, fold)
    signal = _margin_statistic(held, codes) > _LEAST_SIGNAL
    mixing, bias = _discriminant(held, codes)
    heads = mixing.T @ heads * gain
    held_out = np.empty((len(sums), len(bias)))
    for f, head in enumerate(heads[:-1]):
        chosen = fold[stretches.path] == f
        offsets = stretches.count[chosen, None] * (bias - head @ centre)
        held_out[chosen] = sums[chosen] @ head.T.astype(sums.dtype) + offsets
    # A unit that is always 1 carries the intercept.
    layers[-1] = np.vstack([layers[-1], np.eye(layers[-1].shape[1])[-1]])
    head = np.column_stack([heads[-1], bias - heads[-1] @ centre])
    return Correction(viewer, layers, head), held_out, signal


def _probe(steps: Steps, viewer: Viewer, rng: np.random.Generator) -> list[View]:
    """The views of a few steps from the first paths, which are a fair sample."""
    steps = steps.take(slice(max(2 * _CHUNK, 12 * viewer.horizon)))
    # Each path counts alike, as it does in the pooled means.
    odds = 1 / np.bincount(steps.path)[steps.path]
    chosen = rng.choice(len(odds), _PROBE_STEPS, p=odds / odds.sum())
    views = viewer.views(steps, Past(steps.number))
    return [view._replace(inputs=view.inputs[:, chosen]) for view in views]


def _random_layer(view: View, rng: np.random.Generator) -> np.ndarray:
    """Units that each read a few inputs, and turn from −1 to 1 somewhere within the data."""
    p, n = view.inputs.shape
    centre, spread = view.inputs.mean(axis=1), view.inputs.std(axis=1)
    inverse = np.where(spread > 1e-6, 1 / (spread + 1e-6), 0)
    if not view.n_units:
        return np.column_stack([np.diag(inverse), -centre * inverse]) / 6
    z = (view.inputs - centre[:, None]) * inverse[:, None]
    n_read = rng.integers(1, 5, (view.n_units, 1)) + view.whiten
    weights = rng.standard_normal((view.n_units, p))
    weights *= rng.random(weights.shape).argsort(axis=1) < n_read
    if view.whiten:
        variance, axes = np.linalg.eigh(z @ z.T / n)
        weights = weights @ (axes / np.sqrt(variance + 0.02)) @ axes.T
    read = weights @ z
    slope = _SLOPE / (read.std(axis=1) + 0.01)
    turn = read[np.arange(view.n_units), rng.integers(n, size=view.n_units)]
    weights *= inverse
    return np.column_stack([weights, -turn - weights @ centre]) * slope[:, None]


def _summed_units(
    steps: Steps, stretches: Stretches, viewer: Viewer, layers: list[np.ndarray]
) -> np.ndarray:
    """Every unit, summed over each stretch."""
    edges = np.cumsum([0, *map(len, layers)])
    sums, memory = np.zeros((len(stretches.path), edges[-1]), np.float32), Memory()
    for start in range(0, len(steps.dt), _CHUNK):
        part = slice(start, start + _CHUNK)
        chunk, stretch = steps.take(part), stretches.of_step[part]
        views = viewer.views(chunk, Past(chunk.number, memory, "views"))
        for view, layer, left, right in zip(views, layers, edges, edges[1:], strict=False):
            units = _units(_with_bias(view, np.float32), layer)
            summed = sum_by(stretch - stretch[0], units, stretches.usable[part])
            sums[stretch[0] : stretch[-1] + 1, left:right] += summed
    return sums


def _cross_validate(
    features: np.ndarray, codes: np.ndarray, fold: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The `(folds + 1, K, m)` heads at the best penalty, the last from all paths; and the held-out
    `(n, K)` scores."""
    folds = range(fold.max() + 1)
    fits = np.stack([_ridge(features, codes, fold != f, _PENALTIES) for f in folds])
    held = np.empty((len(_PENALTIES), len(codes), codes.max() + 1))
    for f in folds:
        held[:, fold == f] = features[fold == f] @ fits[f].mT
    best = int(np.argmin([_discriminant_loss(scores, codes) for scores in held]))
    final = _ridge(features, codes, fold >= 0, _PENALTIES[best : best + 1])
    return np.concatenate([fits[:, best], final]), held[best]


def _ridge(
    features: np.ndarray, codes: np.ndarray, rows: np.ndarray, penalties: tuple[float, ...]
) -> np.ndarray:
    """`(penalties, K, m)` regressions of the class on the chosen rows, with classes balanced."""
    counts = np.bincount(codes[rows], minlength=codes.max() + 1)
    root = np.sqrt(1 / counts[codes[rows]] / len(counts))[:, None]
    x, y = features[rows] * root, (np.eye(len(counts))[codes[rows]] - 1 / len(counts)) * root
    wide = len(x) < x.shape[1]
    gram, target = (x @ x.T, y) if wide else (x.T @ x, x.T @ y)
    solved = np.stack(
        [
            cho_solve(cho_factor(gram + p * np.eye(len(gram)), check_finite=False), target).T
            for p in penalties
        ]
    )
    return solved @ x if wide else solved


def _discriminant(scores: np.ndarray, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The linear map from held-out scores to log odds that Gaussian classes would call for.

    Least squares favours some classes over others, most when they are many or unequal in size.
    """
    counts = np.bincount(codes)
    means = sum_by(codes, scores) / counts[:, None]
    within = (scores - means[codes]) / np.sqrt(counts[codes] * len(counts))[:, None]
    covariance, trust = within.T @ within, len(codes) / (len(codes) + 2 * len(counts) ** 2)
    # With few paths the class means are uncertain, and each score is best left to its own class.
    eye = np.eye(len(counts))
    plain = (eye - 1 / len(eye)) * np.trace(means - means.mean(axis=0)) / (len(eye) - 1)
    means = means.mean(axis=0) + trust * (means - means.mean(axis=0)) + (1 - trust) * plain
    round_ = (np.trace(covariance) / (len(eye) - 1) + 1e-4 * np.var(scores) + 1e-12) * eye
    mixing = np.linalg.solve(trust * covariance + (1 - trust) * round_, means.T)
    return mixing, -np.sum(means * mixing.T, axis=1) / 2


def _discriminant_loss(scores: np.ndarray, codes: np.ndarray) -> float:
    """The balanced Brier score after `_discriminant`."""
    mixing, bias = _discriminant(scores, codes)
    wrong = np.exp(log_posterior(scores @ mixing + bias)) - np.eye(len(bias))[codes]
    return float(np.sum(wrong**2, axis=1) @ (1 / np.bincount(codes)[codes]))


def _margin_statistic(scores: np.ndarray, codes: np.ndarray) -> float:
    """By how many standard errors paths score higher for their own class than others do."""
    counts = np.bincount(codes)
    means = sum_by(codes, scores) / counts[:, None]
    margin = (scores - means.mean(axis=0))[np.arange(len(codes)), codes]
    variance = np.var(scores - means[codes]) * np.sum(1 / counts) * len(codes)
    return float(
        margin @ (1 / counts[codes]) / np.sqrt(variance / max(len(codes) - len(counts), 1) + 1e-30)
    )
