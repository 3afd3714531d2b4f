"""Columns of ids, labels and groups as small integers, at a cost that follows their runs."""

from typing import NamedTuple

import numpy as np
import polars as pl

MISSING = -1
_NO_ID = r"(?i)^(na|n/a|nan|none|null|#n/a)$"


class Coded(NamedTuple):
    """A column as `values[codes]`, where the code of an empty cell is `MISSING`."""

    name: str
    codes: np.ndarray
    values: np.ndarray

    def at(self, rows: np.ndarray) -> np.ndarray:
        """The values in these rows; None where they are missing."""
        return self.decode(self.codes[rows])

    def decode(self, codes: np.ndarray) -> np.ndarray:
        """The values that codes stand for."""
        if codes.min(initial=0) == MISSING:
            return np.append(self.values.astype(object), np.array([None]))[codes]
        return self.values[codes]


def encode(column: pl.Series, *, sort: bool = False, is_id: bool = False) -> Coded:
    """Number the values of a column, in natural order if `sort`, else as they first appear."""
    lengths, heads = column.rle().struct.unnest()
    distinct = heads.unique(maintain_order=True)
    cleaned = clean(distinct)
    if is_id:
        cleaned = _without_blank_ids(cleaned)
    values = cleaned.drop_nulls().unique(maintain_order=True)
    if sort:
        values = natural_sort(values)
    codes = positions(cleaned, values)
    if len(distinct) < len(heads):
        codes = codes[positions(heads, distinct)]
    return Coded(column.name, np.repeat(codes, lengths.to_numpy()), values.to_numpy())


def clean(values: pl.Series) -> pl.Series:
    """Text without outer spaces and with accents composed; empty text and NaN as null."""
    if values.dtype.is_float():
        return values.fill_nan(None)
    if values.dtype in (pl.Categorical, pl.Enum, pl.Null):
        values = values.cast(pl.String)
    if values.dtype != pl.String:
        return values
    text = values.str.strip_chars().str.normalize("NFC")
    return text.set(text == "", None)


def positions(values: pl.Series, among: pl.Series) -> np.ndarray:
    """The index of each value `among` distinct ones; `MISSING` if it is not there."""
    index = among.to_frame("value").with_row_index()
    found = values.to_frame("value").join(
        index, on="value", how="left", maintain_order="left", nulls_equal=True
    )
    return found["index"].cast(pl.Int32).fill_null(MISSING).to_numpy()


def natural_sort(values: pl.Series) -> pl.Series:
    """Sort so that ``track 9`` comes before ``track 10``."""
    if values.dtype != pl.String:
        return values.sort()
    rank = values.cast(pl.Float64, strict=False)
    if rank.has_nulls():
        padded = values.str.replace_all(r"[0-9]+", "0" * 12 + "$0")
        rank = padded.str.replace_all(r"0*([0-9]{13})", "$1")
    return pl.DataFrame({"rank": rank, "value": values}).sort("rank", "value")["value"]


def _without_blank_ids(ids: pl.Series) -> pl.Series:
    """Among numbers, None or NA stands for no track. Among words it is a name like any other."""
    if ids.dtype != pl.String:
        return ids
    blank = ids.str.contains(_NO_ID).fill_null(True)
    others = ids.filter(~blank).cast(pl.Float64, strict=False)
    return ids if others.is_empty() or others.has_nulls() else ids.set(blank, None)
