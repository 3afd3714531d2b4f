"""One σ for all states."""

import numpy as np

from sdeclass.diffusion.base import Diffusion
from sdeclass.likelihood import Noise
from sdeclass.paths import Paths
from sdeclass.storage import storable


@storable
class ConstantDiffusion(Diffusion):
    """A constant, full σσᵀ: the covariance of the steps that the drift leaves unexplained."""

    def _fit(self, paths: Paths, codes: np.ndarray) -> None:
        steps = paths.steps(at_most=200_000)
        shocks = steps.dx / np.sqrt(steps.dt)[:, None]
        root = np.linalg.cholesky(shocks.T @ shocks / len(shocks))
        self.noise_ = Noise(np.ones((1, paths.n_dims)), root)

    def noise(self, x: np.ndarray) -> Noise:
        """σ at `(n, d)` states, in the form that the likelihood uses."""
        return self.noise_
