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
from solvers.game.policy import Policy, SeenAtom, refuse_slow_priors
from solvers.game.records import GameMethod, GameRequest, GameResult, SolvedGame
from solvers.game.scoring.solve import solve_by_scorecards
from solvers.model.actions import positions
from solvers.model.families import Quotas
from solvers.model.instance import Atom, Instance
from solvers.model.priors import BetaPrior

FIRST_SHARE = 0.6  # of the time, for a method that another may follow
BEYOND_SCORECARDS = 3e-3  # a gap that scorecards seldom improve on when several actions matter
FINE = 1e-4  # below this tolerance, scorecards are slower than listing


def solve_game(request: GameRequest, budget: Budget) -> GameResult:
    game = game_of(request)
    method, floor, ceiling = _bounds(game, _methods(game, request), request, budget)
    solved = _solved(game, floor, ceiling)
    return GameResult(
        **dict(solved),
        samples_by_atom=dict(game.samples),
        converged=solved.value.upper - solved.value.lower <= request.tolerance * solved.value.upper,
        method=method,
        agent=ceiling.reply,
        table=tabulate(solved.policy),
    )


def solved_game(request: GameRequest) -> SolvedGame:
    """What a plan keeps. Scorecards go first where they do as well, which spares loading numba."""
    game = game_of(request)
    methods = _methods(game, request)
    if len(methods) > 1 and request.tolerance >= FINE and _one_action_matters(game):
        methods = ["scorecards", "partition"]
    _, floor, ceiling = _bounds(game, methods, request, Budget())
    return _solved(game, floor, ceiling)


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
    samples |= request.samples_by_atom
    refuse_slow_priors(((a.prior, samples[a.name]) for a in instance.atoms), "samples")
    return Game(instance, atom, samples)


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
    listed = exact <= limits.quick_lines(game, tolerance) or (tolerance < FINE and exact < math.inf)
    if _one_action_matters(game) and not listed:
        return ["scorecards", "partition"]
    return ["partition", "scorecards"]


def _one_action_matters(game: Game) -> bool:
    family = game.instance.family
    return (isinstance(family, Quotas) and family.take == 1) or len(game.contenders) == 1


def _bounds(
    game: Game, methods: list[GameMethod], request: GameRequest, budget: Budget
) -> tuple[GameMethod, Floor, Ceiling]:
    """The best policy that the methods find, which of them found it, and the best reply.

    While no policy has earned anything, the next method is tried even if time has run out.
    """
    floors: dict[GameMethod, Floor] = {}
    ceilings: list[Ceiling] = []
    tolerance, seconds = request.tolerance, request.time_limit
    for done, method in enumerate(methods):
        budget.progress("game", done, len(methods))
        if method == "partition":
            warm_up()
        whole = budget.within(seconds)
        share = whole if method == methods[-1] else whole.within(FIRST_SHARE * whole.remaining)
        floors[method], ceiling = _SOLVERS[method](game, tolerance, share)
        ceilings.append(ceiling)
        best = max(floors, key=lambda name: floors[name].value)
        floor, ceiling = floors[best], min(ceilings, key=lambda found: found.value)
        futile = method == "partition" and not _one_action_matters(game)
        enough = max(tolerance, BEYOND_SCORECARDS) if futile else tolerance
        seconds = whole.remaining
        if floor.value >= (1 - enough) * ceiling.value or (not seconds and floor.value > 0):
            break
    if floor.value < certificate.SMALLEST:
        floor = certificate.floor(game, corner_policy(game) if ceiling.value > 0 else [])
        floor = floor if floor.value >= certificate.SMALLEST else Floor([], [])
    budget.progress("game", len(methods), len(methods))
    return best, floor, ceiling


def _by_listing(game: Game, tolerance: float, budget: Budget) -> tuple[Floor, Ceiling]:
    from solvers.game.listing.solve import solve_by_listing  # numba is slow to import

    return solve_by_listing(game, tolerance, budget)


_SOLVERS = {"partition": _by_listing, "scorecards": solve_by_scorecards, "dense": solve_densely}


def _solved(game: Game, floor: Floor, ceiling: Ceiling) -> SolvedGame:
    atoms = [
        SeenAtom(name=atom.name, prior=atom.prior, samples=game.samples[atom.name])
        for atom in game.instance.atoms
    ]
    return SolvedGame(
        atom=game.name,
        value=certificate.bracket(floor, ceiling),
        padding=floor.padding,
        policy=Policy(format_version=1, atoms=atoms, rules=floor.rules),
    )


@cache
def warm_up() -> None:
    """Loads the compiled loops, or compiles them after an install. No time limit pays for that."""
    prior = BetaPrior(kind="beta", alpha=1, beta=1)
    instance = Instance(atoms=[Atom(name=name, prior=prior) for name in "abc"])
    _by_listing(Game(instance, 2, dict.fromkeys("abc", 2)), 1e-3, Budget())
