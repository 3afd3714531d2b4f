"""From a table's cells to typed rows."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl

from sdeclass.errors import InputError
from sdeclass.io.dates import parse_times
from sdeclass.io.numbers import is_missing, parse_numbers
from sdeclass.io.options import Options
from sdeclass.io.table import Table
from sdeclass.io.trackmate_xml import SEGMENT
from sdeclass.paths.codes import Coded, encode
from sdeclass.paths.frames import as_points, as_seconds, joined_id
from sdeclass.paths.roles import Roles
from sdeclass.paths.rows import Rows


def with_numbers(
    frame: pl.DataFrame, names: Sequence[str], table: Table, options: Options
) -> pl.DataFrame:
    """The frame with these columns as floats."""
    columns = [frame[name] for name in names]
    for column in columns:
        if not (column.dtype.is_numeric() or column.dtype in (pl.String, pl.Null)):
            raise InputError(
                f"column {column.name!r} does not hold numbers. "
                "Name the coordinates with --columns."
            )
    numbers = parse_numbers(pl.DataFrame(columns), table.place, options.decimal, table.decimal)
    return frame.with_columns(numbers.get_columns())


def as_rows(
    frame: pl.DataFrame, roles: Roles, dated: bool, file: Path, table: Table, options: Options
) -> Rows:
    """The rows of a frame whose numbers are floats. Without an id, the file's name is the id."""

    def coded(name: str | None) -> Coded | None:
        return None if name is None else encode(as_text(frame[name]))

    # Each of these is one pass over a few columns, and none holds Python's lock.
    with ThreadPoolExecutor() as pool:
        points = pool.submit(as_points, frame[list(roles.columns)])
        labels, groups = pool.submit(coded, roles.label), pool.submit(coded, roles.group)
        times = pool.submit(_times, [frame[name] for name in roles.time], dated, table, options)
        keys = {"ids": encode(_ids(frame, roles, file), sort=True, is_id=True)}
    if SEGMENT in frame:
        keys["segments"] = encode(frame[SEGMENT].cast(pl.Int64), sort=True)
    return Rows(
        keys, times.result(), points.result(), labels.result(), groups.result(), table.place
    )


def _ids(frame: pl.DataFrame, roles: Roles, file: Path) -> pl.Series:
    if roles.id:
        return _without_total(joined_id([as_text(frame[name]) for name in roles.id]))
    cells = (frame[name].is_not_null() for name in (*roles.columns, *roles.time))
    return pl.select(id=pl.when(pl.any_horizontal(cells)).then(pl.lit(stem(file)))).to_series()


def _without_total(ids: pl.Series) -> pl.Series:
    """A spreadsheet's row of totals, below the data, belongs to no track."""
    tail = ids.tail(10)
    totals = tail.filter(tail.str.contains(r"(?i)^\s*((grand )?totals?|sum|mean|average):?\s*$"))
    for name in totals:
        if (ids == name).sum() == 1:
            ids = ids.replace(name, None)
    return ids


def _times(
    parts: list[pl.Series], dated: bool, table: Table, options: Options
) -> np.ndarray | None:
    if not parts:
        return None
    first = parts[0]
    if len(parts) > 1:
        first = _date_and_clock(*map(as_text, parts))
    if not dated:
        return first.to_numpy()
    if first.dtype.is_temporal():
        return as_seconds(first).to_numpy()
    return parse_times(as_text(first), table.place, options.day_first).to_numpy()


def _date_and_clock(date: pl.Series, *rest: pl.Series) -> pl.Series:
    # A spreadsheet gives a bare date a clock of zero, and a bare clock a date in 1899.
    texts = [
        date.str.replace(r" 00:00:00(\.0+)?$", ""),
        *(text.str.replace(r"^1899-12-3\d ", "") for text in rest),
    ]
    present = [text.set(is_missing(text), None) for text in texts]
    return pl.select(pl.concat_str(present, separator=" ").alias(texts[-1].name)).to_series()


def as_text(column: pl.Series) -> pl.Series:
    """Ids, labels and groups are text in every kind of table, as they are in a CSV file."""
    if column.dtype.is_float():
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return column.cast(pl.String)


def stem(file: Path) -> str:
    """A file's name without its ending."""
    return Path(file.name.removesuffix(".gz")).stem
