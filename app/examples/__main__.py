"""Rewrites the examples that hold a policy or a plan, from the examples that make them."""

import json
from pathlib import Path
from typing import Any

from app.examples import example_json
from app.operations import OPERATIONS
from solvers.budget import Budget


def _answer(kind: str) -> Any:
    return json.loads(OPERATIONS[kind].solver.run(example_json(kind), map, Budget()))


def main() -> None:
    plan = _answer("plan")
    derived = {
        "decide": {"policy": _answer("game")["policy"], "successes": [{"a": 0, "b": 2}]},
        "audit": {"plan": plan},
        "simulation": {"plan": plan, "runs": 200, "seed": 0},
    }
    for kind, request in derived.items():
        Path(__file__).with_name(f"{kind}.json").write_text(json.dumps(request) + "\n")


if __name__ == "__main__":
    main()
