"""Cutting tracks into windows, or where their label changes."""

from typing import Any

import numpy as np

from sdeclass.errors import InputError
from sdeclass.paths.container import Paths
from sdeclass.paths.steps import ranges, run_starts


def cut(paths: Paths, length: int | None, by_label: Any) -> Paths:
    """See `Paths.split`."""
    labels = _point_labels(paths, by_label)
    starts = paths.offsets[:-1]
    if labels is not None:
        starts = np.union1d(starts, run_starts(labels))
    if length is not None:
        starts = _window_starts(starts, len(paths.points), length)
    parents = np.searchsorted(paths.offsets, starts, side="right") - 1
    tracks = paths.tracks
    pieces = paths.pieces(
        parents, starts - paths.offsets[parents], np.diff(starts, append=len(paths.points))
    )
    if labels is not None:
        pieces = pieces.replace(labels=labels[starts], point_labels=None)
    if paths.groups is None:
        pieces = pieces.replace(groups=pieces.ids if paths.files is None else tracks[parents])
    return pieces.replace(segments=_number_within(tracks[parents]))


def _point_labels(paths: Paths, by_label: Any) -> np.ndarray | None:
    if by_label is None or by_label is False:
        return None
    if by_label is True:
        if paths.point_labels is None and paths.labels is None:
            raise InputError("These paths have no labels to cut by. Pass one label per point.")
        return paths.point_labels
    nested = len(by_label) > 0 and np.ndim(next(iter(by_label))) > 0
    labels = np.concatenate(list(by_label)) if nested else np.asarray(by_label)
    if labels.shape != (len(paths.points),):
        raise InputError(
            f"by_label has {labels.size} labels for {len(paths.points)} observed points. "
            "Give one label per point."
        )
    return labels


def _window_starts(starts: np.ndarray, n_points: int, length: int) -> np.ndarray:
    if not isinstance(length, int | np.integer) or length < 2:
        raise InputError(f"length must be a whole number of points, at least 2, not {length!r}.")
    counts = -(-np.diff(starts, append=n_points) // length)
    return np.repeat(starts, counts) + length * ranges(np.zeros_like(counts), counts)


def _number_within(keys: np.ndarray) -> np.ndarray:
    """How many equal keys precede each key."""
    counts = np.bincount(keys)
    numbers = np.empty_like(keys)
    numbers[np.argsort(keys, kind="stable")] = ranges(np.zeros_like(counts), counts)
    return numbers
