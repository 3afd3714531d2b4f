import numpy as np
import pytest

from sdeclass import problems
from sdeclass.diffusion import AdaptiveDiffusion, ConstantDiffusion, KnownDiffusion
from sdeclass.problems import Problem, normal_start

SKEW = np.array([[1.0, 0.0, 0.0], [2.4, 1.8, 0.0], [-0.05, 0.02, 0.1]])


def fit(sigma, d, estimator=AdaptiveDiffusion, drifts=(np.negative,)):
    """The estimate, and its typical error relative to the true σσᵀ at visited states."""
    paths = Problem(drifts, sigma, normal_start(d), 0.02, 100).simulate(200, 0)
    model, x = estimator().fit(paths, paths.labels), paths.steps(500).x
    unmixing = np.linalg.inv(np.linalg.cholesky(KnownDiffusion(sigma).fit(paths).predict(x)))
    ratios = np.linalg.eigvalsh(unmixing @ model.predict(x) @ unmixing.mT)
    return model, np.abs(np.log(ratios)).max(axis=1).mean()


@pytest.mark.parametrize("estimator", [ConstantDiffusion, AdaptiveDiffusion])
def test_a_full_constant_matrix(estimator):
    assert fit(SKEW, 3, estimator)[1] < 0.05


@pytest.mark.parametrize("d", [1, 2, 3, 8, 20])
def test_constant_noise_stays_constant(d):
    model, error = fit(0.7, d)
    assert not model.state_dependent_
    assert error < 0.04


def turning(x):
    c, s = np.cos(x[:, 0]), np.sin(x[:, 0])
    return np.array([[c, -0.5 * s], [s, 0.5 * c]]).transpose(2, 0, 1)


@pytest.mark.parametrize(
    ("sigma", "d"),
    [
        (problems.cosine().diffusion, 1),
        (turning, 2),
        (lambda x: np.sqrt(0.3 + 0.3 * x**2), 5),
        (lambda x: np.exp(0.4 * np.tanh(x.sum(axis=1))), 8),
    ],
)
def test_state_dependence_is_found_and_stays_positive_definite(sigma, d):
    model, error = fit(sigma, d)
    assert error < min(0.15, fit(sigma, d, ConstantDiffusion)[1] / 2)
    far = 1e4 * np.random.default_rng(0).normal(size=(50, d))
    assert np.linalg.eigvalsh(model.predict(far)).min() > 1e-3


@pytest.mark.parametrize("estimator", [ConstantDiffusion, AdaptiveDiffusion])
@pytest.mark.parametrize("d", [1, 2, 5])
def test_a_strong_drift_does_not_inflate_it(estimator, d):
    drifts = [lambda x: 10 + 8 * np.sin(x / 3) - x, lambda x: 12 * np.cos(np.roll(x, 1, 1) / 2) - x]
    assert fit(0.3, d, estimator, drifts)[1] < 0.15
