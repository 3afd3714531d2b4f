"""The exports of tracking tools, and the time-series archives."""

from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

from sdeclass import InputError, Note, read_paths

pytestmark = pytest.mark.filterwarnings("ignore::sdeclass.Note")

KEYS = "LABEL,ID,TRACK_ID,QUALITY,POSITION_X,POSITION_Y,POSITION_Z,POSITION_T,FRAME\n"
SHORT = "Label,Spot ID,Track ID,Quality,X,Y,Z,T,Frame\n"
UNITS = ",,,(quality),(micron),(micron),(micron),(sec),\n"
SPOTS = "ID1,1,0,9,1,2,0,6,2\nID2,2,0,8,3,4,0,0,0\nID3,3,,7,5,6,0,0,0\n"


@pytest.mark.parametrize("header", [KEYS, SHORT, KEYS + SHORT + SHORT + UNITS])
def test_trackmate_spots(read, header):
    paths = read(header + SPOTS)
    assert (paths.columns, paths.labels) == (("x", "y"), None)
    assert paths.points.tolist() == [[3, 4], [1, 2]]
    assert paths.point_times.tolist() == [0, 6]
    assert (paths.time_unit, paths.space_unit) == (("s", "µm") if UNITS in header else (None, None))
    assert read(header + SPOTS, dt=0.5).point_times.tolist() == [0, 1]


def test_trackmate_session_gives_unbranched_segments(read):
    frames = {1: 0, 2: 1, 3: 2, 4: 3, 5: 2, 6: 4, 7: 0, 8: 1, 9: 0}
    spots = "".join(
        f'<Spot ID="{i}" FRAME="{f}" POSITION_T="{2 * f}" POSITION_X="{i}" POSITION_Y="0"/>'
        for i, f in frames.items()
    )
    links = {0: [(2, 1), (2, 3), (2, 5), (3, 4), (4, 6), (5, 6)], 1: [(7, 8)]}
    tracks = "".join(
        f'<Track TRACK_ID="{id}">'
        + "".join(f'<Edge SPOT_SOURCE_ID="{a}" SPOT_TARGET_ID="{b}"/>' for a, b in edges)
        + "</Track>"
        for id, edges in links.items()
    )
    shown = '<FilteredTracks><TrackID TRACK_ID="0"/></FilteredTracks>'
    model = f'<Model spatialunits="nm" timeunits="min">{spots}{tracks}{shown}</Model>'
    with pytest.warns(Note, match="1 spot without a track, 2 spots of tracks that TrackMate's"):
        paths = read(f"<TrackMate>{model}</TrackMate>", "session.xml")
    assert [path[:, 0].tolist() for path in paths] == [[1, 2], [3, 4], [5], [6]]
    assert paths.segments.tolist() == [0, 1, 2, 3]
    assert len(set(paths.groups)) == 1
    assert (paths.time_unit, paths.space_unit) == ("min", "nm")


def test_imaris(read):
    header = "\nPosition\n ==== \nPosition X,Position Y,Position Z,"
    header += "Unit,Category,Collection,Time,TrackID,ID,\n"
    paths = read(
        header + "1,2,3,um,Spot,Position,1,1000000001,5,\n4,5,6,um,Spot,Position,2,1000000001,6,\n"
    )
    assert (paths.ids.tolist(), paths.labels) == (["1000000001"], None)
    assert (paths.columns, paths.space_unit, paths.time_unit) == (("x", "y", "z"), "µm", "frame")


def test_trackpy(read, no_notes):
    text = "frame,y,x,mass,size,frame,particle\n0,1,2,9,9,0,4\n1,3,4,9,9,1,4\n"
    paths = read(text)
    assert (paths.points.tolist(), paths.space_unit) == ([[2, 1], [4, 3]], "px")
    scaled = read(text, pixel_size="0.5um")
    assert (scaled.points[0].tolist(), scaled.space_unit) == ([1, 0.5], "µm")


def test_movebank_across_the_date_line(read):
    rows = [("true", 179.995, 0), ("false", 20, 0), ("true", -179.995, 0), ("true", -179.995, 0.01)]
    text = "visible,timestamp,location-long,location-lat,individual-local-identifier\n" + "".join(
        f"{seen},2020-01-01 0{hour}:00:00.000,{lon},{lat},Ada\n"
        for hour, (seen, lon, lat) in enumerate(rows)
    )
    with pytest.warns(Note, match="Skipped 1 row marked as not visible"):
        paths = read(text)
    # A hundredth of a degree along the equator, and then along a meridian, on WGS 84.
    np.testing.assert_allclose(paths.steps().dx, [[1113.195, 0], [0, 1105.743]], atol=0.01)
    assert paths.steps().dt.tolist() == [7200, 3600]
    assert abs(paths.projection[0]) > 179.99


