"""The paper's sparse ReLU networks."""

from sdeclass.drift.sparse_relu.estimator import SparseReluDrift

__all__ = ["SparseReluDrift"]
