"""A Newton step: a quadratic program over one mixture of rivals for each action.

A mixture is a row of `support` (rivals) and of `weights`. Its heaviest slot is its base, and a
move takes weight from the base to another slot. `moves` holds each one's action, slot and base.
"""

import numpy as np

from solvers.game.listing.compiled import compiled
from solvers.types import Floats, Ints, Mask

CYCLES = 4
LEAST_PIVOT = 1e-13  # relative to the diagonal: below it, a move depends on earlier ones
ACTION, SLOT, BASE = range(3)


@compiled
def descend(
    hessian: Floats, damping: Floats, slope: Floats, rivals: Floats, support: Ints, weights: Floats
) -> None:
    """Lowers slope · Δ + Δ · H · Δ / 2, where Δ is the change in the mixtures of `rivals`.

    `hessian` (W, W, D, D) holds H's symmetric blocks for each pair of actions, the lower index
    first, and `damping` (W, D, D) is added to those on the diagonal.
    Each cycle lets in one rival for each action, and minimises over those that are in. `slope`,
    `support` and `weights` are updated. A slot with weight at the start keeps its rival.
    """
    features, taken = rivals.shape[1], np.empty(weights.shape, dtype=np.bool_)
    for action in range(len(weights)):
        for slot in range(weights.shape[1]):
            taken[action, slot] = weights[action, slot] > 0
    moves = np.empty((3, weights.size), dtype=np.int64)
    for cycle in range(CYCLES):
        count, entered = _admit(slope, rivals, support, weights, taken, moves)
        if count == 0 or (cycle and not entered):
            return
        edges, pushed = np.empty((count, features)), np.zeros((count, len(slope)))
        for p in range(count):
            action = moves[ACTION, p]
            to, base = support[action, moves[SLOT, p]], support[action, moves[BASE, p]]
            for i in range(features):
                edges[p, i] = edge = rivals[to, i] - rivals[base, i]
                if edge != 0:
                    _push(hessian, damping, action, i, edge, pushed[p])
        factor, pull = np.empty((count, count)), np.zeros(count)
        for p in range(count):
            for i in range(features):
                pull[p] -= slope[moves[ACTION, p] * features + i] * edges[p, i]
            for q in range(p + 1):
                entry, start = 0.0, moves[ACTION, q] * features
                for i in range(features):
                    entry += pushed[p, start + i] * edges[q, i]
                factor[p, q] = entry
        _factorise(factor)
        moved = _walk(factor, pull, moves, weights)
        for p in range(count):
            for m in range(len(slope)):
                slope[m] += moved[p] * pushed[p, m]


@compiled
def _push(hessian: Floats, damping: Floats, action: int, i: int, edge: float, row: Floats) -> None:
    """Adds `edge` times the row of H for this action's feature i."""
    features = damping.shape[1]
    for other in range(len(hessian)):
        low, high = np.uint64(min(action, other)), np.uint64(max(action, other))
        for m in range(features):
            row[np.uint64(other * features + m)] += edge * hessian[low, high, i, m]
    for m in range(features):
        row[action * features + m] += edge * damping[action, i, m]


@compiled
def _admit(
    slope: Floats, rivals: Floats, support: Ints, weights: Floats, taken: Mask, moves: Ints
) -> tuple[int, int]:
    """Gives a slot to each action's best rival. Returns how many moves, and how many are new."""
    features, prices = rivals.shape[1], np.empty(len(rivals))
    count = entered = 0
    for action in range(len(weights)):
        best, base, spare, least_in = 0, 0, -1, 1e300
        for rival in range(len(rivals)):
            price = 0.0
            for i in range(features):
                price += slope[action * features + i] * rivals[rival, i]
            prices[rival] = price
            best = rival if price < prices[best] else best
        for slot in range(weights.shape[1]):
            weight = weights[action, slot]
            if weight > 0:
                least_in = min(least_in, prices[support[action, slot]])
                base = slot if weight > weights[action, base] else base
            elif support[action, slot] == best if taken[action, slot] else spare < 0:
                spare = slot
        if spare >= 0 and prices[best] < least_in - 1e-13 * abs(least_in):
            support[action, spare] = best
            entered += 1
        else:
            spare = -1
        for slot in range(weights.shape[1]):
            if slot != base and (weights[action, slot] > 0 or slot == spare):
                moves[ACTION, count], moves[SLOT, count], moves[BASE, count] = action, slot, base
                count += 1
    return count, entered


