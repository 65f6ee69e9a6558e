"""A call as it crosses processes and machines: a function's name, and its request as JSON."""

import inspect
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, NamedTuple, get_type_hints

from pydantic import TypeAdapter

from app.errors.faults import parse
from solvers.budget import Budget, Map


class Call(NamedTuple):
    function: str  # "module:name"
    body: bytes


@dataclass(frozen=True)
class Solver:
    """A module-level `f(request)` that may also take a `map` and a `budget`.

    Its annotations give the types of its request and its result.
    """

    function: Callable[..., Any]

    @property
    def name(self) -> str:
        return f"{self.function.__module__}:{self.function.__qualname__}"

    @cached_property
    def parameters(self) -> list[str]:
        return list(inspect.signature(self.function).parameters)

    @property
    def request_type(self) -> Any:
        return get_type_hints(self.function)[self.parameters[0]]

    @property
    def result_type(self) -> Any:
        return get_type_hints(self.function)["return"]

    @cached_property
    def requests(self) -> TypeAdapter[Any]:
        return TypeAdapter(self.request_type)

    @cached_property
    def results(self) -> TypeAdapter[Any]:
        return TypeAdapter(self.result_type)

    def call(self, request: object) -> Call:
        """`request` is a record, or its JSON."""
        body = request if isinstance(request, bytes) else self.requests.dump_json(request)
        return Call(self.name, body)

    def apply(self, request: object, map: Map, budget: Budget) -> Any:
        offered = {"map": map, "budget": budget}
        lent = {name: offered[name] for name in self.parameters if name in offered}
        return self.function(request, **lent)

    def run(self, body: bytes, map: Map, budget: Budget) -> bytes:
        return self.results.dump_json(self.apply(parse(self.requests, body), map, budget))


@cache
def solver_of(function: Callable[..., Any] | str) -> Solver:
    if isinstance(function, str):
        return solver_of(pkgutil.resolve_name(function))
    return Solver(function)
