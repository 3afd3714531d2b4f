"""Estimators of the drift b."""

from sdeclass.drift.base import Drift
from sdeclass.drift.known import KnownDrift
from sdeclass.drift.regressor import RegressorDrift

__all__ = ["Drift", "KnownDrift", "RegressorDrift"]
