import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared():
    """The folder of real tracks (`data/`) and tracker exports (`formats/`), which is optional."""
    folder = Path(os.environ.get("SDECLASS_REAL_DATA", Path(__file__).parents[2] / "shared"))
    if not (folder / "data").is_dir():
        pytest.skip("real data not found; set SDECLASS_REAL_DATA")
    return folder
