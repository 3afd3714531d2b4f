"""Units of time and length: their spellings, and the factors between them."""

import re
import unicodedata

FRAME = "frame"
PIXEL = "px"
DEGREE = "deg"

_SECONDS = {"ns": 1e-9, "µs": 1e-6, "ms": 1e-3, "s": 1.0, "min": 60.0, "h": 3600.0, "d": 86400.0}
_METRES = {"Å": 1e-10, "nm": 1e-9, "µm": 1e-6, "mm": 1e-3, "cm": 1e-2, "m": 1.0, "km": 1e3}
_OTHER_SPELLINGS = {
    "ns": "nsec nanosecond",
    "µs": "us usec µsec microsecond",
    "ms": "msec millisecond",
    "s": "sec second",
    "min": "minute",
    "h": "hr hour",
    "d": "day",
    "Å": "angstrom",
    "nm": "nanometer nanometre",
    "µm": "um micron micrometer micrometre",
    "mm": "millimeter millimetre",
    "cm": "centimeter centimetre",
    "m": "meter metre",
    "km": "kilometer kilometre",
    FRAME: "",
    PIXEL: "pix pixel",
    DEGREE: "° degree",
}


def fold(text: str) -> str:
    """Text without the differences of case and of look-alike letters, such as the two mus."""
    return unicodedata.normalize("NFKC", text).casefold().strip()


_SYMBOLS = {
    fold(spelling): symbol
    for symbol, others in _OTHER_SPELLINGS.items()
    for spelling in [symbol, *(word + plural for word in others.split() for plural in ("", "s"))]
} | {"frames": FRAME}


def known_unit(text: str) -> str | None:
    """The symbol of the unit that `text` spells, or None if it is not a known one."""
    return _SYMBOLS.get(fold(text))


def unit_symbol(text: str | None) -> str | None:
    """The symbol of a known unit; any other unit as it is written; None for no unit."""
    if text is None or not re.search(r"[^\s-]", text):
        return None
    return known_unit(text) or unicodedata.normalize("NFC", text.strip())


def unit_factor(source: str | None, target: str | None) -> float | None:
    """What to multiply by to go from one unit to another; None if they cannot be reconciled.

    A unit that is not stated is taken to be the other one.
    """
    source, target = unit_symbol(source), unit_symbol(target)
    if source is None or target is None or source == target:
        return 1.0
    for sizes in (_SECONDS, _METRES):
        if source in sizes and target in sizes:
            # Rounding makes the factor from ms to µs 1000, and not 1000.0000000000001.
            return float(f"{sizes[source] / sizes[target]:.15g}")
    return None
