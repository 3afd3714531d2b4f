import signal
import threading
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from jax import jit

from sdeclass import InputError, Paths, PlugInClassifier, load
from sdeclass.drift import SparseReluDrift
from sdeclass.drift.sparse_relu import kernel, recipe
from sdeclass.drift.sparse_relu.network import initial_parameters
from sdeclass.problems import Problem, cosine, normal_start, rotation

WIDTHS = (2, 16, 32, 32, 16, 1)
RULE = kernel.Rule(WIDTHS, learning_rate=1e-3, sparsity=0.75, weight_limit=1.0)


@pytest.fixture(scope="module")
def paths():
    return rotation().simulate(8, 0)


def quick(**settings):
    return SparseReluDrift(**{"max_epochs": 4, "patience": 2, "random_state": 0} | settings)


def steps_block(rng, n_rows, weights):
    """Random steps in a block of two batches, with other numbers in the unused rows."""
    rows = rng.normal(size=(512, 5)).astype(np.float32)
    rows[:n_rows, 4] = weights
    return kernel.Block(rows.reshape(2, 256, 5), n_rows, 1), rows[:n_rows].astype(float)


def reference_loss(parameters, rows):
    """The weighted squared error, in any precision and with no code from the package."""
    h, rest = rows[:, :2], parameters
    for n_in, n_out in pairwise(WIDTHS):
        weights, biases, rest = np.split(rest, [n_in * n_out, (n_in + 1) * n_out])
        z = h @ weights.reshape(n_out, n_in).T + biases
        h = z * (z.real > 0)
    return np.mean(rows[:, 4] * (z[:, 0] - rows[:, 3]) ** 2)


def test_updates_agree_with_numpy():
    rng = np.random.default_rng(0)
    start = initial_parameters(WIDTHS, rng)
    start[:3] = 1.5, -1.0, 0.9999
    block, rows = steps_block(rng, 256 + 40, rng.uniform(0.5, 2, 296))
    p, m, v = start.astype(float), 0, 0
    for t, batch in enumerate((rows[:256], rows[256:]), start=1):
        # Complex-step differentiation is exact to rounding.
        g = np.array([reference_loss(p + 1e-20j * e, batch).imag for e in np.eye(len(p))]) * 1e20
        m, v = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g**2
        p = p - 1e-3 * m / (1 - 0.9**t) / (np.sqrt(v / (1 - 0.999**t)) + 1e-8)
        p[np.argsort(-np.abs(p))[int(0.75 * len(p)) :]] = 0
        p = p.clip(-1, 1)
    state = kernel.train(kernel.start(start), block, RULE)
    np.testing.assert_allclose(state.parameters, p, atol=2e-6)
    np.testing.assert_allclose(state.adam.mu, m, atol=1e-6)


@pytest.mark.parametrize("n_updates", [1, 2])
def test_updates_agree_with_pytorch(n_updates):
    torch = pytest.importorskip("torch")
    from benchmarks.torch_recipe import Network

    torch.manual_seed(0)
    network = Network(2)

    def flat():
        return torch.nn.utils.parameters_to_vector(network.parameters).detach().numpy()

    block, rows = steps_block(np.random.default_rng(1), 256 * n_updates, 1)
    ours = kernel.train(kernel.start(flat()), block, RULE).parameters
    for batch in torch.tensor(rows, dtype=torch.float32).split(256):
        network.update(batch[:, :2], batch[:, 3])
    np.testing.assert_allclose(ours, flat(), atol=2e-6)


def test_validation_error_is_the_squared_error_up_to_a_constant():
    rng = np.random.default_rng(2)
    parameters = initial_parameters(WIDTHS, rng)
    block, rows = steps_block(rng, 300, rng.uniform(0.5, 2, 300))
    expected = 300 * (reference_loss(parameters, rows) - reference_loss(0 * parameters, rows))
    assert kernel.error(parameters, block, WIDTHS) == pytest.approx(expected, rel=1e-4)


keep_largest = jit(kernel.keep_largest)


@given(
    st.lists(st.floats(width=32, allow_nan=False, allow_subnormal=False), min_size=9, max_size=9)
)
def test_pruning_agrees_with_sorting(values):
    values = np.float32(values)
    sizes = np.append(np.sort(np.abs(values))[::-1], 0)
    for n_kept in range(10):
        expected = np.where(np.abs(values) > sizes[n_kept], values, 0)
        np.testing.assert_array_equal(keep_largest(values, n_kept), expected)


def test_networks_are_sparse_and_bounded(paths):
    drift = quick().fit(paths, paths.labels)
    n_parameters = sum((n_in + 1) * n_out for n_in, n_out in pairwise(WIDTHS))
    assert drift.parameters_.shape == (3, 2, n_parameters)
    assert (np.count_nonzero(drift.parameters_, axis=2) == int(0.75 * n_parameters)).all()
    assert np.abs(drift.parameters_).max() <= 1


@pytest.mark.parametrize("refit", ["stop", "best"])
def test_epochs_and_updates_follow_the_recipe(paths, refit):
    drift = quick(max_epochs=12, refit=refit).fit(paths, paths.labels)
    best, stop = drift.best_epochs_, drift.stop_epochs_
    np.testing.assert_array_equal(stop, np.minimum(best + 2, 12))
    assert (stop < 12).any()
    # A class has 800 steps, which make four batches; its training half makes two.
    assert drift.n_updates_ == np.sum(2 * stop + 4 * 2 * (stop if refit == "stop" else best))


