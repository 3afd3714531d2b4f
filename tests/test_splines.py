import numpy as np
import pytest
from scipy.interpolate import BSpline
from scipy.optimize import minimize

from sdeclass import InputError, Paths, PlugInClassifier, load
from sdeclass.diffusion import SplineDiffusion
from sdeclass.drift import SplineDrift
from sdeclass.problems import Problem, cosine, double_layer, normal_start, rotation
from sdeclass.splines import solve_in_ball


def brute_force(x, y, weights, half_width, level, penalty):
    """The method as published: a dense design and a general optimiser for each grid."""
    fits = []
    for n_cells in (1, 2, 4, 8):
        edges = np.linspace(-half_width, half_width, n_cells + 1)
        knots, size = np.r_[[edges[0]] * 3, edges, [edges[-1]] * 3], n_cells + 3
        design = np.nan_to_num(BSpline(knots, np.eye(size), 3, extrapolate=False)(x))
        fit = minimize(
            lambda a, design=design: np.average((design @ a - y) ** 2, weights=weights),
            np.zeros(size),
            constraints={"type": "ineq", "fun": lambda a: len(a) * level - a @ a},
            method="SLSQP",
            options={"ftol": 1e-13, "maxiter": 500},
        )
        fits.append((fit.fun + penalty * size, n_cells, design @ fit.x))
    return min(fits)[1:]


def test_drift_agrees_with_brute_force_on_uneven_steps():
    even = double_layer().simulate([12, 20, 6], 0)
    values = even.points.reshape(even.shape).copy()
    values[np.random.default_rng(0).random(even.shape) < 0.3] = np.nan
    paths = Paths(values, times=np.arange(101) / 100, labels=even.labels)
    drift = SplineDrift(max_cells=8, rescale=False).fit(paths, paths.labels)
    for k, n in enumerate((12, 20, 6)):
        s, level = paths[paths.labels == k].steps(), np.log(38)
        n_cells, fitted = brute_force(
            s.x[:, 0], s.dx[:, 0] / s.dt, s.dt, np.log(n), level, 0.1 * np.log(n) / n
        )
        assert drift.n_cells_[k] == n_cells
        expected = fitted.clip(-np.sqrt(level), np.sqrt(level))
        np.testing.assert_allclose(drift.predict(s.x)[:, k, 0], expected, atol=0.01)


def test_diffusion_agrees_with_brute_force():
    paths = cosine(4).simulate(10, 0)
    s, log = paths.steps(), np.log(30)
    n_cells, fitted = brute_force(s.x[:, 0], s.dx[:, 0] ** 2 / s.dt, None, log, log, 5 * log / 3000)
    diffusion = SplineDiffusion(max_cells=8, rescale=False).fit(paths)
    assert diffusion.n_cells_ == n_cells
    expected = fitted.clip(0.01, np.sqrt(log))
    np.testing.assert_allclose(diffusion.predict(s.x)[:, 0, 0], expected, atol=1e-3)


def test_a_binding_limit_projects_onto_the_ball():
    assert solve_in_ball(np.eye(2), np.array([3.0, 4.0]), 1) == pytest.approx([0.6, 0.8])
    assert solve_in_ball(np.diag([2.0, 0.0]), np.array([3.0, 0.0]), 9) == pytest.approx([1.5, 0])
    assert solve_in_ball(np.zeros((2, 2)), np.zeros(2), 1) == pytest.approx([0, 0])


@pytest.mark.parametrize("rescale", [False, True])
def test_the_plug_in_rule_is_near_the_bayes_rule(rescale, tmp_path):
    problem = cosine(2.5)
    paths = problem.simulate(300, 0)
    model = PlugInClassifier(SplineDrift(rescale=rescale), SplineDiffusion(rescale=rescale))
    assert problem.excess_risk(model.fit(paths), per_class=300) < 0.01
    model.save(tmp_path / "model.sde")
    reloaded = load(tmp_path / "model.sde")
    np.testing.assert_array_equal(reloaded.predict_proba(paths), model.predict_proba(paths))


def test_rescaling_makes_units_irrelevant():
    paths, x = cosine().simulate(20, 0), np.linspace(-1, 1, 9)
    moved = Paths.from_flat(paths.points * 50 + 4e6, paths.offsets, paths.point_times * 60)
    for estimator, factor in ((SplineDrift(), 50 / 60), (SplineDiffusion(), 50**2 / 60)):
        expected = estimator.fit(paths).predict(x) * factor
        np.testing.assert_allclose(estimator.fit(moved).predict(x * 50 + 4e6), expected, rtol=1e-5)


def test_one_long_path_is_enough_when_rescaled():
    path = Problem([np.negative], 2.0, normal_start(1), 0.02, 20_000).simulate(1, 0)
    x = np.linspace(-2, 2, 21)
    assert np.mean((SplineDrift().fit(path).predict(x)[:, 0] + x) ** 2) < 0.3
    assert SplineDiffusion().fit(path).predict(x) == pytest.approx(4, rel=0.1)
    with pytest.raises(InputError, match="empty for a single path"):
        SplineDrift(rescale=False).fit(path)


@pytest.mark.parametrize("kind", [SplineDrift, SplineDiffusion])
def test_refusals(kind):
    with pytest.raises(InputError, match="one dimension only, and these paths have 2"):
        kind().fit(rotation().simulate(3, 0))
    with pytest.raises(InputError, match="max_cells must be"):
        kind(max_cells=10**6).fit(cosine().simulate(3, 0))
