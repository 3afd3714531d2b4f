"""Time and memory as the input grows. Each case runs in a process of its own, on Linux.

    python benchmarks/scaling.py [plug-in] [auto] [auto-inertia]

Classes are pulled to the origin with different strengths. With inertia, `SDEClassifier` needs its
whole model; without, it finds the plain one.
"""

import resource
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import NamedTuple

import numpy as np
from common import print_header, print_row, timed
from scipy.signal import lfilter

from sdeclass import PlugInClassifier, SDEClassifier


class Size(NamedTuple):
    n_paths: int
    n_points: int
    n_dims: int = 2
    n_classes: int = 3


# Pairs of inputs, of which the second has ten times as much.
GROWTH = {
    "steps": (Size(300, 300), Size(300, 3000)),
    "paths": (Size(1000, 100), Size(10_000, 100)),
    "classes": (Size(3000, 100), Size(3000, 100, n_classes=30)),
    "classes, and paths with them": (Size(300, 100), Size(3000, 100, n_classes=30)),
}
EXTREMES = {
    "30 short paths": Size(30, 20),
    "10 million steps, d = 10": Size(10_000, 1001, n_dims=10),
    "d = 50": Size(768, 101, n_dims=50),
    "one path of a million points per class": Size(2, 1_000_000, n_classes=2),
    "a million paths of 5 points": Size(1_000_000, 5),
}
METHODS = {
    "plug-in": (PlugInClassifier, 0.0),
    "auto": (SDEClassifier, 0.0),
    "auto-inertia": (SDEClassifier, 0.6),
}


def simulate(size, inertia):
    rng, y = np.random.default_rng(0), np.arange(size.n_paths) % size.n_classes
    X = rng.standard_normal(size[:3])
    for k, pull in enumerate(np.linspace(0.005, 0.04, size.n_classes)):
        for j in range(size.n_dims):
            X[y == k, :, j] = lfilter([1], np.poly([1 - pull, inertia]), X[y == k, :, j])
    return X, y


def measure(method, size):
    """Seconds to fit and to predict, and gigabytes of input and at the process's peak."""
    kind, inertia = METHODS[method]
    kind(random_state=0).fit(*simulate(Size(30, 20), inertia))
    X, y = simulate(size, inertia)
    model, fit = timed(lambda: kind(random_state=0).fit(X, y))
    _, predict = timed(lambda: model.predict(X))
    return fit, predict, X.nbytes / 1e9, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def alone(method, size):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return np.array(pool.submit(measure, method, size).result())


if __name__ == "__main__":
    for method in sys.argv[1:] or METHODS:
        print_header(method, "Fit (s)", "Predict (s)", "Input (GB)", "Peak (GB)")
        for name, size in EXTREMES.items():
            print_row(name, *(f"{value:.2f}" for value in alone(method, size)))
        for name, (small, large) in GROWTH.items():
            growth = alone(method, large) / alone(method, small)
            print_row(f"ten times the {name}", *(f"× {g:.1f}" for g in growth[:2]), "", "")
        print()
