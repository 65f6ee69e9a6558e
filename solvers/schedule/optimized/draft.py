"""Puts the optimized schedule together: depths, then independent stages, then top-ups."""

import math
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from solvers.budget import Budget, Map, Task, run
from solvers.schedule.goal import Built, Draft, Goal, closure, out_of_reach
from solvers.schedule.optimized.depths import MANY_ATOMS, Depths, Layout, choose_depths
from solvers.schedule.optimized.explore import explore
from solvers.schedule.optimized.pricing import Choice, readable
from solvers.schedule.optimized.purse import ExploreTask
from solvers.schedule.optimized.top_up import TopUpTask, top_up
from solvers.schedule.optimized.twins import swapped

GRAIN = 1e-3  # of the estimated rounds, shared out among the stages
TOP_UP_RATIO = 1.5
MAX_TOP_UPS = 8
DEAR = 0.2  # atoms with this share of the dearest top-up set the levels
DEEPEST_GAMES = 1_000_000  # deeper games take far longer, and their values have all but settled
STAGES_SHARE = 0.6  # of the time left; the audit and the games need the rest


def draft_optimized(goal: Goal, map: Map, budget: Budget) -> Draft:
    """Builds each layout of depths that is on offer, and keeps the shortest."""
    (depths,) = run("depths", choose_depths, [goal], map, budget)
    goal = goal.without(depths.stuck)
    hurry_at = time.time() + STAGES_SHARE * min(budget.remaining, 1e9)
    builders = [_Builder(goal, depths, layout, hurry_at) for layout in depths.layouts]

    def build(
        step: str, function: Callable[[Task], Built], tasks: Callable[[_Builder], Iterator[Task]]
    ) -> None:
        owners: Sequence[tuple[_Builder, Task]] = [
            (b, task) for b in builders if not b.failed for task in tasks(b)
        ]
        # The last atoms are the dearest, so they go first and are not the ones that are hurried.
        results = run(step, function, [task for _, task in reversed(owners)], map, budget)
        for (builder, _), built in zip(owners, reversed(results), strict=True):
            builder.add(built)

    build("opening", top_up, _Builder.openings)
    build("stages", explore, _Builder.explorations)
    build("top-ups", top_up, _Builder.top_ups)
    if drafts := [builder.draft() for builder in builders if not builder.failed]:
        return min(drafts, key=lambda draft: draft.rounds)
    failed = min((builder.failed for builder in builders), key=len)
    hurt = [name for name in goal.needed if failed & closure([name], depths.relies)]
    first = [name for name in hurt if name in failed]  # the others may do without them
    lost = [out_of_reach(name) for name in first or hurt or goal.needed]
    rest = draft_optimized(goal.without(lost), map, budget)
    return rest.model_copy(update={"left_out": depths.stuck + lost + rest.left_out})


