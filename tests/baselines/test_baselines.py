import pickle
import sys

import jax
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import cross_val_score

from sdeclass import InputError, Note, Paths
from sdeclass.baselines import FNNClassifier, RNNClassifier, TCNClassifier, TransformerClassifier
from sdeclass.problems import Problem

pytest.importorskip("equinox")
pytest.importorskip("optuna")

from sdeclass.baselines import training
from sdeclass.baselines.networks import Shape

SMALL = {
    FNNClassifier: {"hidden_layers": [[16, 16]]},
    RNNClassifier: {"width": [8], "n_layers": [2]},
    TCNClassifier: {"channels": [[8]], "kernel_size": [3]},
    TransformerClassifier: {"width": [8], "n_heads": [2], "n_layers": [1], "feed_forward": [8]},
}
PROBLEM = Problem(
    {"east": lambda x: np.add([1.5, 0], 0 * x), "west": lambda x: np.add([-1.5, 0], 0 * x)},
    1.0,
    [4e6, 0],
    0.1,
    11,
)


def small(kind=FNNClassifier, space=None, **settings):
    defaults = {"n_trials": 1, "max_epochs": 25, "random_state": 0}
    return kind(search_space=SMALL[kind] | (space or {}), **defaults | settings)


@pytest.fixture(scope="module")
def paths():
    return PROBLEM.simulate(64, 0)


@pytest.fixture(scope="module", params=SMALL)
def fitted(request, paths):
    return small(request.param, {"learning_rate": [0.01]}).fit(paths)


def test_learns_an_easy_problem(fitted):
    assert PROBLEM.excess_risk(fitted, per_class=200) < 0.08


def test_probabilities_do_not_depend_on_other_paths_and_survive_pickling(fitted, paths):
    ragged = [path[: 1 + i % 12] for i, path in enumerate(paths)]
    together = fitted.predict_proba(ragged)
    np.testing.assert_allclose(together.sum(axis=1), 1)
    alone = pickle.loads(pickle.dumps(fitted)).predict_proba(ragged[77:78])
    np.testing.assert_allclose(alone, together[77:78], atol=1e-5)


def test_padding_is_masked(fitted):
    x = np.random.default_rng(0).normal(size=(3, 12, 2)).astype(np.float32)
    x[1:, :5], x[2, 4] = x[0, :5], 1
    data = training.Examples(x, np.full(3, 5, np.int32), np.zeros(3, np.int32))
    scores = training.log_probabilities(fitted.architecture_, fitted.parameters_, data)
    if not isinstance(fitted, FNNClassifier):  # The flattened path is padded with zeros instead.
        np.testing.assert_allclose(scores[1], scores[0], atol=1e-5)
    assert np.abs(scores[2] - scores[0]).max() > 1e-3


def test_other_rates_batches_and_data_sizes_compile_nothing(fitted, caplog):
    with jax.log_compiles():
        search = small(type(fitted), n_trials=6, max_epochs=2).fit(PROBLEM.simulate(70, 1))
    assert len({trial["batch_size"] for trial in search.trials_}) > 1
    assert "Compiling" not in caplog.text


def test_a_new_architecture_compiles_once(paths, caplog):
    with jax.log_compiles():
        small(space={"hidden_layers": [[3, 5]]}, n_trials=3, max_epochs=2).fit(paths)
    assert caplog.text.count("Compiling jit(_add_slope)") == 1


def test_pieces_add_up_to_the_gradient_of_the_batch(monkeypatch):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(70, 3, 1)).astype(np.float32), rng.integers(2, size=70, dtype=np.int32)
    data = training.Examples(x, np.full(70, 3, np.int32), y)
    architecture = training.Architecture("FNN", Shape(3, 1, 2), (("hidden_layers", (4,)),))
    monkeypatch.setattr(training, "_update", lambda p, adam, slope, *_: ((p, slope), adam))
    p, slope = next(training.epochs(architecture, training.Schedule(0.1, 0, 128), data, rng))

    def loss(p):
        hidden = np.maximum(x[..., 0] @ p[:12].reshape(3, 4) + p[12:16], 0)
        scores = hidden @ p[16:24].reshape(4, 2) + p[24:]
        return np.mean(np.logaddexp(*scores.T) - scores[range(70), y])

    expected = [(loss(p + 1e-7 * e) - loss(p - 1e-7 * e)) / 2e-7 for e in np.eye(26)]
    np.testing.assert_allclose(slope, expected, atol=1e-5)


def test_the_best_trial_is_kept_and_the_seed_repeats_it(paths):
    model = small(space={"learning_rate": [1e-9, 1e-2]}, n_trials=5, patience=3).fit(paths)
    idle = model.trials_[0]
    assert (idle["learning_rate"], idle["n_epochs"]) == (1e-9, 4)
    assert model.best_params_["learning_rate"] == 1e-2
    assert model.best_score_ == max(trial["accuracy"] for trial in model.trials_)
    again = clone(model).fit(paths)
    np.testing.assert_array_equal(again.predict_proba(paths), model.predict_proba(paths))


def test_increments_reveal_the_roughness_of_a_path():
    rng = np.random.default_rng(0)
    y = np.arange(200) % 2
    X = rng.normal(size=(200, 12)) * (1 + 3 * y[:, None]) + 1000 * rng.normal(size=(200, 1))
    plain, helped = (small(increments=on, max_epochs=60).fit(X, y) for on in (False, True))
    assert helped.best_score_ > plain.best_score_ + 0.15


def test_works_in_scikit_learn(paths):
    for X in (paths, paths.values, paths.points.reshape(paths.shape)):
        assert cross_val_score(small(), X, paths.labels, cv=2).mean() > 0.8


def test_longer_paths_are_cut_and_other_dimensions_refused(paths):
    model = small().fit(paths)
    with pytest.warns(Note, match="Cut 1 paths to 12 points"):
        cut = model.predict_proba([np.tile(paths[0], (2, 1))])
    np.testing.assert_allclose(cut, model.predict_proba(paths[:1]))
    with pytest.raises(InputError, match="3 dimensions"):
        model.predict(np.zeros((2, 12, 3)))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (FNNClassifier(n_trials=0), "n_trials must be"),
        (FNNClassifier(search_space={"dropout": [0.1]}), "some of the keys"),
        (RNNClassifier(search_space={"dropout": [1]}), "below 1"),
        (TCNClassifier(search_space={"kernel_size": 3}), "must be a list"),
        (TransformerClassifier(search_space={"n_heads": [3]}), "must divide"),
    ],
)
def test_bad_settings_are_named(paths, model, message):
    with pytest.raises(InputError, match=message):
        model.fit(paths)


def test_unusable_data_are_refused():
    with pytest.raises(InputError, match="up to 1024 points"):
        TransformerClassifier().fit(np.ones((4, 2000)), [0, 0, 1, 1])
    with pytest.raises(InputError, match="two paths per class"):
        FNNClassifier().fit(Paths(np.eye(2)), [0, 1])


def test_without_the_extra_the_error_says_what_to_install(paths, monkeypatch):
    monkeypatch.setitem(sys.modules, "optuna", None)
    with pytest.raises(ImportError, match=r'pip install "sdeclass\[baselines\]"'):
        FNNClassifier().fit(paths)
