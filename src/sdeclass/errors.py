"""How the library speaks to its user."""

import warnings


class InputError(ValueError):
    """A mistake in the user's data, files or settings. The message names the place and the fix."""


class Note(UserWarning):
    """Something the user should know about a result that is still valid."""


def note(text: str) -> None:
    """Issue a `Note`."""
    warnings.warn(text, Note, stacklevel=3)
