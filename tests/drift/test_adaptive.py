from functools import partial

import numpy as np
import pytest

from sdeclass import Paths, PlugInClassifier, problems
from sdeclass.drift import AdaptiveDrift
from sdeclass.problems import Problem, normal_start


def family(drift, n_classes, d, sigma=1.0):
    drifts = [partial(drift, k=k) for k in range(n_classes)]
    return Problem(drifts, sigma, normal_start(d), 0.02, 100)


def excess_risk(problem, per_class):
    model = PlugInClassifier().fit(problem.simulate(per_class, 0))
    return problem.excess_risk(model, per_class=200)


@pytest.mark.parametrize(
    ("name", "bound"),
    [("van-der-pol", 0.008), ("double-layer-2", 0.03), ("double-layer-10", 0.02), ("ring", 0.03)],
)
def test_smooth_sharp_hidden_and_coupled_differences(name, bound):
    assert excess_risk(problems.by_name(name), 256) < bound


def test_a_hidden_direction_without_a_linear_trace():
    inward, outward = np.linalg.qr(np.random.default_rng(0).normal(size=(15, 2)))[0].T

    def drift(x, k):
        return -x + (2 * k - 1) * np.outer(np.abs(x @ inward) - 0.6, 1.5 * outward)

    assert excess_risk(family(drift, 2, 15), 256) < 0.04


@pytest.mark.parametrize("name", ["cosine", "double-layer-2", "double-layer-5"])
def test_units_and_origin_do_not_matter(name):
    paths = problems.by_name(name).simulate(100, 0)
    scale, origin = np.logspace(-6, 5, paths.n_dims), np.logspace(-4, 7, paths.n_dims)
    other = Paths([x * scale + origin for x in paths], [t * 3600 + 17 for t in paths.times])
    one, two = (PlugInClassifier().fit(p, paths.labels).predict_proba(p) for p in (paths, other))
    np.testing.assert_allclose(one, two, atol=1e-6)


@pytest.mark.parametrize(
    ("counts", "d"), [([3, 3], 2), ([3, 3], 12), ([500, 10], 2), ([10] * 30, 2), ([80] * 3, 6)]
)
def test_equal_classes_get_their_priors(counts, d):
    problem = family(lambda x, k: np.sin(2 * x) - x, len(counts), d)
    model = PlugInClassifier().fit(problem.simulate(counts, 0))
    distance = np.abs(model.predict_proba(problem.simulate(20, 1)) - model.priors_).sum(axis=1) / 2
    assert distance.mean() < (0.15 if min(counts) == 3 else 0.06)


def test_a_rare_class_is_still_learned():
    problem = problems.van_der_pol()
    model = PlugInClassifier(priors="uniform").fit(problem.simulate([1000, 20], 0))
    assert problem.excess_risk(model, per_class=200) < 0.04


def test_far_from_the_data_the_drift_is_bounded_and_unsure():
    paths = problems.double_well().simulate(50, 0)
    drift = AdaptiveDrift().fit(paths, paths.labels)
    (seen, sure), (far, unsure) = (drift.predict(x, True) for x in (paths.points, [1e3, -1e9]))
    assert np.abs(far).max() < 2 * np.abs(seen).max()
    assert unsure.min() > 10 * sure.max()


def test_standard_errors_cover_the_truth_and_shrink_with_data():
    problem, covered, widths = problems.rotation(), [], []
    x = problem.simulate(10, 99).points
    truth = problem.bayes_classifier().predict_drift(x)
    for seed, per_class in enumerate([25, 50, 100, 400]):
        paths = problem.simulate(per_class, seed)
        drift, error = AdaptiveDrift().fit(paths, paths.labels).predict(x, return_std=True)
        covered.append(np.mean(np.abs(drift - truth) < 1.96 * error))
        widths.append(np.median(error))
    assert np.mean(covered) > 0.88
    assert 2 < widths[0] / widths[-1] < 8


def test_alone_without_labels_on_uneven_steps():
    fine = Problem([lambda x: -2 * x], 0.5, normal_start(1), 0.002, 500).simulate(300, 0)
    rows = np.sort(np.random.default_rng(0).choice(501, 100, replace=False))
    drift = AdaptiveDrift().fit(Paths([x[rows] for x in fine], fine.times[0][rows]))
    x = np.linspace(-1, 1, 9)[:, None]
    np.testing.assert_allclose(drift.predict(x), -2 * x, atol=0.2)


@pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::sdeclass.Note")
@pytest.mark.parametrize("d", [1, 2, 3, 6])
@pytest.mark.parametrize("kind", ["one step", "lines", "twins", "pixels", "spike"])
def test_degenerate_data_give_finite_answers(kind, d):
    rng = np.random.default_rng(0)
    walks = rng.normal(size=(8, 40, d)).cumsum(axis=1)
    x = {
        "one step": (walks - walks[:, :1])[:, :2],
        "lines": np.arange(40)[:, None] * np.repeat([1, 2], 4)[:, None, None] * np.ones(d),
        "twins": walks[..., :1] * np.arange(1, d + 1),
        "pixels": np.round(walks / 5),
        "spike": walks + 1e6 * (np.arange(320).reshape(8, 40, 1) == 50),
    }[kind]
    model = PlugInClassifier().fit(x, np.repeat([0, 1], 4))
    assert np.isfinite(model.predict_log_proba(walks)).all()
    assert np.isfinite(model.predict_drift(walks[0], return_std=True)).all()
