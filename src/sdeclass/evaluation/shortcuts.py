"""How well the classes can be told apart without looking at how the paths move."""

import numpy as np

from sdeclass.paths import Paths

_MOST_PER_CLASS = 1000
_MOST_POINTS = 200


def shortcut_scores(
    paths: Paths, truth: np.ndarray, fold: np.ndarray, rng: np.random.Generator
) -> dict[str, float]:
    """The held-out balanced accuracy of a small forest on each of four plain facts about a path."""
    chosen = np.concatenate(
        [rng.permutation(np.flatnonzero(truth == k))[:_MOST_PER_CLASS] for k in np.unique(truth)]
    )
    seed = int(rng.integers(2**31))
    return {
        name: _score(values, truth[chosen], fold[chosen], seed)
        for name, values in _facts(paths, chosen).items()
    }


def _facts(paths: Paths, chosen: np.ndarray) -> dict[str, np.ndarray]:
    first, last = paths.offsets[chosen], paths.offsets[chosen + 1] - 1
    duration = paths.point_times[last] - paths.point_times[first]
    displacement = paths.points[last] - paths.points[first]
    steps = [
        np.diff(paths.point_times[a : b + 1][:_MOST_POINTS])
        for a, b in zip(first, last, strict=True)
    ]
    # Rounded, because the rounding error of a time step would tell how late in a track it is.
    step = [float(f"{np.median(dt):.4g}") if len(dt) else 0.0 for dt in steps]
    return {
        "start point": paths.points[first],
        "length": (last - first)[:, None],
        "time step": np.array(step)[:, None],
        "mean velocity": displacement / np.where(duration > 0, duration, 1)[:, None],
    }


def _score(facts: np.ndarray, truth: np.ndarray, fold: np.ndarray, seed: int) -> float:
    from sklearn.ensemble import ExtraTreesClassifier

    classes = np.unique(truth)
    if not np.ptp(facts, axis=0).any():
        return 1 / len(classes)
    # Ranks, so that neither a long tail nor a large offset hides a difference.
    ranks = np.column_stack([np.unique(x, return_inverse=True)[1] for x in facts.T])
    leaf = int(np.clip(np.sqrt(len(truth) / len(classes)) / 2, 1, 20))
    forest = ExtraTreesClassifier(
        20, min_samples_leaf=leaf, class_weight="balanced", random_state=seed
    )
    predicted = np.empty_like(truth)
    for test in (fold == number for number in np.unique(fold)):
        predicted[test] = forest.fit(ranks[~test], truth[~test]).predict(ranks[test])
    return float(np.mean([np.mean(predicted[truth == k] == k) for k in classes]))
