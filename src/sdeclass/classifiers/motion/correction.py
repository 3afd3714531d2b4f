"""A correction trained on the labels: random units on each step, pooled by a ridge classifier."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from sdeclass.classifiers.motion.ages import Stretches, at_age, summing
from sdeclass.classifiers.motion.past import Memory, Past
from sdeclass.classifiers.motion.views import View, Viewer
from sdeclass.classifiers.motion.head import fit_head
from sdeclass.paths import Steps
from sdeclass.storage import storable

_CHUNK = 4096
_PROBE_STEPS = 1500
_SLOPE = 1.0


@storable
class Correction(NamedTuple):
    """Per step, one score per class.

    Attributes
    ----------
    viewer : Viewer
    layers : list of (units, inputs + 1) arrays
        For each view, the weights of its units, with the bias last.
    weights : list of (units, K) arrays
    bias : (bands, K) array
        For each age.
    """

    viewer: Viewer
    layers: list[np.ndarray]
    weights: list[np.ndarray]
    bias: np.ndarray

    def terms(self, steps: Steps, memory: Memory) -> np.ndarray:
        """The `(n, K)` scores of steps."""
        terms = at_age(self.bias, steps.number)
        # A few thousand steps at a time stay in the processor's cache.
        for part, views in _viewed(steps, self.viewer, memory):
            for view, layer, weights in zip(views, self.layers, self.weights, strict=True):
                terms[part] += _units(view, layer, np.float64) @ weights
        return terms


def _viewed(steps: Steps, viewer: Viewer, memory: Memory) -> Iterator[tuple[slice, list[View]]]:
    for start in range(0, len(steps.dt), _CHUNK):
        chunk = steps.take(part := slice(start, start + _CHUNK))
        yield part, viewer.views(chunk, Past(chunk.number, memory, "views"))


def _units(view: View, layer: np.ndarray, dtype: type) -> np.ndarray:
    """The `(n, units)` values of a view's units."""
    inputs = np.vstack([view.inputs, np.ones(view.inputs.shape[1])], dtype=dtype)
    units = inputs.T @ layer.T.astype(dtype, copy=False)
    return np.clip(units, -1, 1, out=units)


def fit_correction(
    steps: Steps,
    stretches: Stretches,
    codes: np.ndarray,
    fold: np.ndarray,
    viewer: Viewer,
    rng: np.random.Generator,
) -> tuple[Correction, np.ndarray, bool]:
    """Fit to paths with these `codes`.

    Returns
    -------
    correction : Correction
    held_out : (n_stretches, K) array
        Its scores, summed over each stretch, from a fit that left out the stretch's `fold`.
    signal : bool
        Whether those predict the class better than chance.
    """
    probe = _probe(steps, viewer, rng)
    layers = [_random_layer(view, rng) for view in probe]
    sums = _summed_units(steps, stretches, viewer, layers)
    prior = [np.full(len(w), view.weight / len(w)) for view, w in zip(probe, layers, strict=True)]
    head, held_out, signal = fit_head(sums, stretches, np.concatenate(prior), codes, fold)
    weights = np.split(head.weights, np.cumsum([len(layer) for layer in layers])[:-1])
    layers = [layer[w.any(axis=1)] for layer, w in zip(layers, weights, strict=True)]
    weights = [w[w.any(axis=1)] for w in weights]
    return Correction(viewer, layers, weights, head.bias), held_out, signal


def _probe(steps: Steps, viewer: Viewer, rng: np.random.Generator) -> list[View]:
    """The views of a few steps from the first paths, which are a fair sample."""
    steps = steps.take(slice(max(2 * _CHUNK, 12 * viewer.horizon)))
    # Each path counts alike, as it does in the pooled means.
    odds = 1 / np.bincount(steps.path)[steps.path]
    chosen = rng.choice(len(odds), _PROBE_STEPS, p=odds / odds.sum())
    views = viewer.views(steps, Past(steps.number))
    return [view._replace(inputs=view.inputs[:, chosen]) for view in views]


def _random_layer(view: View, rng: np.random.Generator) -> np.ndarray:
    """Units that each read a few inputs, and turn from −1 to 1 somewhere within the data."""
    p, n = view.inputs.shape
    centre, spread = view.inputs.mean(axis=1), view.inputs.std(axis=1)
    inverse = np.where(spread > 1e-6, 1 / (spread + 1e-6), 0)
    if not view.n_units:
        return np.column_stack([np.diag(inverse), -centre * inverse]) / 6
    z = (view.inputs - centre[:, None]) * inverse[:, None]
    n_read = rng.integers(2, 8, (view.n_units, 1))
    weights = rng.standard_normal((view.n_units, p))
    weights *= rng.random(weights.shape).argsort(axis=1) < n_read
    if view.whiten:
        variance, axes = np.linalg.eigh(z @ z.T / n)
        weights = weights @ (axes / np.sqrt(variance + 0.02)) @ axes.T
    read = weights @ z
    slope = _SLOPE / (read.std(axis=1) + 0.01)
    turn = read[np.arange(view.n_units), rng.integers(n, size=view.n_units)]
    weights *= inverse
    return np.column_stack([weights, -turn - weights @ centre]) * slope[:, None]


def _summed_units(
    steps: Steps, stretches: Stretches, viewer: Viewer, layers: list[np.ndarray]
) -> np.ndarray:
    """Every unit, summed over each stretch."""
    edges = np.cumsum([0, *map(len, layers)])
    sums = np.zeros((len(stretches.path), edges[-1]), np.float32)
    for part, views in _viewed(steps, viewer, {}):
        stretch = stretches.of_step[part]
        add_up = summing(stretch - stretch[0], stretches.usable[part].astype(np.float32))
        for view, layer, (left, right) in zip(views, layers, pairwise(edges), strict=True):
            sums[stretch[0] : stretch[-1] + 1, left:right] += add_up @ _units(
                view, layer, np.float32
            )
    return sums
