"""Stages in which every run takes more samples of many atoms."""

import math

import numpy as np

from solvers.model.instance import Instance
from solvers.model.screening import Check
from solvers.model.signals import FiniteSignal, View
from solvers.schedule.funding import TIE, Funding, Proposal
from solvers.schedule.goal import Built
from solvers.schedule.optimized import proposals, turns
from solvers.schedule.optimized.ladder import build_ladder
from solvers.schedule.plan import EVERYWHERE, MAX_ROUNDS, Segment, Stage
from solvers.schedule.regions import Population
from solvers.types import Record

RUNGS = 24


class TopUpTask(Record):
    instance: Instance
    slack: float
    sees: dict[str, int]
    checks: dict[str, list[Check]]
    needs: dict[str, int]
    actions: dict[str, list[str]]  # that suit the atoms


def top_up(task: TopUpTask) -> Built:
    """One stage if the atoms can share it, and otherwise the stages of each half of them."""
    funding, costs = _fund(task)
    if funding is not None and funding.price < MAX_ROUNDS:
        stage = _stage(task, funding)
        shares = {name: cost / sum(costs.values()) for name, cost in costs.items()}
        return Built(stages=[stage], costs={name: s * stage.rounds for name, s in shares.items()})
    names = list(task.needs)
    if len(names) == 1:
        return Built(stages=[], costs={}, failed=names)
    first, second = (
        top_up(task.model_copy(update={"needs": {name: task.needs[name] for name in half}}))
        for half in (names[::2], names[1::2])
    )
    return first + second


def _fund(task: TopUpTask) -> tuple[Funding | None, dict[str, float]]:
    """The cheapest funding found, and what each atom would cost alone."""
    instance, population = task.instance, Population(task.instance, task.sees, task.checks)
    (part,) = population.inside(EVERYWHERE)
    view = population.view
    setting = proposals.Setting(instance, task.slack, part, [part], view, view)
    needs = {instance.index[name]: rounds for name, rounds in task.needs.items()}
    free = free_duties(instance, task.slack, needs)
    paid = {atom: needs[atom] for atom in needs if not any(cover[atom] for cover in free.covers)}
    claims = [_claim(task, view, instance.names[atom]) for atom in paid]
    costs = {name: float(rounds) for name, rounds in task.needs.items()}
    for claim in claims:
        costs[instance.names[claim.ladder.atom]] += claim.rounds
    if not claims:
        return setting.cheapest(free), costs
    guess = math.hypot(*costs.values())
    best = setting.cheapest(proposals.on_grid(setting, needs, guess))
    if best is None or best.price > proposals.SLOW * max(needs.values()):
        duties = [
            proposals.fixed_duty(instance.named(c.ladder.action), paid[c.ladder.atom])
            for c in claims
        ]
        covers = [instance.mask([instance.names[atom]]) for atom in paid]
        policy = turns.take_turns(setting, claims)
        together = Proposal(policy, free.duties + duties, free.covers + covers)
        best = setting.cheapest(together, than=best)
    return best, costs


def _claim(task: TopUpTask, view: View, name: str) -> turns.Claim:
    instance, atom = task.instance, task.instance.index[name]
    action, signal = instance.mask(task.actions[name]), view[name]
    counted = {name: count for name, count in task.sees.items() if name not in task.checks}
    ladder = build_ladder(instance, counted, atom, task.slack, RUNGS, action, seeded=False)
    assert isinstance(signal, FiniteSignal)
    return turns.claim(ladder, signal, task.needs[name])


def free_duties(instance: Instance, slack: float, needs: dict[int, int]) -> Proposal:
    """Packs the atoms that the prior already allows into actions, the neediest first."""
    family, prior = instance.family, instance.prior_means
    floor = prior @ family.best(prior) - slack - TIE
    left = np.zeros(len(prior))
    for atom, rounds in needs.items():
        left[atom] = rounds * (prior @ family.best(prior, containing=atom) >= floor)
    duties, covers = [], []
    while left.any():
        cover = np.zeros(len(prior), dtype=np.bool_)
        action = family.best(prior, containing=int(left.argmax()))
        for atom in np.argsort(-left, kind="stable")[: np.count_nonzero(left)]:
            wider = cover.copy()
            wider[atom] = True
            option = action if action[atom] else family.best(prior, containing=wider)
            if (option >= wider).all() and prior @ option >= floor:
                cover, action = wider, option
        rounds = int(left[cover].min())
        duties.append(proposals.fixed_duty(instance.named(action), rounds))
        covers.append(cover)
        left[cover] -= rounds
    return Proposal([], duties, covers)


def _stage(task: TopUpTask, funding: Funding) -> Stage:
    busy = funding.busy
    length = float(busy + math.ceil(funding.price))
    segment = Segment(
        length=length,
        phases=1.0,
        reach=EVERYWHERE,
        policy=funding.policy(funding.price / max(int(length) - busy, 1)),
        duties=funding.proposal.duties,
        remap=funding.remap,
    )
    return Stage(
        atom=None,
        method="optimized",
        depth=0,
        sees=task.sees,
        checks=task.checks,
        segments=[segment],
        rounds=length,
    )
