"""Simulated problems with a known Bayes rule."""

from sdeclass.problems.named import (
    NAMED,
    by_name,
    cosine,
    double_layer,
    double_well,
    normal_start,
    ring,
    rotation,
    van_der_pol,
)
from sdeclass.problems.problem import Problem

__all__ = [
    "NAMED",
    "Problem",
    "by_name",
    "cosine",
    "double_layer",
    "double_well",
    "normal_start",
    "ring",
    "rotation",
    "van_der_pol",
]
