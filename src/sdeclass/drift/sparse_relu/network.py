"""A ReLU network with one output, whose weights and biases lie in one flat vector.

The functions take NumPy and JAX arrays alike, so training and prediction share them and
prediction needs no JAX. States are columns: on layers this narrow, matrix products run
faster along the long axis.
"""

from itertools import pairwise
from typing import Any

import numpy as np

Array = Any
Widths = tuple[int, ...]


def initial_parameters(widths: Widths, rng: np.random.Generator) -> np.ndarray:
    """Draw every parameter uniformly within ±1/√fan-in, as PyTorch's linear layers do."""
    layers = [
        rng.uniform(-1, 1, (n_in + 1) * n_out) / np.sqrt(n_in) for n_in, n_out in pairwise(widths)
    ]
    return np.concatenate(layers, dtype=np.float32)


def unpack(parameters: Array, widths: Widths) -> list[tuple[Array, Array]]:
    """Cut the flat vector into each layer's weights (n_out, n_in) and biases (n_out, 1)."""
    layers, start = [], 0
    for n_in, n_out in pairwise(widths):
        middle = start + n_out * n_in
        weights, biases = parameters[start:middle], parameters[middle : middle + n_out]
        layers.append((weights.reshape(n_out, n_in), biases.reshape(n_out, 1)))
        start = middle + n_out
    return layers


def activations(layers: list[tuple[Array, Array]], x: Array) -> list[Array]:
    """Return the states `x` (d, n), the values of each hidden layer, and the output (1, n)."""
    values = [x]
    for weights, biases in layers[:-1]:
        values.append((weights @ values[-1] + biases).clip(0))
    weights, biases = layers[-1]
    return [*values, weights @ values[-1] + biases]
