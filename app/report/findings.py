"""What the report says about a plan beyond the plan's own fields. None of it is sampled."""

import math
from dataclasses import dataclass

import numpy as np

from app.report.costs import Cost
from app.wording import chance, figure, listing, percent, plural, printable
from solvers.game import mixture
from solvers.game.records import SolvedGame
from solvers.model.signals import log_sum
from solvers.schedule.plan import Plan, Stage
from solvers.schedule.regions import Population

MOST_POINTS = 60  # on the curve of one stage
NOTABLE_SHIFT = 0.1  # in prior standard deviations


@dataclass(frozen=True, slots=True)
class Curve:
    name: str
    rounds: list[float]
    heights: list[float]


def coverage(plan: Plan) -> list[Curve]:
    """After each stage, how many targets are certain to have a sample, and to have them all."""
    held = {name: plan.history.get(name, 0) for name, count in plan.samples.items() if count}
    rounds, tried, done = [0.0], [], []
    for stage in [None, *plan.stages]:
        if stage is not None:
            rounds.append(rounds[-1] + sum(segment.rounds for segment in stage.segments))
            gains = stage.gains
            held = {name: count + gains[name] for name, count in held.items()}
        tried.append(float(sum(count > 0 for count in held.values())))
        done.append(float(sum(count >= plan.samples[name] for name, count in held.items())))
    return [Curve("has samples", rounds, tried), Curve("has all its samples", rounds, done)]


def spread(plan: Plan, stage: Stage) -> Curve:
    """log10 of a share of runs that have explored the stage's atom, by rounds into the stage.

    It is the largest reach so far, and so a lower bound on that share.
    """
    population, segments = Population(plan.instance, stage.sees), stage.segments
    ends = np.cumsum([float(segment.rounds) for segment in segments])
    kept = np.unique(np.linspace(0, len(segments) - 1, MOST_POINTS).round().astype(int))
    rounds: list[float] = []
    heights: list[float] = []
    for index in kept:
        segment = segments[index]
        log_mass = log_sum(np.array([part.log_mass for part in population.inside(segment.reach)]))
        growth = segment.reach.log_share - segments[index - 1].reach.log_share
        start = ends[index - 1] if index else 0.0
        for phase in np.unique(np.geomspace(1, segment.phases, MOST_POINTS).round()):
            rounds.append(start + phase * float(sum(segment.legs)))
            heights.append((log_mass - growth * (1 - phase / segment.phases)) / math.log(10))
    name = f"{stage.atom} and {len(stage.twins)} more" if stage.twins else str(stage.atom)
    return Curve(name, rounds, np.maximum.accumulate(heights).tolist())


def why_costly(plan: Plan, cost: Cost) -> str:
    instance = plan.instance
    means, atom = instance.prior_means, instance.index[cost.name]
    best, own = instance.family.best(means), instance.family.best(means, containing=atom)
    behind = float(instance.regrets[atom])
    text = f"Its prior mean is {percent(cost.prior_mean)}"
    if behind <= 0:
        text += ", so agents accept it from the start. Its rounds only gather samples."
    else:
        rivals = best & ~own
        variances = np.array([atom.prior.variance for atom in instance.atoms])
        deviation = math.sqrt(variances @ (best ^ own))
        text += f", which leaves it {figure(100 * behind)} points behind "
        text += listing(instance.named(rivals), 3) or "the best action"
        text += f": {plural(behind / deviation, 'standard deviation')}." if deviation else "."
    for stage in plan.stages:
        if stage.twins and cost.name in stage.learns:
            others = [name for name in stage.learns if name != cost.name]
            text += f" It shares a stage with {listing(others, 3)}."
    for game in plan.games:
        if game.atom == cost.name:
            runs = chance(sum(entry.probability for entry in game.padding))
            text += f" Samples would favour it in {runs} runs."
    return text


def what_policy_does(plan: Plan, game: SolvedGame) -> str:
    """The policy, told by how the posterior means stand when it recommends."""
    instance = plan.instance
    view = instance.view({atom.name: atom.samples for atom in game.policy.atoms})
    sent = mixture.moments(game.policy.rules, view)
    mass, name = float(sent.mass.sum()), printable(game.atom)
    if mass <= 0:
        return f"At this depth no outcome of the samples favours {name}, so the policy passes."
    means, prior = sent.moment.sum(axis=0) / mass, instance.prior_means
    deviations = np.sqrt([atom.prior.variance for atom in instance.atoms])
    shifts = (means - prior) / np.maximum(deviations, 1e-300) * (deviations > 0)
    own = instance.index[game.atom]
    fallen = [i for i in np.argsort(shifts)[:2] if shifts[i] < -NOTABLE_SHIFT and i != own]
    moves = [
        f"{printable(instance.names[i])} at {percent(means[i])} (prior {percent(prior[i])})"
        for i in [own, *fallen]
    ]
    return (
        f"The policy recommends it in {chance(mass)} runs. In those, the samples on average put "
        f"{', '.join(moves)}. It then beats the best action without it by "
        f"{figure(100 * game.value.lower / mass)} points."
    )
