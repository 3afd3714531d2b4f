"""The rates of convergence that the paper proves, up to constant factors."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from sdeclass.errors import InputError


class Smoothness(NamedTuple):
    """What the rates assume of a problem.

    Attributes
    ----------
    beta, t : sequences
        For each layer of a compositional drift, its Hölder smoothness and the number of variables
        that it depends on. By default the drifts are infinitely smooth, as in both examples.
    posterior_beta, alpha : float
        The smoothness of the class probabilities as functions of the whole path, and their
        small-value index (Assumption D.1). The paper gives no values; the defaults are ours.
    """

    beta: Sequence[float] = (np.inf,)
    t: Sequence[float] = (1,)
    posterior_beta: float = 2.0
    alpha: float = 1.0


def phi(n: ArrayLike, beta: ArrayLike, t: ArrayLike) -> np.ndarray:
    """Equation (18): the rate of the drift error from `n` paths. See `Smoothness`."""
    beta, t = np.atleast_1d(beta).astype(float), np.atleast_1d(t).astype(float)
    if beta.shape != t.shape or not (beta.size and (beta > 0).all() and (t > 0).all()):
        raise InputError(f"beta and t need one positive number per layer, not {beta} and {t}.")
    effective = np.array([b * np.minimum(beta[i + 1 :], 1).prod() for i, b in enumerate(beta)])
    return np.asarray(n, dtype=float) ** -np.min(1 / (1 + t / (2 * effective)))


def psi(n: ArrayLike, d: int, beta: float, alpha: float, n_classes: int) -> np.ndarray:
    """Equation (74): the rate of a network that classifies `d` inputs from `n` examples."""
    if not (beta > 0 and 0 <= alpha <= 1):
        raise InputError(f"beta must be positive and alpha in [0, 1], not {beta} and {alpha}.")
    share = d / ((1 + alpha) * beta + d)
    return n_classes ** (1 + (2 + alpha) * share) * np.asarray(n, dtype=float) ** (share - 1)


def plug_in_rate(
    n: ArrayLike, beta: ArrayLike, t: ArrayLike, *, dt: float = 0.0, epsilon: float = 0.0
) -> np.ndarray:
    """Theorem 2.7's bound on the plug-in rule's excess risk; by default its limit as Δ, ε → 0."""
    return np.sqrt(dt) + phi(n, beta, t) ** (0.5 - epsilon) * np.log(n) ** (1.5 - epsilon)


def whole_path_rate(n: ArrayLike, d: int, beta: float, alpha: float, n_classes: int) -> np.ndarray:
    """Proposition D.3's bound for a network on the whole path, where `d = n_times · n_dims`."""
    return np.sqrt(psi(n, d, beta, alpha, n_classes) * np.log(n) ** 3)
