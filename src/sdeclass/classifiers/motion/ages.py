"""Sums over stretches of like age, from which any prefix of a path is scored.

A step's age is how many steps of its path precede it. Filters warm up, and motion itself may change
with age, so a mean over a path's steps would show the path's length even if all classes moved
alike. Each age's effect is therefore measured within paths, and taken off.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from sdeclass.paths.steps import run_starts

_EDGES = np.unique(np.round(2 ** np.arange(0, 16, 0.5)))


def age_band(number: np.ndarray) -> np.ndarray:
    """Number the ages 0, 1, 2, 3, 4–5, 6–7, 8–10 and so on, by half octaves."""
    return np.searchsorted(_EDGES, number, side="right")


class Stretches(NamedTuple):
    """Runs of steps of one path and one age band.

    Attributes
    ----------
    of_step : (n_steps,) array
        The stretch that each step is in.
    path, band, count : (n_stretches,) arrays
        `count` is of usable steps.
    usable : (n_steps,) bool array
    """

    of_step: np.ndarray
    path: np.ndarray
    band: np.ndarray
    count: np.ndarray
    usable: np.ndarray

    @classmethod
    def of(cls, path: np.ndarray, number: np.ndarray, usable: np.ndarray) -> "Stretches":
        band = age_band(number)
        first = run_starts(path * (len(_EDGES) + 1) + band)
        of_step = np.repeat(np.arange(len(first)), np.diff(first, append=len(path)))
        return cls(of_step, path[first], band[first], np.bincount(of_step, usable), usable)

    def without_age(self, sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each path's mean of `(n_stretches, m)` sums, less the `(bands, m)` age effects; and those.

        The effects average to zero over all steps.
        """
        shape = self.path.max() + 1, self.band.max() + 1
        counts = sparse.coo_array((self.count, (self.path, self.band)), shape).toarray()
        n = np.maximum(counts.sum(axis=1, keepdims=True), 1)
        means, steps = sum_by(self.path, sums) / n, counts.sum(axis=0)
        gram = np.diag(steps + 1e-3) - counts.T @ (counts / n)
        effects = np.linalg.solve(gram, sum_by(self.band, sums) - counts.T @ means)
        effects -= steps @ effects / steps.sum()
        return means - counts @ effects / n, effects


def sum_by(keys: np.ndarray, values: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """Sum the rows of `values` that share a key, with one result for each key up to the greatest."""
    n = len(keys)
    weights = np.ones(n, values.dtype) if weights is None else weights.astype(values.dtype)
    return sparse.csc_array((weights, keys, np.arange(n + 1))) @ values
