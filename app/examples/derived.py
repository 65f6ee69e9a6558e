"""The examples that hold a policy or a plan, made afresh from the examples that return one."""

import json
from typing import Any

from app.examples import example_json
from app.operations import OPERATIONS
from solvers.budget import Budget


def answer(kind: str, request: bytes) -> Any:
    return json.loads(OPERATIONS[kind].solver.run(request, map, Budget()))


def derived() -> dict[str, bytes]:
    game, plan = (answer(kind, example_json(kind)) for kind in ("game", "plan"))
    requests = {
        "decide": {"policy": game["policy"], "successes": [{"a": 0, "b": 2}]},
        "audit": {"plan": plan},
        "simulation": {"plan": plan, "runs": 200, "seed": 0},
    }
    return {kind: json.dumps(request).encode() for kind, request in requests.items()}
