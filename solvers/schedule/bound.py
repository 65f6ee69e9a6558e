"""A lower bound on the rounds of every BIC plan.

Give each action A with atom j a reply y_A and a multiplier c_A ≥ 0, and let
G = max_A c_A (⟨θ, 1_A − y_A⟩ + slack). The margins of all rounds add up to
0 ≤ E[G · plays of j] ≤ T E[G₊] − N E[G₋], so T ≥ N E[G₋] / E[G₊].
"""

import math
from collections.abc import Iterator

import numpy as np
from pydantic import Field

from solvers.model.actions import MAX_SETS, Graph
from solvers.model.families import Family, Paths, Quotas, Sets
from solvers.model.instance import Instance
from solvers.schedule.plan import Counts, Slack
from solvers.schedule.replies import grid, listed, quotas
from solvers.schedule.replies.tails import Spread, spread_of
from solvers.types import Floats, Mask, Name, Record

SHORTLIST = 3  # atoms whose replies are refined and certified
LARGE_CONTEST = 600  # atoms times slots; beyond it, only the hardest atom is refined
MOST_LISTED = MAX_SETS
SCREENING_WORK = 20_000_000  # in products of a weight and an atom, for each step
REPLY_WORK = 40_000_000


class BoundTask(Record):
    instance: Instance
    needed: Counts = Field(description="The samples that each target still needs.")
    slack: Slack = 0.0


class RoundsBound(Record):
    rounds: float
    atom: Name | None = Field(description="The cause; null if the bound comes from counting.")


def lower_bound(task: BoundTask) -> RoundsBound:
    instance = task.instance
    instance.mask(task.needed, "needed")
    needed = np.array([task.needed.get(name, 0) for name in instance.names], dtype=np.float64)
    best = RoundsBound(rounds=_counting(instance.family, needed), atom=None)
    spreads = [spread_of(atom.prior) for atom in instance.atoms]
    avoidable = needed * ~instance.family.common
    if isinstance(instance.family, Quotas):
        ratios = dict(_quota_ratios(task, spreads, avoidable, best.rounds))
    else:
        ratios = dict(_listed_ratios(task, spreads, avoidable))
    if _suits_grid(instance):
        behind = np.flatnonzero((instance.regrets > task.slack) & (avoidable > 0)).tolist()
        ratios = dict.fromkeys(sorted(behind, key=lambda a: -instance.regrets[a]), 1.0) | ratios
        for atom in sorted(ratios, key=lambda atom: -needed[atom] * ratios[atom])[:2]:
            finer = grid.best_ratio(spreads, instance.family.listed, atom, task.slack)
            ratios[atom] = max(ratios[atom], finer)
    for atom, ratio in ratios.items():
        rounds = float(math.ceil(min(float(needed[atom]) * ratio, 1e300)))
        if rounds > best.rounds:
            best = RoundsBound(rounds=rounds, atom=instance.names[atom])
    return best


def _suits_grid(instance: Instance) -> bool:
    """Inversion is as sharp for single atoms, unless a prior has its mass in spikes."""
    if len(instance.atoms) > grid.MOST_ATOMS:
        return False
    priors = [atom.prior for atom in instance.atoms]
    spiked = any(p.kind == "discrete" or min(p.alpha, p.beta) < 1 for p in priors)
    return spiked or bool(instance.family.listed.sum(axis=1).max() > 1)


def _counting(family: Family, needed: Floats) -> float:
    """A round gives a set of atoms no more samples than one action holds of them."""
    sets = [np.ones(family.size), *np.eye(family.size)]
    if isinstance(family, Quotas):
        sets += [np.bincount(group, minlength=family.size) * 1.0 for group in family.groups]
    if isinstance(family, Paths):
        for node in range(family.sink):
            cut = [atom for atom, tail, head in family.edges if tail <= node < head]
            sets.append(np.bincount(cut, minlength=family.size) * 1.0)
    wanted = np.array(sets) * (needed > 0)
    held = (family.best(wanted) * wanted).sum(axis=1)
    return float(np.ceil(wanted @ needed / np.maximum(held, 1)).max())


def _shortlist(costs: Floats, needed: Floats, length: int) -> list[int]:
    """The atoms that look hardest, when `costs` estimates the logarithms of their ratios."""
    atoms = np.flatnonzero((needed > 0) & (costs > 0))
    looks = costs[atoms] + np.log(needed[atoms])
    return [int(atoms[i]) for i in np.argsort(-looks)[:length] if looks[i] > looks.max() - 2]


