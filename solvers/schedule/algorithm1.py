"""The paper's Algorithm 1, with the repairs that docs/departures.md lists."""

import math
from bisect import bisect_left
from collections.abc import Iterator

import numpy as np

from solvers.budget import Budget, Map, run
from solvers.errors import InputError
from solvers.game.mixture import WeightedRule
from solvers.game.records import SolvedGame
from solvers.game.rules.lottery import Lottery, always
from solvers.game.solve import solved_game
from solvers.model.instance import Instance
from solvers.schedule import funding
from solvers.schedule.games import first_action, game_request, plan_games
from solvers.schedule.goal import Built, Draft, Goal
from solvers.schedule.plan import (
    EVERYWHERE,
    MAX_ROUNDS,
    Duty,
    LeftOut,
    Region,
    SeedPhase,
    Segment,
    Stage,
    Window,
)
from solvers.schedule.regions import Population
from solvers.types import MAX_SAMPLES, Floats, Mask, Record

SEED_SHARE = 0.99  # of the largest odds for the seed coin, so that the new action wins strictly
STRICT = 1e-12
UNSEEDED = (
    "Algorithm 1 cannot explore it: even if every earlier atom only ever fails, "
    "some action without it still looks better."
)


class Step(Record):
    atom: str
    action: list[str]  # the best one when the seed bit is 1
    log_epsilon: float  # of ZEROS: every earlier atom only fails
    log_seed: float  # of the seed coin q; 0 if the prior alone allows the atom


class Outline(Record):
    depth: int
    steps: list[Step]
    stuck: list[LeftOut]  # the targets that no depth reaches


class StageTask(Record):
    instance: Instance
    step: Step
    sees: dict[str, int]
    depth: int
    game: SolvedGame | None
    rate: float


def draft_algorithm1(goal: Goal, tolerance: float, map: Map, budget: Budget) -> Draft:
    (found,) = run("order", outline, [goal], map, budget)
    goal = goal.without(found.stuck)
    order, depth = [step.atom for step in found.steps], found.depth
    sees = dict.fromkeys(_established(goal, depth), depth)
    games = plan_games(
        goal.model_copy(update={"history": sees}), order, depth, tolerance, map, budget
    )
    by_atom = {game.atom: game for game in games}
    values = [by_atom[step.atom].value.lower for step in found.steps if step.log_seed < 0]
    rate = min(values, default=1.0) / (2 * len(goal.instance.atoms))
    tasks, free = list[StageTask](), first_action(goal, order)
    for step in found.steps:
        if not (tasks and step.atom in free and tasks[0].step.action == free):
            game = by_atom.get(step.atom)
            tasks.append(
                StageTask(
                    instance=goal.instance, step=step, sees=sees, depth=depth, game=game, rate=rate
                )
            )
        sees = {**sees, step.atom: depth}
    stages = [built.stages[0] for built in run("stages", build_stage, tasks, map, budget)]
    return Draft(
        goal=goal,
        method="algorithm1",
        order=order,
        depth=depth,
        stages=stages,
        costs=dict.fromkeys(order, 0.0) | {str(stage.atom): stage.rounds for stage in stages},
        relies={name: order[:rank] for rank, name in enumerate(order)},
        games=games,
        left_out=found.stuck,
    )


def fewest_rounds(goal: Goal, enough: float, map: Map, budget: Budget) -> float:
    """A number of rounds that Algorithm 1 cannot beat, found without solving all of its games.

    Its rate is at most any one game's value over 2d, and no value exceeds 1.
    """
    (found,) = run("order", outline, [goal], map, budget)
    growing = [step for step in found.steps if step.log_seed < 0]
    if found.stuck or not growing:
        return math.inf if found.stuck else _opening_rounds(goal, found)
    rise = sum(-step.log_seed for step in growing)
    rounds = found.depth * rise * 2 * len(goal.instance.atoms)
    if rounds >= enough:
        return rounds
    order, regrets = [step.atom for step in found.steps], goal.instance.regrets
    spreads = [math.sqrt(atom.prior.variance) + 1e-12 for atom in goal.instance.atoms]
    hardness = dict(zip(goal.instance.names, regrets / spreads, strict=True))
    hardest = max(growing, key=lambda step: hardness[step.atom]).atom
    request = game_request(goal, order, hardest, found.depth, 0.5, 0.2)
    (game,) = run("order", solved_game, [request], map, budget)
    return rounds / game.value.upper if game.value.lower > 0 else math.inf


