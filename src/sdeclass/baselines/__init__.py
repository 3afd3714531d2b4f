"""The paper's baselines: networks that classify the whole path and know nothing of SDEs."""

from sdeclass.baselines.classifiers import (
    Baseline,
    FNNClassifier,
    RNNClassifier,
    TCNClassifier,
    TransformerClassifier,
)

__all__ = ["Baseline", "FNNClassifier", "RNNClassifier", "TCNClassifier", "TransformerClassifier"]
