"""Estimators of the diffusion coefficient σ."""

from sdeclass.diffusion.base import Diffusion
from sdeclass.diffusion.constant import ConstantDiffusion
from sdeclass.diffusion.known import KnownDiffusion
from sdeclass.diffusion.spline import SplineDiffusion

AdaptiveDiffusion = ConstantDiffusion

__all__ = [
    "AdaptiveDiffusion",
    "ConstantDiffusion",
    "Diffusion",
    "KnownDiffusion",
    "SplineDiffusion",
]
