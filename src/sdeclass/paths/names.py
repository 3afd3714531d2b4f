"""What the name of a column says: its unit, and whether it is an id, a time or a coordinate."""

import re
from collections.abc import Sequence
from functools import lru_cache

from sdeclass.paths.units import FRAME, fold, known_unit, unit_symbol


def _ranks(*lines: str) -> list[set[str]]:
    return [set(line.split()) for line in lines]


# The usual names of each role, best first. Two columns of one rank are a tie for the user to break.
IDS = _ranks(
    "trackid track tracknumber trackno trackn trackindex trajectory trajectoryid traj trajid"
    " pathid particle particleid individuallocalidentifier",
    "id",
    "cellid cell objectid object animalid animal individualid individual seriesid series uniqueid",
    "path trialid trial symbol ticker",
    "subjectid subject participantid participant",
)
FRAMES = _ranks(
    "frame frames framenumber frameno frameid frameindex timeindex timepoint slice slicen"
)
TIMES = _ranks("t time times positiont timestamp datetime seconds elapsedtime", "date")
LABELS = _ranks(
    "label labels class classlabel classname",
    "condition category celltype species genotype treatment target",
)
GROUPS = _ranks(
    "group groups groupid",
    "subject subjectid",
    "participant participantid",
    "patient patientid",
    "recording recordingid",
    "movie movieid",
    "video videoid",
    "file filename",
)
# Numbers that count rows or spots, and so are never coordinates.
COUNTERS = {"", "index", "unnamed0", "indexlevel0", "spotid", "segment"}

_AXIS_FORMS = (
    "{0} position{0} {0}position pos{0} {0}pos centroid{0} {0}centroid center{0} {0}center"
    " centre{0} {0}centre coord{0} {0}coord {0}coordinate location{0} locationcenter{0}"
)
_AXES = {
    **{form.format(axis): axis for axis in "xyz" for form in _AXIS_FORMS.split()},
    **dict.fromkeys(["lon", "long", "lng", "longitude", "locationlong", "decimallongitude"], "lon"),
    **dict.fromkeys(["lat", "latitude", "locationlat", "decimallatitude"], "lat"),
    **dict.fromkeys(["easting", "utmeasting"], "easting"),
    **dict.fromkeys(["northing", "utmnorthing"], "northing"),
}
AXIS_SETS = (("x", "y", "z"), ("lon", "lat"), ("easting", "northing"))
_MEASURED = set(_AXES).union(*TIMES, *FRAMES)
_NUMBERED = re.compile(r"(x|dim|axis|centroid|coord|pos)(\d+)")

_BRACKETED = re.compile(r"(.*?)\s*[(\[]([^()\[\]]*)[)\]]")
_SUFFIXED = re.compile(r"(.+)[\s_/.-]+([^\s_/.-]+)")
_REPEAT_MARK = re.compile(r" #\d+$")


def distinct_names(names: list[str]) -> list[str]:
    """Names for a table's columns, in which the second ``x`` is ``x #2``."""
    seen: dict[str, int] = {}
    result = []
    for name in map(str.strip, names):
        seen[name] = seen.get(name, 0) + 1
        result.append(name if seen[name] == 1 else f"{name} #{seen[name]}")
    return result


def without_repeat_mark(name: str) -> str:
    """The name as the file has it: the reverse of `distinct_names`."""
    return _REPEAT_MARK.sub("", name)


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", fold(text))


def split_unit(name: str) -> tuple[str, str | None]:
    """Part a name such as ``x (µm)`` or ``time_s`` into its stem and its unit, if it has one."""
    name = without_repeat_mark(name).strip().replace("（", "(").replace("）", ")")
    if found := _BRACKETED.fullmatch(name):
        stem, unit = found.groups()
        if known_unit(unit) or _is_measured(stem):
            return stem, unit_symbol(unit)
    if found := _SUFFIXED.fullmatch(name):
        stem, unit = found.groups()
        if known_unit(unit) and _is_measured(stem):
            return stem, known_unit(unit)
    return name, None


def _is_measured(stem: str) -> bool:
    return _letters(stem) in _MEASURED or bool(_NUMBERED.fullmatch(_letters(stem)))


@lru_cache(maxsize=4096)
def key(name: str) -> str:
    """What is left of a name without case, punctuation and unit; ``POSITION_X`` gives ``x``."""
    letters = _letters(split_unit(name)[0])
    return _AXES.get(letters, letters)


def axis_number(name: str) -> int | None:
    """The 3 of a numbered coordinate such as ``x3`` or ``dim_3``; None for any other name."""
    found = _NUMBERED.fullmatch(key(name))
    return int(found[2]) if found else None


def is_axis(name: str) -> bool:
    """Whether the name is a usual one for a coordinate."""
    return key(name) in _AXES or axis_number(name) is not None


_RESERVED = set().union(*IDS, *FRAMES, *TIMES, *LABELS, *GROUPS)


def is_reserved(name: str) -> bool:
    """Whether the name is a usual one for an id, a time, a label or a group."""
    return key(name) in _RESERVED


def is_frame(name: str) -> bool:
    """Whether the name is a usual one for a frame number."""
    return key(name) in FRAMES[0]


def is_date(name: str) -> bool:
    """Whether the name is a usual one for a moment in the calendar."""
    return key(name) in ("date", "datetime", "timestamp")


def time_unit_of(names: Sequence[str]) -> str | None:
    """The unit that the name of the time column states or implies."""
    if not names:
        return None
    implied = FRAME if is_frame(names[0]) else known_unit(names[0])
    return split_unit(names[0])[1] or implied


def shared_unit(names: Sequence[str]) -> str | None:
    """The unit in the names of the coordinates, if they all have the same."""
    units = {split_unit(name)[1] for name in names}
    return units.pop() if len(units) == 1 else None