def _opening_rounds(goal: Goal, found: Outline) -> float:
    """Every stage is one phase, and the atoms of the first action share theirs."""
    first = set(first_action(goal, goal.order))
    atoms = {step.atom for step in found.steps}
    return float(found.depth * (len(atoms - first) + bool(atoms & first)))


def outline(goal: Goal) -> Outline:
    """The least depth, from the samples asked for upwards, at which every atom can be seeded."""
    least = max((goal.samples[name] for name in goal.needed), default=1)

    def stuck(depth: int) -> list[str]:
        reached = {goal.instance.names[atom] for atom, _, _ in _seeds(goal, depth)}
        return [name for name in goal.needed if name not in reached]

    if not stuck(least):
        return Outline(depth=least, steps=_steps(goal, least), stuck=[])
    hopeless = [LeftOut(atom=name, rounds=None, reason=UNSEEDED) for name in stuck(MAX_SAMPLES)]
    goal = goal.without(hopeless)
    depth = bisect_left(range(MAX_SAMPLES), True, lo=least, key=lambda n: not stuck(n))
    return Outline(depth=depth, steps=_steps(goal, depth), stuck=hopeless)


def _established(goal: Goal, depth: int) -> list[str]:
    """The atoms whose history is as good as a stage."""
    return [name for name, count in goal.history.items() if count >= depth]


def _steps(goal: Goal, depth: int) -> list[Step]:
    instance, steps = goal.instance, []

    def log_zeros(name: str) -> float:
        prior = instance.prior(name)
        return prior.log_zeros(depth) if prior.lowest < 1 else 0.0

    log_epsilon = sum(log_zeros(name) for name in _established(goal, depth)) + 0.0
    for atom, action, odds in _seeds(goal, depth):
        log_odds = math.inf if odds is None else math.log(SEED_SHARE * odds) + log_epsilon
        name, log_seed = instance.names[atom], 0.0 - float(np.logaddexp(0, -log_odds))
        steps.append(
            Step(
                atom=name, action=instance.named(action), log_epsilon=log_epsilon, log_seed=log_seed
            )
        )
        log_epsilon += log_zeros(name)
    return steps


def _seeds(goal: Goal, depth: int) -> Iterator[tuple[int, Mask, float | None]]:
    """Each next atom, with an action that looks best when all earlier ones only failed.

    The odds q / ((1 - q) ε) of its seed coin may go up to the last number, if there is one.
    """
    instance, family = goal.instance, goal.instance.family
    prior, seen = instance.prior_means, instance.mask(_established(goal, depth))
    floor = instance.posterior_means(np.zeros(len(prior)), np.full(len(prior), depth))
    wanted = instance.mask(goal.needed)
    first = instance.mask(first_action(goal, goal.order))
    while (wanted & ~seen).any():
        zeros = np.where(seen, floor, prior)
        leaning = zeros + 1e-9 * prior + 1e-13 * ~seen  # ties go by the prior, then to new atoms
        fresh = first & ~seen if (first & ~seen).any() else family.best(leaning) & ~seen
        options = [instance.index[name] for name in goal.order if not seen[instance.index[name]]]
        for atom in options[:1] or sorted(np.flatnonzero(fresh).tolist(), key=lambda i: -prior[i]):
            action = first if first[atom] else family.best(leaning, containing=atom)
            odds = _seed_odds(instance, atom, action, zeros, prior)
            if odds != 0:
                yield atom, action, odds
                seen[atom] = True
                break
        else:
            return