def _quota_ratios(
    task: BoundTask, spreads: list[Spread], needed: Floats, known: float
) -> Iterator[tuple[int, float]]:
    """`known` is a bound on the rounds that is in hand."""
    family = task.instance.family
    assert isinstance(family, Quotas)
    costs, levels = np.zeros((2, family.size))
    for group in family.groups:
        members = [spreads[i] for i in group]
        costs[group], levels[group] = quotas.screen(members, family.take - 1, task.slack)
    large = max(map(len, family.groups)) * family.take > LARGE_CONTEST
    for atom in _shortlist(costs, needed, 1 if large else SHORTLIST):
        rivals = [spreads[i] for g in family.groups if atom in g for i in g if i != atom]
        contest = quotas.Contest(spreads[atom], rivals, family.take - 1, task.slack)
        ratio = quotas.best_ratio(contest, float(levels[atom]), known / needed[atom])
        known = max(known, ratio * float(needed[atom]))
        yield atom, ratio


def _listed_ratios(
    task: BoundTask, spreads: list[Spread], needed: Floats
) -> Iterator[tuple[int, float]]:
    """Atoms are screened by their best action under the prior."""
    instance, costs = task.instance, np.zeros(len(spreads))
    means = instance.prior_means
    leaders = instance.family.best(np.eye(len(means)) * len(means) + means)
    regrets = (instance.family.best(means) @ means - leaders @ means - task.slack) * (needed > 0)
    affordable = min(max(SCREENING_WORK // _work(instance.family), 2), 24)
    for atom in np.argsort(-regrets)[: min(int((regrets > 0).sum()), affordable)]:
        score = listed.forms(spreads, instance.family, atom, leaders[[atom]], task.slack).scores[0]
        costs[atom] = score**2 / 2
    replies = {}
    for atom in _shortlist(costs, needed, 2 * SHORTLIST):
        if not (family := _local_family(instance, atom)).common[atom]:
            actions, rivals = _contestants(family, atom, means)
            replies[atom] = listed.forms(spreads, rivals, atom, actions, task.slack)
    costs[:] = 0
    for atom, forms in replies.items():
        costs[atom] = max(forms.scores.min(), 1e-3) ** 2 / 2
    for atom in _shortlist(costs, needed, SHORTLIST):
        yield atom, listed.certify(spreads, replies[atom])


def _contestants(family: Family, atom: int, means: Floats) -> tuple[Mask, Family]:
    """Every action with the atom, and the actions that replies mix: all, or the best few."""
    if family.count > MOST_LISTED:  # only the detours around one edge can be so many
        return np.arange(family.size)[None] == atom, family
    actions, others = (family.listed[family.listed[:, atom] == held] for held in (True, False))
    if len(actions) * _work(family) <= REPLY_WORK:
        return actions, family
    kept = np.argsort(-(others @ means))[: max(REPLY_WORK // actions.size, 1)]
    return actions, Sets(family.size, [np.flatnonzero(row).tolist() for row in others[kept]])


def _work(family: Family) -> int:
    """About what one best action costs."""
    return family.size * (200 if isinstance(family, Paths) else family.count)


def _local_family(instance: Instance, atom: int) -> Family:
    """A family whose replies are replies in the instance, and whose actions can be listed.

    In a graph it holds the paths between the nearest nodes that every path visits. If those are
    too many, it holds the paths between the two ends of the atom's own edge.
    """
    family, graph = instance.family, instance.actions
    if not isinstance(family, Paths) or not isinstance(graph, Graph):
        return family
    edges = {instance.index[edge.atom]: edge for edge in graph.edges}
    nodes = {tail: edges[i].tail for i, tail, _ in family.edges} | {family.sink: graph.sink}
    cuts = [v for v in nodes if not any(tail < v < head for _, tail, head in family.edges)]
    _, tail, head = next(edge for edge in family.edges if edge[0] == atom)

    def between(source: int, sink: int) -> Family:
        ends = {"source": nodes[source], "sink": nodes[sink]}
        return graph.model_copy(update=ends).family(instance.index)

    block = between(max(v for v in cuts if v <= tail), min(v for v in cuts if v >= head))
    return block if block.count <= MOST_LISTED else between(tail, head)
