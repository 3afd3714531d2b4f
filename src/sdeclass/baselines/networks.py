"""The four architectures of appendix B.1.

Each maps padded paths `(paths, times, features)` and the mask `observed (paths, times)` to class
scores. Keyword arguments are the entries of its search space that shape the network.
"""

from itertools import pairwise
from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.random import Generator

from sdeclass.baselines.layers import (
    Dense,
    Dropout,
    EncoderLayer,
    LayerNorm,
    Recurrent,
    ResidualBlock,
)


class Shape(NamedTuple):
    """The size of a network's input and output."""

    n_times: int
    n_features: int
    n_classes: int


class FNN(eqx.Module):
    """ReLU layers on the flattened path."""

    hidden: list[Dense]
    head: Dense

    def __init__(self, shape: Shape, rng: Generator, *, hidden_layers: tuple[int, ...]) -> None:
        widths = (shape.n_times * shape.n_features, *hidden_layers)
        self.hidden = [Dense(n_in, n_out, rng) for n_in, n_out in pairwise(widths)]
        self.head = Dense(widths[-1], shape.n_classes, rng)

    def __call__(self, x: Array, observed: Array, drop: Dropout) -> Array:
        x = x.reshape(len(x), -1)
        for layer in self.hidden:
            x = jax.nn.relu(layer(x))
        return self.head(x)


class RNN(eqx.Module):
    """Stacked tanh layers, whose last state is classified."""

    layers: list[Recurrent]
    head: Dense

    def __init__(self, shape: Shape, rng: Generator, *, width: int, n_layers: int) -> None:
        widths = (shape.n_features, *[width] * n_layers)
        self.layers = [Recurrent(n_in, n_out, rng) for n_in, n_out in pairwise(widths)]
        self.head = Dense(width, shape.n_classes, rng)

    def __call__(self, x: Array, observed: Array, drop: Dropout) -> Array:
        x = self.layers[0](x.swapaxes(0, 1), observed.T)
        for layer in self.layers[1:]:
            x = layer(drop(x), observed.T)
        return self.head(drop(x[-1]))


class TCN(eqx.Module):
    """Residual blocks with dilations 1, 2, 4, …, averaged over time."""

    blocks: list[ResidualBlock]
    head: Dense

    def __init__(
        self, shape: Shape, rng: Generator, *, channels: tuple[int, ...], kernel_size: int
    ) -> None:
        self.blocks = [
            ResidualBlock(n_in, n_out, kernel_size, 2**level, rng)
            for level, (n_in, n_out) in enumerate(pairwise((shape.n_features, *channels)))
        ]
        self.head = Dense(channels[-1], shape.n_classes, rng)

    def __call__(self, x: Array, observed: Array, drop: Dropout) -> Array:
        for block in self.blocks:
            x = block(x, drop)
        return self.head(jnp.mean(x, axis=1, where=observed[..., None]))


class Transformer(eqx.Module):
    """An encoder with trained positions, averaged over time and normalised."""

    embed: Dense
    positions: np.ndarray
    layers: list[EncoderLayer]
    norm: LayerNorm
    head: Dense

    def __init__(
        self,
        shape: Shape,
        rng: Generator,
        *,
        width: int,
        n_heads: int,
        n_layers: int,
        feed_forward: int,
    ) -> None:
        self.embed = Dense(shape.n_features, width, rng)
        # Positions start as waves, so that nearness in time need not be learned from few paths.
        rates = np.geomspace(1 / shape.n_times, 1, width)
        self.positions = np.sin(
            np.outer(range(shape.n_times), rates) + np.arange(width) * np.pi / 2
        )
        self.layers = [EncoderLayer(width, n_heads, feed_forward, rng) for _ in range(n_layers)]
        self.norm = LayerNorm(width)
        self.head = Dense(width, shape.n_classes, rng)

    def __call__(self, x: Array, observed: Array, drop: Dropout) -> Array:
        x = self.embed(x) + self.positions
        for layer in self.layers:
            x = layer(x, observed, drop)
        return self.head(self.norm(jnp.mean(x, axis=1, where=observed[..., None])))


NETWORKS = {"FNN": FNN, "RNN": RNN, "TCN": TCN, "Transformer": Transformer}
