"""The search over a baseline's settings, with Optuna."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import optuna

from sdeclass.baselines.networks import Shape
from sdeclass.baselines.training import Architecture, Examples, Outcome, Schedule, train

_RANDOM_TRIALS = 5


class Trial(NamedTuple):
    """One choice of settings, and what came of it."""

    settings: dict[str, Any]
    architecture: Architecture
    outcome: Outcome
    n_epochs: int


def trials(
    kind: str,
    space: Mapping[str, Sequence[Any]],
    halves: tuple[Examples, Examples],
    n_classes: int,
    stopping: tuple[int, int],
    rng: np.random.Generator,
) -> Iterator[Trial]:
    """Train networks without end: first with every first choice, then as Optuna suggests."""
    _, n_times, n_features = halves[0].x.shape
    shape = Shape(n_times, n_features, n_classes)
    search = _quiet_search(int(rng.integers(2**31)))
    search.enqueue_trial(dict.fromkeys(space, 0))
    while True:
        trial = search.ask()
        settings = {
            name: choices[trial.suggest_categorical(name, range(len(choices)))]
            for name, choices in space.items()
        }
        schedule = Schedule(**{k: v for k, v in settings.items() if k in Schedule._fields})
        options = tuple((k, _frozen(v)) for k, v in settings.items() if k not in Schedule._fields)
        architecture = Architecture(kind, shape, options)
        outcome, n_epochs = train(architecture, schedule, halves, *stopping, rng)
        search.tell(trial, outcome.accuracy)
        yield Trial(settings, architecture, outcome, n_epochs)


def _quiet_search(seed: int) -> optuna.Study:
    sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=_RANDOM_TRIALS)
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        return optuna.create_study(direction="maximize", sampler=sampler)
    finally:
        optuna.logging.set_verbosity(verbosity)


def _frozen(value: Any) -> Any:
    return tuple(value) if isinstance(value, list) else value
