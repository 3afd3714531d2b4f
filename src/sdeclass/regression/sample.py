"""The data of a regression."""

from typing import NamedTuple

import numpy as np


class Sample(NamedTuple):
    """Noisy values of one vector field per class, sorted by class.

    Attributes
    ----------
    x : (n, d) array
        Standardised states.
    y : (n, q) array
        Targets, whose errors are independent with variance `1 / weight`.
    weight : (n,) array
    codes : (n,) array
        Rising class numbers.
    n_classes : int
    """

    x: np.ndarray
    y: np.ndarray
    weight: np.ndarray
    codes: np.ndarray
    n_classes: int

    def classes(self) -> list[slice]:
        """The rows of each class."""
        edges = np.searchsorted(self.codes, np.arange(self.n_classes + 1))
        return [slice(edges[k], edges[k + 1]) for k in range(self.n_classes)]

    def blocks(self, size: int = 4096) -> list[tuple[int, slice]]:
        """Short runs of rows that lie in one class, each with its class number."""
        return [
            (k, slice(start, min(start + size, rows.stop)))
            for k, rows in enumerate(self.classes())
            for start in range(rows.start, rows.stop, size)
        ]
