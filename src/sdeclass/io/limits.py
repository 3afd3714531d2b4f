"""The sizes past which input is refused, before it can use up time or memory."""

from io import BytesIO
from typing import IO
from zipfile import ZipFile

from sdeclass.errors import InputError

MAX_DIMENSIONS = 200
MAX_CLASSES = 200
MAX_EXPANDED_BYTES = 8 * 2**30
# Tables of measurements shrink less than 30-fold; files made to exhaust memory, 1,000-fold.
MAX_EXPANSION = 100
ALWAYS_ALLOWED_BYTES = 64 * 2**20
MAX_COLUMNS = 16_384
MAX_SHEET_CELLS = 50_000_000

CHUNK_BYTES = 2**20


def check_dimensions(n_dims: int) -> None:
    """Refuse more coordinates than `MAX_DIMENSIONS`."""
    if n_dims > MAX_DIMENSIONS:
        raise InputError(
            f"it has {n_dims:,} coordinates, and the limit is {MAX_DIMENSIONS}. A table needs one "
            "row per observation, not one per track; to read some coordinates only, use --columns."
        )


def check_columns(n_columns: int) -> None:
    """Refuse a table with more columns than `MAX_COLUMNS`, before their names are looked at."""
    if n_columns > MAX_COLUMNS:
        raise InputError(
            f"it has {n_columns:,} columns. The limit is {MAX_COLUMNS:,}, of which "
            f"{MAX_DIMENSIONS} may be coordinates. A table needs one row per observation."
        )


def check_expanded_size(n_bytes: int, packed_bytes: int) -> None:
    """Refuse a compressed file whose content, of at least `n_bytes`, is out of all proportion."""
    in_proportion = max(ALWAYS_ALLOWED_BYTES, MAX_EXPANSION * packed_bytes)
    limit = min(MAX_EXPANDED_BYTES, in_proportion)
    if n_bytes > limit:
        raise InputError(
            f"it expands to more than {limit / 2**20:,.0f} MiB, the limit for a compressed file of "
            "its size. If it does hold tracks, save them uncompressed or in several files."
        )


def check_stream(stream: IO[bytes], packed_bytes: int) -> None:
    """Measure what a stream expands to without keeping any of it, and rewind it."""
    n_bytes = 0
    while chunk := stream.read(CHUNK_BYTES):
        n_bytes += len(chunk)
        check_expanded_size(n_bytes, packed_bytes)
    stream.seek(0)


def open_zip(data: bytes) -> ZipFile:
    """Open an archive whose members, by their declared sizes, are within the limit."""
    archive = ZipFile(BytesIO(data))
    check_expanded_size(sum(member.file_size for member in archive.infolist()), len(data))
    return archive
