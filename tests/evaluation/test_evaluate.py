import json

import numpy as np
import pytest

from sdeclass import InputError, Note, Paths, PlugInClassifier, evaluate, problems
from sdeclass.drift import SplineDrift

pytestmark = pytest.mark.filterwarnings("ignore::sdeclass.Note")


def quick():
    return PlugInClassifier(SplineDrift(), diffusion=1.0, dt=0.1)


@pytest.fixture(scope="module")
def paths():
    drifts = {"down": lambda x: -1 + 0 * x, "up": lambda x: 1 + 0 * x}
    return problems.Problem(drifts, 1.0, 0.0, 0.1, 20).simulate(30, 0)


def test_each_path_is_scored_by_a_model_that_never_saw_its_group(paths):
    grouped = paths.replace(groups=np.arange(60) // 10)
    result = evaluate(grouped, classifier=quick())
    assert result.design == "3-fold cross-validation of 60 paths in 6 groups, each kept whole."
    for fold in range(3):
        test = result.folds.fold == fold
        assert not set(grouped.groups[test]) & set(grouped.groups[~test])
        expected = quick().fit(grouped[~test]).predict_proba(grouped[test])
        np.testing.assert_allclose(result.probabilities[test], expected)
    assert result.confusion.sum(axis=1).tolist() == [30, 30]
    assert result.accuracy.value == np.trace(result.confusion) / 60 > 0.8
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["majority_rate"] == 0.5


def test_one_group_in_a_class_is_the_first_thing_said(paths):
    result = evaluate(paths.replace(groups=np.minimum(np.arange(60) // 10, 3)), classifier=quick())
    assert str(result).startswith(
        "Class and recording cannot be told apart: there is only one group in 'up'"
    )
    assert result.folds.n_folds == 5


@pytest.mark.parametrize("fact", ["start point", "length", "time step", "mean velocity"])
def test_each_shortcut_sees_only_its_own_fact(fact):
    rng = np.random.default_rng(0)
    values, times, labels = [], [], np.arange(160) % 2
    for k in labels:
        shift = dict.fromkeys([fact], k).get
        t = np.linspace(0, 1, 11) if fact != "time step" else np.linspace(0, 1, 11) ** (1 + 3 * k)
        t = np.append(t[:-1], np.linspace(0.95, 1, 1 + 3 * shift("length", 0)))
        walk = rng.normal(size=len(t)) + 20 * shift("mean velocity", 0) * t
        values.append(walk + 20 * shift("start point", 0))
        times.append(t)
    found = evaluate(Paths(values, times), labels, classifier=quick(), n_folds=2).shortcuts
    assert found.pop(fact) > 0.95
    assert max(found.values()) < 0.65


def test_a_fitted_model_is_tested_as_it_is(paths):
    model = quick().fit(paths, (paths.labels == "up").astype(int))
    as_text = np.where(paths.labels == "up", "1", "0")
    with pytest.warns(Note, match="too good"):
        result = evaluate(paths, as_text, model=model)
    np.testing.assert_array_equal(result.probabilities, model.predict_proba(paths))
    assert result.truth.tolist() == [0] * 30 + [1] * 30
    one_class = evaluate(paths[30:], as_text[30:], model=model)
    assert (
        one_class.accuracy.value == one_class.balanced_accuracy.value == result.correct[30:].mean()
    )
    json.dumps(evaluate(paths[:1], ["1"], model=model).to_dict(), allow_nan=False)
    with pytest.raises(InputError, match="no class 'down'"):
        evaluate(paths, model=model)


def test_mistakes(paths):
    with pytest.raises(InputError, match="'up' has one path"):
        evaluate(paths[:31], classifier=quick())
    with pytest.raises(InputError, match="classifier="):
        evaluate(quick(), paths)
