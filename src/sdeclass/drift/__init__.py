"""Estimators of the drift b."""

from sdeclass.drift.adaptive import AdaptiveDrift
from sdeclass.drift.base import Drift
from sdeclass.drift.known import KnownDrift
from sdeclass.drift.regressor import RegressorDrift
from sdeclass.drift.sparse_relu import SparseReluDrift
from sdeclass.drift.spline import SplineDrift

__all__ = [
    "AdaptiveDrift",
    "Drift",
    "KnownDrift",
    "RegressorDrift",
    "SparseReluDrift",
    "SplineDrift",
]
