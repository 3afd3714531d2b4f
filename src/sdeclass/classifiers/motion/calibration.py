"""How far to trust the likelihood and the correction, for a path of any length."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from sdeclass.classifiers.motion.ages import Stretches, age_band
from sdeclass.classifiers.motion.past import Past
from sdeclass.likelihood import log_posterior
from sdeclass.paths.steps import run_starts
from sdeclass.storage import storable

_SMOOTHNESS = 10.0
_PREFIX_WEIGHT = 0.3
_LEAST_GAIN = 2.0
_FEW_PATHS = 5
_MOST_VALUES = 200_000


@storable
class Calibration(NamedTuple):
    """A path's score is the sum over sources of a weight times the mean of its steps' terms.

    Attributes
    ----------
    age_effects : (bands, sources, K) array
        Taken off each step's terms.
    lengths : (m,) array
        Numbers of steps, each twice the last.
    weights : (sources, m) array
        The weights at those lengths.
    shares : (sources,) array
        How much of the spread of held-out scores each source accounts for.
    """

    age_effects: np.ndarray
    lengths: np.ndarray
    weights: np.ndarray
    shares: np.ndarray

    def ageless(self, terms: np.ndarray, number: np.ndarray) -> np.ndarray:
        """`(n, sources, K)` terms without the effects of their steps' ages."""
        return terms - self.age_effects.take(age_band(number), axis=0, mode="clip")

    def scores(self, sums: np.ndarray, n_steps: np.ndarray) -> np.ndarray:
        """The `(n, K)` scores of `(n, sources, K)` sums over `n_steps` terms each."""
        n_steps = np.maximum(n_steps, 1)
        weights = _between(n_steps, self.lengths) @ self.weights.T
        return np.einsum("ns,nsk->nk", weights / n_steps[:, None], sums)

    def of_likelihood(self) -> "Calibration":
        """The same for the first source alone."""
        return Calibration(self.age_effects[:, :1], self.lengths, self.weights[:1], self.shares[:1])


def uncalibrated(calibration: Calibration) -> Calibration:
    """The same mixture of sources, with the same weights at every length."""
    weights = np.repeat(
        calibration.weights.mean(axis=1, keepdims=True), len(calibration.lengths), 1
    )
    return calibration._replace(weights=weights)


