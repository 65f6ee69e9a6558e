"""Puts the optimized schedule together: depths, then independent stages, then top-ups."""

import math
from collections import Counter
from collections.abc import Iterator

from solvers.budget import Budget, Map, run
from solvers.schedule.goal import Built, Draft, Goal
from solvers.schedule.optimized.depths import Depths, choose_depths, readable
from solvers.schedule.optimized.explore import ExploreTask, explore
from solvers.schedule.optimized.top_up import TopUpTask, top_up

GRAIN = 1e-3  # of the estimated rounds, shared out among the stages
TOP_UP_RATIO = 1.7
MAX_TOP_UPS = 8


def draft_optimized(goal: Goal, map: Map, budget: Budget) -> Draft:
    (depths,) = run("depths", choose_depths, [goal], map, budget)
    stuck = {entry.atom for entry in depths.stuck}
    goal = goal.only([name for name in goal.samples if name not in stuck])
    openings = run("opening", top_up, list(_openings(goal, depths)), map, budget)
    tasks = list(_explorations(goal, depths))
    held, kept = Counter(goal.history), list[Built]()
    for built in openings + run("stages", explore, tasks, map, budget):
        atom = built.stages[0].atom
        if atom is None or held[atom] < depths.choices[atom].held:  # or it came along with others
            kept.append(built)
            held += sum((stage.gains for stage in built.stages), Counter[str]())
    kept += run("top-ups", top_up, list(_top_ups(goal, depths, held)), map, budget)
    costs = dict.fromkeys(depths.choices, 0.0)
    for built in kept:
        for name, cost in built.costs.items():
            costs[name] += cost
    return Draft(
        goal=goal,
        method="optimized",
        order=list(depths.choices),
        depth=max(
            (choice.depth for choice in depths.choices.values() if choice.stage_rounds),
            default=max(goal.needed.values(), default=0),
        ),
        stages=[stage for built in kept for stage in built.stages],
        costs=costs,
        relies=depths.relies,
        games=None,
        left_out=depths.stuck,
    )


def _sees(goal: Goal, depths: Depths, held: dict[str, int]) -> dict[str, int]:
    least = {name: choice.depth for name, choice in depths.choices.items()}
    return {
        atom.name: readable(atom.prior, held[atom.name], least.get(atom.name, 0))
        for atom in goal.instance.atoms
        if held.get(atom.name)
    }


def _openings(goal: Goal, depths: Depths) -> Iterator[TopUpTask]:
    """The atoms that the prior allows are played first, with no need of any samples."""
    needs = {name: depths.choices[name].held - goal.history.get(name, 0) for name in depths.free}
    if needs := {name: rounds for name, rounds in needs.items() if rounds > 0}:
        yield TopUpTask(instance=goal.instance, slack=goal.slack, sees={}, needs=needs)


def _explorations(goal: Goal, depths: Depths) -> Iterator[ExploreTask]:
    total = sum(choice.stage_rounds + choice.top_up_rounds for choice in depths.choices.values())
    held = dict(goal.history)
    for name, choice in depths.choices.items():
        history = held.pop(name, 0)
        if name not in depths.free and choice.held > history:
            yield ExploreTask(
                instance=goal.instance,
                slack=goal.slack,
                atom=name,
                sees=_sees(goal, depths, held),
                depth=choice.depth,
                rounds=max(choice.depth, choice.held) - history,
                last_rounds=choice.held - history,
                grain=GRAIN * total / math.sqrt(len(depths.choices)),
            )
        held[name] = max(history, choice.held)


def _top_ups(goal: Goal, depths: Depths, held: dict[str, int]) -> Iterator[TopUpTask]:
    """Raises all counts to a common level that grows geometrically, while samples still teach."""
    held = {name: held.get(name, 0) for name in goal.instance.names}
    lacking = [name for name, count in goal.samples.items() if held[name] < count]
    if not lacking:
        return
    dearest = max(lacking, key=lambda name: depths.choices[name].top_up_rounds)
    last = max(goal.samples[name] for name in lacking)
    prior = goal.instance.atoms[goal.instance.index[dearest]].prior
    first = max(held[dearest], 1)
    span = max(readable(prior, last) / first, 1.0)
    count = min(max(round(math.log(span, TOP_UP_RATIO)), 1), MAX_TOP_UPS)
    for level in [*(round(first * span ** (step / count)) for step in range(1, count)), last]:
        raised = {name: min(goal.samples[name], level) for name in lacking}
        if needs := {name: n - held[name] for name, n in raised.items() if n > held[name]}:
            sees = _sees(goal, depths, held)
            yield TopUpTask(instance=goal.instance, slack=goal.slack, sees=sees, needs=needs)
            held |= {name: raised[name] for name in needs}
