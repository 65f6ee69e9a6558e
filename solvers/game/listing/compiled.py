"""The one setting for compiled loops."""

from collections.abc import Callable
from functools import partial
from typing import ParamSpec, TypeVar, cast

from numba import njit

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")


def compiled(function: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
    """Sums may be reordered, so that loops use vector instructions. No bound rests on them."""
    jit = partial(njit, error_model="numpy", fastmath={"contract", "reassoc", "nsz", "nnan"})
    try:
        kernel = jit(cache=True)(function)
    except RuntimeError:  # no folder for the cache can be written, so each process compiles
        kernel = jit()(function)
    return cast("Callable[Arguments, Returned]", kernel)
