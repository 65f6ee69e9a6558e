"""The order of exploration: next is the least unattractive atom that can be recommended at all."""

from dataclasses import dataclass

import numpy as np

from solvers.errors import InputError
from solvers.schedule.funding import TIE
from solvers.schedule.goal import Goal
from solvers.schedule.optimized.ladder import Sight, best_lead, seed_means
from solvers.schedule.plan import LeftOut
from solvers.types import MAX_SAMPLES, Mask


@dataclass(frozen=True, slots=True)
class Order:
    relies: dict[str, list[str]]  # in the order of exploration
    free: list[str]  # the atoms that can be recommended with no samples at all
    stuck: list[LeftOut]


def find_order(goal: Goal) -> Order:
    instance, regret = goal.instance, goal.instance.regrets
    deep = Sight.of(instance, dict.fromkeys(instance.names, MAX_SAMPLES))
    free = regret <= goal.slack + TIE
    asked = [instance.index[name] for name in goal.order]
    ranked = np.lexsort((-deep.prior, np.round(regret, 12))).tolist()
    pending = sorted(dict.fromkeys(asked + ranked), key=lambda atom: not free[atom])
    seen, relies = instance.mask(name for name, n in goal.history.items() if n), {}

    def outlook(atom: int) -> tuple[Sight, Mask, bool]:
        sight = _restricted(deep, seen & (np.arange(len(seen)) != atom))
        action, lead = best_lead(instance.family, atom, sight, goal.slack)
        if atom in asked and lead < -goal.slack - TIE and not seen[atom]:
            problem = f"{instance.names[atom]!r} cannot be explored at its place."
            raise InputError("order", problem, "Move it later, or leave out the order.")
        return sight, action, lead >= -goal.slack - TIE

    while pending:
        for atom in pending:
            sight, action, seedable = outlook(atom)
            if seedable or (seen[atom] and atom in asked):
                break
        else:  # an atom that cannot be seeded may still earn more samples from its history
            if not seen[pending].any():
                break
            atom = pending[seen[pending].argmax()]
            sight, action, _ = outlook(atom)
        moved = seed_means(instance.family, atom, action, sight, goal.slack) != deep.prior
        relies[instance.names[atom]] = instance.named(moved)
        seen[atom] = True
        pending.remove(atom)
    stuck = [_stuck(goal, atom, _restricted(deep, seen)) for atom in pending]
    return Order(relies, instance.named(free), stuck)


def with_twins(goal: Goal, names: list[str], free: list[str]) -> list[list[str]]:
    """Groups the atoms that nothing tells apart, at the place of the first."""
    instance, groups = goal.instance, dict[object, list[str]]()
    for name in names:
        atom = instance.index[name]
        key = (
            instance.family.roles[atom],
            instance.atoms[atom].prior.model_dump_json(),
            goal.samples.get(name),
        )
        alone = name in free or name in goal.history or name in goal.order
        groups.setdefault(name if alone else key, []).append(name)
    return list(groups.values())


def _restricted(sight: Sight, seen: Mask) -> Sight:
    lowest, highest = (np.where(seen, end, sight.prior) for end in (sight.lowest, sight.highest))
    return Sight(sight.prior, lowest, highest, sight.variance * seen)


def _stuck(goal: Goal, atom: int, sight: Sight) -> LeftOut:
    instance = goal.instance
    action, lead = best_lead(instance.family, atom, sight, goal.slack)
    rival = instance.family.best(np.where(action, sight.highest, sight.lowest), without=atom)
    reason = (
        f"No agent would try it first: whatever {MAX_SAMPLES:,} samples of the explorable atoms "
        f"show, {instance.named(rival)} still leads {instance.named(action)} by {-lead:.3g}."
    )
    return LeftOut(atom=instance.names[atom], rounds=None, reason=reason)