def _between(n_steps: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The `(n, m)` weights that interpolate between `lengths`, and stay level beyond them."""
    place = np.clip(np.log2(n_steps), 0, len(lengths) - 1)
    return np.maximum(1 - np.abs(place[:, None] - np.arange(len(lengths))), 0)


class _Prefixes(NamedTuple):
    """Held-out paths and their beginnings, as examples for a logistic regression."""

    means: np.ndarray
    between: np.ndarray
    offsets: np.ndarray
    targets: np.ndarray
    weight: np.ndarray

    def fit(self, allowed: np.ndarray) -> tuple[np.ndarray, float]:
        """The best weights, none negative, for the sources that are `allowed`; and their loss."""
        means = self.means[:, allowed]
        # Scores should grow with length; in these units, weights that follow suit are level.
        unit = np.sqrt(np.sqrt(2.0 ** np.arange(self.between.shape[1])))
        unit = (
            unit
            / np.sqrt(
                np.mean((means * (self.between @ unit)[:, None, None]) ** 2, (0, 2)) + 1e-300
            )[:, None]
        )

        def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
            relative = flat.reshape(unit.shape)
            weights = self.between @ (relative * unit).T
            log_p = log_posterior(np.einsum("ns,nsk->nk", weights, means) + self.offsets)
            pull = np.einsum(
                "nk,nsk->ns", (np.exp(log_p) - self.targets) * self.weight[:, None], means
            )
            # On a root scale, the penalty allows large weights to differ more than small ones.
            root = np.sqrt(relative + 0.1)
            bends = np.diff(root, axis=1)
            slope = -np.diff(bends, axis=1, prepend=0, append=0) / root
            value = -self.weight @ np.einsum(
                "nk,nk->n", self.targets, log_p
            ) + _SMOOTHNESS * np.sum(bends**2)
            return value, (pull.T @ self.between * unit + _SMOOTHNESS * slope).ravel()

        weights = np.zeros((len(allowed), unit.shape[1]))
        if not allowed.any():
            return weights, loss(np.zeros(0))[0]
        start, bounds = np.full(unit.size, 0.3), [(0, None)] * unit.size
        best = minimize(loss, start, jac=True, bounds=bounds, options={"ftol": 1e-6, "maxiter": 80})
        weights[allowed] = best.x.reshape(unit.shape) * unit
        return weights, best.fun


def fit_calibration(
    sums: np.ndarray, stretches: Stretches, codes: np.ndarray, required: np.ndarray
) -> Calibration:
    """Fit to held-out `(n_stretches, sources, K)` sums; the first source is the likelihood.

    A source that is not `required` gets no weight unless it lowers the loss by more than chance.
    """
    sums = sums - sums.mean(axis=2, keepdims=True)
    effects = stretches.without_age(sums.reshape(len(sums), -1))[1].reshape(-1, *sums.shape[1:])
    sums = sums - effects[stretches.band] * stretches.count[:, None, None]
    prefixes, whole = _prefixes(sums, stretches, codes)
    allowed = np.ones(len(required), bool)
    weights, loss = prefixes.fit(allowed)
    for source in np.flatnonzero(~required)[::-1]:
        fewer = allowed & (np.arange(len(allowed)) != source)
        simpler, higher = prefixes.fit(fewer)
        if higher - loss < _LEAST_GAIN and (source > 0 or not fewer.any()):
            allowed, weights, loss = fewer, simpler, higher
    if not weights.any() and np.bincount(codes).min() < _FEW_PATHS:
        # So few paths can show neither that the classes differ nor that they do not.
        weights[0] = 1
    parts = (prefixes.between @ weights.T)[whole, :, None] * prefixes.means[whole]
    spread = np.sqrt(np.mean(parts**2, axis=(0, 2)))
    lengths = 2 ** np.arange(weights.shape[1])
    return Calibration(effects, lengths, weights, spread / max(spread.sum(), 1e-300))


def _prefixes(
    sums: np.ndarray, stretches: Stretches, codes: np.ndarray
) -> tuple[_Prefixes, np.ndarray]:
    """One example for each doubling of each path; and which examples are whole paths."""
    path, n_classes = stretches.path, sums.shape[2]
    past = Past(np.arange(len(path)) - run_starts(path)[path])
    totals, n = past.total(sums.transpose(1, 2, 0)).transpose(2, 0, 1), past.total(stretches.count)
    octave = np.ceil(np.log2(np.maximum(n, 1))).astype(np.int64)
    whole = np.append(path[1:] != path[:-1], True)
    chosen = (whole | (octave < np.roll(octave, -1))) & (n > 0)
    chosen &= np.cumsum(chosen) * n_classes <= _MOST_VALUES
    totals, n, octave, whole, path = (a[chosen] for a in (totals, n, octave, whole, path))
    weight = np.where(whole, 1, _PREFIX_WEIGHT / np.sqrt(np.bincount(path)[path]))

    # The classes' shares at each length are given to the regression as known. So it has nothing
    # to gain from a score that shows the length.
    present = np.zeros((octave.max() + 1, n_classes))
    np.add.at(present, (octave, codes[path]), weight)
    shares = (present / np.maximum(present.sum(axis=1, keepdims=True), 1e-300))[octave]
    # Platt's targets: a few paths, all classified correctly, do not prove certainty.
    doubt = 1 / (len(codes) + 2)
    targets = (1 - doubt) * np.eye(n_classes)[codes[path]] + doubt * shares
    between = _between(n, np.arange(octave.max() + 1))
    offsets = np.log(shares + 1e-300)
    return _Prefixes(totals / n[:, None, None], between, offsets, targets, weight), whole
