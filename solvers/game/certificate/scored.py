"""The most that a reply concedes in a game with too many states to list."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from solvers.errors import InputError
from solvers.game.certificate.lattice import positive_part
from solvers.game.certificate.sampling import CONFIDENCE, sampled_positive_part
from solvers.game.cover import Arena, Cover, cover_of
from solvers.game.replies import Answer, ScoredReply
from solvers.game.sketch import Sketch
from solvers.model.actions import positions
from solvers.model.families import Quotas
from solvers.model.signals import View
from solvers.types import Floats, Mask


@dataclass(frozen=True, slots=True)
class Concession:
    upper: float
    confidence: float  # 1 unless it was sampled


def concession(arena: Arena, reply: ScoredReply) -> Concession:
    """At least E[(max_A <means, 1_A - y_A>)+], over every action A with the atom."""
    if not reply.answers:
        return Concession(_widest_margin(arena), 1.0)
    scores = np.unique(reply_scores(arena, reply), axis=0)
    scores = scores[Sketch(arena.view).can_win(scores, 0.0)]
    if reply.draws == 0 or not len(scores):
        return Concession(_summed(arena.view, scores, reply.lattice_tolerance), 1.0)
    rng = np.random.default_rng(reply.seed)
    upper = sampled_positive_part(arena.view, arena.atom, scores, reply.draws, rng)
    return Concession(upper, CONFIDENCE)


def _summed(view: View, scores: Floats, tolerance: float) -> float:
    """The sum of the scores' own bounds. Those that add little get coarse lattices."""
    logs = Sketch(view).steepest(scores, np.zeros(len(scores))).log_bound
    coarseness = np.exp((logs.max(initial=-np.inf) - logs).clip(max=60) / 2)
    pairs = zip(scores, np.minimum(tolerance * coarseness, max(tolerance, 0.1)), strict=True)
    return math.fsum(positive_part(view, score, 0.0, own) for score, own in pairs)


def _widest_margin(arena: Arena) -> float:
    """What is conceded at most by an agent who always takes the same action."""
    lowest, highest = np.array([(s.lowest, s.highest) for s in arena.view.values()]).T
    ours = highest @ arena.family.best(highest, containing=arena.atom)
    return max(float(ours - lowest @ arena.family.best(lowest, without=arena.atom)), 0.0)


def reply_scores(whole: Arena, reply: ScoredReply) -> Floats:
    """1_A - y_A for each class of actions A. Refuses a reply that leaves any action unanswered."""
    arena = _named_arena(whole, reply)
    index = {name: i for i, name in enumerate(arena.view)}
    answers = {_mask(index, answer.part).tobytes(): answer for answer in reply.answers}
    cover = cover_of(arena, lambda part, _: part.tobytes() in answers)
    if cover is None or any(part.tobytes() not in answers for part in cover.parts):
        raise _refusal("Some action with the atom has no answer.")
    scores = np.zeros((len(cover.parts), len(whole.view)))
    columns = [i for i, name in enumerate(whole.view) if name in index]
    rivals = []
    for row, part in enumerate(cover.parts):
        odds, taken = _rivals(cover, row, index, answers[part.tobytes()])
        scores[row, columns] = odds @ (cover.actions[row] - taken.astype(np.float64))
        rivals.append(taken)
    if not arena.family.allows(np.vstack(rivals)):
        raise _refusal("An exchange does not lead to an allowed action.")
    scores[:, whole.atom] = 1.0  # exactly: every exchange drops it
    return scores


def _named_arena(arena: Arena, reply: ScoredReply) -> Arena:
    if not isinstance(arena.family, Quotas):
        return arena
    named = {name for answer in reply.answers for name in answer.part}
    named |= {name for answer in reply.answers for e in answer.exchanges for name in e.add}
    names = list(arena.view)
    atoms = [i for i in arena.group if names[i] in named]
    if len(atoms) <= arena.family.take:
        raise _refusal("It names too few atoms.")
    return arena.among(atoms)


def _rivals(
    cover: Cover, row: int, index: Mapping[str, int], answer: Answer
) -> tuple[Floats, Mask]:
    """The probability of each exchange, and what it makes of the class's own action."""
    action = cover.actions[row]
    drop = np.array([_mask(index, exchange.drop) for exchange in answer.exchanges])
    add = np.array([_mask(index, exchange.add) for exchange in answer.exchanges])
    odds = np.array([exchange.probability for exchange in answer.exchanges])
    if abs(odds.sum() - 1) > 1e-9:
        raise _refusal("An answer's probabilities do not sum to 1.")
    fixed = cover.kept[row] | ~action
    if (drop & fixed).any() or (add & action).any() or not drop[:, cover.arena.atom].all():
        raise _refusal("An exchange does not fit its part, or keeps the game's atom.")
    return odds / odds.sum(), action & ~drop | add


def _mask(index: Mapping[str, int], names: list[str]) -> Mask:
    mask = np.zeros(len(index), dtype=np.bool_)
    mask[positions(index, names, "agent")] = True
    return mask


def _refusal(problem: str) -> InputError:
    return InputError("agent", problem, "Use the reply as returned.")
