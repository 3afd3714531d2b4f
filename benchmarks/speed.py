"""Our speed against the peers', side by side. Run nothing else meanwhile.

python benchmarks/speed.py aeon 256 [PROBLEM...]  both classifiers against MiniRocket and QUANT
python benchmarks/speed.py recipe                 PlugInClassifier against the recipe in PyTorch
python benchmarks/speed.py process CSV            whole processes: `sdeclass fit` against MiniRocket
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from common import print_header, print_row, timed
from simulated_peers import STANDARD, aeon_peers, channels_first

from sdeclass import PlugInClassifier, SDEClassifier

FIT_MINIROCKET = """
import sys, numpy as np, polars as pl
from aeon.classification.convolution_based import MiniRocketClassifier
tracks = pl.read_csv(sys.argv[1]).sort("t").partition_by("id")
names = [name for name in tracks[0].columns if name not in ("id", "label", "group", "t")]
n = max(16, int(np.median([len(track) for track in tracks])))
grids = [np.linspace(t["t"][0], t["t"][-1], n) for t in tracks]
X = [[np.interp(grid, t["t"], t[name]) for name in names] for grid, t in zip(grids, tracks)]
MiniRocketClassifier(n_jobs=-1).fit(np.array(X), np.array([t["label"][0] for t in tracks]))
"""


def seconds(classifier, train, labels, test):
    """To fit, and to predict."""
    _, to_fit = timed(lambda: classifier.fit(train, labels))
    return to_fit, timed(lambda: classifier.predict(test))[1]


def all_seconds(problem, per_class):
    """`(4, 2)`: our two classifiers and the two peers, which have every core."""
    train, test = problem.simulate(per_class, 10), problem.simulate(per_class, 11)
    ours = [seconds(c, train, train.labels, test) for c in (PlugInClassifier(), SDEClassifier())]
    arrays = channels_first(train), train.labels, channels_first(test)
    return np.array(ours + [seconds(p, *arrays) for p in aeon_peers(0, os.cpu_count()).values()])


def against_aeon(per_class="256", *problems):
    names = ["PlugInClassifier", "SDEClassifier", "MiniRocket", "QUANT"]
    print(
        f"Seconds to fit and predict {per_class} paths per class, and the faster peer's over ours"
    )
    print_header("Problem", *names, "Ratio, plug-in", "Ratio", "Ratio, predict alone")
    ratios = []
    for name in problems or STANDARD:
        problem = STANDARD[name]
        all_seconds(problem, 8)  # The warm-up, in which MiniRocket compiles.
        times = all_seconds(problem, int(per_class))
        total, predict = times.sum(axis=1), times[:, 1]
        ratios.append([*total[2:].min() / total[:2], predict[2:].min() / predict[1]])
        print_row(f"`{name}`", *(f"{t:.2f}" for t in total), *(f"{r:.1f}" for r in ratios[-1]))
    means = np.exp(np.log(ratios).mean(axis=0))
    print_row("Geometric mean", *[""] * len(names), *(f"**{r:.1f}**" for r in means))


def against_recipe():
    """PyTorch trains the networks of two coordinates; the other eight would cost the same."""
    import torch
    from torch_recipe import fit_recipe

    torch.set_num_threads(1)  # More threads slow networks this small.
    problem = STANDARD["double-layer-10"]
    paths = problem.simulate(256, 10)
    X, y = paths.points.reshape(paths.shape), paths.labels
    ours = timed(lambda: PlugInClassifier().fit(paths))[1]
    theirs = 5 * timed(lambda: fit_recipe(X, y, problem.dt, coordinates=[0, 1]))[1]
    print(f"PlugInClassifier {ours:.2f} s, PyTorch {theirs:.0f} s: {theirs / ours:.0f} times")


def against_process(table):
    """The best of three runs, so that MiniRocket's compiled code is already cached."""
    with tempfile.TemporaryDirectory() as folder:
        commands = [
            [sys.executable, "-m", "sdeclass", "fit", table, "-o", Path(folder, "model.sde")],
            [sys.executable, "-c", FIT_MINIROCKET, table],
        ]
        ours, theirs = (min(process_seconds(command) for _ in range(3)) for command in commands)
    print(f"sdeclass fit {ours:.2f} s, MiniRocket {theirs:.2f} s: {theirs / ours:.1f} times")


def process_seconds(command):
    return timed(lambda: subprocess.run(command, check=True, capture_output=True))[1]


if __name__ == "__main__":
    races = {"aeon": against_aeon, "recipe": against_recipe, "process": against_process}
    if len(sys.argv) < 2 or sys.argv[1] not in races:
        sys.exit(__doc__)
    races[sys.argv[1]](*sys.argv[2:])
