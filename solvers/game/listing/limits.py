"""Which games can be listed. A line is the states that differ only in the game's own atom."""

import math

from solvers.game.game import Game
from solvers.game.rules.partition import MAX_AXES, MAX_SCORES, MAX_STATES
from solvers.model.actions import MAX_SETS
from solvers.model.signals import FiniteSignal

LEAST_NODES = 3  # of a binned atom
USEFUL_NODES = 5
MAX_FEATURES = 40_000_000  # lines times varying atoms: 320 MB
QUICK_LINES = 100_000


def _outcomes(game: Game, atom: int) -> float:
    signal = game.view[game.instance.names[atom]]
    return int((signal.mass > 0).sum()) if isinstance(signal, FiniteSignal) else math.inf


def _lines(game: Game, nodes: float) -> float:
    return math.prod(float(min(_outcomes(game, atom), nodes)) for atom in game.varying)


def most_lines(game: Game) -> float:
    return min(MAX_FEATURES / (len(game.varying) + 4), MAX_SCORES / len(game.contenders))


def possible(game: Game) -> bool:
    """Whether the coarsest bins fit."""
    if len(game.varying) > MAX_AXES or game.candidates > 2 * MAX_SETS:
        return False
    lines = _lines(game, LEAST_NODES)
    return lines <= MAX_FEATURES and lines <= most_lines(game)


def promising(game: Game) -> bool:
    """Whether bins that are fine enough to be useful fit."""
    return _lines(game, USEFUL_NODES) <= most_lines(game)


def exact_lines(game: Game) -> float:
    """The lines without any bins, or infinity if they do not fit."""
    lines = _lines(game, math.inf)
    fits = lines <= most_lines(game) and lines * _outcomes(game, game.atom) <= MAX_STATES
    return lines if fits else math.inf


def quick_lines(game: Game, tolerance: float) -> float:
    """Up to this many lines, listing them all is the first choice."""
    if tolerance < 1e-4:
        return most_lines(game)
    return QUICK_LINES / 4 / max(_outcomes(game, game.atom) / 64, 1)
