import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn import metrics

from sdeclass.evaluation import scores


def test_values_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    truth, unit = rng.choice(3, 200, p=[0.6, 0.3, 0.1]), rng.integers(9, size=200)
    p = rng.dirichlet(np.ones(3), 200)
    guess = p.argmax(axis=1)
    assert scores.accuracy(guess == truth, truth, unit).value == pytest.approx(
        metrics.accuracy_score(truth, guess)
    )
    assert scores.balanced_accuracy(guess == truth, truth, unit).value == pytest.approx(
        metrics.balanced_accuracy_score(truth, guess)
    )
    assert scores.log_loss(p[range(200), truth], truth, unit).value == pytest.approx(
        metrics.log_loss(truth, p)
    )


@pytest.mark.parametrize("right", [0, 130, 200])
def test_independent_paths_get_the_binomial_interval(right):
    _, *interval = scores.accuracy(np.arange(200) < right, np.arange(200) % 2, np.arange(200))
    np.testing.assert_allclose(interval, binomtest(right, 200).proportion_ci(), atol=2e-3)


def test_intervals_cover_the_truth_when_groups_differ():
    rng = np.random.default_rng(1)
    unit = np.repeat(np.arange(8), 50)
    covered = []
    for _ in range(300):
        skill = rng.beta(6, 2, 8)[unit]  # Its mean is 3/4, and that of −log is 1/6 + 1/7.
        correct, truth = rng.random(400) < skill, unit % 2
        found = [
            (scores.accuracy(correct, truth, unit), 0.75),
            (scores.balanced_accuracy(correct, truth, unit), 0.75),
            (scores.log_loss(skill, truth, unit), 1 / 6 + 1 / 7),
            (scores.accuracy(correct, truth, np.arange(400)), 0.75),
        ]
        covered.append([low <= true <= high for (_, low, high), true in found])
    *over_groups, over_paths = np.mean(covered, axis=0)
    assert min(over_groups) > 0.92
    assert over_paths < 0.75
