"""A ridge classifier on the paths' mean units, with its penalty chosen on held-out paths."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.special import softmax

from sdeclass.classifiers.motion.ages import Stretches, sum_by

_PENALTIES = 1.5e-2 / 7.0 ** np.arange(4)
_RIVALS = 6
_KEPT, _KEPT_PER_CLASS = 300, 150
# A path of this many steps counts half: its means are noisy.
_SHORT = 5
_LEAST_SIGNAL = 1.0


class Head(NamedTuple):
    """From a step's units to log odds: `(m, K)` weights, and a `(bands, K)` bias for each age."""

    weights: np.ndarray
    bias: np.ndarray


def fit_head(
    sums: np.ndarray, stretches: Stretches, prior: np.ndarray, codes: np.ndarray, fold: np.ndarray
) -> tuple[Head, np.ndarray, bool]:
    """Fit `(n_stretches, m)` sums of units, whose weights have variances in proportion to `prior`.

    Returns
    -------
    head : Head
    held_out : (n_stretches, K) array
        Summed scores from fits that left out each stretch's fold.
    signal : bool
        Whether those predict the class better than chance.
    """
    means, counts, labels = (
        stretches.means(sums),
        stretches.counts(),
        np.eye(codes.max() + 1)[codes],
    )
    n_steps = np.maximum(counts.sum(axis=1), 0.1)
    ages, balance = counts / n_steps[:, None], labels @ (1 / labels.sum(axis=0))
    weight = np.sqrt(balance) * n_steps / (n_steps + _SHORT)

    # No path is in the fold after the last, so that fit sees them all.
    heads, held = [], np.empty((len(_PENALTIES), *labels.shape))
    for f in range(fold.max() + 2):
        out = fold == f
        effects = stretches.age_effects(sums, means, ~out)
        ageless = means[~out] - ages[~out] @ effects
        weights, bias = _ridge(ageless, labels[~out], weight[~out], prior)
        heads.append(Head(weights, bias[:, None] - effects @ weights))
        held[:, out] = means[out] @ weights + ages[out] @ heads[f].bias

    # Penalties that do about equally well are averaged, which is steadier than choosing.
    losses = np.array([_brier(scores, codes) for scores in held])
    shares = softmax(-losses / (0.02 * losses.min() + 1e-3))
    scores = np.tensordot(shares, held, 1)
    mixing, shift = _discriminant(scores, codes)
    weights, bias = (
        np.tensordot(shares, parts, (0, 1)) @ mixing for parts in zip(*heads, strict=True)
    )
    bias += shift

    own, every = fold[stretches.path], sums @ np.hstack(weights[:-1], dtype=sums.dtype)
    held_out = every.reshape(len(sums), -1, len(shift))[np.arange(len(sums)), own]
    held_out = held_out + stretches.n_steps[:, None] * bias[own, stretches.band]
    return Head(weights[-1], bias[-1]), held_out, _margin_statistic(scores, codes) > _LEAST_SIGNAL


