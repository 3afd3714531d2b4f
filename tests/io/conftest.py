import warnings

import numpy as np
import pytest

from sdeclass import Note, read_paths


@pytest.fixture
def write(tmp_path):
    """Write text or bytes under a name, and return the path."""

    def write(content, name="tracks.csv"):
        file = tmp_path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        return file

    return write


@pytest.fixture
def read(write):
    """Read text as a file. Notes are let through only where a test waits for them."""
    return lambda content, name="tracks.csv", **options: read_paths(write(content, name), **options)


@pytest.fixture
def no_notes():
    with warnings.catch_warnings():
        warnings.simplefilter("error", Note)
        yield


@pytest.fixture(scope="session")
def assert_same():
    def assert_same(actual, expected):
        assert actual.ids.tolist() == expected.ids.tolist()
        assert actual.labels.tolist() == expected.labels.tolist()
        np.testing.assert_array_equal(actual.offsets, expected.offsets)
        np.testing.assert_allclose(actual.points, expected.points, rtol=1e-14)
        np.testing.assert_allclose(actual.point_times, expected.point_times, rtol=1e-14)

    return assert_same
