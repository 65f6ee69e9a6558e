"""The table of solving calls. Routes, jobs and the docs page all derive from it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from app.pool.calls import Solver, solver_of
from solvers.game.decide import decide
from solvers.game.solve import solve_game
from solvers.schedule.beliefs import audit
from solvers.schedule.planning import make_plan
from solvers.schedule.simulation import simulate
from solvers.schedule.slack_curve import slack_curve
from solvers.thompson.linear.apex import bound_exploration
from solvers.thompson.linear.audit import audit_linear
from solvers.thompson.linear.vertices import play_vertices
from solvers.thompson.linear.warm_start import size_warm_start
from solvers.thompson.losses.regret import measure_regret


@dataclass(frozen=True, slots=True)
class Operation:
    kind: str  # names a job, and the example in app/examples/
    path: str
    id: str  # the method's name in generated clients
    function: Callable[..., Any]
    summary: str

    @property
    def solver(self) -> Solver:
        return solver_of(self.function)


_TABLE = [
    Operation("game", "/games", "solve_game", solve_game, "Solve one atom's game"),
    Operation("decide", "/policies/decide", "decide", decide, "Apply a policy to counts"),
    Operation("plan", "/plans", "make_plan", make_plan, "Plan a BIC schedule"),
    Operation(
        "slack_curve", "/slack-curves", "slack_curve", slack_curve, "Count rounds at other slacks"
    ),
    Operation("audit", "/audits", "audit_plan", audit, "Audit a plan"),
    Operation("simulation", "/simulations", "simulate", simulate, "Simulate a plan"),
    Operation(
        "linear_audit",
        "/linear/audits",
        "audit_linear",
        audit_linear,
        "Audit a round of linear Thompson sampling",
    ),
    Operation(
        "warm_start",
        "/linear/warm-starts",
        "size_warm_start",
        size_warm_start,
        "Size a warm start for linear Thompson sampling",
    ),
    Operation(
        "vertex_plays",
        "/linear/vertex-plays",
        "play_vertices",
        play_vertices,
        "Replace a point of a polytope by plays of its vertices",
    ),
    Operation(
        "exploration_bound",
        "/linear/exploration-bounds",
        "bound_exploration",
        bound_exploration,
        "Bound the rounds that a hard polytope needs",
    ),
    Operation("regret", "/regret", "measure_regret", measure_regret, "Measure Thompson's regret"),
]
OPERATIONS = {operation.kind: operation for operation in _TABLE}
