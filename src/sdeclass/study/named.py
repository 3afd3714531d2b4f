"""The paper's studies by name, on a quick grid or on the paper's own."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from joblib import effective_n_jobs

from sdeclass import baselines
from sdeclass.errors import InputError
from sdeclass.problems import double_layer
from sdeclass.study.design import Study
from sdeclass.study.results import Results

PAPER_SIZES = [3 * 2**power for power in range(5, 13)]
_EVERY_OTHER_SIZE = PAPER_SIZES[::2]

# Core-seconds per training path of 100 steps and per dimension, on a 2.4 GHz server core.
_SECONDS_PER_PATH = {"network": 0.008, "fnn": 0.04, "rnn": 0.9, "tcn": 1.6, "transformer": 4.0}
_SECONDS_PER_TEST_PATH = 1e-4


def table_1(full: bool) -> Study:
    """Example 2 at four values of θ, with class sizes drawn at random (appendix B.2)."""
    return Study(
        [f"cosine-{theta}" for theta in (0.5, 1.5, 2.5, 4)],
        ["network", "spline", "adaptive"],
        [100, 1000],
        100 if full else 20,
        test_size=1000,
        balanced=False,
    )


def figure_1(full: bool) -> Study:
    """Example 1 in one dimension: the network against the splines."""
    methods, figure = ["network", "spline", "adaptive"], partial(_draw, "drifts_paths_and_risks")
    repetitions, limits = (50, {}) if full else (3, {"network": PAPER_SIZES[-2]})
    problems = ["double-layer-1"]
    return Study(problems, methods, PAPER_SIZES, repetitions, max_sizes=limits, figure=figure)


def figure_2(full: bool) -> Study:
    """Example 1 in one dimension: the plug-in rule against four classifiers of the whole path."""
    methods: dict[str, Any] = {
        m: m for m in ("network", "adaptive", "fnn", "rnn", "tcn", "transformer")
    }
    if not full:
        methods["fnn"] = baselines.FNNClassifier(n_trials=8)
        methods["rnn"] = _short_search(baselines.RNNClassifier)
        methods["tcn"] = _short_search(baselines.TCNClassifier)
        methods["transformer"] = _short_search(baselines.TransformerClassifier)
    sizes, repetitions = (PAPER_SIZES, 50) if full else (_EVERY_OTHER_SIZE[:3], 3)
    return Study(
        ["double-layer-1"], methods, sizes, repetitions, figure=partial(_draw, "panel_per_baseline")
    )


def _short_search(kind: type[baselines.Baseline]) -> baselines.Baseline:
    """Two trials of the first architecture, at the rates that learn within the epochs allowed."""
    space = {name: choices[:1] for name, choices in kind.SEARCH_SPACE.items()}
    return kind(n_trials=2, search_space=space | {"learning_rate": (3e-3, 1e-3)})


def figure_3(full: bool) -> Study:
    """Example 1 in 2, 5, 10 and 50 dimensions."""
    problems, methods = [f"double-layer-{d}" for d in (2, 5, 10, 50)], ["network", "adaptive"]
    if full:
        return Study(problems, methods, PAPER_SIZES, 50)
    limits = {"network": 1536, ("double-layer-50", "network"): 384}
    return Study(problems, methods, _EVERY_OTHER_SIZE, 3, max_sizes=limits)


def time_step(full: bool) -> Study:
    """The Δ term of Theorem 2.5. With the true drifts, it is all that is left."""
    n_steps = 2048 if full else 512
    return Study(
        {"double-layer-1": replace(double_layer(), dt=1 / n_steps, n_steps=n_steps)},
        ["network", "adaptive", "true-drift"],
        [3072 if full else 768],
        50 if full else 5,
        strides=[2**power for power in range(2, n_steps.bit_length() - 2)],
    )


def unknown_sigma(full: bool) -> Study:
    """Theorem C.2 on Example 2: what it costs to estimate σ."""
    estimated = [f"{drift}-estimated-sigma" for drift in ("network", "adaptive", "true-drift")]
    return Study(
        ["cosine-1.5"],
        ["network", "adaptive", *estimated, "spline"],
        [24, 48, *PAPER_SIZES] if full else [24, 96, 384, 1536],
        50 if full else 5,
        figure=partial(_draw, "risk_and_diffusion_error"),
    )


def _draw(layout: str, results: Results, figure: Any) -> None:
    from sdeclass.study import figures  # Imported late, so that workers never load Matplotlib.

    getattr(figures, layout)(results, figure)


NAMED: dict[str, Callable[[bool], Study]] = {
    "table-1": table_1,
    "figure-1": figure_1,
    "figure-2": figure_2,
    "figure-3": figure_3,
    "time-step": time_step,
    "unknown-sigma": unknown_sigma,
}


def by_name(name: str, *, full: bool = False) -> Study:
    """A named study: one that takes minutes on two cores or, with `full`, the paper's grid."""
    if name not in NAMED:
        raise InputError(
            f"There is no study named {name!r}. Choose from {', '.join(NAMED)}, "
            "or give a .toml file."
        )
    return NAMED[name](full)


def estimate_seconds(study: Study) -> float:
    """The core-seconds that a full named study takes, to within a factor of two or so."""
    n_dims = {name: problem.simulate(1, 0).n_dims for name, problem in study.problems.items()}
    total = 0.0
    for cell in study.cells():
        family, d = cell.method.partition("-")[0], n_dims[cell.problem]
        training = _SECONDS_PER_PATH.get(family, 1e-4) * cell.size / cell.stride
        testing = _SECONDS_PER_TEST_PATH * study.test_size
        total += (training + testing) * d * study.problems[cell.problem].n_steps / 100
    return total


def describe_cost(study: Study, n_jobs: int | None) -> str:
    """Estimate in words the time on `n_jobs` local processes; or, without, in core-hours alone."""
    hours = estimate_seconds(study) / 3600
    text = f"Estimated time for all {len(study.cells()):,} cells: {_duration(hours)} on one core"
    n_cores = effective_n_jobs(n_jobs or 1)
    shared = f", {_duration(hours / n_cores)} on {n_cores}" if n_cores > 1 else ""
    return f"{text}{shared}. You can stop at any time; the same command resumes."


def _duration(hours: float) -> str:
    if hours < 2:
        return f"{60 * hours:.0f} min"
    return f"{hours:.0f} hours" if hours < 48 else f"{hours / 24:.0f} days"
