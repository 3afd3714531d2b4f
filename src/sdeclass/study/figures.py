"""The figures of studies."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sdeclass.plot import style
from sdeclass.study.results import Results

_TITLES = {
    "size": "training paths, N",
    "dt": "time step, Δ",
    "excess_risk": "excess risk",
    "diffusion_error": "squared error of σ",
}
_PANEL = (4.4, 4.0)


def draw(results: Results) -> Figure:
    """The study's own figure, or else a panel per problem."""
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
        left.plot(grid, drifts[:, k, 0], **style.line(k))
        for path in paths[paths.labels == label]:
            times = np.arange(len(path)) * problem.dt
            middle.plot(times, path[:, 0], color=style.colour(k), linewidth=0.8)
    style.axes(left, "x", "b(x)").set_title("drift of each class")
    style.axes(middle, "t", "X").set_title("paths")
    style.class_legend(left, [f"class {k}" for k in problem.classes], range(len(problem.classes)))
    curves(right, results, name, list(results.study.methods))


def panel_per_baseline(results: Results, figure: Figure) -> None:
    """Figure 2: the plug-in rules against each other method in turn."""
    methods, problem = list(results.study.methods), next(iter(results.study.problems))
    plug_ins = [method for method in methods if method in ("network", "adaptive")]
    rivals = [[method] for method in methods if method not in plug_ins] or [[]]
    axes = _panels(figure, len(rivals))
    for ax, rival in zip(axes, rivals, strict=True):
        curves(ax, results, problem, plug_ins + rival)
        ax.set_title(style.plain("".join(rival) or problem))


def risk_and_diffusion_error(results: Results, figure: Figure) -> None:
    """Both sides of Theorem C.2: the excess risk, and the error of the estimated σ."""
    methods, problem = list(results.study.methods), next(iter(results.study.problems))
    for ax, measure in zip(_panels(figure, 2), ("excess_risk", "diffusion_error"), strict=True):
        curves(ax, results, problem, methods, measure=measure)


def curves(
    ax: Axes,
    results: Results,
    problem: str,
    methods: Sequence[str],
    *,
    axis: str = "size",
    measure: str = "excess_risk",
) -> None:
    """Each method's mean and interval on log scales, with the slope of the paper's bound."""
    points = results.summary.filter(
        pl.col("mean") > 0, pl.col("method").is_in(methods), problem=problem, measure=measure
    )
    style.axes(ax, _TITLES[axis], _TITLES[measure]).set_title(style.plain(problem))
    if points.is_empty():
        return
    other = "dt" if axis == "size" else "size"
    levels = points[other].unique(maintain_order=True).to_list()
    floor, entries = points["mean"].to_numpy().min() / 2, {}
    for (method, level), curve in points.group_by("method", other, maintain_order=True):
        look = style.line(levels.index(level)) | style.dot(
            list(results.study.methods).index(method)
        )
        mean, low, high = curve.select("mean", "low", "high").to_numpy().clip(floor).T
        bars = ax.errorbar(
            curve[axis].to_numpy(), mean, np.abs([low, high] - mean), elinewidth=0.7, **look
        )
        entries[bars] = style.plain(method) + f", {other} = {level:g}" * (len(levels) > 1)
    if measure == "excess_risk":
        slope = 0.5 if axis == "dt" else -0.5
        entries[_guide(ax, points.select(axis, "mean").to_numpy(), slope)] = f"slope {slope:+g}"
    style.log_scale(ax, "xy")
    style.legend(ax, list(entries), list(entries.values()))


def _guide(ax: Axes, points: np.ndarray, slope: float) -> Any:
    """A line of the given log-log slope through the middle of the points."""
    x, y = np.exp(np.log(points).mean(axis=0))
    ends = np.array([points[:, 0].min(), points[:, 0].max()])
    return ax.plot(ends, y * (ends / x) ** slope, ":", color=style.MUTED)[0]


def _panels(figure: Figure, n: int) -> list[Axes]:
    n_columns = 2 if n == 4 else min(n, 3)
    n_rows = -(-n // n_columns)
    figure.set_size_inches(max(n_columns, 1.25) * _PANEL[0], n_rows * _PANEL[1])
    return [figure.add_subplot(n_rows, n_columns, i + 1) for i in range(n)]
