"""Score tests on a model's shocks: what do they show that a diffusion's would not?"""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from sdeclass.classifiers.motion.past import Past, squares

_SPANS = (1e-9, 3.0, 12.0, 60.0)


class Symptoms(NamedTuple):
    """Ways in which shocks are not independent and normal."""

    drift_memory: bool
    noise_memory: bool
    not_normal: bool


def find_symptoms(shocks: np.ndarray, number: np.ndarray, codes: np.ndarray) -> Symptoms:
    """Test `(d, n)` shocks of unit variance, whose steps have class numbers `codes`."""
    d, n = shocks.shape
    past = Past(number)
    # The cube root of a squared length is nearly normal, as these tests need.
    size = np.cbrt(squares(shocks))
    values = np.vstack([shocks, size - size.mean()])
    lagged = past.lag(values)
    recent = np.stack([past.total(lagged, np.exp(-1 / span)) for span in _SPANS])
    rows = [np.flatnonzero(codes == k) for k in np.unique(codes)]
    own = [(recent[..., chosen], values[:, chosen]) for chosen in rows]
    # Persistence alike in all coordinates has few parameters, and so a sharper test of its own.
    alike = [_explained(x[:, :d].reshape(len(_SPANS), -1), y[:d].reshape(1, -1)) for x, y in own]
    crossed = [_explained(x[:2, :d].reshape(2 * d, -1), y[:d]) for x, y in own]
    sizes = [_explained(x[:, d], y[d:]) for x, y in own]
    shape = [_misshapen(y[:d]) for _, y in own]
    memory = _significant(alike, n) or _significant(crossed, n)
    return Symptoms(memory, _significant(sizes, n), _significant(shape, n))


def _explained(inputs: np.ndarray, outputs: np.ndarray) -> tuple[float, int]:
    """The χ² statistic of a regression with one row per variable, and its degrees of freedom."""
    moments = inputs @ outputs.T / np.sqrt(np.mean(outputs**2, axis=1) + 1e-300)
    solved, _, rank, _ = np.linalg.lstsq(inputs @ inputs.T, moments, rcond=1e-9)
    return float(np.sum(moments * solved)), int(rank) * len(outputs)


def _misshapen(shocks: np.ndarray) -> tuple[float, int]:
    """The Jarque–Bera statistic of all coordinates together."""
    z = shocks.ravel() / np.sqrt(np.mean(shocks**2) + 1e-300)
    square = z * z
    skew, excess = np.mean(z * (square - 3)), np.mean(square * square) - 3
    # Halved, as its law is wider than χ² in samples of any practical size.
    return z.size * (skew**2 / 6 + excess**2 / 24) / 2, 1


def _significant(tests: list[tuple[float, int]], n_steps: int) -> bool:
    """The bar rises with the data, so that a drift's small errors do not pass for a symptom."""
    statistic, degrees = np.sum(tests, axis=0)
    return bool(degrees > 0 and chdtrc(degrees, statistic) < min(0.01, 100 / n_steps**1.5))


def spread_differences(scatter: np.ndarray, counts: np.ndarray) -> tuple[bool, float]:
    """Compare the classes' `(K, d, d)` sums of outer products of whitened shocks.

    Returns whether the covariances differ, and the share of the differences in their shapes that
    chance does not explain.
    """
    n_classes, d, _ = scatter.shape
    counts = np.maximum(counts, 1e-9)
    size = np.trace(scatter, axis1=1, axis2=2) / d / counts + 1e-300
    bartlett = d * counts @ np.log(np.average(size, weights=counts) / size)
    shapes = scatter / (size * counts)[:, None, None]
    gaps = shapes - np.average(shapes, axis=0, weights=counts)
    statistic = counts @ np.sum(gaps**2, axis=(1, 2)) / 2
    degrees = (n_classes - 1) * (d * (d + 1) // 2 - 1)
    tests = (bartlett, n_classes - 1), (statistic, degrees)
    differ = any(_significant([test], counts.sum()) for test in tests)
    return differ, max(0.0, 1 - degrees / max(statistic, 1e-9)) if degrees else 0.0
