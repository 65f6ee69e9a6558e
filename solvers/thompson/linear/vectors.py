"""Vectors and matrices in requests: their limits, and the checks of their shapes."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from pydantic import AfterValidator, Field

from solvers.errors import InputError
from solvers.types import Floats

MAX_DIMENSION = 100
MAX_VECTORS = 1000
ROUNDING = 1e-9  # relative error that typed or computed input may carry
NOTHING = 1e-30  # smaller numbers count as 0, so that their squares and inverses stay in range


def _flush(number: float) -> float:
    return number if abs(number) >= NOTHING else 0.0


Number = Annotated[float, Field(ge=-1e12, le=1e12), AfterValidator(_flush)]
Size = Annotated[float, Field(ge=0, le=1e12), AfterValidator(_flush)]
Vector = Annotated[list[Number], Field(min_length=1, max_length=MAX_DIMENSION)]
Vectors = Annotated[list[Vector], Field(min_length=1, max_length=MAX_VECTORS)]


def check_width(rows: Sequence[Sequence[float]], width: int, field: str) -> None:
    for i, row in enumerate(rows):
        check_length(row, width, f"{field}.{i}")


def check_length(entries: Sequence[object], length: int, field: str) -> None:
    if len(entries) != length:
        problem = f"Its length is {len(entries)}."
        raise InputError(field, problem, f"Give a list of length {length}.")


def symmetric(rows: Sequence[Sequence[float]], size: int, field: str) -> Floats:
    check_length(rows, size, field)
    check_width(rows, size, field)
    matrix = np.array(rows, dtype=np.float64)
    if np.abs(matrix - matrix.T).max() > ROUNDING * np.abs(matrix).max():
        raise InputError(field, "The matrix is not symmetric.", "Make it equal to its transpose.")
    return (matrix + matrix.T) / 2


def norms(rows: np.ndarray) -> Floats:
    return np.asarray(np.linalg.norm(rows, axis=-1))


def dot(left: Floats, right: Floats) -> Floats:
    """Inner products of columns, for shapes (dimension, runs) or (dimension, 1)."""
    return np.asarray(np.einsum("ir,ir->r", left, right))