def test_ts(read):
    paths = read("#note\n@classLabel true a b\n@data\n1,?,3:4,5,6:a\n7,8,NaN:9,10,NaN:b\n", "x.ts")
    assert [path.tolist() for path in paths] == [[[1, 4], [3, 6]], [[7, 9], [8, 10]]]
    assert (paths.point_times.tolist(), paths.timed) == ([0, 2, 0, 1], False)
    stamped = "@timeStamps true\n@data\n(2020-01-01 10:00:00,1),(2020-01-01 10:01:00,2)\n"
    assert read(stamped, "x.ts").steps().dt.tolist() == [60]
    with pytest.raises(InputError, match="line 3: the dimensions"):
        read("@data\n1,2:3,4\n1,2:3\n", "x.ts")


def test_npz(tmp_path):
    file, X = tmp_path / "a.npz", np.arange(12.0).reshape(2, 3, 2)
    X[0, 1], X[1, 2] = np.nan, np.nan
    np.savez(file, X=X, y=[1, 2], t=[0, 0.5, 2])
    with pytest.warns(Note, match="Skipped 1 row with a missing position"):
        paths = read_paths(file)
    assert (paths.point_times.tolist(), paths.labels.tolist()) == ([0, 2, 0, 0.5], [1, 2])
    np.savez(file, X=np.array([[1], [1, 2]], dtype=object))
    with pytest.raises(InputError, match="Python objects"):
        read_paths(file)


@pytest.mark.skipif(find_spec("aeon") is None, reason="aeon is not installed")
@pytest.mark.parametrize(
    "name", ["JapaneseVowels/JapaneseVowels_TRAIN.ts", "GunPoint/GunPoint_TRAIN.tsv"]
)
def test_archive_files_agree_with_a_plain_reading(name):
    file = Path(find_spec("aeon").origin).parent / "datasets/data" / name
    if name.endswith(".ts"):
        cases = [line.split(":") for line in file.read_text().split("@data")[1].split()]
        values = [np.array([part.split(",") for part in case[:-1]], float).T for case in cases]
        labels = [case[-1] for case in cases]
    else:
        table = np.loadtxt(file)
        values, labels = table[:, 1:, None], [f"{label:g}" for label in table[:, 0]]
    paths = read_paths(file)
    np.testing.assert_array_equal(paths.points, np.concatenate(values))
    assert (paths.labels.tolist(), paths.lengths.tolist()) == (labels, [len(v) for v in values])


@pytest.mark.parametrize(
    ("name", "n_tracks", "n_points", "columns", "step", "unit"),
    [
        ("trackmate_csv", 212, 4879, "x y", 3, "s"),
        ("trackmate_xml/example_tracks.xml", 176, 799, "x y", 60, "ms"),
        ("trackmate_xml/FakeTracks.xml", 4, 233, "x y", 1, "s"),
        ("imaris_csv", 321, 29535, "x y z", 1, "frame"),
        ("trackpy_csv/linked.csv", 17, 63, "x y", 1, "frame"),
        ("trackpy_csv/linked_filter_stubs.csv", 13, 55, "x y", 1, "frame"),
        ("movebank_csv/gps-data.csv", 2, 30, "east north", 300, "s"),
    ],
)
def test_real_exports(shared, name, n_tracks, n_points, columns, step, unit):
    paths = read_paths(shared / "formats" / name)
    assert (len(set(paths.tracks)), len(paths.points)) == (n_tracks, n_points)
    assert (" ".join(paths.columns), paths.time_unit) == (columns, unit)
    assert np.median(paths.steps().dt) == pytest.approx(step, rel=1e-3)


def test_real_branches_and_labels(shared):
    formats = shared / "formats"
    branched = read_paths(formats / "trackmate_xml/FakeTracks.xml")
    assert np.bincount(branched.tracks, branched.lengths).tolist() == [74, 50, 99, 10]
    cells = read_paths(formats / "trackmate_csv")
    assert (len(set(cells.labels)), len(set(cells.groups))) == (2, 6)
    animals, reference = formats / "movebank_csv", formats / "movebank_csv/reference-data.csv"
    assert read_paths(animals, labels=reference, label="animal-sex").labels.tolist() == ["f", None]
