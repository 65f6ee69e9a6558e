"""From a request to an audited plan. All heavy work goes through the caller's `map`."""

from solvers.budget import Budget, Map, run
from solvers.errors import InputError
from solvers.schedule.audit import audit_plan, count_samples
from solvers.schedule.bound import BoundTask, lower_bound
from solvers.schedule.drafting import best_draft
from solvers.schedule.games import plan_games
from solvers.schedule.goal import Draft, Goal
from solvers.schedule.horizon import within_horizon
from solvers.schedule.plan import Plan
from solvers.schedule.request import PlanRequest
from solvers.thompson.handover import HandoverTask, handover
from solvers.types import MAX_SAMPLES


def make_plan(request: PlanRequest, map: Map = map, budget: Budget = Budget()) -> Plan:
    budget = budget.within(request.time_limit)
    draft = audited_draft(request, goal_of(request, map, budget), map, budget)
    goal, games = draft.goal, draft.games
    task = BoundTask(instance=goal.instance, needed=goal.needed, slack=goal.slack)
    (bound,) = run("lower bound", lower_bound, [task], map, budget)
    counts = {name: min(n, MAX_SAMPLES) for name, n in count_samples(draft.schedule)[0].items()}
    after = HandoverTask(instance=goal.instance, slack=goal.slack, counts=counts)
    (thompson,) = run("Thompson sampling", handover, [after], map, budget)
    if games is None:
        games = plan_games(goal, draft.order, draft.depth, request.tolerance, map, budget)
    least = min((game.value.lower for game in games), default=None)
    return Plan(
        **dict(draft.schedule),
        method=draft.method,
        order=draft.order,
        depth=draft.depth,
        games=games,
        minimax_parameter=None if least is None else least / (2 * len(goal.instance.atoms)),
        rounds=draft.rounds,
        rounds_by_atom=draft.costs,
        rounds_lower_bound=bound.rounds,
        lower_bound_atom=bound.atom,
        left_out=draft.left_out,
        converged=not (draft.hurried or budget.expired),
        thompson=thompson,
    )


def goal_of(request: PlanRequest, map: Map, budget: Budget) -> Goal:
    instance, samples = request.instance, request.samples
    for field in ("targets", "history", "order"):
        instance.mask(getattr(request, field) or [], field)
    if samples == "thompson":
        samples = _thompson_samples(request, map, budget)
    if isinstance(samples, int):
        samples = dict.fromkeys(instance.names, samples)
    instance.mask(samples, "samples")
    if uncounted := [name for name in request.targets or [] if name not in samples]:
        problem = f"The target {uncounted[0]!r} has no count."
        raise InputError("samples", problem, "Give a count for every target.")
    return Goal(
        instance=instance,
        slack=request.slack,
        samples={name: samples[name] for name in request.targets or samples if samples[name]},
        history={name: count for name, count in request.history.items() if count},
        order=request.order or [],
        partial=request.horizon is not None,
    )


def _thompson_samples(request: PlanRequest, map: Map, budget: Budget) -> int:
    task = HandoverTask(instance=request.instance, slack=request.slack)
    (found,) = run("Thompson sampling", handover, [task], map, budget)
    if found.samples is None or found.samples > MAX_SAMPLES:
        too_many = f"It needs {found.samples} samples of each atom; the limit is {MAX_SAMPLES}."
        problem = f"Thompson sampling cannot be made BIC by a plan. {found.reason or too_many}"
        raise InputError("samples", problem, "Give a count, or allow some slack.")
    return found.samples


def audited_draft(request: PlanRequest, goal: Goal, map: Map, budget: Budget) -> Draft:
    def draft_for(goal: Goal) -> Draft:
        return best_draft(goal, request.method, request.tolerance, map, budget)

    draft = draft_for(goal)
    if request.horizon is not None:
        draft = within_horizon(draft, request.horizon, draft_for, budget)
    elif draft.left_out:
        first = draft.left_out[0]
        problem = f"The atom {first.atom!r} is unexplorable. {first.reason}"
        remedy = "Leave it out of the targets, allow some slack, or set a horizon."
        raise InputError("instance", problem, remedy)
    if problems := audit_plan(draft.schedule, map, budget).problems:
        raise ArithmeticError(f"The plan failed its audit and is withheld. {problems[0]}")
    return draft
