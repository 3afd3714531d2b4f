"""What must hold of every path, checked once on the flat arrays."""

import numpy as np

from sdeclass.errors import InputError
from sdeclass.paths.steps import offsets_of

# Squares and their sums must stay finite.
LARGEST_VALUE = 1e150


def observed_points(
    points: np.ndarray, times: np.ndarray, offsets: np.ndarray, ids: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Drop missing observations and check the rest. Returns points, times and offsets."""

    def place(row: int) -> str:
        path = np.searchsorted(offsets, row, side="right") - 1
        return f"Path {ids[path]}, row {row - offsets[path]}"

    rows, kept = None, offsets
    if not (points.max(initial=0) < LARGEST_VALUE and points.min(initial=0) > -LARGEST_VALUE):
        if (huge := (np.abs(points) >= LARGEST_VALUE).any(axis=1)).any():
            raise InputError(
                f"{place(int(huge.argmax()))} has an infinite value, or one beyond "
                f"{LARGEST_VALUE:g}. Correct it, or set it to NaN to mark the point as missing."
            )
        observed = ~np.isnan(points).any(axis=1)
        rows, kept = np.flatnonzero(observed), offsets_of(observed)[offsets]
        points, times = points[rows], times[rows]
    if (empty := np.diff(kept) == 0).any():
        raise InputError(
            f"Path {ids[empty.argmax()]} has no observed point: it is empty, or every row holds a "
            "NaN. Remove the path, or the coordinate that is always missing."
        )
    if fault := _time_fault(times, kept):
        raise InputError(f"{place(fault[0] if rows is None else rows[fault[0]])} {fault[1]}")
    return points, times, kept


def _time_fault(times: np.ndarray, offsets: np.ndarray) -> tuple[int, str] | None:
    if not (finite := np.isfinite(times)).all():
        return int(finite.argmin()), "has a missing or infinite time. Correct or remove the point."
    stalled = times[1:] <= times[:-1]
    stalled[offsets[1:-1] - 1] = False
    if not stalled.any():
        return None
    row = int(stalled.argmax()) + 1
    if times[row] == times[row - 1]:
        return row, f"repeats the time {times[row]:g}. Keep one point per time."
    return row, (
        f"goes backward in time, from {times[row - 1]:g} to {times[row]:g}. Sort each path by time."
    )
