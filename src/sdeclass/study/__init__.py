"""Simulation studies: the paper's, and your own."""

from sdeclass.study.cell import Cell
from sdeclass.study.config import read_study
from sdeclass.study.design import Study
from sdeclass.study.methods import METHODS
from sdeclass.study.named import NAMED, by_name
from sdeclass.study.rates import Smoothness, phi, plug_in_rate, psi, whole_path_rate
from sdeclass.study.results import Results

__all__ = [
    "METHODS",
    "NAMED",
    "Cell",
    "Results",
    "Smoothness",
    "Study",
    "by_name",
    "phi",
    "plug_in_rate",
    "psi",
    "read_study",
    "whole_path_rate",
]
