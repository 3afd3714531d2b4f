"""What every classifier of paths shares: one score per class, summed over steps."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from sdeclass.classifiers.priors import Priors, class_priors
from sdeclass.errors import InputError, note
from sdeclass.estimator import as_states
from sdeclass.likelihood import chunk_size, log_posterior
from sdeclass.paths import Paths, Steps, as_paths
from sdeclass.paths.labels import encode_labels, per_path
from sdeclass.paths.layout import Layout
from sdeclass.paths.steps import add_by_path
from sdeclass.progress import track
from sdeclass.randomness import Seed
from sdeclass.storage.model_file import write_model


class PathClassifier(ClassifierMixin, BaseEstimator, ABC):
    """A classifier whose score for a path is pooled from terms that its steps earn.

    Subclasses see timed paths with all the training coordinates, in the training units, and use
    those in `moving_`.

    Attributes
    ----------
    classes_ : (K,) array
    class_counts_ : (K,) array
        The number of training paths in each class.
    priors_ : (K,) array
    layout_ : Layout
        The coordinates, units and time scale of the training data.
    moving_ : (d,) bool array
        The coordinates that moved in training. The others are left out.
    """

    priors: Priors
    dt: float | None
    random_state: Seed
    verbose: bool | int

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn one model of motion per class.

        Parameters
        ----------
        X : array, list of arrays or Paths
            `(n_paths, n_times, n_dims)`, `(n_paths, n_times)`, or a list of `(n_times, n_dims)`.
        y : (n_paths,) array, optional
            Labels of any type; by default those that `X` carries.
        """
        given = as_paths(X)
        classes, codes = _training_labels(given, y)
        layout = Layout.of(given, self.dt)
        paths = layout.conform(given)
        self.class_counts_ = np.bincount(codes)
        self.priors_ = class_priors(self.priors, classes, self.class_counts_)
        self.classes_, self.layout_, self.moving_ = classes, layout, _moving_coordinates(paths)
        try:
            self._fit(paths, codes)
        except BaseException:
            del self.classes_  # A fit that failed must not pass for a finished one.
            raise
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The most probable class of each path."""
        scores = self._scores(X)
        return self.classes_[scores.argmax(axis=1)]

    def predict_proba(self, X: Any) -> np.ndarray:
        """The `(n_paths, K)` posterior probabilities, in the order of `classes_`."""
        return np.exp(self.predict_log_proba(X))

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """The `(n_paths, K)` log posterior probabilities."""
        return log_posterior(self._scores(X))

    def decision_function(self, X: Any) -> np.ndarray:
        """The log posteriors; with two classes, the `(n_paths,)` log odds of the second."""
        scores = self.predict_log_proba(X)
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The share of paths that are classified correctly."""
        paths = as_paths(X)
        truth = per_path(_labels(paths, y), len(paths), "y")
        return float(np.average(self.predict(paths) == truth, weights=sample_weight))

    def predict_drift(self, x: Any, return_std: bool = False) -> Any:
        """The `(n, K, d)` drifts at `(n, d)` states and, if asked, their standard errors."""
        x = self._states(x)
        drift = self._all_coordinates(self._drift(x), axes=1)
        return (drift, self._all_coordinates(self._drift_std(x), axes=1)) if return_std else drift

    def predict_diffusion(self, x: Any) -> np.ndarray:
        """σσᵀ at `(n, d)` states: `(n, d, d)`, or `(n, K, d, d)` from `SDEClassifier`."""
        return self._all_coordinates(self._covariance(self._states(x)), axes=2)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model to a file that `sdeclass.load` reads."""
        check_is_fitted(self)
        write_model(self, path)

    @abstractmethod
    def describe(self) -> str:
        """Say in plain words what the fitted model is."""

    @abstractmethod
    def _fit(self, paths: Paths, codes: np.ndarray) -> None:
        """Learn from timed paths and their class numbers."""

    @abstractmethod
    def _score_steps(self, steps: Steps, memory: Any) -> tuple[np.ndarray, Any]:
        """The `(n, ...)` terms that steps earn, and the memory after the last of them.

        `memory` is what the previous call returned, or None. It matters only if the first step
        continues that call's last path, which `steps.number[0] > 0` tells.
        """

    def _pool(self, sums: np.ndarray, n_steps: np.ndarray) -> np.ndarray:
        """The `(n, K)` scores, without priors, of `n` sums over `n_steps` terms each."""
        return sums

    @abstractmethod
    def _residuals(self, steps: Steps, memory: Any) -> tuple[np.ndarray, Any]:
        """`(n, K, moving)` residuals, independent and standard normal under each class's model."""

    @abstractmethod
    def _simulate(
        self, k: int, start: np.ndarray, dt: float, n_steps: int, rng: np.random.Generator
    ) -> np.ndarray:
        """`(n, n_steps + 1, d)` new paths of class number `k` from `(n, d)` start points."""

    @abstractmethod
    def _drift(self, x: np.ndarray) -> np.ndarray:
        """The `(n, K, moving)` drifts at `(n, d)` states."""

    @abstractmethod
    def _drift_std(self, x: np.ndarray) -> np.ndarray:
        """Their standard errors."""

    @abstractmethod
    def _covariance(self, x: np.ndarray) -> np.ndarray:
        """σσᵀ of the moving coordinates at `(n, d)` states."""

    def _prepare(self, X: Any) -> Paths:
        """`X` as timed paths with the training coordinates and units."""
        check_is_fitted(self)
        return self.layout_._replace(dt=self.dt).conform(as_paths(X))

    def _states(self, x: Any) -> np.ndarray:
        check_is_fitted(self)
        return as_states(x, self.layout_.n_dims)

    def _chunks(self, paths: Paths) -> Iterator[Steps]:
        return paths.step_chunks(chunk_size(len(self.classes_) * paths.n_dims))

    def _scores(self, X: Any) -> np.ndarray:
        """The `(n_paths, K)` log priors plus pooled step terms, from which all else follows."""
        paths = self._prepare(X)
        scores = np.tile(np.log(self.priors_), (len(paths), 1))
        sums, memory = None, None
        for steps in track(self._chunks(paths), "Scoring", show=bool(self.verbose)):
            terms, memory = self._score_steps(steps, memory)
            sums = np.zeros((len(paths), *terms.shape[1:])) if sums is None else sums
            add_by_path(sums, terms, steps.path)
        if sums is not None:
            moved = paths.lengths > 1
            scores[moved] += self._pool(sums[moved], paths.lengths[moved] - 1)
        return scores

    def _all_coordinates(self, values: np.ndarray, axes: int) -> np.ndarray:
        """Pad the last `axes` axes with zeros for the coordinates that were left out."""
        full = np.zeros((*values.shape[:-axes], *[len(self.moving_)] * axes))
        full[..., *np.ix_(*[self.moving_] * axes)] = values
        return full

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "classes_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.input_tags.allow_nan = True
        # scikit-learn's own test data are tables, not trajectories.
        tags.classifier_tags.poor_score = True
        return tags


