"""SDEClassifier against its peers on six sets of real tracks.

    python benchmarks/real_tracks.py DATA            errors and log-losses
    python benchmarks/real_tracks.py DATA --time     fit plus predict, against MiniRocket

DATA has one folder for each set, which holds a tracks.csv. Tracks are cut after 128 points.
"""

import argparse
from pathlib import Path

import numpy as np
from common import print_header, print_row, timed
from track_peers import (
    PEERS,
    assess,
    from_start,
    peer_results,
    prepare,
    splits,
)

from sdeclass import read_paths

SETS = [
    "nuclear_spt",
    "tcell_cd4_cd8",
    "immune_cells",
    "eye_movements",
    "hurdat2_basin",
    "mouse_tracking",
]
SEEDS = range(3)


def load(folder, name):
    paths = read_paths(folder / name / "tracks.csv")
    every = np.arange(len(paths))
    return paths.pieces(every, np.zeros_like(every), np.minimum(paths.lengths, 128))


def compare(folder):
    errors = ["SDEClassifier", "on raw coordinates", "Forest", "MiniRocket", "QUANT"]
    print_header("Set", *errors, "Log-loss", "Forest's", "Priors'")
    rows = []
    for name in SETS:
        raw = load(folder, name)
        peers = peer_results(name, from_start(raw), SEEDS)
        error, loss = assess("sdeclass", from_start(raw), SEEDS)
        errors = [error, assess("sdeclass", raw, SEEDS)[0], *(peers[peer][0] for peer in PEERS)]
        rows.append([*errors, loss, peers["forest"][1], np.log(len(np.unique(raw.labels)))])
        print_row(name, *rows[-1])
    print_row("mean", *(mean := np.mean(rows, axis=0)))
    print(f"\nMean error over the best peer's: {mean[0] / mean[2:5].min():.3f} (target: 0.85)")


def race(folder):
    def seconds(method, seed, train, test):
        classifier, train_input, test_input = prepare(method, seed, train, test)
        return timed(lambda: classifier.fit(train_input, train.labels).predict(test_input))[1]

    methods, rows = ["sdeclass", "minirocket"], []
    print_header("Set", "SDEClassifier, s", "MiniRocket, s")
    for name in SETS:
        split = next(splits(from_start(load(folder, name)), SEEDS))
        _warm_up, times = ([seconds(method, *split) for method in methods] for _ in range(2))
        rows.append(times)
        print_row(name, *rows[-1])
    print_row("sum", *(total := np.sum(rows, axis=0)))
    print(f"\nMiniRocket's time over ours: {total[1] / total[0]:.2f} (target: 1)")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--time", action="store_true")
    arguments = parser.parse_args()
    (race if arguments.time else compare)(arguments.data)
