"""The paper's two examples, and four more that test other skills."""

from collections.abc import Callable
from functools import partial

import numpy as np

from sdeclass.drift.known import Field
from sdeclass.errors import InputError
from sdeclass.problems.problem import Problem, Start


def normal_start(n_dims: int, scale: float = 1.0) -> Start:
    """Start points drawn from `N(0, scale²·I)`."""
    return lambda rng, n: scale * rng.standard_normal((n, n_dims))


def dipole(z: np.ndarray) -> np.ndarray:
    """`2z·exp(−z²)`: our choice for the φ that the paper leaves undefined."""
    return 2 * z * np.exp(-(z**2))


def double_layer(d: int = 1, *, theta: float = 5.0, phi: Field = dipole) -> Problem:
    """Example 1, equation (19): a local fluctuation along the mean of `d` coordinates."""

    def drift(x: np.ndarray, alpha: float) -> np.ndarray:
        return -x + phi(theta * (x.mean(axis=1, keepdims=True) + alpha))

    return Problem([partial(drift, alpha=a) for a in (0, 1, -1)], 1.0, normal_start(d), 0.01, 100)


def cosine(theta: float = 1.5) -> Problem:
    """Example 2, equation (20), whose σ depends on the state."""

    def drift(x: np.ndarray, strength: float) -> np.ndarray:
        return strength * (0.25 + 0.75 * np.cos(x) ** 2)

    def sigma(x: np.ndarray) -> np.ndarray:
        return 0.1 + 0.9 / np.sqrt(1 + x**2)

    return Problem([partial(drift, strength=s) for s in (1, theta, -theta)], sigma, 0.0, 0.01, 100)


def rotation() -> Problem:
    """A pull to the origin in the plane, with no turn, a left turn or a right turn."""

    def drift(x: np.ndarray, omega: float) -> np.ndarray:
        return -x + omega * np.column_stack([-x[:, 1], x[:, 0]])

    return Problem([partial(drift, omega=w) for w in (0, 1, -1)], 1.0, normal_start(2), 0.01, 100)


def double_well() -> Problem:
    """`c·(x − x³)`, with wells of three depths."""

    def drift(x: np.ndarray, c: float) -> np.ndarray:
        return c * x * (1 - x * x)

    return Problem([partial(drift, c=c) for c in (1, 2.5, 4)], 1.0, normal_start(1, 0.7), 0.02, 100)


def van_der_pol() -> Problem:
    """Van der Pol oscillators with weak and strong damping."""

    def drift(x: np.ndarray, mu: float) -> np.ndarray:
        return np.column_stack([x[:, 1], mu * (1 - x[:, 0] ** 2) * x[:, 1] - x[:, 0]])

    return Problem([partial(drift, mu=mu) for mu in (0.5, 1.2)], 1.0, normal_start(2), 0.02, 100)


def ring() -> Problem:
    """Ten coupled coordinates in a ring; classes 1 and 2 each have one more coupling."""

    def drift(x: np.ndarray, k: int) -> np.ndarray:
        b = -x / 2 + np.sin(np.roll(x, 1, axis=1) - x)
        if k:
            b[:, k] += 1.5 * np.sin(x[:, k + 4] - x[:, k])
        return b

    return Problem([partial(drift, k=k) for k in range(3)], 1.0, normal_start(10), 0.02, 100)


NAMED: dict[str, Callable[..., Problem]] = {
    "double-layer": double_layer,
    "cosine": cosine,
    "rotation": rotation,
    "double-well": double_well,
    "van-der-pol": van_der_pol,
    "ring": ring,
}
_PARAMETER_TYPES = {"double-layer": int, "cosine": float}


def by_name(name: str) -> Problem:
    """A named problem. `double-layer-10` sets the dimension, and `cosine-2.5` sets θ."""
    if name in NAMED:
        return NAMED[name]()
    family, _, suffix = name.rpartition("-")
    try:
        if 0 < (value := _PARAMETER_TYPES[family](suffix)) <= 1000:
            return NAMED[family](value)
    except (KeyError, ValueError):
        pass
    raise InputError(
        f"There is no problem named {name!r}. Choose from {', '.join(NAMED)}; add a dimension "
        "as in double-layer-10, or θ as in cosine-2.5 (up to 1000)."
    )
