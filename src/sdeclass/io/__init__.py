"""Reading the files that trackers write, and writing tables of results."""

from sdeclass.io.labels import labelled
from sdeclass.io.read import read_paths

__all__ = ["labelled", "read_paths"]
