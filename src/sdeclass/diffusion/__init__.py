"""Estimators of the diffusion coefficient σ."""

from sdeclass.diffusion.base import Diffusion
from sdeclass.diffusion.known import KnownDiffusion
from sdeclass.diffusion.residual import AdaptiveDiffusion, ConstantDiffusion
from sdeclass.diffusion.spline import SplineDiffusion

__all__ = [
    "AdaptiveDiffusion",
    "ConstantDiffusion",
    "Diffusion",
    "KnownDiffusion",
    "SplineDiffusion",
]
