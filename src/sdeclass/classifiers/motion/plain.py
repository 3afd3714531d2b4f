"""The plain diffusion: the default drift and σ of the plug-in rule, with σ per class if need be."""

from typing import NamedTuple

import numpy as np

from sdeclass.classifiers.motion.past import Memory
from sdeclass.classifiers.motion.symptoms import spread_differences
from sdeclass.likelihood import Noise, chunk_size, step_log_density, step_residuals
from sdeclass.paths import Paths, Steps
from sdeclass.paths.steps import run_starts
from sdeclass.regression.equation import Equation, fit_equation
from sdeclass.regression.noise import NoiseField, fit_noise
from sdeclass.storage import storable


@storable
class PlainModel(NamedTuple):
    """`dX = b_k(X) dt + σ_k(X) dB`. `noises` holds one σ for all classes, or one for each."""

    equation: Equation
    noises: list[NoiseField]

    @property
    def per_class(self) -> bool:
        return len(self.noises) > 1

    @property
    def state_dependent(self) -> bool:
        return any(noise.log_variance or noise.correlation for noise in self.noises)

    def log_density(self, steps: Steps, memory: Memory) -> np.ndarray:
        """The `(n, K)` log-densities of steps."""
        return np.hstack([step_log_density(steps, *part) for part in self._parts(steps.x)])

    def residuals(self, steps: Steps, memory: Memory) -> np.ndarray:
        """`(n, K, d)` residuals, standard normal under each class."""
        return np.hstack([step_residuals(steps, *part) for part in self._parts(steps.x)])

    def _parts(self, x: np.ndarray) -> list[tuple[np.ndarray, Noise]]:
        """Each σ, with the drifts of the classes that have it."""
        drifts = np.split(self.drift(x), len(self.noises), axis=1)
        return [(drift, self._noise(k, x)) for k, drift in enumerate(drifts)]

    def _noise(self, k: int, x: np.ndarray) -> Noise:
        return self.noises[k if self.per_class else 0].at(self.equation.frame.standardise(x))

    def draw(self, k: int, steps: Steps, memory: Memory, rng: np.random.Generator) -> np.ndarray:
        """New `(n, d)` values for `steps.dx`, the next step of each of `n` paths of class `k`."""
        shocks = self._noise(k, steps.x).colour(rng.standard_normal(steps.x.shape))
        return self.drift(steps.x)[:, k] * steps.dt[:, None] + shocks * np.sqrt(steps.dt)[:, None]

    def drift(self, x: np.ndarray) -> np.ndarray:
        """The `(n, K, d)` drifts."""
        return self.equation.drift(x)

    def drift_std(self, x: np.ndarray) -> np.ndarray:
        """Their standard errors."""
        return self.equation.standard_error(x)

    def covariance(self, x: np.ndarray) -> np.ndarray:
        """The `(n, K, d, d)` σσᵀ."""
        shape = (*x.shape, x.shape[1])
        classes = range(self.drift(x[:1]).shape[1])
        return np.stack(
            [np.broadcast_to(self._noise(k, x).covariance(), shape) for k in classes], 1
        )

    def own_shocks(self, steps: Steps, codes: np.ndarray) -> np.ndarray:
        """The `(n, d)` residuals of steps under their own classes, given per step in `codes`."""
        shocks, size = np.empty_like(steps.dx), chunk_size((codes.max() + 1) * steps.x.shape[1])
        for start in range(0, len(codes), size):
            part = slice(start, start + size)
            residuals = self.residuals(steps.take(part), {})
            shocks[part] = residuals[np.arange(len(residuals)), codes[part]]
        return shocks

    def time_scale(self, x: np.ndarray) -> float:
        """How long the drift takes to change much, as it carries a path among the states `x`."""
        spread = self.equation.frame.spread
        change = np.var(self.drift(x) / spread, axis=0).mean(axis=1).max()
        return float(1 / np.sqrt(change)) if change > 0 else np.inf


def fit_plain(paths: Paths, codes: np.ndarray) -> PlainModel:
    """The plug-in rule's own fit, with one σ."""
    equation = fit_equation(paths, codes)
    return PlainModel(equation, [equation.noise_field])


def as_single_steps(steps: Steps, codes: np.ndarray) -> tuple[Paths, np.ndarray]:
    """Steps that need not join, as paths that `fit_plain` takes; and those paths' `codes`.

    Each run of steps that do join becomes one path.
    """
    ends = steps.x + steps.dx
    gap = np.abs(steps.x[1:] - ends[:-1]) > 1e-6 * np.abs(steps.dx).mean(axis=0)
    first = run_starts(np.cumsum(np.append(True, gap.any(axis=1) | (np.diff(steps.path) != 0))))
    points = np.insert(ends, first, steps.x[first], axis=0)
    times = np.cumsum(np.insert(steps.dt, first, 0))
    offsets = np.append(first + np.arange(len(first)), len(points))
    return Paths.from_flat(points, offsets, times), codes[steps.path[first]]


def noise_differs(shocks: np.ndarray, codes: np.ndarray) -> bool:
    """Whether `(n, d)` shocks, whitened by one σ, have a different covariance in each class."""
    scatter = np.stack([shocks[codes == k].T @ shocks[codes == k] for k in range(codes.max() + 1)])
    return spread_differences(scatter, np.bincount(codes))[0]


def with_noise_per_class(model: PlainModel, steps: Steps, codes: np.ndarray) -> PlainModel:
    """Fit each class's σ to its own steps, whose classes are `codes`."""
    x, noises = model.equation.frame.standardise(steps.x), []
    shocks = model.equation.noise(steps.x).colour(model.own_shocks(steps, codes))
    for k in range(codes.max() + 1):
        own = shocks[codes == k]
        # As if one step more were of the common size: a class that rests keeps a finite density.
        least = np.sqrt(np.mean(shocks**2, axis=0) / (len(own) + 1) ** 2 + 1e-300)
        noises.append(fit_noise(x[codes == k], own, least))
    return model._replace(noises=noises)