@compiled
def _factorise(matrix: Floats) -> None:
    """Cholesky's factor in place, with reciprocals on the diagonal, and 0 for a dependent row."""
    for p in range(len(matrix)):
        diagonal = matrix[p, p]
        for q in range(p + 1):
            entry = matrix[p, q]
            for m in range(q):
                entry -= matrix[p, m] * matrix[q, m]
            if q < p:
                matrix[p, q] = entry * matrix[q, q]
            else:
                matrix[p, p] = 1 / np.sqrt(entry) if entry > LEAST_PIVOT * diagonal else 0.0


@compiled
def _walk(factor: Floats, pull: Floats, moves: Ints, weights: Floats) -> Floats:
    """Heads for the minimum. When a weight reaches 0, projects that wall out and walks on."""
    count = len(pull)
    walls, step, moved = np.empty((count, count)), np.empty(count), np.zeros(count)
    rates, closed = np.zeros(weights.shape), np.zeros(weights.shape)
    _whiten(factor, pull)
    for wall in range(count):
        _colour(factor, pull, step)
        for p in range(count):
            rates[moves[ACTION, p], moves[BASE, p]] = 0.0
        for p in range(count):
            rates[moves[ACTION, p], moves[SLOT, p]] = step[p]
            rates[moves[ACTION, p], moves[BASE, p]] -= step[p]
        reach, stop, stop_slot = 1.0, -1, -1
        for p in range(count):
            for end in range(SLOT, BASE + 1):
                action, slot = moves[ACTION, p], moves[end, p]
                left = max(weights[action, slot], 0.0)
                if not closed[action, slot] and -rates[action, slot] * reach > left:
                    reach, stop, stop_slot = left / -rates[action, slot], action, slot
        for p in range(count):
            weights[moves[ACTION, p], moves[SLOT, p]] += reach * step[p]
            weights[moves[ACTION, p], moves[BASE, p]] -= reach * step[p]
            moved[p] += reach * step[p]
            pull[p] *= 1 - reach
            touches = moves[SLOT, p] == stop_slot or moves[BASE, p] == stop_slot
            walls[wall, p] = moves[ACTION, p] == stop and touches
        if stop < 0:
            break
        closed[stop, stop_slot] = 1.0
        _whiten(factor, walls[wall])
        for earlier in range(wall):
            _remove(walls[wall], walls[earlier])
        _remove(pull, walls[wall])
    for action in range(len(weights)):
        for slot in range(weights.shape[1]):
            weights[action, slot] = max(weights[action, slot], 0.0) * (1 - closed[action, slot])
    return moved


@compiled
def _whiten(factor: Floats, vector: Floats) -> None:
    """Solves factor · x = vector in place."""
    for p in range(len(vector)):
        entry = vector[p]
        for m in range(p):
            entry -= factor[p, m] * vector[m]
        vector[p] = entry * factor[p, p]


@compiled
def _colour(factor: Floats, vector: Floats, solution: Floats) -> None:
    """Solves factorᵀ · solution = vector."""
    for p in range(len(vector)):
        solution[p] = vector[p]
    for p in range(len(vector) - 1, -1, -1):
        solution[p] = entry = solution[p] * factor[p, p]
        for m in range(p):
            solution[m] -= factor[p, m] * entry


@compiled
def _remove(vector: Floats, direction: Floats) -> None:
    """Takes from `vector` its part along `direction`."""
    along, length = 0.0, 1e-300
    for p in range(len(vector)):
        along += vector[p] * direction[p]
        length += direction[p] * direction[p]
    for p in range(len(vector)):
        vector[p] -= along / length * direction[p]