def test_best_refit_comes_with_the_longer_one(paths):
    longer, shorter = (quick(refit=refit, max_epochs=30).fit(paths) for refit in ("stop", "best"))
    np.testing.assert_array_equal(longer.with_best_refit().parameters_, shorter.parameters_)
    assert not np.array_equal(longer.parameters_, shorter.parameters_)


def test_validation_takes_whole_paths():
    lengths = np.array([3, 50, 7, 20, 1, 9])
    halves = recipe.split(lengths, 0.5, np.random.default_rng(0))
    training, validation = (set(np.repeat(range(6), lengths)[rows]) for rows in halves)
    assert len(training) == len(validation) == 3
    assert sorted(np.concatenate(halves)) == list(range(90))
    assert not training & validation


def test_the_seed_alone_decides_the_model(paths):
    one, two, other = (
        quick(n_jobs=n, random_state=seed).fit(paths, paths.labels).parameters_
        for n, seed in ((1, 0), (2, 0), (2, 1))
    )
    np.testing.assert_array_equal(one, two)
    assert not np.array_equal(one, other)


def test_new_data_sizes_compile_nothing(paths):
    quick().fit(paths)
    compiled = kernel.train._cache_size(), kernel.error._cache_size()
    rng = np.random.default_rng(0)
    for lengths in ([2], [1, 40], [9000, 30_000, 5]):
        drift = quick(max_epochs=1).fit([rng.normal(size=(n, 2)) for n in lengths])
        assert np.isfinite(drift.predict(np.zeros((1, 2)))).all()
    assert (kernel.train._cache_size(), kernel.error._cache_size()) == compiled


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="needs POSIX signals")
def test_an_interrupt_ends_every_thread(paths):
    endless = quick(max_epochs=10**9, patience=10**9, n_jobs=2)
    quick().fit(paths)
    before = set(threading.enumerate())
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(0.5, signal.pthread_kill, (threading.get_ident(), signal.SIGINT))
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        endless.fit(paths)
    timer.join()
    signal.signal(signal.SIGINT, handler)
    assert set(threading.enumerate()) <= before


def test_learns_a_drift_from_uneven_steps():
    def drift(x):
        return np.column_stack([-2 * x[:, 0] + 2 * x[:, 1], 1 - 2 * np.abs(x[:, 0]) - x[:, 1]])

    fine = Problem([drift], 0.5, normal_start(2), 0.01, 100).simulate(300, 0)
    values = fine.points.reshape(fine.shape).copy()
    values[np.random.default_rng(0).random(fine.shape[:2]) < 0.5] = np.nan
    fitted = quick(max_epochs=15).fit(values, dt=0.01)
    x = fine.steps(at_most=1000).x
    assert np.mean((fitted.predict(x) - drift(x)) ** 2) < 0.05 * np.mean(drift(x) ** 2)


def test_steps_count_by_their_length():
    """Short steps move at speed 3 and nine times longer ones at speed −1: on balance, −0.6."""
    times = np.cumsum([0, 1, 9] + [1, 9] * 300)
    values = np.cumsum([0, 3, -9] + [3, -9] * 300)[:, None] * [1, 1] * 1e-9
    paths = Paths([values] * 4, times=times * 1e-9)
    drift = quick(max_epochs=10, patience=10, rescale=False).fit(paths)
    assert drift.predict(values[:1]) == pytest.approx(np.full((1, 2), -0.6), abs=0.15)


def test_rescaling_makes_units_irrelevant(paths):
    scale, shift = np.array([1e3, 1e-3]), np.array([4e6, 0])
    moved = Paths.from_flat(paths.points * scale + shift, paths.offsets, paths.point_times * 60)
    x = paths.points[5::200]
    np.testing.assert_allclose(
        quick(max_epochs=1).fit(moved).predict(x * scale + shift) * 60 / scale,
        quick(max_epochs=1).fit(paths).predict(x),
        atol=1e-3,
    )


def test_one_box_for_all_classes_and_the_bound(paths):
    drift = quick(bound=0.01).fit(paths, paths.labels)
    corner = paths.points.max(axis=0)
    inside, outside, far = drift.predict([corner, np.add(corner, [0, 1e-6]), [1e308, -1e308]])
    assert (inside != 0).all()
    assert np.abs(inside).max() == 0.01
    assert not outside.any()
    assert not far.any()
    boxed = quick(box=(-1, [1, 2])).fit(paths).predict([[0, 1.5], [1.5, 0]])
    assert boxed.any(axis=1).tolist() == [True, False]


def test_a_saved_model_predicts_the_same(paths, tmp_path):
    model = PlugInClassifier(quick(), 1.0).fit(paths)
    model.save(tmp_path / "model.sde")
    reloaded = load(tmp_path / "model.sde")
    np.testing.assert_array_equal(reloaded.predict_proba(paths), model.predict_proba(paths))


def test_the_literal_recipe_is_near_the_bayes_rule():
    problem = cosine(4)
    model = PlugInClassifier(SparseReluDrift(rescale=False), problem.diffusion, random_state=0)
    assert problem.excess_risk(model.fit(problem.simulate(33, 0)), per_class=200) < 0.025


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("hidden_layers", (4, 0)),
        ("sparsity", 0),
        ("learning_rate", np.nan),
        ("batch_size", 2.5),
        ("validation_fraction", 1),
        ("refit", "last"),
        ("box", (1, 0)),
        ("box", 3),
        ("n_jobs", 0),
    ],
)
def test_bad_settings_are_named(paths, name, value):
    with pytest.raises(InputError, match=f"{name} must be"):
        quick(**{name: value}).fit(paths)


def test_a_class_without_steps_is_named():
    with pytest.raises(InputError, match="class 'b' has a single point"):
        quick().fit([np.eye(2), np.ones((1, 2))], ["a", "b"])
