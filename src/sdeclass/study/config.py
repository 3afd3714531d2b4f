"""A study from a TOML file."""

import os
import runpy
import tomllib
from dataclasses import fields
from functools import cache, partial
from importlib import import_module
from operator import attrgetter
from pathlib import Path
from typing import Any

from sklearn.base import clone

from sdeclass.errors import InputError
from sdeclass.problems import Problem
from sdeclass.study.cell import failure
from sdeclass.study.design import Study
from sdeclass.study.methods import classifier_for
from sdeclass.study.rates import Smoothness

_REQUIRED = {"problems", "methods", "sizes"}
_KEYS = [field.name for field in fields(Study) if field.name != "figure"]


def read_study(path: str | os.PathLike[str]) -> Study:
    """Read a study whose top-level keys are the parameters of `Study`.

    A problem or a method is a name, `"module:attribute"` or `"file.py:attribute"`; or a table
    with that under `use`, whose other keys are settings. The code that the file names is run.
    """
    path = Path(path)
    try:
        with path.open("rb") as stream:
            return _study(tomllib.load(stream), path.parent)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(f"{path}: {error}") from error


def _study(settings: dict[str, Any], folder: Path) -> Study:
    if unknown := settings.keys() - _KEYS:
        raise InputError(f"{min(unknown)!r} is not a setting. Choose from {', '.join(_KEYS)}.")
    if missing := _REQUIRED - settings.keys():
        raise InputError(f"{min(missing)!r} is missing. A study needs problems, methods and sizes.")
    find = partial(_find, folder=folder, run=cache(runpy.run_path))
    for key, build in (("problems", _problem), ("methods", _method)):
        entries = _entries(settings[key]).items()
        settings[key] = {name: build(find(e.pop("use", name)), e) for name, e in entries}
    settings["smoothness"] = Smoothness(**settings.get("smoothness", {}))
    return Study(**settings)


def _entries(given: Any) -> dict[str, dict[str, Any]]:
    """Bring a list of names or a table into the form `{name: {"use": ..., setting: value}}`."""
    if not isinstance(given, dict):
        names = given if isinstance(given, list) else [given]
        return {name: {} for name in map(str, names)}
    return {name: v if isinstance(v, dict) else {"use": v} for name, v in given.items()}


def _find(reference: Any, folder: Path, run: Any) -> Any:
    source, _, attribute = str(reference).rpartition(":")
    if not source:
        return reference
    try:
        if source.endswith(".py"):
            return run(str(folder / source))[attribute]
        return attrgetter(attribute)(import_module(source))
    except Exception as error:
        raise InputError(f"Cannot load {reference!r}. {failure(error)}") from error


def _problem(found: Any, options: dict[str, Any]) -> Any:
    if options and not callable(found):
        raise InputError(
            f"The settings {list(options)} need a function that returns a problem, as in "
            'use = "sdeclass.problems:cosine".'
        )
    return found(**options) if callable(found) else found


def _method(found: Any, options: dict[str, Any]) -> Any:
    def configured(problem: Problem) -> Any:
        try:
            if isinstance(found, type):
                return found(**options)
            return clone(classifier_for(found, problem)).set_params(**options)
        except (TypeError, ValueError, AttributeError) as error:
            raise InputError(f"Cannot give {options} to {found!r}: {error}") from error

    return configured if options else found
