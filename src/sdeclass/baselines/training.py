"""Training one network with Adam and early stopping.

Compiled code sees one flat parameter vector and a fixed number of paths at a time; a batch adds up
the gradients of its pieces. Rates, batch size and the amount of data are therefore free to change,
and only a new architecture is compiled.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from jax.flatten_util import ravel_pytree
from jax.typing import ArrayLike
from scipy.special import log_softmax

from sdeclass.baselines.layers import Dropout
from sdeclass.baselines.networks import NETWORKS, Shape

_LARGEST_GRADIENT = 1.0
# Convolutions and attention are fastest while a piece fits the cache; the others need bulk.
_PATHS_PER_PIECE = {"FNN": 64, "RNN": 64, "TCN": 16, "Transformer": 8}


class Architecture(NamedTuple):
    """All that compiled code depends on."""

    kind: str
    shape: Shape
    options: tuple[tuple[str, Any], ...]

    def build(self, rng: np.random.Generator) -> Any:
        return NETWORKS[self.kind](self.shape, rng, **dict(self.options))


class Schedule(NamedTuple):
    """The settings of training, which compiled code takes as data."""

    learning_rate: float
    weight_decay: float
    batch_size: int
    dropout: float = 0.0


class Examples(NamedTuple):
    """Padded paths `(n, times, features)`, their lengths and their class numbers."""

    x: np.ndarray
    lengths: np.ndarray
    y: np.ndarray

    def take(self, rows: np.ndarray) -> "Examples":
        return Examples(*(field[rows] for field in self))


class Outcome(NamedTuple):
    """A network at its best epoch, and how it did on the validation paths."""

    accuracy: float
    log_likelihood: float
    parameters: np.ndarray

    def merit(self) -> tuple[float, float]:
        """Accuracy decides. It often ties on few paths, and then the likelihood does."""
        return self.accuracy, self.log_likelihood


def train(
    architecture: Architecture,
    schedule: Schedule,
    halves: tuple[Examples, Examples],
    patience: int,
    max_epochs: int,
    rng: np.random.Generator,
) -> tuple[Outcome, int]:
    """Train until the validation accuracy stalls. Returns the best network and the epochs run."""
    training, validation = halves
    best, improved = Outcome(-1, -np.inf, np.empty(0)), 0
    for epoch, parameters in enumerate(epochs(architecture, schedule, training, rng), start=1):
        outcome = validate(architecture, np.array(parameters), validation)
        improved = epoch if outcome.accuracy > best.accuracy else improved
        best = max(best, outcome, key=Outcome.merit)
        if epoch - improved >= patience or epoch >= max_epochs:
            break
    return best, epoch


def epochs(
    architecture: Architecture, schedule: Schedule, data: Examples, rng: np.random.Generator
) -> Iterator[ArrayLike]:
    """Train a fresh network without end, yielding its parameters after each epoch."""
    leaves = jax.tree.leaves(architecture.build(rng))
    parameters = np.concatenate([leaf.ravel() for leaf in leaves], dtype=np.float32)
    adam, zero = _start(parameters), np.zeros_like(parameters)
    rate, decay, dropout = np.array(
        [schedule.learning_rate, schedule.weight_decay, schedule.dropout], np.float32
    )
    while True:
        order, size = rng.permutation(len(data.y)), schedule.batch_size
        for batch in np.split(order, range(size, len(order), size)):
            slope = zero
            for piece, real in pieces(architecture, data, batch):
                weights, seed = np.float32(real / len(batch)), rng.integers(2**31, dtype=np.int32)
                slope = _add_slope(slope, parameters, piece, weights, dropout, seed, architecture)
                slope.block_until_ready()  # Work that is queued up would delay Ctrl-C.
            parameters, adam = _update(parameters, adam, slope, rate, decay)
        yield parameters


def validate(architecture: Architecture, parameters: np.ndarray, data: Examples) -> Outcome:
    """Score a network on labelled paths."""
    scores = log_probabilities(architecture, parameters, data)
    accuracy = np.mean(scores.argmax(axis=1) == data.y)
    likelihood = np.nan_to_num(scores[np.arange(len(scores)), data.y].mean(), nan=-np.inf)
    return Outcome(float(accuracy), float(likelihood), parameters)


def log_probabilities(
    architecture: Architecture, parameters: np.ndarray, data: Examples
) -> np.ndarray:
    """The `(n, K)` log probabilities that a network gives."""
    scores = [
        np.asarray(_predict(parameters, piece, architecture), np.float64)[real]
        for piece, real in pieces(architecture, data, np.arange(len(data.x)))
    ]
    return log_softmax(np.concatenate(scores), axis=1)


def pieces(
    architecture: Architecture, data: Examples, rows: np.ndarray
) -> Iterator[tuple[Examples, np.ndarray]]:
    """Cut `rows` into pieces of one size, each with a mask of the paths that are not filling."""
    size = _PATHS_PER_PIECE[architecture.kind]
    for first in range(0, len(rows), size):
        chosen = rows[first : first + size]
        yield data.take(np.resize(chosen, size)), np.arange(size) < len(chosen)


def _scores(parameters: Array, piece: Any, drop: Any, architecture: Architecture) -> Array:
    template = jax.tree.map(np.float32, architecture.build(np.random.default_rng(0)))
    network = ravel_pytree(template)[1](parameters)
    return network(piece.x, jnp.arange(piece.x.shape[1]) < piece.lengths[:, None], drop)


@partial(jax.jit, static_argnames="architecture")
def _predict(parameters: Array, piece: Examples, architecture: Architecture) -> Array:
    return _scores(parameters, piece, lambda x: x, architecture)


@partial(jax.jit, static_argnames="architecture")
def _add_slope(
    total: Array,
    parameters: Array,
    piece: Examples,
    weights: Array,
    dropout: Array,
    seed: Array,
    architecture: Architecture,
) -> Array:
    def loss(parameters: Array) -> Array:
        drop = Dropout(dropout, jax.random.key(seed, impl="rbg"))
        scores = _scores(parameters, piece, drop, architecture)
        return weights @ optax.softmax_cross_entropy_with_integer_labels(scores, piece.y)

    return total + jax.grad(loss)(parameters)


def _optimiser(rate: Any = 0, decay: Any = 0) -> optax.GradientTransformation:
    clip, shrink = optax.clip_by_global_norm(_LARGEST_GRADIENT), optax.add_decayed_weights(decay)
    return optax.chain(clip, shrink, optax.adam(rate))


@jax.jit
def _start(parameters: Array) -> optax.OptState:
    return _optimiser().init(parameters)


@jax.jit
def _update(parameters: Array, adam: Any, slope: Array, rate: Array, decay: Array) -> Any:
    change, adam = _optimiser(rate, decay).update(slope, adam, parameters)
    return parameters + change, adam
