"""The games of a plan: each atom against the atoms before it."""

from collections.abc import Sequence

from solvers.budget import Budget, Map, run
from solvers.game.records import GameRequest, SolvedGame
from solvers.game.solve import solved_game
from solvers.model.signals import Samples
from solvers.schedule.goal import Goal


def first_action(goal: Goal, order: Sequence[str]) -> list[str]:
    """The prior-best action, whose atoms need no game. Among ties, it has the first in `order`."""
    instance = goal.instance
    means = instance.prior_means
    for rank, name in enumerate(order):
        means[instance.index[name]] += 1e-13 / (1 + rank)
    return instance.named(instance.family.best(means))


def plan_games(
    goal: Goal, order: list[str], depth: int, tolerance: float, map: Map, budget: Budget
) -> list[SolvedGame]:
    free = first_action(goal, order)
    atoms = [name for name in order if name not in free]
    # Slate games would use any time given. This is about a second for 80 atoms, at the default.
    share = min(max(len(goal.instance.atoms) / 5000, 0.002), 1 / max(len(atoms), 1))
    seconds = max(min(budget.remaining, 3600.0) * share, 0.05)
    requests = [game_request(goal, order, name, depth, tolerance, seconds) for name in atoms]
    return run("games", solved_game, requests, map, budget)


def game_request(
    goal: Goal, order: list[str], atom: str, depth: int, tolerance: float, seconds: float
) -> GameRequest:
    """The game sees the atom and those before it at `depth`, and others up to their history."""
    samples: dict[str, Samples] = {name: min(n, depth) for name, n in goal.history.items()}
    return GameRequest(
        instance=goal.instance,
        atom=atom,
        samples=0,
        samples_by_atom=samples | dict.fromkeys(order[: order.index(atom) + 1], depth),
        tolerance=tolerance,
        time_limit=seconds,
    )
