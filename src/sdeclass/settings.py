"""Checks of an estimator's settings, each with one clear message."""

from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, NamedTuple

from sdeclass.errors import InputError


class Kind(NamedTuple):
    """What a setting may be, in words and as a test."""

    words: str
    allows: Callable[[Any], Any]

    def or_none(self) -> "Kind":
        return Kind(f"None or {self.words}", lambda v: v is None or self.allows(v))

    def several(self) -> "Kind":
        """A non-empty list or tuple of such values."""
        return Kind(
            f"a list, each item {self.words}",
            lambda v: isinstance(v, list | tuple | range) and v and all(map(self.allows, v)),
        )


COUNT = Kind("a whole number of at least 1", lambda v: isinstance(v, Integral) and int(v) >= 1)
POSITIVE = Kind("a positive number", lambda v: isinstance(v, Real) and 0 < float(v) < float("inf"))
NON_NEGATIVE = Kind("a number of at least 0", lambda v: POSITIVE.allows(v) or v == 0)
FRACTION = Kind("a number between 0 and 1", lambda v: POSITIVE.allows(v) and v < 1)
JOBS = Kind("a number of cores, or -1 for all", lambda v: isinstance(v, Integral) and v).or_none()


def one_of(*choices: str) -> Kind:
    """One of a few words."""
    return Kind(" or ".join(map(repr, choices)), lambda v: isinstance(v, str) and v in choices)


def require(name: str, value: Any, kind: Kind) -> None:
    """Refuse a `value` that is not of its kind."""
    if not kind.allows(value):
        raise InputError(f"{name} must be {kind.words}, not {value!r}.")


def check_settings(owner: object, **kinds: Kind) -> None:
    """Refuse the first named attribute of `owner` that is not of its kind."""
    for name, kind in kinds.items():
        require(f"{type(owner).__name__}'s {name}", getattr(owner, name), kind)
