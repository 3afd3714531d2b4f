"""The slow peers on the simulated problems: the paper's recipe, MiniRocket and QUANT.

Their seeded excess risks are kept in stored/simulated_peers.json. Running this script computes
the entries that are missing, which takes about two core-hours from an empty file.
"""

import copy
import json
import sys
from pathlib import Path

from fresh_problems import FRESH

from sdeclass import PlugInClassifier, problems
from sdeclass.drift import SparseReluDrift
from sdeclass.storage import atomic_write

STORE = Path(__file__).parent / "stored" / "simulated_peers.json"
STANDARD = {
    name: problems.by_name(name)
    for name in [
        "double-layer-1",
        "double-layer-2",
        "double-layer-10",
        "cosine-1.5",
        "rotation",
        "double-well",
        "van-der-pol",
        "ring",
    ]
}
SEEDS = {32: range(5), 256: range(5), 2048: range(2)}


def data(problem, per_class, seed):
    """Training and test paths, the same for every method."""
    return problem.simulate(per_class, [per_class, seed]), problem.simulate(1000, [0, seed])


def channels_first(paths):
    return paths.points.reshape(paths.shape).transpose(0, 2, 1).copy()


def aeon_peers(seed, n_jobs=1):
    from aeon.classification.convolution_based import MiniRocketClassifier
    from aeon.classification.interval_based import QUANTClassifier

    return {
        "minirocket": MiniRocketClassifier(random_state=seed, n_jobs=n_jobs),
        "quant": QUANTClassifier(random_state=seed),
    }


def recipe_predictions(problem, train, test, seed):
    drift = SparseReluDrift(rescale=False, n_jobs=1)
    as_written = PlugInClassifier(drift, problem.diffusion, random_state=seed).fit(train)
    best_epoch = copy.copy(as_written)
    best_epoch.drift_ = as_written.drift_.with_best_refit()
    return {"recipe-stop": as_written.predict(test), "recipe-best": best_epoch.predict(test)}


def aeon_predictions(problem, train, test, seed):
    return {
        name: peer.fit(channels_first(train), train.labels).predict(channels_first(test))
        for name, peer in aeon_peers(seed).items()
    }


def stored():
    """`{"problem/per_class/seed/method": excess risk}`."""
    return json.loads(STORE.read_text()) if STORE.exists() else {}


def fill(suite, per_class, method, predictions):
    for seed in SEEDS[per_class]:
        for name, problem in suite.items():
            cell = f"{name}/{per_class}/{seed}"
            if f"{cell}/{method}" in stored():
                continue
            train, test = data(problem, per_class, seed)
            risks = {
                f"{cell}/{peer}": round(problem.excess_risk_of(predicted, test), 6)
                for peer, predicted in predictions(problem, train, test, seed).items()
            }
            print(risks, file=sys.stderr, flush=True)
            with atomic_write(STORE) as stream:
                stream.write(json.dumps(stored() | risks, indent=0, sort_keys=True).encode())


def fill_all(suite):
    fill(suite, 32, "recipe-stop", recipe_predictions)
    fill(suite, 256, "recipe-stop", recipe_predictions)
    fill(suite, 256, "quant", aeon_predictions)
    fill(suite, 2048, "recipe-stop", recipe_predictions)


if __name__ == "__main__":
    fill_all(STANDARD)
    fill_all(FRESH)
