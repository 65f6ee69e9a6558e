"""The one setting for compiled loops."""

from collections.abc import Callable
from typing import ParamSpec, TypeVar, cast

from numba import njit

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")


def compiled(function: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
    """Sums may be reordered, so that loops use vector instructions. No bound rests on them."""
    jit = njit(cache=True, error_model="numpy", fastmath={"contract", "reassoc", "nsz", "nnan"})
    return cast("Callable[Arguments, Returned]", jit(function))
