"""What a policy recommends for given counts of successes."""

import itertools
import math
from typing import Annotated

import numpy as np
from pydantic import Field

from solvers.budget import Budget
from solvers.errors import InputError
from solvers.game import mixture, product
from solvers.game.policy import Policy, SeenAtom
from solvers.game.records import TableRow
from solvers.game.replies import WeightedAction
from solvers.game.rules.base import Readings
from solvers.model.signals import count_signal, reading
from solvers.types import MAX_ATOMS, MAX_SAMPLES, Floats, Name, Record

MAX_ENTRIES = 100_000
MAX_RECOMMENDATIONS = 2_000_000
MAX_STEPS = 4_000_000_000  # over all entries: about ten seconds
MAX_TABLE_ROWS = 256

Successes = Annotated[
    dict[Name, Annotated[float, Field(ge=0, le=MAX_SAMPLES)]], Field(max_length=MAX_ATOMS)
]


class DecideRequest(Record):
    policy: Policy
    successes: list[Successes] = Field(
        max_length=MAX_ENTRIES,
        description="A count for each atom that the policy reads, or its rate if its samples are "
        '"infinite". Atoms without samples may be left out.',
    )


class Decision(Record):
    recommendations: list[WeightedAction] = Field(description="What is left of 1 is a pass.")


class Decisions(Record):
    decisions: list[Decision]


def decide(request: DecideRequest, budget: Budget) -> Decisions:
    policy, entries = request.policy, request.successes
    if len(entries) > (most := MAX_STEPS // (1 + sum(part.rule.steps for part in policy.rules))):
        problem = f"This policy is so large that it takes at most {most:,} entries at a time."
        raise InputError("successes", problem, "Send fewer entries.")
    given, reads = set().union(*entries), policy.reads
    if unknown := given - {atom.name for atom in policy.atoms}:
        name = min(unknown)
        row = next(i for i, entry in enumerate(entries) if name in entry)
        problem = f"No atom is named {name!r}."
        raise InputError(f"successes.{row}", problem, "Use the names of the policy's atoms.")
    readings = {}
    for atom in policy.atoms:
        if atom.name in reads or atom.name in given:
            counts = _counts(atom, entries, needed=atom.name in reads)
            if atom.name in reads:
                readings[atom.name] = _means(atom, counts)
    rows = _recommend(policy, readings, len(entries))
    return Decisions(decisions=[Decision(recommendations=row) for row in rows])


def _counts(atom: SeenAtom, entries: list[dict[str, float]], *, needed: bool) -> Floats:
    absent = math.nan if needed and atom.samples != 0 else 0.0
    counts = np.array([entry.get(atom.name, absent) for entry in entries], dtype=np.float64)
    if atom.samples == "infinite":
        valid, remedy = counts <= 1, "Give its rate, from 0 to 1: its samples are infinite."
    else:
        valid = (counts <= atom.samples) & (counts == np.floor(counts))
        remedy = f"Give a whole number from 0 to {atom.samples}, its number of samples."
    if not valid.all():
        row = int(valid.argmin())
        problem = "It is missing." if math.isnan(counts[row]) else f"It is {counts[row]:.12g}."
        raise InputError(f"successes.{row}.{atom.name}", problem, remedy)
    return counts


def _means(atom: SeenAtom, counts: Floats) -> Floats:
    if atom.samples == "infinite":
        return counts
    return reading(atom.prior, atom.samples, counts.astype(np.int64))


def _recommend(policy: Policy, readings: Readings, runs: int) -> list[list[WeightedAction]]:
    """Each run's actions of positive probability. Signals with the same action are added."""
    order = {atom.name: i for i, atom in enumerate(policy.atoms)}
    keys = [tuple(sorted(a, key=order.__getitem__)) for a in mixture.signals(policy.rules)]
    rows: list[dict[tuple[str, ...], float]] = [{} for _ in range(runs)]
    step, total = max(16 * product.BLOCK // (len(keys) + 1), 1), 0
    for start in range(0, runs, step):
        batch = {name: means[start : start + step] for name, means in readings.items()}
        chances = mixture.decide(policy.rules, batch, min(step, runs - start))
        total += int(np.count_nonzero(chances))
        if total > MAX_RECOMMENDATIONS:
            problem = f"The answer would hold more than {MAX_RECOMMENDATIONS:,} recommendations."
            raise InputError("successes", problem, "Send fewer entries at a time.")
        found = chances.nonzero()
        for run, signal, chance in zip(
            *(x.tolist() for x in (*found, chances[found])), strict=True
        ):
            row = rows[start + run]
            row[keys[signal]] = row.get(keys[signal], 0.0) + chance
    return [
        [WeightedAction(action=list(key), probability=min(p, 1.0)) for key, p in row.items()]
        for row in rows
    ]


def tabulate(policy: Policy) -> list[TableRow] | None:
    """The policy's decision in every possible state, or None if there are too many."""
    seen = [atom for atom in policy.atoms if atom.samples != 0]
    depths = [atom.samples for atom in seen if isinstance(atom.samples, int)]
    if len(depths) < len(seen) or math.prod(n + 1 for n in depths) > MAX_TABLE_ROWS:
        return None
    names = [atom.name for atom in seen]
    states = list(itertools.product(*(range(n + 1) for n in depths)))
    counts = dict(zip(names, np.array(states, dtype=np.float64).T, strict=True))
    reads, none = policy.reads, np.zeros(len(states))
    means = {a.name: _means(a, counts.get(a.name, none)) for a in policy.atoms if a.name in reads}
    laws = [count_signal(a.prior, n, True).mass for a, n in zip(seen, depths, strict=True)]
    masses = product.joint(laws[::-1]).tolist()
    return [
        TableRow(successes=dict(zip(names, s, strict=True)), probability=mass, recommendations=row)
        for s, mass, row in zip(states, masses, _recommend(policy, means, len(states)), strict=True)
        if mass > 0
    ]
