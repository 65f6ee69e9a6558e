"""Which games can be listed. A line is the states that differ only in the game's own atom."""

import math

from solvers.game import product
from solvers.game.game import Game
from solvers.game.rules.partition import LONG_PIVOT, MAX_AXES, MAX_SCORES
from solvers.model.actions import MAX_SETS
from solvers.model.long_signal import held_whole

LEAST_NODES = 3  # of a binned atom
USEFUL_NODES = 5
MAX_FEATURES = 40_000_000  # lines times varying atoms: 320 MB
MAX_STATES = 400_000_000  # without bins
MOST_UNKNOWNS = 1300  # in one Newton step: further actions wait for a later one
SCORES_PER_SECOND = 4e7  # that a solve gets through, at a dozen sweeps for each
QUICK_LINES = 40_000


def _outcomes(game: Game, atom: int) -> float:
    signal = game.view[game.instance.names[atom]]
    return len(product.outcomes(signal)[0]) if held_whole(signal) else math.inf


def _lines(game: Game, nodes: float) -> float:
    return math.prod(float(min(_outcomes(game, atom), nodes)) for atom in game.varying)


def least_lines(game: Game) -> float:
    return _lines(game, LEAST_NODES)


def _line_cost(game: Game) -> float:
    """In scores. Actions that tie add a term to the Hessian for each pair of unknowns."""
    actions = len(game.contenders)
    return 10 + actions + min(actions * (len(game.varying) + 1), MOST_UNKNOWNS) ** 2 / 150


def most_lines(game: Game, seconds: float = math.inf) -> float:
    scores = min(MAX_SCORES, SCORES_PER_SECOND * max(seconds, 0.05))
    return min(MAX_FEATURES / (len(game.varying) + 4), scores / _line_cost(game))


def possible(game: Game) -> bool:
    """Whether the coarsest bins fit."""
    if len(game.varying) > MAX_AXES or game.candidates > 2 * MAX_SETS:
        return False
    lines = least_lines(game)
    return lines <= MAX_FEATURES and lines <= most_lines(game)


def promising(game: Game, seconds: float) -> bool:
    """Whether there is time for bins that are fine enough to be useful."""
    return possible(game) and _lines(game, USEFUL_NODES) <= most_lines(game, seconds)


def exact_lines(game: Game) -> float:
    """The lines without any bins, or infinity if they do not fit."""
    lines = _lines(game, math.inf)
    own = _outcomes(game, game.atom)
    fits = lines * max(own / LONG_PIVOT, 1) <= most_lines(game) and lines * own <= MAX_STATES
    return lines if fits else math.inf


def quick_lines(game: Game, tolerance: float) -> float:
    """Up to this many lines, listing them all is the first choice."""
    lines = QUICK_LINES * (5 if tolerance < 1e-4 else 1)
    return lines / max(_outcomes(game, game.atom) / 64, 1)
