"""Bayesian linear regression for several classes, whose prior switches units off by itself.

Class `k` has the weights `shared + own[k]`. In each group of units, each of these two parts has a
spike-and-slab prior of unknown size and density. Given one variance per weight, the posterior is
Gaussian and exact. Each variance is then set so that its weight is shrunk as the spike-and-slab
prior would shrink it, averaged over sizes and densities, and the two steps alternate.
"""

import os
from typing import NamedTuple

import numpy as np

E = lambda k, v: float(os.environ.get(k, v))
# Slab variances, for data weighted so that a typical path has weight 1.
_SIZES = 4.0 ** np.arange(-7, 15)
_DENSITIES = np.array([1.0, 0.25, 0.04])[:, None]
_MOST_ROUNDS = int(E("ROUNDS", 12))


def _bell(distance: np.ndarray, below: float, above: float) -> np.ndarray:
    """Probabilities over the last axis that fall by these factors with each step from the peak."""
    mass = np.where(distance < 0, below ** -distance.clip(max=0), above ** distance.clip(min=0))
    return mass / mass.sum(axis=-1, keepdims=True)


_LEVELS = np.log(_SIZES) / np.log(4)
# Weights in one slab may still differ in size.
_SLAB = _bell(_LEVELS - _LEVELS[:, None], E("SB", 0.3), E("SA", 0.15))
# The differences that matter for classification are those that one path can just reveal.
_OWN_SIZES = _bell(_LEVELS - E("OC", -1), E("OB", 0.5), E("OA", 0.4))
_SHARED_SIZES = _bell(_LEVELS - E("HC", 0), 0.5, E("HA", 0.6))


class Normal(NamedTuple):
    """One output's normal equations: `(K, p, p)` Gram and `(K, p)` moment matrices, `(p,)` groups."""

    gram: np.ndarray
    moment: np.ndarray
    groups: np.ndarray


class Posterior(NamedTuple):
    """The `(K, p)` mean and `(K, p, p)` covariance of each class's weights."""

    mean: np.ndarray
    covariance: np.ndarray


class _Solution(NamedTuple):
    """A Gaussian posterior in units of the prior's standard deviations; row 0 is the shared part."""

    mean: np.ndarray
    variance: np.ndarray
    shared_covariance: np.ndarray
    own_covariance: np.ndarray
    coupling: np.ndarray


def shrink(outputs: list[Normal], n_common: int = 0) -> list[Posterior]:
    """The posterior of each output. Their first `n_common` groups learn their prior together."""
    variances = [_first_variances(normal) for normal in outputs]
    priors = [_state_priors(normal, len(outputs)) for normal in outputs]
    common = np.zeros((len(outputs), *priors[0][:, :n_common].shape))
    moving = np.ones(len(outputs), bool)
    for done in range(_MOST_ROUNDS):
        others = common.sum(axis=0) - common
        for o in np.flatnonzero(moving):
            prior = priors[o].copy()
            prior[:, :n_common] += others[o] / E("AL", 2)
            solution = _solve(outputs[o], variances[o])
            target, states, change = _match(solution, variances[o], outputs[o].groups, prior)
            common[o], moving[o] = states[:, :n_common], done < 2 or change > E("TOL", 0.1)
            # Overlapping units would all leap at the same signal if the step were not damped.
            variances[o] *= (target / variances[o]) ** E("DAMP", 0.6)
    return [_posterior(*pair) for pair in zip(outputs, variances, strict=True)]


def _first_variances(normal: Normal) -> np.ndarray:
    """Wide shared parts and narrow own ones, so that classes differ only if the data insist."""
    information = np.einsum("kpp->p", normal.gram) + 1e-12
    variances = np.tile(E("V1", 0.3) / information.max(), (len(normal.gram) + 1, len(information)))
    variances[0] = (E("V0", 1) + (normal.moment.sum(axis=0) ** 2 / information)) / information.max()
    return variances


def _state_priors(normal: Normal, n_outputs: int) -> np.ndarray:
    """For both parts and each group, the probability of each density and size, then of being off."""
    on = np.array([[E("ON0", 0.5)], [E("ON1", 0.3) / n_outputs ** E("ONQ", 0.5)]])
    states = np.tile([_SHARED_SIZES, _OWN_SIZES], len(_DENSITIES)) / len(_DENSITIES)
    return np.repeat(np.hstack([on * states, 1 - on])[:, None], normal.groups.max() + 1, axis=1)


