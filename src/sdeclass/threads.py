"""Control of the linear-algebra library's threads."""

from collections.abc import Callable
from functools import cache, wraps
from typing import ParamSpec, TypeVar

from threadpoolctl import ThreadpoolController

P = ParamSpec("P")
T = TypeVar("T")

_controller = cache(ThreadpoolController)


def one_blas_thread(function: Callable[P, T]) -> Callable[P, T]:
    """Run a function of many small matrix products on one thread.

    More threads would spend their time waiting for each other, above all on a busy machine, and
    would make the rounding depend on their number.
    """

    @wraps(function)
    def limited(*args: P.args, **kwargs: P.kwargs) -> T:
        with _controller().limit(limits=1, user_api="blas"):
            return function(*args, **kwargs)

    return limited
