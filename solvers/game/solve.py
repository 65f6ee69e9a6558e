"""Solves a game: picks the methods, and keeps the best certified policy and reply."""

import math
from functools import cache

from solvers.budget import Budget
from solvers.errors import InputError
from solvers.game import certificate
from solvers.game.certificate import Ceiling, Floor
from solvers.game.corner import corner_policy
from solvers.game.decide import tabulate
from solvers.game.dense import solve_densely
from solvers.game.game import Game
from solvers.game.listing import limits
from solvers.game.policy import Policy, SeenAtom
from solvers.game.records import GameMethod, GameRequest, GameResult
from solvers.model.actions import positions
from solvers.model.instance import Atom, Instance
from solvers.model.priors import BetaPrior

FIRST_SHARE = 0.6  # of the time, for a method that another may follow
BEYOND_SCORECARDS = 3e-3  # a gap that scorecards seldom improve on when several actions matter


def solve_game(request: GameRequest, budget: Budget) -> GameResult:
    game, tolerance = game_of(request), request.tolerance
    methods = _methods(game, request)
    if methods[0] == "partition":
        warm_up()
    budget = budget.within(request.time_limit)
    floors: dict[GameMethod, Floor] = {}
    ceilings: list[Ceiling] = []
    for done, method in enumerate(methods):
        budget.progress("game", done, len(methods))
        share = budget if method == methods[-1] else budget.within(FIRST_SHARE * budget.remaining)
        floors[method], ceiling = _SOLVERS[method](game, tolerance, share)
        ceilings.append(ceiling)
        best = max(floors, key=lambda name: floors[name].value)
        floor, ceiling = floors[best], min(ceilings, key=lambda found: found.value)
        enough = max(tolerance, BEYOND_SCORECARDS) if method == "partition" else tolerance
        if floor.value >= (1 - enough) * ceiling.value or budget.expired:
            break
    if floor.value < certificate.SMALLEST:
        floor = certificate.floor(game, corner_policy(game) if ceiling.value > 0 else [])
        floor = floor if floor.value >= certificate.SMALLEST else Floor([], [])
    budget.progress("game", len(methods), len(methods))
    return _result(game, best, floor, ceiling, tolerance)


def game_of(request: GameRequest) -> Game:
    instance = request.instance
    [atom] = positions(instance.index, [request.atom], "atom")
    if instance.family.common[atom]:
        problem = f"The atom {request.atom!r} is in every action, so it has no game."
        raise InputError("atom", problem, "Every round samples it. Choose another atom.")
    order = instance.names if request.order is None else request.order
    positions(instance.index, order, "order")
    positions(instance.index, request.samples_by_atom, "samples_by_atom")
    if request.atom not in order:
        raise InputError("order", f"It leaves out {request.atom!r}.", "Add the game's atom to it.")
    sampled = order if request.order is None else order[: order.index(request.atom) + 1]
    samples = dict.fromkeys(instance.names, 0) | dict.fromkeys(sampled, request.samples)
    return Game(instance, atom, samples | request.samples_by_atom)


def _methods(game: Game, request: GameRequest) -> list[GameMethod]:
    """The methods to try, in order, until the bracket is tight."""
    if request.method == "partition" and not limits.possible(game):
        problem = "The game has too many states and actions to list, even in bins."
        raise InputError("method", problem, 'Leave `method` at "auto".')
    if request.method != "auto":
        return [request.method]
    if not limits.promising(game, request.time_limit):
        return ["scorecards"]
    exact, tolerance = limits.exact_lines(game), request.tolerance
    listed = exact <= limits.quick_lines(game, tolerance) or (tolerance < 1e-4 and exact < math.inf)
    if len(game.contenders) == 1 and not listed:
        return ["scorecards", "partition"]
    return ["partition", "scorecards"]


def _by_listing(game: Game, tolerance: float, budget: Budget) -> tuple[Floor, Ceiling]:
    from solvers.game.listing.solve import solve_by_listing  # numba is slow to import

    return solve_by_listing(game, tolerance, budget)


def _by_scorecards(game: Game, tolerance: float, budget: Budget) -> tuple[Floor, Ceiling]:
    from solvers.game.scoring.solve import solve_by_scorecards

    family = game.instance.family
    found = solve_by_scorecards(game.view, family, game.atom, tolerance=tolerance, budget=budget)
    return certificate.floor(game, found.rules), certificate.ceiling(game, found.reply)


_SOLVERS = {"partition": _by_listing, "scorecards": _by_scorecards, "dense": solve_densely}


def _result(
    game: Game, method: GameMethod, floor: Floor, ceiling: Ceiling, tolerance: float
) -> GameResult:
    value = certificate.bracket(floor, ceiling)
    atoms = [
        SeenAtom(name=atom.name, prior=atom.prior, samples=game.samples[atom.name])
        for atom in game.instance.atoms
    ]
    policy = Policy(format_version=1, atoms=atoms, rules=floor.rules)
    return GameResult(
        atom=game.name,
        value=value,
        padding=floor.padding,
        policy=policy,
        samples_by_atom=dict(game.samples),
        converged=value.upper - value.lower <= tolerance * value.upper,
        method=method,
        agent=ceiling.reply,
        table=tabulate(policy),
    )


@cache
def warm_up() -> None:
    """Loads the compiled loops, or compiles them after an install. No time limit pays for that."""
    prior = BetaPrior(kind="beta", alpha=1, beta=1)
    instance = Instance(atoms=[Atom(name=name, prior=prior) for name in "abc"])
    _by_listing(Game(instance, 2, dict.fromkeys("abc", 2)), 1e-3, Budget())
