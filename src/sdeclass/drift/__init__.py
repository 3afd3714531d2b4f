"""Estimators of the drift b."""

from sdeclass.drift.base import Drift
from sdeclass.drift.known import KnownDrift
from sdeclass.drift.regressor import RegressorDrift
from sdeclass.drift.sparse_relu import SparseReluDrift
from sdeclass.drift.spline import SplineDrift

__all__ = ["Drift", "KnownDrift", "RegressorDrift", "SparseReluDrift", "SplineDrift"]
