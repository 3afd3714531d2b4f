"""Atomic writes and the model file."""

from sdeclass.storage.atomic import atomic_write
from sdeclass.storage.tree import storable

__all__ = ["atomic_write", "storable"]
