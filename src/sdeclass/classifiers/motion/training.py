"""A bounded sample of the training paths, in an order that makes every beginning of it fair."""

from typing import NamedTuple

import numpy as np

from sdeclass.classifiers.motion.ages import age_band
from sdeclass.classifiers.starts import starts_predict
from sdeclass.paths import Paths
from sdeclass.paths.folds import assign_folds
from sdeclass.paths.labels import factorize
from sdeclass.paths.steps import offsets_of, ranges

_MOST_STEPS, _MOST_VALUES, _MOST_STRETCHES = 1_200_000, 3_000_000, 60_000
_LONGEST = 2048
_FEWEST_STRETCHES = 8
_N_FOLDS = 5
_FEW_PATHS = 10


class Training(NamedTuple):
    """Paths with their class numbers, and the numbers of their groups and of their tracks."""

    paths: Paths
    codes: np.ndarray
    groups: np.ndarray | None
    tracks: np.ndarray

    def folds(self, chosen: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, bool]:
        """The fold of each `chosen` path, and whether whole groups are held out."""
        groups = None if self.groups is None else self.groups[chosen]
        tracks = np.unique(self.tracks[chosen], return_inverse=True)[1]
        folds = assign_folds(self.codes[chosen], groups, tracks, _N_FOLDS, rng)
        return np.unique(folds.fold, return_inverse=True)[1], folds.by_group


def draw_training(paths: Paths, codes: np.ndarray, rng: np.random.Generator) -> Training:
    """Cut long paths, shuffle, and let the classes take turns until the sample is full."""
    n_steps = paths.lengths - 1
    longest = min(_LONGEST, max(16, _MOST_VALUES // paths.n_dims // (4 * codes.max() + 4)))
    lone = np.bincount(codes, n_steps > 0) < 2
    if lone.any():
        # Only stretches of its one path can be held out from such a class.
        longest = np.clip(np.bincount(codes, n_steps)[lone].min() // _FEWEST_STRETCHES, 8, longest)
    n_pieces = -(-n_steps // int(longest))
    parent = np.repeat(np.arange(len(paths)), n_pieces)
    number = ranges(np.zeros_like(n_pieces), n_pieces)
    first, last = ((number + i) * n_steps[parent] // n_pieces[parent] for i in (0, 1))

    order = _in_turns(last - first, codes[parent], rng)
    sizes = (last - first)[order]
    fits = np.cumsum(sizes) <= min(_MOST_STEPS, _MOST_VALUES // paths.n_dims)
    fits &= np.cumsum(age_band(sizes - 1) + 1) <= _MOST_STRETCHES
    order = order[: max(fits.sum(), 2 * codes.max() + 2)]
    parent = parent[order]
    pieces = paths.pieces(parent, first[order], (last - first)[order] + 1)
    return Training(pieces, codes[parent], pieces.groups, pieces.tracks)


def _in_turns(sizes: np.ndarray, codes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A random order in which the class that has given the fewest steps goes next."""
    order = rng.permutation(len(codes))
    order = order[np.argsort(codes[order], kind="stable")]
    given = offsets_of(sizes[order])[:-1]
    given -= given[offsets_of(np.bincount(codes))[codes[order]]]
    return order[np.argsort(given, kind="stable")]


def position_misleads(paths: Paths, codes: np.ndarray) -> bool:
    """Whether start points give the class or the group away, or might without showing it."""
    starts = paths.starts
    if starts_predict(starts, codes):
        return True
    if paths.groups is not None and starts_predict(starts, factorize(paths.groups)[1]):
        return True
    if np.bincount(codes).min() >= _FEW_PATHS:
        return False
    # No test has power here. Paths that lie farther apart than they roam share no states anyway.
    steps = paths.steps(at_most=20_000)
    roamed = np.mean((steps.x + steps.dx - starts[steps.path]) ** 2, axis=0)
    return bool((starts.var(axis=0) > 2 * roamed).any())
