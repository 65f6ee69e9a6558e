"""Array aliases, and the base of every record that users send or receive."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]

MAX_ATOMS = 500
MAX_SAMPLES = 10_000_000

Name = Annotated[str, Field(min_length=1, max_length=200)]
Action = Annotated[list[Name], Field(min_length=1, max_length=MAX_ATOMS)]
Count = Annotated[int, Field(ge=0, le=MAX_SAMPLES)]
Probability = Annotated[float, Field(ge=0, le=1)]
Seed = Annotated[int, Field(ge=0, lt=2**53)]


class Record(BaseModel):
    """Immutable, typed JSON. Unknown fields, non-finite numbers and loose types are refused."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", strict=True, allow_inf_nan=False, defer_build=True
    )

    def __getstate__(self) -> dict[str, object]:
        """Cached tables stay behind when a record crosses to another process."""
        fields = {name: self.__dict__[name] for name in type(self).model_fields}
        return {**super().__getstate__(), "__dict__": fields}
