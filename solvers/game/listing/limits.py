"""Which games can be listed. A line is the states that differ only in the game's own atom."""

import math

from solvers.game.game import Game
from solvers.game.rules.partition import LONG_PIVOT, MAX_AXES, MAX_SCORES
from solvers.model.actions import MAX_SETS
from solvers.model.signals import FiniteSignal

LEAST_NODES = 3  # of a binned atom
USEFUL_NODES = 5
MAX_FEATURES = 40_000_000  # lines times varying atoms: 320 MB
MAX_STATES = 400_000_000  # without bins
QUICK_LINES = 40_000


def _outcomes(game: Game, atom: int) -> float:
    signal = game.view[game.instance.names[atom]]
    return int((signal.mass > 0).sum()) if isinstance(signal, FiniteSignal) else math.inf


def _lines(game: Game, nodes: float) -> float:
    return math.prod(float(min(_outcomes(game, atom), nodes)) for atom in game.varying)


def least_lines(game: Game) -> float:
    return _lines(game, LEAST_NODES)


def most_lines(game: Game) -> float:
    return min(MAX_FEATURES / (len(game.varying) + 4), MAX_SCORES / len(game.contenders))


def possible(game: Game) -> bool:
    """Whether the coarsest bins fit."""
    if len(game.varying) > MAX_AXES or game.candidates > 2 * MAX_SETS:
        return False
    lines = least_lines(game)
    return lines <= MAX_FEATURES and lines <= most_lines(game)


def promising(game: Game) -> bool:
    """Whether bins that are fine enough to be useful fit."""
    return _lines(game, USEFUL_NODES) <= most_lines(game)


def exact_lines(game: Game) -> float:
    """The lines without any bins, or infinity if they do not fit."""
    lines = _lines(game, math.inf)
    own = _outcomes(game, game.atom)
    fits = lines * max(own / LONG_PIVOT, 1) <= most_lines(game) and lines * own <= MAX_STATES
    return lines if fits else math.inf


def quick_lines(game: Game, tolerance: float) -> float:
    """Up to this many lines, listing them all is the first choice."""
    return QUICK_LINES * (5 if tolerance < 1e-4 else 1) / max(_outcomes(game, game.atom) / 64, 1)
