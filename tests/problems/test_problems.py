import numpy as np
import pytest
from scipy.stats import norm
from sklearn.dummy import DummyClassifier

from sdeclass import InputError, problems
from sdeclass.problems import Problem


@pytest.mark.parametrize(("theta", "error"), [(0.5, 0.49), (1.5, 0.36), (2.5, 0.22), (4, 0.11)])
def test_bayes_errors_of_table_1(theta, error):
    assert problems.cosine(theta).bayes_error(per_class=3000) == pytest.approx(error, abs=0.01)


@pytest.mark.parametrize("name", [*problems.NAMED, "double-layer-5"])
def test_the_bayes_rule_errs_as_often_as_its_posterior_says(name):
    problem = problems.by_name(name)
    test = problem.simulate(600, 1)
    counted = 1 - problem.bayes_classifier().score(test)
    assert counted == pytest.approx(problem.bayes_error(per_class=300), abs=0.04)


def test_constant_drifts_have_a_closed_form():
    drifts = {"up": lambda x: 0 * x + 1, "down": lambda x: 0 * x - 1}
    problem = Problem(drifts, 2.0, 0.0, 0.1, 10)
    assert problem.bayes_error(per_class=5000) == pytest.approx(norm.cdf(-0.5), abs=0.005)
    assert problem.excess_risk(problem.bayes_classifier()) == 0
    constant = DummyClassifier().fit([[0]], ["up"])
    assert problem.excess_risk(constant) == pytest.approx(0.5 - norm.cdf(-0.5), abs=0.015)


def test_simulated_moments_match_the_linear_recursion():
    pull, sigma = np.array([[-1, 2], [0, -0.5]]), np.array([[1, 0], [0.8, 0.3]])
    problem = Problem([lambda x: x @ pull.T], sigma, [1, -2], 0.05, 20)
    ends = np.array(problem.simulate(20_000, 0).values)[:, -1]
    mean, covariance, step = np.array([1, -2]), np.zeros((2, 2)), np.eye(2) + 0.05 * pull
    for _ in range(20):
        mean, covariance = step @ mean, step @ covariance @ step.T + 0.05 * sigma @ sigma.T
    np.testing.assert_allclose(ends.mean(axis=0), mean, atol=0.03)
    np.testing.assert_allclose(np.cov(ends.T), covariance, rtol=0.04)


def test_counts_may_differ_by_class_and_seeds_repeat():
    one, two = (problems.rotation().simulate([1, 0, 2], 3) for _ in range(2))
    assert one.labels.tolist() == [0, 2, 2]
    np.testing.assert_array_equal(one.points, two.points)


def test_mistakes_are_named():
    with pytest.raises(InputError, match="double-layer"):
        problems.by_name("double-layer-0")
    with pytest.raises(InputError, match="class 0 returned shape"):
        Problem([lambda x: x[:, 0]], 1.0, [0, 0], 0.1, 5).simulate(3)
    with pytest.raises(InputError, match="smaller dt"), np.errstate(over="ignore"):
        Problem([lambda x: -(x**3)], 1.0, 10.0, 1.0, 50).simulate(3)