def _solve(normal: Normal, variances: np.ndarray) -> _Solution:
    """Integrate out each class's own part, solve for the shared part, and substitute back."""
    shared, own = np.sqrt(variances[0]), np.sqrt(variances[1:])
    identity = np.eye(len(shared))
    scaled = normal.gram * own[:, :, None]
    own_covariance = np.linalg.inv(scaled * own[:, None, :] + identity)
    cross = scaled * shared
    coupling = own_covariance @ cross
    alone = (own_covariance @ (own * normal.moment)[..., None])[..., 0]
    flat_cross = cross.reshape(-1, len(shared))
    precision = normal.gram.sum(axis=0) * np.outer(shared, shared) + identity
    covariance = np.linalg.inv(precision - flat_cross.T @ coupling.reshape(flat_cross.shape))
    mean = covariance @ (shared * normal.moment.sum(axis=0) - alone.ravel() @ flat_cross)
    own_variance = np.einsum("kpp->kp", own_covariance) + np.einsum(
        "kpq,kpq->kp", coupling @ covariance, coupling
    )
    return _Solution(
        np.vstack([mean, alone - coupling @ mean]),
        np.vstack([np.diag(covariance), own_variance]),
        covariance,
        own_covariance,
        coupling,
    )


def _posterior(normal: Normal, variances: np.ndarray) -> Posterior:
    solution, spread = _solve(normal, variances), np.sqrt(variances)
    weights, own = solution.mean * spread, spread[1:, :, None]
    passed_on = np.diag(spread[0]) - own * solution.coupling
    covariance = passed_on @ solution.shared_covariance @ passed_on.mT
    return Posterior(weights[0] + weights[1:], covariance + own * solution.own_covariance * own.mT)


def _match(
    solution: _Solution, variances: np.ndarray, groups: np.ndarray, prior: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    """The variances that shrink as the full prior would.

    Also each group's state probabilities, and how many standard errors the weights will move.
    """
    # What the data say of each weight, leaving out its own prior: a precision and a squared z.
    left = solution.variance.clip(1e-14, 1 - 1e-12)
    information = (1 - left) / (left * variances)
    z2 = solution.mean**2 / (left * (1 - left))
    ratio = information[..., None] * _SIZES
    kept = ratio / (1 + ratio)
    log_factor = (z2[..., None] * kept - np.log1p(ratio)) / 2
    shared, shared_states = _mean_kept(log_factor[:1], kept[:1], groups, prior[0])
    own, own_states = _mean_kept(log_factor[1:], kept[1:], groups, prior[1])
    share = np.vstack([shared, own]).clip(1e-7, 1 - 1e-12)
    if len(own) == 1:  # A single class has no part of its own.
        share[1] = 1e-7
    matched = share / ((1 - share) * information)
    change = np.sqrt(((share - (1 - left)) ** 2 * np.minimum(z2, 100)).sum())
    return matched.clip(1e-12, _SIZES[-1]), np.array([shared_states, own_states]), change


def _mean_kept(
    log_factor: np.ndarray, kept: np.ndarray, groups: np.ndarray, prior: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Average the `(K, p, sizes)` unshrunk fractions under the posterior of the mixture prior.

    `log_factor` holds the log Bayes factors of each size against a weight of zero. A unit that is
    on is on either in every class, or in each with probability `1 / K`.
    """
    peak = log_factor.max(axis=-1, keepdims=True)
    factor = np.exp(log_factor - peak)
    slab = factor @ _SLAB.T
    kept_if_on = (factor * kept) @ _SLAB.T / slab
    log_slab = np.log(slab) + peak
    chance = 1 / max(len(slab), 2)
    log_maybe = _log_add(log_slab + np.log(chance), np.log1p(-chance))
    log_all, log_some = log_slab.sum(axis=0), log_maybe.sum(axis=0)
    log_on = _log_add(log_all, log_some) - np.log(2)
    in_all = np.exp(log_all - log_on) / 2
    kept_if_on *= in_all + (1 - in_all) * chance * np.exp(log_slab - log_maybe)

    with np.errstate(divide="ignore"):
        log_dense = log_on[:, None] + np.log(_DENSITIES)
        log_unit = _log_add(log_dense, np.log1p(-_DENSITIES))
    member = groups == np.arange(len(prior))[:, None]
    log_states = np.log(prior)
    log_states[:, :-1] += member @ log_unit.reshape(len(groups), -1)
    states = np.exp(log_states - log_states.max(axis=1, keepdims=True))
    states /= states.sum(axis=1, keepdims=True)
    on = states[groups, :-1].reshape(log_unit.shape) * np.exp(log_dense - log_unit)
    return np.einsum("kps,ps->kp", kept_if_on, on.sum(axis=1)), states


def _log_add(a: np.ndarray, b: np.ndarray | float) -> np.ndarray:
    """`np.logaddexp`, several times faster through vectorised parts."""
    return np.maximum(a, b) + np.log(1 + np.exp(np.maximum(-np.abs(a - b), -40)))
