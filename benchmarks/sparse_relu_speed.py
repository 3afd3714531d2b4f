"""Network updates per second: `SparseReluDrift` against appendix B.1 in plain PyTorch.

    python benchmarks/sparse_relu_speed.py

Both run the whole recipe (shuffling, validation, refit) on Example 1 at d = 10 with 256 paths per
class. Ours trains all 30 networks. PyTorch trains one network per class, at whichever number of
threads suits it better; the other networks would cost the same. Takes about a minute.
"""

import os
from itertools import pairwise

import numpy as np
import torch
from common import timed
from threadpoolctl import threadpool_limits
from torch_recipe import BATCH_SIZE, HIDDEN_LAYERS, Network, fit_recipe

from sdeclass.drift import SparseReluDrift
from sdeclass.problems import double_layer

N_DIMS, PER_CLASS = 10, 256


def our_rate(paths, labels, n_jobs):
    drift = SparseReluDrift(rescale=False, n_jobs=n_jobs, random_state=0)
    _, seconds = timed(lambda: drift.fit(paths, labels))
    return drift.n_updates_ / seconds


def torch_rate(paths, dt):
    x, y = torch.randn(100 * BATCH_SIZE, N_DIMS), torch.randn(100 * BATCH_SIZE)

    def epoch_seconds(n_threads):
        torch.set_num_threads(n_threads)
        return min(timed(lambda: Network(N_DIMS).epoch(x, y))[1] for _ in range(3))

    torch.set_num_threads(min({1, os.cpu_count()}, key=epoch_seconds))
    X = paths.points.reshape(paths.shape)
    (_, n_updates), seconds = timed(lambda: fit_recipe(X, paths.labels, dt, coordinates=[0]))
    return n_updates / seconds


def flops_per_update():
    """Three products per layer, but the first layer passes no gradient back."""
    sizes = [n_in * n_out for n_in, n_out in pairwise((N_DIMS, *HIDDEN_LAYERS, 1))]
    return 2 * BATCH_SIZE * (3 * sum(sizes) - sizes[0])


def matrix_product_rate(n=2048):
    a = np.ones((n, n), np.float32)
    with threadpool_limits(os.cpu_count()):
        return 2 * n**3 / min(timed(lambda: a @ a)[1] for _ in range(8))


def main():
    problem = double_layer(N_DIMS)
    paths = problem.simulate(PER_CLASS, 0)
    _, compiling = timed(lambda: SparseReluDrift(max_epochs=1).fit(problem.simulate(1, 0)))
    ours, one_thread = our_rate(paths, paths.labels, -1), our_rate(paths[:PER_CLASS], None, 1)
    theirs, peak = torch_rate(paths, problem.dt), matrix_product_rate()
    used = ours * flops_per_update()
    print(f"PyTorch ({torch.get_num_threads()} threads): {theirs:.0f} updates/s")
    print(f"SparseReluDrift, one thread: {one_thread:.0f} updates/s, {one_thread / theirs:.1f}x")
    print(f"SparseReluDrift, all cores: {ours:.0f} updates/s, {ours / theirs:.1f}x (target 20x)")
    print(f"  after {compiling:.1f} s, once per process, to import JAX and compile")
    print(f"  {used / 1e9:.0f} GFLOP/s: {used / peak:.0%} of a large product's {peak / 1e9:.0f}")


if __name__ == "__main__":
    main()
