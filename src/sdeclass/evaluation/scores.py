"""Scores of held-out predictions, with intervals that allow for paths that come in groups.

Each score is a mean. Its variance comes from leaving out one unit (a group, or else a track) at a
time, and its interval uses Student's t, so that few units give a wide interval.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv, ndtri, stdtrit

_TAIL = 0.025
_LEAST_PROBABILITY = np.finfo(float).eps


class Estimate(NamedTuple):
    """A score and its 95% interval."""

    value: float
    low: float
    high: float


def accuracy(correct: np.ndarray, truth: np.ndarray, unit: np.ndarray) -> Estimate:
    """The share of `correct` paths; `truth` numbers their classes and `unit` their units."""
    return _share(correct, np.zeros_like(truth), unit, _quantile(truth, unit))


def balanced_accuracy(correct: np.ndarray, truth: np.ndarray, unit: np.ndarray) -> Estimate:
    """The mean over classes of the share of their paths that are `correct`."""
    return _share(correct, np.unique(truth, return_inverse=True)[1], unit, _quantile(truth, unit))


def log_loss(probability: np.ndarray, truth: np.ndarray, unit: np.ndarray) -> Estimate:
    """The mean of −log of the `probability` that each path's true class was given."""
    losses = -np.log(np.clip(probability, _LEAST_PROBABILITY, 1))
    value, variance = _jackknife(losses, np.zeros_like(truth), unit)
    # Losses are positive and skewed, so the interval is symmetric in their logarithm.
    reach = _quantile(truth, unit) * np.sqrt(variance) / value if value > 0 else 0.0
    most = -np.log(_LEAST_PROBABILITY)
    return Estimate(
        abs(value), float(value / np.exp(reach)), float(min(value * np.exp(reach), most))
    )


def _share(correct: np.ndarray, stratum: np.ndarray, unit: np.ndarray, t: float) -> Estimate:
    """Clopper and Pearson's interval, for as many independent paths as these are worth."""
    value, variance = _jackknife(correct.astype(float), stratum, unit)
    counts = np.bincount(stratum)
    independent = len(counts) ** 2 / (1 / counts).sum()
    if 0 < value < 1:
        worth = value * (1 - value) / variance if variance > 0 else independent
    else:
        # With no error at all, nothing shows how alike the paths of one unit are.
        worth = (unit.max() + 1) * (t / ndtri(1 - _TAIL)) ** 2
    n = min(worth * (ndtri(1 - _TAIL) / t) ** 2, independent)
    low = betaincinv(n * value, n * (1 - value) + 1, _TAIL) if value > 0 else 0
    high = betaincinv(n * value + 1, n * (1 - value), 1 - _TAIL) if value < 1 else 1
    return Estimate(value, float(low), float(high))


def _jackknife(values: np.ndarray, stratum: np.ndarray, unit: np.ndarray) -> tuple[float, float]:
    """The mean of the strata's means, and its variance from leaving out each unit in turn."""
    counts, totals = np.bincount(stratum), np.bincount(stratum, values)
    means, n_strata = totals / counts, len(counts)
    cells, cell = np.unique(unit * n_strata + stratum, return_inverse=True)
    units, strata = np.divmod(cells, n_strata)
    rest = counts[strata] - np.bincount(cell)
    without = (totals[strata] - np.bincount(cell, values)) / np.maximum(rest, 1)
    changes = np.bincount(units, np.where(rest > 0, without - means[strata], 0)) / n_strata
    return float(means.mean()), float((len(changes) - 1) * changes.var())


def _quantile(truth: np.ndarray, unit: np.ndarray) -> float:
    n_units = int(unit.max()) + 1
    nested = len(np.unique(unit * (truth.max() + 1) + truth)) == n_units
    freedom = n_units - (len(np.unique(truth)) if nested else 1)
    return float(stdtrit(max(freedom, 1), 1 - _TAIL))