def _seed_odds(
    instance: Instance, atom: int, action: Mask, zeros: Floats, prior: Floats
) -> float | None:
    """The largest r for which `action` leads all without `atom` under the means zeros + r prior."""
    odds, means = None, prior
    while True:
        lead = action.astype(np.float64) - instance.family.best(means, without=atom)
        if lead @ means >= -STRICT:
            return odds
        if lead @ zeros <= STRICT:
            return 0.0
        odds = float(lead @ zeros / -(lead @ prior))
        means = (zeros + odds * prior) / (1 + odds)


def build_stage(task: StageTask) -> Built:
    population = Population(task.instance, task.sees)
    possible = [a.name for a in task.instance.atoms if a.name in task.sees and a.prior.lowest < 1]
    zeros = Region(log_share=0.0, windows=dict.fromkeys(possible, Window(low=0.0, high=1.0)))
    log_epsilon, log_seed = task.step.log_epsilon, task.step.log_seed
    segments = [_seed(task, population, Region(log_share=log_seed, windows={}), zeros)]
    if task.game is not None and log_seed < 0:
        segments.append(_growth(task, task.game, population, -log_seed))
    seed = SeedPhase(
        epsilon=math.exp(log_epsilon),
        log10_epsilon=log_epsilon / math.log(10),
        seed_probability=math.exp(log_seed),
        log10_seed_probability=log_seed / math.log(10),
    )
    stage = Stage(
        atom=task.step.atom,
        method="algorithm1",
        depth=task.depth,
        sees=task.sees,
        segments=segments,
        rounds=float(sum(segment.rounds for segment in segments)),
        seed=seed,
    )
    return Built.of(stage)


def _seed(task: StageTask, population: Population, coin: Region, zeros: Region) -> Segment:
    """Runs with the coin or with ZEROS are told only that, and play the best action given it."""
    rule = always(task.step.action)
    parts = population.inside(coin) + population.inside(zeros, [coin])
    sent = funding.ledger([WeightedRule(weight=1.0, rule=rule)], parts)
    keeps = dict.fromkeys(sent, task.instance.mask([task.step.atom]))
    return Segment(
        length=float(task.depth),
        phases=1.0,
        reach=coin,
        bait=None if coin == EVERYWHERE else zeros,
        policy=[],
        duties=[Duty(rounds=task.depth, rule=rule)],
        remap=funding.remap(task.instance, sent, keeps, {}),
    )


def _growth(task: StageTask, game: SolvedGame, population: Population, rise: float) -> Segment:
    """Lemma C.2: informed runs follow the game's policy, and new ones play by its paddings."""
    if task.rate * MAX_ROUNDS <= 4 * rise * task.depth * len(task.instance.atoms):
        problem = "A game's value is below 1e-290, so Algorithm 1 would need over 1e300 rounds."
        raise InputError("samples", problem, "Ask for more samples, or use the optimized method.")
    phases = float(math.ceil(rise / math.log1p(task.rate)))
    padded = [entry for entry in game.padding if entry.padding > 0]
    most = max(entry.padding for entry in padded)
    rule = Lottery(
        kind="lottery",
        actions=[entry.action for entry in padded],
        odds=[entry.padding / most for entry in padded],
    )
    knowing = Population(task.instance, {**task.sees, task.step.atom: task.depth})
    earned = funding.ledger(game.policy.rules, knowing.inside(EVERYWHERE))
    spent = funding.ledger([WeightedRule(weight=1.0, rule=rule)], population.inside(EVERYWHERE))
    sent = funding.combine(earned, spent, math.expm1(rise / phases))
    keeps = dict.fromkeys(spent, task.instance.mask([task.step.atom]))
    return Segment(
        length=float(task.depth),
        phases=phases,
        reach=EVERYWHERE,
        policy=game.policy.rules,
        duties=[Duty(rounds=task.depth, rule=rule)],
        remap=funding.remap(task.instance, sent, keeps, {}),
    )
