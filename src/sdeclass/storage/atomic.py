"""Writes that either finish or leave no trace."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from sdeclass.errors import InputError

_DRAFTS: set[Path] = set()


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a binary file that takes the place of `path` only if the block succeeds."""
    try:
        if Path(path).exists() and not Path(path).is_file():
            # A pipe or device is written to, never replaced.
            with Path(path).open("wb") as stream:
                yield stream
        else:
            yield from _replace(Path(path).resolve())
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror or error}. "
            "Name a file in a folder that exists and that you may write to."
        ) from error


def _replace(target: Path) -> Iterator[BinaryIO]:
    draft = target.with_name(f".sdeclass-{secrets.token_hex(8)}.part")
    _DRAFTS.add(draft)
    try:
        with draft.open("xb") as stream:
            if target.exists():
                shutil.copymode(target, draft)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
        _DRAFTS.discard(draft)


def discard_unfinished() -> None:
    """Remove the drafts of all writes in progress, before the process is ended abruptly."""
    for draft in list(_DRAFTS):
        draft.unlink(missing_ok=True)