def _ridge(
    features: np.ndarray, labels: np.ndarray, weight: np.ndarray, prior: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """`(penalties, m, K)` weights and `(penalties, K)` intercepts that predict one-hot labels."""
    gain = _gains(features, labels, prior)
    kept, weight = np.flatnonzero(gain), weight / weight.sum()
    x = features.take(kept, axis=1) * gain[kept]
    x_mean, root = weight @ x, np.sqrt(weight)[:, None]
    # The least penalty leaves the system well enough conditioned for single precision.
    x, y = ((a * root).astype(np.float32) for a in (x - x_mean, labels - weight @ labels))

    wide = len(x) < len(kept)
    gram, target = (x @ x.T, y) if wide else (x.T @ x, x.T @ y)
    solved = np.stack([_solve(gram, target, penalty) for penalty in _PENALTIES])
    solved = x.T @ solved if wide else solved
    weights = np.zeros((len(solved), len(gain), labels.shape[1]))
    weights[:, kept] = solved * gain[kept, None]
    # The intercepts leave out the classes' shares, which vary from fold to fold.
    return weights, -x_mean @ solved


def _gains(features: np.ndarray, labels: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """Factors that enlarge the features which tell some two classes apart, and drop the weakest."""
    labels = labels[:, labels.any(axis=0)]
    counts = labels.sum(axis=0)[:, None]
    means = labels.T @ features / counts
    variances = np.maximum(labels.T @ features**2 / counts - means**2, 0)
    spread = np.sqrt(variances.mean(axis=0) + means.var(axis=0))
    spread += 0.02 * spread.mean() + 1e-6
    # Every pair has the same say, so that an easy contrast does not crowd out a hard one.
    i = np.repeat(np.arange(len(counts)), _RIVALS)
    j = (i + 1 + np.arange(len(i)) % _RIVALS % max(len(counts) - 1, 1)) % len(counts)
    gap = (means[i] - means[j]) ** 2
    noise = variances[i] + variances[j] + 0.1 * spread**2
    relevance = prior * (gap / (noise + gap / 2) + 1 / counts[i] + 1 / counts[j]) ** 2
    share = np.mean(relevance / relevance.sum(axis=1, keepdims=True), axis=0)
    share[np.argsort(-share, kind="stable")[_KEPT + _KEPT_PER_CLASS * len(counts) :]] = 0
    return np.sqrt(share / share.sum()) / spread


def _solve(gram: np.ndarray, target: np.ndarray, penalty: float) -> np.ndarray:
    penalised = gram.copy().T
    np.fill_diagonal(penalised, gram.diagonal() + penalty)
    factor = cho_factor(penalised, lower=True, overwrite_a=True, check_finite=False)
    return cho_solve(factor, target, check_finite=False)


def _discriminant(scores: np.ndarray, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The linear map from held-out scores to log odds that Gaussian classes would call for.

    Least squares favours some classes over others, most when they are many or unequal in size.
    """
    counts = np.bincount(codes)
    means = sum_by(codes, scores) / counts[:, None]
    within = (scores - means[codes]) / np.sqrt(counts[codes] * len(counts))[:, None]
    covariance, trust = within.T @ within, len(codes) / (len(codes) + 2 * len(counts) ** 2)
    # With few paths the class means are uncertain, and each score is best left to its own class.
    eye = np.eye(len(counts))
    plain = (eye - 1 / len(eye)) * np.trace(means - means.mean(axis=0)) / (len(eye) - 1)
    means = means.mean(axis=0) + trust * (means - means.mean(axis=0)) + (1 - trust) * plain
    round_ = (np.trace(covariance) / (len(eye) - 1) + 1e-4 * np.var(scores) + 1e-12) * eye
    mixing = np.linalg.solve(trust * covariance + (1 - trust) * round_, means.T)
    return mixing, -np.sum(means * mixing.T, axis=1) / 2


def _brier(scores: np.ndarray, codes: np.ndarray) -> float:
    """The balanced Brier score after `_discriminant`."""
    mixing, bias = _discriminant(scores, codes)
    wrong = softmax(scores @ mixing + bias, axis=1) - np.eye(len(bias))[codes]
    return float(np.sum(wrong**2, axis=1) @ (1 / np.bincount(codes)[codes]))


def _margin_statistic(scores: np.ndarray, codes: np.ndarray) -> float:
    """By how many standard errors paths score higher for their own class than others do."""
    counts = np.bincount(codes)
    means = sum_by(codes, scores) / counts[:, None]
    margin = (scores - means.mean(axis=0))[np.arange(len(codes)), codes]
    variance = np.var(scores - means[codes]) * np.sum(1 / counts) * len(codes)
    return float(
        margin @ (1 / counts[codes]) / np.sqrt(variance / max(len(codes) - len(counts), 1) + 1e-30)
    )
