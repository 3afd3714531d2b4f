"""Any tracks read back equal from every form, and any damage gives our own error."""

import gzip
from contextlib import suppress
from io import BytesIO

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sdeclass import InputError, Paths, read_paths

pytestmark = pytest.mark.filterwarnings("ignore::sdeclass.Note")


@st.composite
def tracks(draw, n_dims=2):
    """Labelled tracks with gaps, whose times are whole numbers of frames."""
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    lengths = draw(st.lists(st.integers(3, 7), min_size=1, max_size=12))
    scale = draw(st.sampled_from([1e-6, 1, 4e6]))
    words = st.sampled_from(["NA", "007", "1.0", "a,b;c", 'say "hi"', "größer", "细胞", "=1+1"])
    return Paths(
        [scale * rng.normal(size=(n, n_dims)) for n in lengths],
        times=[np.append(0, rng.integers(1, 3, n - 1)).cumsum() for n in lengths],
        ids=[str(i) for i in range(len(lengths))],
        labels=[draw(words) for _ in lengths],
        columns=["x", "y"][:n_dims],
    )


def rows(paths):
    return paths.to_frame().sample(fraction=1, shuffle=True, seed=0)


def saved(write):
    buffer = BytesIO()
    write(buffer)
    return buffer.getvalue()


def padded(paths):
    X = np.full((len(paths), int(paths.point_times.max()) + 1, paths.n_dims), np.nan)
    X[np.repeat(range(len(paths)), paths.lengths), paths.point_times.astype(int)] = paths.points
    return X


def workbook(paths):
    from xlsxwriter import Workbook

    def write(buffer):
        with Workbook(buffer, {"strings_to_formulas": False}) as book:
            rows(paths).write_excel(book)

    return saved(write)


def trackmate(paths):
    frame = rows(paths).select(
        LABEL=pl.lit("ID1"),
        ID=1,
        TRACK_ID="id",
        POSITION_X="x",
        POSITION_Y="y",
        POSITION_Z=0,
        POSITION_T="t",
    )
    return frame.write_csv().encode()


def trackmate_tracks(paths):
    particles = "".join(
        "<particle>"
        + "".join(
            f'<detection t="{t:g}" x="{x}" y="{y}" z="0"/>'
            for t, (x, y) in zip(*track, strict=True)
        )
        + "</particle>"
        for track in zip(paths.times, paths, strict=True)
    )
    return f'<Tracks frameInterval="1" timeUnits="s">{particles}</Tracks>'.encode()


def trackmate_session(paths):
    spots = "".join(
        f'<Spot ID="{i}" FRAME="{t:g}" POSITION_T="{t}" POSITION_X="{x}" POSITION_Y="{y}"/>'
        for i, (t, (x, y)) in enumerate(zip(paths.point_times, paths.points, strict=True))
    )
    links = "".join(
        f'<Track TRACK_ID="{id}">'
        + "".join(
            f'<Edge SPOT_SOURCE_ID="{i}" SPOT_TARGET_ID="{i + 1}"/>' for i in range(start, end - 1)
        )
        + "</Track>"
        for id, start, end in zip(paths.ids, paths.offsets, paths.offsets[1:], strict=False)
    )
    return f"<TrackMate><Model>{spots}{links}</Model></TrackMate>".encode()


def imaris(paths):
    frame = rows(paths).select(
        pl.col("x").alias("Position X"),
        pl.col("y").alias("Position Y"),
        Unit=pl.lit("um"),
        Category=pl.lit("Spot"),
        Time="t",
        TrackID="id",
    )
    return f"\nPosition\n ====\n{frame.write_csv()}".encode()


def ts(paths):
    cases = [
        ":".join([*(",".join(map(str, x)) for x in path.T), label]).replace("nan", "?")
        for path, label in zip(padded(paths), paths.labels, strict=True)
    ]
    return "\n".join(["@classLabel true", "@data", *cases]).encode()


def ucr(paths):
    cases = zip(paths.labels, padded(paths)[..., 0], strict=True)
    return "\n".join("\t".join(map(str, [label, *x])) for label, x in cases).encode()


FORMS = {
    "plain.csv": lambda p: rows(p).write_csv().encode(),
    "european.csv": lambda p: rows(p).write_csv(separator=";", decimal_comma=True).encode("utf-16"),
    "plain.tsv.gz": lambda p: gzip.compress(rows(p).write_csv(separator="\t").encode(), mtime=0),
    "plain.parquet": lambda p: saved(rows(p).write_parquet),
    "plain.xlsx": workbook,
    "arrays.npz": lambda p: saved(
        lambda f: np.savez_compressed(f, X=padded(p), y=p.labels, ids=p.ids)
    ),
    "series.ts": ts,
    "series_TRAIN.tsv": ucr,
    "trackmate.csv": trackmate,
    "tracks.xml": trackmate_tracks,
    "session.xml": trackmate_session,
    "imaris.csv": imaris,
    "trackpy.csv": lambda p: (
        rows(p).select("y", "x", mass=1, frame="t", particle="id").write_csv().encode()
    ),
}
UNLABELLED = {"trackmate.csv", "tracks.xml", "session.xml", "imaris.csv", "trackpy.csv"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("forms")


@pytest.mark.parametrize("name", FORMS)
@given(data=st.data())
def test_tracks_read_back_equal(name, data, folder, assert_same):
    paths = data.draw(tracks(n_dims=1 if FORMS[name] is ucr else 2))
    (folder / name).write_bytes(FORMS[name](paths))
    read = read_paths(folder / name)
    assert (read.labels is None) == (name in UNLABELLED)
    assert_same(read.replace(labels=paths.labels) if name in UNLABELLED else read, paths)


@pytest.mark.parametrize("name", FORMS)
@given(paths=tracks(), seed=st.integers(0, 2**16))
def test_damage_gives_tracks_or_our_error(name, paths, seed, folder):
    (folder / name).write_bytes(damaged(FORMS[name](paths), np.random.default_rng(seed)))
    with suppress(InputError):
        read = read_paths(folder / name)
        assert np.isfinite(read.points).all()
        assert (read.steps().dt > 0).all()


def damaged(content, rng):
    start = rng.integers(len(content))
    end = start + rng.integers(1, 20)
    patch = [b"", rng.bytes(end - start), *(bytes([mark]) for mark in b'",;:<\n\r\t-e(')]
    if rng.random() < 0.2:
        return content[:start]
    return (
        content[:start]
        + patch[rng.integers(2 if rng.random() < 0.5 else len(patch))]
        + content[end:]
    )
