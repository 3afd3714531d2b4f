"""The container for trajectories, its checks, the step view and splits."""

from sdeclass.paths.container import Paths, as_paths
from sdeclass.paths.steps import Steps

__all__ = ["Paths", "Steps", "as_paths"]
