"""The most that a reply concedes in a game whose actions can be listed.

If action A is answered by a mixture y_A of rivals, no policy earns more than

    E[max(0, max_A ⟨means, 1_A − y_A⟩)].

The integrand is convex, so spreading an atom's mean onto the two nodes around it can only raise
the bound. That is how atoms with too many outcomes are handled.
"""

from dataclasses import dataclass

import numpy as np

from solvers.errors import InputError
from solvers.game import product
from solvers.game.game import Game
from solvers.game.replies import ListedReply
from solvers.model.long_signal import held_whole
from solvers.model.signals import FiniteSignal, Signal, bin_of
from solvers.types import Floats, Mask

RATE_ROUNDING = 1e-13  # of the incomplete beta function


@dataclass(frozen=True, slots=True)
class Spread:
    points: Floats
    masses: Floats


def spread(signal: Signal, nodes: Floats | None) -> Spread:
    """A law with the same mean that is at least as variable: the signal itself without nodes."""
    if nodes is None and isinstance(signal, FiniteSignal):
        return Spread(*product.outcomes(signal))
    inner = np.empty(0) if nodes is None else nodes.clip(signal.lowest, signal.highest)
    points = np.unique(np.append(inner, [signal.lowest, signal.highest]))
    if len(points) == 1:
        return Spread(points, np.ones(1))
    lengths = np.diff(points)
    if held_whole(signal):  # each side is summed apart: a difference could cancel
        means, masses = product.outcomes(signal)
        bins = bin_of(points[1:-1], means)
        down = np.bincount(
            bins, masses * ((points[bins + 1] - means) / lengths[bins]), len(lengths)
        )
        up = np.bincount(bins, masses * ((means - points[bins]) / lengths[bins]), len(lengths))
    else:
        mass, moment = signal.bins(points[1:-1])
        doubt = RATE_ROUNDING * moment  # more mass can only raise the bound
        down = np.clip((mass * points[1:] - moment + doubt) / lengths, 0, mass)
        up = np.clip((moment - mass * points[:-1] + doubt) / lengths, 0, mass)
    return Spread(points, np.append(down, 0) + np.append(0, up))


def leads(game: Game, reply: ListedReply) -> Floats:
    """1_A − y_A for each of the game's contenders. A reply that an agent cannot make is refused."""
    parts = [part for answer in reply.answers for part in answer.rivals]
    rivals = game.masks([part.action for part in parts])
    if rivals[:, game.atom].any() or not game.instance.family.allows(rivals):
        raise InputError("agent", "A rival is not an action without the atom.", "Solve again.")
    owners = np.repeat(np.arange(len(reply.answers)), [len(a.rivals) for a in reply.answers])
    shares = np.array([part.probability for part in parts])
    totals = np.bincount(owners, shares, len(reply.answers))
    if (np.abs(totals - 1) > 1e-9).any():
        raise InputError("agent", "An answer's probabilities do not sum to 1.", "Solve again.")
    mixtures = np.zeros((len(reply.answers), rivals.shape[1]))
    np.add.at(mixtures, owners, rivals * (shares / totals[owners])[:, None])
    answered = game.masks([answer.action for answer in reply.answers])
    rows = {key: row for row, key in enumerate(_patterns(game, answered))}
    wanted = _patterns(game, game.contenders)
    if not rows.keys() >= set(wanted):
        raise InputError("agent", "An action has no answer.", "Solve again.")
    return np.asarray(game.contenders - mixtures[[rows[key] for key in wanted]])


def _patterns(game: Game, actions: Mask) -> list[bytes]:
    return [row.tobytes() for row in actions[:, game.varying]]


def concession(game: Game, reply: ListedReply) -> float | None:
    """The bound above, or None if no action leads its answer in any state."""
    weights = leads(game, reply)
    weights = weights[game.can_lead(weights)]
    if not len(weights):
        return None
    names = [game.instance.names[atom] for atom in [game.atom, *game.varying]]
    nodes = {name: np.array(points) for name, points in reply.nodes.items()}
    own, *laws = (spread(game.view[name], nodes.get(name)) for name in names)
    chance = product.tails(own.masses)  # P[x >= each point], for the game atom's mean x
    excess = np.append(product.tails(chance[1:-1] * np.diff(own.points)), 0)  # E[(x − point)+]
    points, total = np.append(own.points, 0), 0.0
    for block in product.blocks([len(law.points) for law in laws], product.BLOCK // len(weights)):
        levels = product.cut([law.points for law in laws], block)
        best = product.linear(weights @ game.fixed, weights[:, game.varying], levels).max(axis=0)
        first = np.searchsorted(own.points, -best, side="right")
        gains = excess[first] + chance[first] * (points[first] + best)
        total += float(gains @ product.joint(product.cut([law.masses for law in laws], block)))
    return total
