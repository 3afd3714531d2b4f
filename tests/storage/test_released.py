"""Files that earlier releases wrote must open for good, so they are never written again.

When a format gets a new version, running this script adds a folder for it.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sdeclass import Paths, PlugInClassifier, SDEClassifier, load, problems
from sdeclass.diffusion import ConstantDiffusion, SplineDiffusion
from sdeclass.drift import SparseReluDrift, SplineDrift
from sdeclass.storage.model_file import FORMAT_VERSION
from sdeclass.study import Study

RELEASED = Path(__file__).parent / "released"
STUDY = Study(["cosine-1.5"], ["spline", "adaptive"], [30], 2, test_size=60)


def answers(model, X):
    paths = Paths(X, np.arange(X.shape[1]) * 0.01)
    return {
        "probabilities": model.predict_proba(paths),
        "p-values": model.fit_pvalue(paths),
        "drift": model.predict_drift(X[:, -1]),
        "diffusion": model.predict_diffusion(X[:, -1]),
    }


@pytest.mark.parametrize("file", sorted(RELEASED.glob("*/*.sde")), ids=lambda f: f.stem)
def test_a_released_model_gives_its_stored_answers(file):
    model, stored = load(file), np.load(file.with_suffix(".npz"))
    for name, value in answers(model, stored["X"]).items():
        assert_allclose(value, stored[name], rtol=1e-3, atol=1e-5, err_msg=name)
    assert np.isfinite(model.sample(model.classes_[0]).points).all()
    assert model.describe()


@pytest.mark.parametrize("folder", sorted(RELEASED.glob("*/study")), ids=lambda f: f.parent.name)
def test_a_released_study_resumes_without_redoing_a_cell(folder, tmp_path):
    copy = Path(shutil.copytree(folder, tmp_path / "study"))
    written = {file: file.stat().st_mtime_ns for file in (copy / "cells").iterdir()}
    assert len(STUDY.run(copy).cells) == len(written) == 4
    assert {file: file.stat().st_mtime_ns for file in (copy / "cells").iterdir()} == written


def test_the_current_format_has_released_files():
    assert list((RELEASED / str(FORMAT_VERSION)).glob("*.sde"))


def write_release(folder):
    folder.mkdir(parents=True)
    paths = problems.cosine().simulate(30, 0)
    network = SparseReluDrift(hidden_layers=(4, 4), max_epochs=3)
    models = {
        "plug-in": PlugInClassifier(),
        "network": PlugInClassifier(network, ConstantDiffusion(), random_state=0),
        "spline": PlugInClassifier(SplineDrift(), SplineDiffusion()),
        "plain": SDEClassifier(random_state=0, per_class_diffusion=True),
        "rich": SDEClassifier(random_state=0, isotropic=True, correction=True, memory=True),
    }
    X = problems.cosine().simulate(2, 1).points.reshape(6, -1, 1)[:, :30]
    for name, model in models.items():
        model.fit(paths).save(folder / f"{name}.sde")
        np.savez(folder / f"{name}.npz", X=X, **answers(model, X))
    STUDY.run(folder / "study")
    for table in [*folder.glob("study/*.csv"), *folder.glob("study/*.png")]:
        table.unlink()


if __name__ == "__main__":
    write_release(RELEASED / str(FORMAT_VERSION))
