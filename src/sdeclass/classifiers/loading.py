"""Reading a saved classifier."""

import os

from sdeclass.classifiers.automatic import SDEClassifier
from sdeclass.classifiers.base import PathClassifier
from sdeclass.classifiers.plug_in import PlugInClassifier
from sdeclass.errors import InputError
from sdeclass.storage.model_file import read_model


def load(path: str | os.PathLike[str]) -> PathClassifier:
    """Read a classifier that `save` wrote. Nothing in the file is ever run as code."""
    model = read_model(path)
    if not isinstance(model, PlugInClassifier | SDEClassifier):
        raise InputError(f"{path} holds no sdeclass classifier. Fit and save the model again.")
    return model