def _labels(paths: Paths, y: Any) -> Any:
    if y is None and paths.labels is None:
        changing = " Their labels change along a track: cut them with split(by_label=True)."
        raise InputError(
            "This requires y to be passed, but the target y is None and the paths carry no label "
            f"each.{changing if paths.point_labels is not None else ' Pass one label per path.'}"
        )
    return paths.labels if y is None else y


def _training_labels(paths: Paths, y: Any) -> tuple[np.ndarray, np.ndarray]:
    classes, codes = encode_labels(_labels(paths, y), paths.ids)
    if len(classes) < 2:
        raise InputError(
            f"The training paths have only one class, {classes.tolist()}. Add paths of a second "
            "class, or use a drift estimator by itself to learn one equation."
        )
    if (n_steps := np.bincount(codes, paths.lengths - 1)).min() == 0:
        raise InputError(
            f"Every path of class {classes.tolist()[n_steps.argmin()]!r} has a single point, so it "
            "shows no motion. Check that X is (n_paths, n_times, n_dims), or drop the class."
        )
    return classes, codes


def _moving_coordinates(paths: Paths) -> np.ndarray:
    moving = np.zeros(paths.n_dims, bool)
    for steps in paths.step_chunks(chunk_size(paths.n_dims)):
        moving |= (steps.dx != 0).any(axis=0)
        if moving.all():
            return moving
    if not moving.any():
        raise InputError("No coordinate ever moves. Check that the right columns were chosen.")
    still = ", ".join(name for name, moves in zip(paths.names, moving, strict=True) if not moves)
    note(f"Left out because it never moves: coordinate {still}.")
    return moving
