"""Several ways in which a path can contradict a model, each measured as a χ² deviance.

Under the model, residuals are independent standard normals, so they have unit size and point
along nothing that was known before the step. A wrong σ shows in their size. A wrong drift makes
them lean: one fixed way, along or against the recent motion, or toward or around the centre.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.special import digamma

from sdeclass.classifiers.explain.residuals import first_step_residuals, residual_chunks
from sdeclass.paths import Paths, Steps
from sdeclass.paths.steps import add_by_path
from sdeclass.storage import storable

if TYPE_CHECKING:
    from sdeclass.classifiers.base import PathClassifier

# The mean of the points this many steps back stands for where a path has lately been.
_LAGS = (4, 8, 16, 32)
_TINY = 1e-12


@storable
class Frame(NamedTuple):
    """What residuals are compared with.

    Attributes
    ----------
    centre, step : (moving,) arrays
        The mean training state, and the size of a step in each coordinate.
    adapts : bool
        Whether the model rescales to a path's own past, which would hide a wrong σ. The size of
        the steps is then also tested as if each had no past.
    """

    centre: np.ndarray
    step: np.ndarray
    adapts: bool


def frame_of(model: "PathClassifier", paths: Paths, codes: np.ndarray) -> Frame:
    """The frame of some training paths."""
    steps = paths.steps(at_most=2000)
    size = np.sqrt(np.mean(steps.dx**2, axis=0))[model.moving_]
    first = next(paths.step_chunks(256))
    z = model._residuals(first, None)[0][np.arange(len(first.dt)), codes[first.path]]
    adapts = not np.allclose(z, first_step_residuals(model, first, codes), atol=0.05)
    centre = model._step_states(paths, steps).mean(axis=0)[model.moving_]
    return Frame(centre, np.where(size > 0, size, 1.0), adapts)


def deviances(
    model: "PathClassifier", paths: Paths, codes: np.ndarray, frame: Frame
) -> tuple[np.ndarray, np.ndarray]:
    """`(n_paths, n_tests)` deviances under the classes `codes`, and their degrees of freedom.

    A test that a path is too short for has the deviance NaN.
    """
    d = len(frame.centre)
    n_leans = 2 + min(d, 2)
    sizes, shift = np.zeros((len(paths), 1 + frame.adapts)), np.zeros((len(paths), d + 1))
    leans = np.zeros((len(paths), 2, n_leans))
    for steps, z in residual_chunks(model, paths, codes):
        versions = [z, first_step_residuals(model, steps, codes)] if frame.adapts else [z]
        root = np.sqrt(steps.dt)[:, None]
        guides = _guides(model, paths, steps, frame)
        lean = [[_dot(u, z) for u in guides], [_dot(u, u) for u in guides]]
        add_by_path(sizes, np.column_stack([_dot(v, v) for v in versions]), steps.path)
        add_by_path(shift, np.column_stack([z * root, steps.dt]), steps.path)
        add_by_path(leans, np.array(lean).transpose(2, 0, 1), steps.path)
    count = (paths.lengths[:, None] - 1.0) * d
    freedom = np.array([d] + [1] * n_leans)
    with np.errstate(invalid="ignore", divide="ignore"):
        explained = np.column_stack(
            [_dot(shift[:, :d], shift[:, :d]) / shift[:, d], leans[:, 0] ** 2 / leans[:, 1]]
        )
        tests = [
            _size_deviance(sizes, count),
            _lean_deviance(explained / sizes[:, :1], count, freedom),
        ]
    return np.hstack(tests), np.concatenate([np.ones(sizes.shape[1]), freedom])


def _guides(model: "PathClassifier", paths: Paths, steps: Steps, frame: Frame) -> list[np.ndarray]:
    """`(n, moving)` vectors that are known before each step."""
    moving = model.moving_
    x, rows = steps.x[:, moving], paths.offsets[steps.path] + steps.number

    def motion(lag: int) -> np.ndarray:
        past = paths.points.take(rows - np.minimum(steps.number, lag), axis=0)
        return (x - past[:, moving]) / frame.step

    # Unit length makes the sum of leans exactly normal, however short the path.
    last = motion(1)
    last /= np.sqrt(_dot(last, last) + _TINY)[:, None]
    guides = [last, np.sum([motion(lag) for lag in _LAGS], axis=0)]
    outward = (model._step_states(paths, steps)[:, moving] - frame.centre) / frame.step
    if x.shape[1] == 1:
        return [*guides, outward]
    return [*guides, outward, np.roll(outward, 1, axis=1) * (-1) ** np.arange(x.shape[1])]


def _size_deviance(squares: np.ndarray, count: np.ndarray) -> np.ndarray:
    """The likelihood-ratio test that `count` normals have variance 1, scaled to have the mean 1."""
    variance = np.maximum(squares / count, _TINY)
    deviance = (variance - 1 - np.log(variance)) / (np.log(count / 2) - digamma(count / 2))
    # One number that is too small only shows that the best of several classes was chosen.
    return np.where(count == 1, squares, deviance)


def _lean_deviance(share: np.ndarray, count: np.ndarray, freedom: np.ndarray) -> np.ndarray:
    """The same test that a regression explains nothing, from the share of variance it explains."""
    mean = digamma(count / 2) - digamma((count - freedom) / 2)
    deviance = -np.log1p(-np.minimum(share, 1 - _TINY)) * freedom / mean
    return np.where(count > freedom, deviance, np.nan)


def _dot(u: np.ndarray, v: np.ndarray) -> np.ndarray:
    return np.einsum("nd,nd->n", u, v)
