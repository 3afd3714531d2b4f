"""The default PlugInClassifier, with σ estimated, against its peers on simulated problems.

python benchmarks/simulated.py [standard] [fresh] [wide] [auto]
"""

import sys

import numpy as np
from fresh_problems import FRESH
from simulated_peers import SEEDS, STANDARD, data, stored

from sdeclass import PlugInClassifier, SDEClassifier, problems


def our_risks(problem, per_class, kind=PlugInClassifier):
    risks = []
    for seed in SEEDS[per_class]:
        train, test = data(problem, per_class, seed)
        predicted = kind(random_state=seed).fit(train).predict(test)
        risks.append(problem.excess_risk_of(predicted, test))
    return np.array(risks)


def better_peer(name, per_class, methods):
    """The risks, by seed, of whichever stored method has the lower mean."""
    risks = stored()
    cells = [f"{name}/{per_class}/{seed}" for seed in SEEDS[per_class]]
    return min((np.array([risks[f"{c}/{m}"] for c in cells]) for m in methods), key=np.mean)


def table(suite, sizes=tuple(SEEDS)):
    columns = [(n, "recipe", ["recipe-stop", "recipe-best"]) for n in sizes]
    columns.append((256, "aeon", ["minirocket", "quant"]))
    print("| Problem |", " | ".join(f"{n}: ours / {peer}" for n, peer, _ in columns), "|")
    print("|---" * (len(columns) + 1) + "|")
    ratios = []
    for name, problem in suite.items():
        ours = {n: our_risks(problem, n) for n in sizes}
        pairs = [(ours[n], better_peer(name, n, methods)) for n, _, methods in columns]
        ratios.append([a.mean() / b.mean() for a, b in pairs])
        print(f"| `{name}` |", " | ".join(cell(a, b) for a, b in pairs), "|", flush=True)
    means = np.exp(np.log(ratios).mean(axis=0))
    print("| Geometric mean ratio |", " | ".join(f"**{m:.3f}**" for m in means), "|\n")


def cell(ours, theirs):
    """Both mean risks and, where ours is higher, the paired difference in standard errors."""
    gap = ours - theirs
    z = gap.mean() / (gap.std(ddof=1) / np.sqrt(len(gap)))
    return f"{ours.mean():.4f} / {theirs.mean():.4f}" + (f" (+{z:.1f} s.e.)" if z > 0 else "")


def automatic():
    """On true diffusions, SDEClassifier should lose nothing to the plug-in rule."""
    print("| Problem | 32: SDEClassifier / plug-in | 256 |\n|---|---|---|")
    for name, problem in STANDARD.items():
        risks = [
            [our_risks(problem, n, kind).mean() for kind in (SDEClassifier, PlugInClassifier)]
            for n in (32, 256)
        ]
        print(f"| `{name}` |", " | ".join(f"{a:.4f} / {b:.4f}" for a, b in risks), "|", flush=True)


if __name__ == "__main__":
    parts = sys.argv[1:] or ["standard", "fresh", "wide", "auto"]
    if "standard" in parts:
        table(STANDARD)
    if "fresh" in parts:
        table(FRESH)
    if "wide" in parts:
        risk = our_risks(problems.double_layer(50), 256).mean()
        print(f"double-layer-50, 256 paths per class: {risk:.4f}")
    if "auto" in parts:
        automatic()