class _Builder:
    def __init__(self, goal: Goal, depths: Depths, layout: Layout, hurry_at: float) -> None:
        self.goal, self.depths, self.leaders = goal, depths, layout.choices
        self.choices: dict[str, Choice] = {
            member: choice.model_copy(update={"action": swapped(choice.action, name, member)})
            for name, choice in self.leaders.items()
            for member in [name, *choice.twins]
        }
        self.held = Counter(goal.history)
        self.built, self.failed, self.hurry_at = list[Built](), set[str](), hurry_at

    def add(self, built: Built) -> None:
        """Drops a stage whose atoms got their samples along with others."""
        self.failed.update(built.failed)
        learns = [name for stage in built.stages for name in stage.learns]
        choices = ((self.held[name], self.choices[name]) for name in learns)
        if not learns or any(held < choice.held or choice.checks for held, choice in choices):
            self.built.append(built)
            self.held += sum((stage.gains for stage in built.stages), Counter[str]())

    def _sees(self, held: dict[str, int]) -> dict[str, int]:
        least = {name: choice.read for name, choice in self.choices.items()}
        return {
            atom.name: readable(atom.prior, held[atom.name], least.get(atom.name, 0))
            for atom in self.goal.instance.atoms
            if held.get(atom.name)
        }

    def _top_up(self, held: dict[str, int], needs: dict[str, int]) -> Iterator[TopUpTask]:
        if needs := {name: rounds for name, rounds in needs.items() if rounds > 0}:
            checked = [a for a in needs if held.get(a, 0) < self.choices[a].counted_from]
            checks = {name: self.choices[name].checks for name in checked}
            sees = self._sees(held) | {name: self.choices[name].depth for name in checked}
            actions = {name: self.choices[name].action for name in needs}
            instance, slack = self.goal.instance, self.goal.slack
            yield TopUpTask(
                instance=instance,
                slack=slack,
                sees=sees,
                checks=checks,
                needs=needs,
                actions=actions,
            )

    def openings(self) -> Iterator[TopUpTask]:
        """The atoms that the prior allows are played first, with no need of any samples."""
        free = [name for name in self.depths.free if name in self.choices]
        return self._top_up({}, {name: self.choices[name].held - self.held[name] for name in free})

    def explorations(self) -> Iterator[ExploreTask]:
        total = sum(choice.stage_rounds + choice.top_up_rounds for choice in self.leaders.values())
        stages, held = max(len(self.leaders), 1), dict(self.held)
        grain = GRAIN * total * max(stages / MANY_ATOMS, 1) ** 2 / math.sqrt(stages)
        for name, choice in self.leaders.items():
            group = [name, *choice.twins]
            start = min(held.get(member, 0) for member in group)
            if choice.held > start or choice.checks:
                rounds, last = max(choice.depth, choice.held) - start, choice.held - start
                if choice.checks:
                    rounds = last = choice.checks[0].samples
                yield ExploreTask(
                    instance=self.goal.instance,
                    slack=self.goal.slack,
                    atom=name,
                    twins=choice.twins,
                    action=choice.action,
                    sees=self._sees(held | dict.fromkeys(group, 0)),
                    depth=choice.depth,
                    checks=choice.checks,
                    rounds=rounds,
                    last_rounds=last,
                    further=max(choice.held - start - last, 0),
                    grain=grain,
                    hurry_at=self.hurry_at,
                )
                held |= dict.fromkeys(group, choice.held)

    def top_ups(self) -> Iterator[TopUpTask]:
        """Raises all counts to a common level that grows geometrically while samples teach."""
        goal, held = self.goal, dict(self.held)
        lacking = [name for name, count in goal.samples.items() if held.get(name, 0) < count]
        if not lacking:
            return
        dearest = max(lacking, key=lambda name: self.choices[name].top_up_rounds)
        most, last = self.choices[dearest].top_up_rounds, max(goal.samples[a] for a in lacking)
        dear = [name for name in lacking if self.choices[name].top_up_rounds >= DEAR * most]
        first = min(max(held[name], self.choices[name].counted_from // 2) for name in dear)
        span = max(readable(goal.instance.prior(dearest), last) / first, 1.0) if most else 1
        most_levels = MAX_TOP_UPS * min(MANY_ATOMS / len(lacking), 1)
        count = max(round(min(math.log(span, TOP_UP_RATIO), most_levels)), 1)
        for level in [*(round(first * span ** (step / count)) for step in range(1, count)), last]:
            raised = {name: max(min(goal.samples[name], level), held[name]) for name in lacking}
            yield from self._top_up(held, {a: n - held[a] for a, n in raised.items()})
            held |= raised

    def draft(self) -> Draft:
        needed, history = self.goal.needed, Counter(self.goal.history)
        order = [a for a, choice in self.choices.items() if a in needed or choice.held > history[a]]
        costs = dict.fromkeys(order, 0.0)
        for built in self.built:
            for name, cost in built.costs.items():
                costs[name] += cost
        depths = [max(choice.depth, choice.read) for choice in self.choices.values()]
        return Draft(
            goal=self.goal,
            method="optimized",
            order=order,
            depth=min(max(depths, default=0), DEEPEST_GAMES),
            stages=[stage for built in self.built for stage in built.stages],
            costs=costs,
            relies=self.depths.relies,
            games=None,
            left_out=self.depths.stuck,
            hurried=time.time() > self.hurry_at,
        )
