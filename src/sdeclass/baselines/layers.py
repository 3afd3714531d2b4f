"""Layers that act on whole batches, with features on the last axis.

Weights are drawn by NumPy, because JAX would compile a small program for each new shape.
"""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax


class Dropout:
    """Dropout whose rate is data, so that trying another rate compiles nothing."""

    def __init__(self, rate: Array, key: Array) -> None:
        self.rate, self.key = rate, key

    def __call__(self, x: Array) -> Array:
        self.key, key = jax.random.split(self.key)

        def factors() -> Array:
            kept = jax.random.uniform(key, x.shape, x.dtype) >= self.rate
            return kept / (1 - self.rate)

        return x * lax.cond(self.rate > 0, factors, lambda: jnp.ones_like(x))


class Dense(eqx.Module):
    """An affine map, with weights uniform within ±gain/√fan-in at first."""

    weight: np.ndarray
    bias: np.ndarray

    def __init__(self, n_in: int, n_out: int, rng: np.random.Generator, gain: float = 1) -> None:
        self.weight = rng.uniform(-gain, gain, (n_in, n_out)) / np.sqrt(n_in)
        self.bias = rng.uniform(-1, 1, n_out) / np.sqrt(n_in)

    def __call__(self, x: Array) -> Array:
        return (x.reshape(-1, x.shape[-1]) @ self.weight + self.bias).reshape(*x.shape[:-1], -1)


class LayerNorm(eqx.Module):
    """Standardises the features of each point, then scales and shifts them."""

    scale: np.ndarray
    shift: np.ndarray

    def __init__(self, width: int) -> None:
        self.scale, self.shift = np.ones(width), np.zeros(width)

    def __call__(self, x: Array) -> Array:
        centred = x - x.mean(axis=-1, keepdims=True)
        variance = jnp.mean(centred**2, axis=-1, keepdims=True)
        return centred * lax.rsqrt(variance + 1e-5) * self.scale + self.shift


class Recurrent(eqx.Module):
    """A tanh layer over `(times, paths, features)`. Its state stands still after a path's end."""

    entry: Dense
    feedback: np.ndarray

    def __init__(self, n_in: int, width: int, rng: np.random.Generator) -> None:
        self.entry = Dense(n_in, width, rng, gain=0.1)
        # Starting as a bank of running means, slow and fast, lets gradients reach the whole path.
        self.feedback = np.diag(1 - np.geomspace(0.01, 1, width))

    def __call__(self, x: Array, observed: Array) -> Array:
        def step(state: Array, inputs: tuple[Array, Array]) -> tuple[Array, Array]:
            drive, present = inputs
            state = jnp.where(present[:, None], jnp.tanh(drive + state @ self.feedback), state)
            return state, state

        drives = self.entry(x)
        return lax.scan(step, jnp.zeros_like(drives[0]), (drives, observed))[1]


class CausalConvolution(eqx.Module):
    """A dilated convolution over the past, as one matrix product: much the faster on a CPU."""

    mix: Dense
    lags: tuple[int, ...] = eqx.field(static=True)

    def __init__(
        self, n_in: int, n_out: int, size: int, dilation: int, rng: np.random.Generator
    ) -> None:
        self.mix = Dense(size * n_in, n_out, rng, gain=np.sqrt(6))
        self.lags = tuple(range(0, size * dilation, dilation))

    def __call__(self, x: Array) -> Array:
        past = [jnp.pad(x, ((0, 0), (lag, 0), (0, 0)))[:, : x.shape[1]] for lag in self.lags]
        return self.mix(jnp.concatenate(past, axis=-1))


class ResidualBlock(eqx.Module):
    """Two convolutions with ReLU and dropout, added to their input."""

    convolutions: list[CausalConvolution]
    shortcut: Dense | None

    def __init__(
        self, n_in: int, n_out: int, size: int, dilation: int, rng: np.random.Generator
    ) -> None:
        self.convolutions = [
            CausalConvolution(n, n_out, size, dilation, rng) for n in (n_in, n_out)
        ]
        self.shortcut = None if n_in == n_out else Dense(n_in, n_out, rng)

    def __call__(self, x: Array, drop: Dropout) -> Array:
        h = x
        for convolution in self.convolutions:
            h = drop(jax.nn.relu(convolution(h)))
        return jax.nn.relu(h + (x if self.shortcut is None else self.shortcut(x)))


class EncoderLayer(eqx.Module):
    """Self-attention and a feed-forward layer, each normalised first, which needs no warm-up."""

    norms: tuple[LayerNorm, LayerNorm]
    project: Dense
    merge: Dense
    widen: Dense
    narrow: Dense
    n_heads: int = eqx.field(static=True)

    def __init__(self, width: int, n_heads: int, inner: int, rng: np.random.Generator) -> None:
        self.norms = LayerNorm(width), LayerNorm(width)
        self.project, self.merge = Dense(width, 3 * width, rng), Dense(width, width, rng)
        self.widen, self.narrow = Dense(width, inner, rng), Dense(inner, width, rng)
        self.n_heads = n_heads

    def __call__(self, x: Array, observed: Array, drop: Dropout) -> Array:
        x = x + drop(self.merge(self._attend(self.norms[0](x), observed)))
        return x + drop(self.narrow(jax.nn.relu(self.widen(self.norms[1](x)))))

    def _attend(self, x: Array, observed: Array) -> Array:
        heads = self.project(x).reshape(*x.shape[:2], 3, self.n_heads, -1)
        query, key, value = heads.transpose(2, 0, 3, 1, 4)
        scores = query / query.shape[-1] ** 0.5 @ key.mT
        weights = jax.nn.softmax(scores + jnp.where(observed, 0, -1e30)[:, None, None])
        return (weights @ value).transpose(0, 2, 1, 3).reshape(x.shape)
