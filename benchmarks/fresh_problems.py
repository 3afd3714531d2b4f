"""Four problems that were written after AdaptiveDrift was settled, and never used to tune it."""

from functools import partial

import numpy as np

from sdeclass.problems import Problem, normal_start


def pendulum(x, friction):
    """Viscous or dry friction on a pendulum."""
    return np.column_stack([x[:, 1], -3 * np.sin(x[:, 0]) - friction(x[:, 1])])


def predation(x, handling):
    """Log numbers of prey and predators, whose appetite may saturate."""
    prey, predators = np.exp(x).T
    catch = 2 * (1 + handling) / (1 + handling * prey)
    return np.column_stack([3 - prey - catch * predators, catch * prey - 2])


def repressilator(x, weak):
    """Three genes that repress each other in a cycle; one link is weaker."""
    steepness = np.where(np.arange(3) == weak, 1.2, 4.0)
    return 3 / (1 + np.exp(steepness * np.roll(x, 1, axis=1))) - 1.5 - x


GATE, SIGNAL, TARGET = np.linalg.qr(np.random.default_rng(1).normal(size=(6, 3)))[0].T


def gated(x, strength):
    """One hidden direction switches the effect of a second on a third."""
    return -x + strength * np.outer((x @ GATE > 0) * np.tanh(2 * x @ SIGNAL), TARGET)


def _problem(drift, settings, sigma, start):
    drifts = [partial(lambda s, x: drift(x, s), setting) for setting in settings]
    return Problem(drifts, sigma, start, 0.02, 100)


FRESH = {
    "pendulum": _problem(
        pendulum, [lambda v: 0.6 * v, lambda v: np.tanh(6 * v)], [0.4, 0.8], normal_start(2, 1.2)
    ),
    "predation": _problem(
        predation, [0.0, 0.5], lambda x: 0.3 + 0.3 / (1 + np.exp(x)), normal_start(2, 0.5)
    ),
    "repressilator": _problem(repressilator, range(3), 0.8, normal_start(3)),
    "gated": _problem(gated, [0.0, 1.5], 1.0, normal_start(6)),
}
