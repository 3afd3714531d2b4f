import sys

import numpy as np
import pytest

from sdeclass import InputError
from sdeclass.problems import Problem
from sdeclass.study import METHODS, NAMED, Results, Smoothness, Study, by_name, read_study
from sdeclass.study.methods import classifier_for
from sdeclass.study.named import estimate_seconds

OWN_CODE = """
import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sdeclass.problems import Problem

def drifting(speed):
    return Problem([lambda x: speed + 0 * x, lambda x: -speed + 0 * x], 1.0, 0.0, 0.1, 10)

last_point = make_pipeline(FunctionTransformer(lambda X: X[:, -1]), LogisticRegression())
"""
OWN_STUDY = """
sizes = [20, 40]
repetitions = 2
test_size = 200
max_sizes = { guess = 20 }
smoothness = { beta = [1], t = [1] }

[problems]
fast = { use = "own.py:drifting", speed = 1 }

[methods]
spline = { drift__max_cells = 1 }
last = "own.py:last_point"
guess = { use = "sklearn.dummy:DummyClassifier", strategy = "constant", constant = 1 }
"""


def test_a_toml_file_brings_its_own_problem_and_methods(tmp_path):
    (tmp_path / "own.py").write_text(OWN_CODE)
    (tmp_path / "own.toml").write_text(OWN_STUDY)
    study = read_study(tmp_path / "own.toml")
    assert classifier_for(study.methods["spline"], study.problems["fast"]).drift.max_cells == 1
    results = study.run(tmp_path / "out")
    assert results.cells.filter(method="guess").select("size", "risk").rows() == [(20, 0.5)] * 2
    assert results.cells.filter(method="last")["excess_risk"].max() < 0.05
    assert results.slopes["theorem_2_7"][0] == pytest.approx(-1 / 3)
    assert read_study(tmp_path / "own.toml").run(tmp_path / "out").n_computed == 0


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sizes = [", "Invalid value"),
        ('problems = "ring"\nmethods = "spline"', "'sizes' is missing"),
        ("size = 3", "'size' is not a setting"),
        ('problems = "ring"\nmethods = "nowhere.py:f"\nsizes = [9]', "Cannot load 'nowhere.py:f'"),
        ('problems = {ring = {d = 2}}\nmethods = "spline"\nsizes = [9]', "need a function"),
        ('problems = "ring"\nmethods = "spline"\nsizes = 9', "sizes must be a list"),
    ],
)
def test_mistakes_in_a_toml_file_name_it(tmp_path, text, message):
    (tmp_path / "bad.toml").write_text(text)
    with pytest.raises(InputError, match=rf"bad\.toml: .*{message}"):
        read_study(tmp_path / "bad.toml")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"problems": ["nothing"]}, "no problem named"),
        ({"problems": [Problem([np.sin], 1, 0, 0.1, 5)]}, "has one class"),
        ({"methods": ["spline", "spline"]}, "different names"),
        ({"methods": ["forest"]}, "'forest' is not a method"),
        ({"sizes": [2]}, "at least 3"),
        ({"strides": [3]}, "does not divide the 100 steps"),
        ({"repetitions": 0}, "repetitions must be"),
        ({"repetitions": 10**9}, "the most is"),
        ({"max_sizes": {"tcn": 5}}, "not in the study"),
        ({"smoothness": Smoothness(alpha=2)}, "alpha in"),
    ],
)
def test_a_bad_grid_is_refused_before_any_work(tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        Study("cosine", "spline", [9]).replace(**changes).run(tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("module", "method", "scheduler", "extra"),
    [("equinox", "fnn", None, "baselines"), ("distributed", "spline", "127.0.0.1:0", "cluster")],
)
def test_a_missing_extra_stops_the_study_at_once(monkeypatch, module, method, scheduler, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=rf"sdeclass\[{extra}\]"):
        Study("cosine", method, [9]).run(scheduler=scheduler)


def test_limits_on_size_follow_changes_to_the_grid():
    def largest(study):
        return max(c.size for c in study.cells() if c[:2] == ("double-layer-50", "network"))

    study = by_name("figure-3")
    assert largest(study) == largest(study.replace(repetitions=1)) < max(study.sizes)
    assert largest(study.replace(sizes=[9000])) == 9000
    assert not study.replace(methods=["adaptive"]).max_sizes


def test_full_studies_have_the_papers_grids():
    table, figure = by_name("table-1", full=True), by_name("figure-3", full=True)
    assert (table.sizes, table.repetitions, table.test_size) == ((100, 1000), 100, 1000)
    assert len(figure.cells()) == 4 * 2 * 8 * 50
    assert (figure.sizes[0], figure.sizes[-1], figure.test_size) == (3 * 2**5, 3 * 2**12, 3000)
    assert estimate_seconds(figure) > 10 * estimate_seconds(table)


@pytest.mark.parametrize("name", NAMED)
def test_every_named_study_draws_all_its_methods(name):
    study = by_name(name)
    record = dict.fromkeys(("excess_risk", "risk", "bayes_error", "diffusion_error"), 0.1)
    records = {cell: record | {"cpu_seconds": 1} for cell in study.cells()}
    axes = Results(study, records, {}, 0).plot().axes
    drawn = {text.get_text() for ax in axes if ax.get_legend() for text in ax.get_legend().texts}
    assert "adaptive" in study.methods
    assert drawn >= study.methods.keys()


def test_every_named_plug_in_method_beats_chance():
    slow = ("network", "fnn", "rnn", "tcn", "transformer")
    methods = [name for name in METHODS if not name.startswith(slow)]
    results = Study("cosine-4", methods, [60], 1, test_size=150).run()
    assert not results.failures
    assert results.cells["excess_risk"].max() < 0.15
