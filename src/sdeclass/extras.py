"""Optional dependencies."""

from importlib.util import find_spec

from sdeclass.errors import InputError

_MODULES = {"baselines": ("equinox", "optuna"), "cluster": ("distributed",)}


class MissingExtra(InputError, ImportError):
    """A feature's optional dependencies are not installed."""


def require_extra(extra: str) -> None:
    """Give the install command if an extra is missing."""
    if missing := [name for name in _MODULES[extra] if find_spec(name) is None]:
        raise MissingExtra(
            f'This needs {" and ".join(missing)}. Install with: pip install "sdeclass[{extra}]"'
        )
