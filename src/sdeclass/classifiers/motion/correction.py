"""A correction trained on the labels: random units on each step, pooled by a ridge classifier."""

from collections.abc import Iterator
from itertools import repeat
from typing import NamedTuple

import numpy as np

from sdeclass.classifiers.motion.ages import Stretches, at_age, summing
from sdeclass.classifiers.motion.head import fit_head
from sdeclass.classifiers.motion.past import Memory, Past
from sdeclass.classifiers.motion.views import View, Viewer
from sdeclass.paths import Steps
from sdeclass.storage import storable

_CHUNK = 4096
_PROBE_STEPS = 1000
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
        for part, units in _units(steps, self.viewer, self.layers, memory):
            terms[part] += sum(u @ w for u, w in zip(units, self.weights, strict=True))
        return terms


def _units(
    steps: Steps, viewer: Viewer, layers: list[np.ndarray], memory: Memory
) -> Iterator[tuple[slice, Iterator[np.ndarray]]]:
    """Each view's `(n, units)` values, for a few thousand steps at a time."""
    for start in range(0, len(steps.dt), _CHUNK):
        chunk = steps.take(part := slice(start, start + _CHUNK))
        past = Past(chunk.number, memory, "views")
        views = viewer.views(chunk, past)
        yield part, map(_layer_units, views, layers, repeat(past))


def _layer_units(view: View, layer: np.ndarray, past: Past) -> np.ndarray:
    one = np.ones(view.inputs[0].shape[-1])
    units = np.vstack([*view.inputs, one], dtype=layer.dtype).T @ layer.T
    units.clip(-1, 1, out=units)
    if view.latest:
        # These differences add up to the last step's value, times the number of steps.
        units *= past.number[:, None].astype(units.dtype) + 1
        units -= past.lag(units.T).T
    return units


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
    team = np.repeat([view.team for view in probe], [len(layer) for layer in layers])
    head, held_out, signal = fit_head(sums, stretches, np.concatenate(prior), team, codes, fold)
    weights = np.split(head.weights, np.cumsum([len(layer) for layer in layers])[:-1])
    layers = [layer[w.any(axis=1)] for layer, w in zip(layers, weights, strict=True)]
    weights = [w[w.any(axis=1)] for w in weights]
    return Correction(viewer, layers, weights, head.bias), held_out, signal


def _probe(steps: Steps, viewer: Viewer, rng: np.random.Generator) -> list[View]:
    """The views of a few steps from the first paths, which are a fair sample."""
    steps = steps.take(slice(max(_CHUNK, 16 * viewer.horizon)))
    # Each path counts alike, as it does in the pooled means.
    odds = 1 / np.bincount(steps.path)[steps.path]
    chosen = rng.choice(len(odds), _PROBE_STEPS, p=odds / odds.sum())
    ends = np.searchsorted(steps.path, steps.path[chosen], side="right") - 1
    return [
        view._replace(inputs=[np.vstack(view.inputs).take(ends if view.latest else chosen, 1)])
        for view in viewer.views(steps, Past(steps.number))
    ]


def _random_layer(view: View, rng: np.random.Generator) -> np.ndarray:
    """Units that each read a few inputs, and turn from −1 to 1 somewhere within the data."""
    inputs = np.vstack(view.inputs)
    p, n = inputs.shape
    centre, spread = inputs.mean(axis=1), inputs.std(axis=1)
    inverse = np.where(spread > 1e-6, 1 / (spread + 1e-6), 0)
    if not view.n_units:
        return np.column_stack([np.diag(inverse), -centre * inverse]) / 6
    z = (inputs - centre[:, None]) * inverse[:, None]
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
    sums = np.zeros((len(stretches.path), sum(map(len, layers))), np.float32)
    single = [layer.astype(np.float32) for layer in layers]
    for part, units in _units(steps, viewer, single, {}):
        stretch = stretches.of_step[part]
        add_up = summing(stretch - stretch[0], stretches.usable[part].astype(np.float32))
        sums[stretch[0] : stretch[-1] + 1] += np.hstack([add_up @ u for u in units])
    return sums
