"""The command line. Commands import the library only when they run, so that help is instant."""

from sdeclass.cli.process import main

__all__ = ["main"]
