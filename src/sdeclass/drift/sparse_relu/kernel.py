"""The compiled part of training: Adam updates and validation over one block of batches.

A block has a fixed shape and says how many of its rows count, so data of any size run through
the same compiled code, and no call lasts long enough to delay Ctrl-C.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import lax

from sdeclass.drift.sparse_relu.network import Array, Widths, activations, unpack


class Block(NamedTuple):
    """Consecutive batches of one class's steps."""

    rows: Array
    """(n_batches, batch_size, 2d + 1): the state, the responses ΔX/Δ and the step's weight."""
    n_rows: int
    """How many rows hold steps. The rest are finite and ignored."""
    coordinate: int
    """Which response the network learns."""

    def n_batches(self) -> Array:
        return -(-self.n_rows // self.rows.shape[1])

    def batch(self, index: Array) -> tuple[Array, Array, Array, Array]:
        """Return a batch's states (d, b), responses (b,), weights (b,) and number of steps."""
        _, size, width = self.rows.shape
        columns, n_dims = self.rows[index].T, width // 2
        count = jnp.minimum(self.n_rows - index * size, size)
        weights = jnp.where(jnp.arange(size) < count, columns[-1], 0)
        return columns[:n_dims], columns[n_dims + self.coordinate], weights, count


class Rule(NamedTuple):
    """What one update does. Each rule is compiled once."""

    widths: Widths
    learning_rate: float
    sparsity: float
    weight_limit: float


class State(NamedTuple):
    """A network in training."""

    parameters: Array
    adam: optax.OptState


@jax.jit
def start(parameters: Array) -> State:
    """Begin training from the given parameters."""
    return State(parameters, optax.scale_by_adam().init(parameters))


@partial(jax.jit, static_argnames="rule")
def train(state: State, block: Block, rule: Rule) -> State:
    """For each batch: make one Adam update, keep the largest parameters, and clip them."""
    n_kept, limit = int(rule.sparsity * state.parameters.size), rule.weight_limit

    def update(index: Array, state: State) -> State:
        x, y, weights, count = block.batch(index)
        slope = gradient(state.parameters, rule.widths, x, y, weights / count)
        direction, adam = optax.scale_by_adam().update(slope, state.adam)
        moved = state.parameters - rule.learning_rate * direction
        return State(keep_largest(moved, n_kept).clip(-limit, limit), adam)

    return lax.fori_loop(0, block.n_batches(), update, state)


@partial(jax.jit, static_argnames="widths")
def error(parameters: Array, block: Block, widths: Widths) -> Array:
    """Sum the weighted squared errors of a block, less those of the zero function.

    The part left out is the same for every network and is nearly all noise. In single
    precision it would drown the differences between epochs.
    """
    layers = unpack(parameters, widths)

    def add(index: Array, total: Array) -> Array:
        x, y, weights, _ = block.batch(index)
        output = activations(layers, x)[-1][0]
        return total + jnp.sum(weights * output * (output - 2 * y))

    return lax.fori_loop(0, block.n_batches(), add, jnp.float32(0))


def gradient(parameters: Array, widths: Widths, x: Array, y: Array, weights: Array) -> Array:
    """Differentiate Σ weights·(f(x) − y)² with respect to the flat parameters.

    Written out because `jax.grad` multiplies by transposed views, which XLA sends to a slower
    routine on a CPU. The barrier makes it copy the small transposed matrix instead.
    """
    layers = unpack(parameters, widths)
    *inputs, output = activations(layers, x)
    signal = 2 * weights * (output - y)
    parts: list[Array] = []
    for (matrix, _), below in zip(layers[::-1], inputs[::-1], strict=True):
        parts = [(signal @ below.T).ravel(), signal.sum(axis=1), *parts]
        # The zero makes the copy wait for the output. With too much work ready at once, XLA hands
        # some to other threads, which costs far more than it gains.
        transposed = lax.optimization_barrier(matrix.T + 0 * output[0, 0])
        signal = jnp.where(below > 0, transposed @ signal, 0)
    return jnp.concatenate(parts)


def keep_largest(values: Array, n_kept: int) -> Array:
    """Zero all but the `n_kept` values of largest magnitude. Ties at the cut are all dropped.

    Sorting would cost several times the rest of an update. Magnitudes are ordered as their
    bits are, so bisection on the bits finds a cut exactly, in at most 31 counts.
    """
    bits = lax.bitcast_convert_type(jnp.abs(values), jnp.int32)

    def halve(bounds: tuple[Array, Array]) -> tuple[Array, Array]:
        low, high = bounds
        middle = low + (high - low) // 2
        n_above = jnp.sum(bits > middle)
        low = jnp.where(n_above >= n_kept, middle + (n_above > n_kept), low)
        return low, jnp.where(n_above <= n_kept, middle, high)

    cut, _ = lax.while_loop(lambda b: b[0] < b[1], halve, (jnp.int32(0), jnp.int32(2**31 - 1)))
    return jnp.where(bits > cut, values, 0)
