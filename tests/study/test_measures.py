from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.dummy import DummyClassifier

from sdeclass import InputError, PlugInClassifier
from sdeclass.drift import KnownDrift
from sdeclass.problems import Problem, cosine
from sdeclass.study import Cell, Results, Study, phi, plug_in_rate, psi, whole_path_rate
from sdeclass.study.cell import Job, thin

# Brownian motion with drift ±1 for one unit of time: the Bayes error is Φ(−1).
DRIFTING = Problem([np.ones_like, lambda x: -np.ones_like(x)], 1.0, 0.0, 0.1, 10)


def mean_of(results, measure, **place):
    return results.summary.filter(measure=measure, **place)["mean"].item()


def test_risks_agree_with_closed_forms():
    methods = {"bayes": "true-drift", "constant": DummyClassifier()}
    results = Study({"drifting": DRIFTING}, methods, [4], 3, test_size=4000).run()
    bayes_error = stats.norm.cdf(-1)
    assert mean_of(results, "bayes_error", method="bayes") == pytest.approx(bayes_error, abs=0.005)
    assert mean_of(results, "excess_risk", method="bayes") == 0
    assert mean_of(results, "counted_excess_risk", method="bayes") == pytest.approx(0, abs=0.01)
    assert mean_of(results, "risk", method="constant") == 0.5
    for measure in ("excess_risk", "counted_excess_risk"):
        assert mean_of(results, measure, method="constant") == pytest.approx(
            0.5 - bayes_error, abs=0.01
        )
    assert results.cells.filter(method="constant")["drift_error"].null_count() == 3


def test_drift_errors_agree_with_closed_forms():
    """An error of x in one drift has the mean square t + (μt)² along paths with drift μ."""
    problem = replace(DRIFTING, drifts={"fast": lambda x: 2 + 0 * x, "still": np.zeros_like})
    wrong = PlugInClassifier(KnownDrift({"fast": lambda x: 2 + 0 * x, "still": np.positive}), 1.0)
    results = Study({"p": problem}, [wrong], [4], 3, test_size=2000).run()
    t = np.arange(10) / 10
    fast, still = np.mean(t + 4 * t**2), np.mean(t)
    errors = dict(results.drift_errors.filter(drift="still").select("along", "mean").rows())
    assert errors == pytest.approx({None: (fast + still) / 2, "fast": fast, "still": still}, 0.05)
    assert not results.drift_errors.filter(drift="fast")["mean"].to_numpy().any()
    assert mean_of(results, "drift_error") == errors[None]
    assert mean_of(results, "own_class_drift_error") == errors["still"]


def test_diffusion_error_is_an_operator_norm_blind_to_rotation():
    turn = np.array([[0.6, -0.8], [0.8, 0.6]])
    sigma = np.array([[2.0, 0.5], [0.5, 1.0]])
    problem = replace(DRIFTING, diffusion=sigma @ turn, start=[0, 0])
    gap = np.array([[0.3, 0.2], [0.2, -0.1]])
    wrong = PlugInClassifier(KnownDrift(problem.drifts), (sigma + gap) @ turn.T)
    results = Study({"p": problem}, [wrong], [4], 1, test_size=10).run()
    assert mean_of(results, "diffusion_error") == pytest.approx(np.linalg.norm(gap, 2) ** 2)


def test_thinned_paths_are_judged_by_the_unthinned_rule():
    paths = cosine().simulate(2, 0)
    thinned = thin(paths, 20)
    np.testing.assert_array_equal(thinned[3], paths[3][::20])
    np.testing.assert_allclose(thinned.times[3], np.arange(6) / 5)
    results = Study("double-layer", "true-drift", [6], 1, strides=[1, 5, 50], test_size=600).run()
    exact, fine, coarse = results.cells["excess_risk"]
    assert exact == 0 < fine < coarse
    assert results.cells["bayes_error"].n_unique() == 1


def test_only_problem_size_repetition_and_seed_decide_the_data():
    def data(seed=0, balanced=True, **place):
        cell = Cell("p", "a", 61, 1, 0)._replace(**place)
        return Job(cell, DRIFTING, None, 61, balanced, seed).data()

    training, test, _ = data()
    np.testing.assert_array_equal(data(method="b", stride=2)[0].points, training.points)
    for other in (test, data(repetition=1)[0], data(seed=1)[0], data(size=62)[0]):
        assert other.points[1] != training.points[1]
    assert np.bincount(training.labels).tolist() == [31, 30]
    assert len({data(balanced=False, repetition=r)[0].labels.sum() for r in range(5)}) > 1


def test_intervals_and_slopes():
    sizes, factors = [10, 40, 160], np.array([0.8, 0.9, 1.0, 1.3])
    study = Study({"p": DRIFTING}, {"m": "spline"}, sizes, 4, strides=[1, 5])
    records = {
        cell: dict.fromkeys(("risk", "bayes_error", "cpu_seconds"), 1.0)
        | {"excess_risk": factors[cell.repetition] * cell.size**-0.4 * cell.stride**0.7}
        for cell in study.cells()
    }
    results = Results(study, records, {}, 0)
    row = results.summary.filter(measure="excess_risk", size=10, dt=0.1)
    expected = stats.ttest_1samp(factors * 10**-0.4, 0).confidence_interval()
    assert row.select("low", "high").row(0) == pytest.approx(tuple(expected))
    slope = results.slopes.filter(pl.col("dt") == 0.1).row(0, named=True)
    # With three equally spaced sizes, the slope rests on the two outer points alone.
    half = stats.t.ppf(0.975, 6) * np.sqrt(2) * stats.sem(factors) / np.log(16)
    assert (slope["low"], slope["high"]) == pytest.approx((-0.4 - half, -0.4 + half))
    assert slope["theorem_2_7"] == pytest.approx(-0.5)
    assert slope["proposition_d_3"] == pytest.approx(-0.5 * 4 / (4 + 11))
    assert results.step_slopes["slope"].to_numpy() == pytest.approx(0.7)


def test_rates():
    assert phi(1000, 1, 1) == pytest.approx(1000 ** (-2 / 3))
    assert phi([10, 100], np.inf, 50) == pytest.approx([0.1, 0.01])
    # The outer layer's roughness halves the inner one's smoothness, which then sets the rate.
    assert phi(1000, [2, 0.5], [4, 1]) == pytest.approx(1000 ** (-2 / 6))
    assert psi(1000, 5, 2, 0.5, 3) == pytest.approx(3 ** (20.5 / 8) * 1000 ** (-3 / 8))
    n = np.e**4
    assert plug_in_rate(n, np.inf, 1, dt=0.04) == pytest.approx(0.2 + 8 / np.e**2)
    assert whole_path_rate(n, 5, np.inf, 1, 4) == pytest.approx(2 * 8 / np.e**2)
    with pytest.raises(InputError, match="one positive number per layer"):
        phi(10, [1, 2], [1])
