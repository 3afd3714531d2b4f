"""The figures of studies."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sdeclass.study.results import Results

_STYLE: Any = {
    "text.parse_math": False,  # Names are the user's text.
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "legend.fontsize": 8,
}
_NAMES = {
    "size": "N (training paths)",
    "dt": "Δ",
    "excess_risk": "excess risk",
    "diffusion_error": "error of σ",
}
_MARKERS = "osD^vPX"
_PANEL = 3.5
_PANELS_PER_ROW = 4


def draw(results: Results) -> Figure:
    """The study's own figure, or else a panel per problem."""
    with rc_context(_STYLE):
        figure = Figure(layout="constrained")
        (results.study.figure or panel_per_problem)(results, figure)
    return figure


def panel_per_problem(results: Results, figure: Figure) -> None:
    """Excess risk against N; or against Δ, if the study has one size and several strides."""
    study = results.study
    axis = "dt" if len(study.sizes) == 1 < len(study.strides) else "size"
    for ax, problem in zip(_panels(figure, len(study.problems)), study.problems, strict=True):
        curves(ax, results, problem, list(study.methods), axis=axis)


def drifts_paths_and_risks(results: Results, figure: Figure) -> None:
    """Figure 1: the first problem's drifts and some paths, along its first coordinate."""
    name, problem = next(iter(results.study.problems.items()))
    left, middle, right = _panels(figure, 3)
    paths, grid = problem.simulate(3, 0), np.linspace(-2.5, 2.5, 501)
    drifts = problem.bayes_classifier().predict_drift(np.tile(grid[:, None], paths.n_dims))
    for k, label in enumerate(problem.classes):
        left.plot(grid, drifts[:, k, 0], color=f"C{k + 3}", label=f"class {label}")
        for path in paths[paths.labels == label]:
            middle.plot(np.arange(len(path)) * problem.dt, path[:, 0], f"C{k + 3}", linewidth=0.8)
    left.set(title="drifts", xlabel="x", ylabel="b(x)")
    left.legend()
    middle.set(title="paths", xlabel="t", ylabel="X")
    curves(right, results, name, list(results.study.methods))


def panel_per_baseline(results: Results, figure: Figure) -> None:
    """Figure 2: the plug-in rules against each other method in turn."""
    methods, problem = list(results.study.methods), next(iter(results.study.problems))
    plug_ins = [method for method in methods if method in ("network", "adaptive")]
    rivals = [[method] for method in methods if method not in plug_ins] or [[]]
    axes = _panels(figure, len(rivals))
    for ax, rival in zip(axes, rivals, strict=True):
        curves(ax, results, problem, plug_ins + rival)
        ax.set_title(" ".join(rival) or problem)


def risk_and_diffusion_error(results: Results, figure: Figure) -> None:
    """Both sides of Theorem C.2: the excess risk, and the error of the estimated σ."""
    methods, problem = list(results.study.methods), next(iter(results.study.problems))
    for ax, measure in zip(_panels(figure, 2), ("excess_risk", "diffusion_error"), strict=True):
        curves(ax, results, problem, methods, measure=measure)
    figure.set_size_inches(3 * _PANEL, 1.4 * _PANEL)


def curves(
    ax: Axes,
    results: Results,
    problem: str,
    methods: Sequence[str],
    *,
    axis: str = "size",
    measure: str = "excess_risk",
) -> None:
    """Each method's mean and interval on log₂ scales, with the slope of the paper's bound."""
    points = results.summary.filter(pl.col("mean") > 0, problem=problem, measure=measure)
    points = points.filter(pl.col("method").is_in(methods))
    ax.set(title=problem, xlabel=f"log₂ {_NAMES[axis]}", ylabel=f"log₂ {_NAMES[measure]}")
    if points.is_empty():
        return
    other = "dt" if axis == "size" else "size"
    colours, floor = list(results.study.methods), points["mean"].to_numpy().min() / 2
    for (method, fixed), curve in points.group_by("method", other, maintain_order=True):
        i, j = colours.index(method), points[other].unique(maintain_order=True).index_of(fixed) or 0
        label = method if points[other].n_unique() == 1 else f"{method}, {other} = {fixed:g}"
        x = np.log2(curve[axis].to_numpy())
        mean, low, high = np.log2(curve.select("mean", "low", "high").to_numpy().clip(floor)).T
        style: Any = {
            "color": f"C{i}",
            "marker": _MARKERS[(i + j) % len(_MARKERS)],
            "markersize": 4,
        }
        ax.errorbar(
            x, mean, np.array([mean - low, high - mean]), label=label, elinewidth=0.7, **style
        )
    if measure == "excess_risk":
        _guide(ax, np.log2(points.select(axis, "mean").to_numpy()), 0.5 if axis == "dt" else -0.5)
    ax.legend()


def _guide(ax: Axes, points: np.ndarray, slope: float) -> None:
    (x, y), ends = points.mean(axis=0), np.array([points[:, 0].min(), points[:, 0].max()])
    ax.plot(ends, y + slope * (ends - x), ":", color="0.4", label=f"slope {slope:+g}")


def _panels(figure: Figure, n: int) -> list[Axes]:
    n_rows, n_columns = -(-n // _PANELS_PER_ROW), min(n, _PANELS_PER_ROW)
    figure.set_size_inches(max(n_columns, 1.5) * _PANEL, n_rows * _PANEL)
    return [figure.add_subplot(n_rows, n_columns, i + 1) for i in range(n)]
