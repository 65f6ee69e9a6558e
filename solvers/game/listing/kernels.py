"""The two inner loops of Newton's method. `newton.py` states the function that they work on."""

import numpy as np
from numba import njit

from solvers.types import Floats, Ints

FAST = {"contract", "reassoc", "nsz", "nnan"}
LEAST_PIVOT = 1e-13  # relative to the diagonal: below it, a direction depends on earlier ones


@njit(cache=True, error_model="numpy", fastmath=FAST)  # type: ignore[untyped-decorator]
def sweep(
    lines: Floats,
    masses: Floats,
    own: Floats,
    leads: Floats,
    width: float,
    slots: Ints,
    moments: Floats,
    drift: Floats,
    hessian: Floats,
    margins: Floats,
) -> tuple[float, float]:
    """Adds up the smoothed and the exact concession over the lines, and fills in the rest.

    lines (L, D) and masses (L,): the features and probability of each line of states.
    own (4, n + 1): the game atom's levels, their masses, and the masses and moments from each on.
    leads (D, K): the features' weights in each action's score.
    slots (K,): each action's block of `hessian`, or -1. Only the upper triangle is filled.
    moments (K, D + 1): E[features, then the atom's level; the action is recommended].
    drift (K, D): the derivative of `moments` in the width.
    margins (L,): how far a line's scores are from any tie.
    """
    features, actions = leads.shape
    levels = own.shape[1] - 1
    scores, shares = np.empty(actions), np.empty(actions)
    tied = np.empty(actions, dtype=np.int64)
    smooth = exact = 0.0
    for line in range(len(masses)):
        for a in range(actions):
            scores[a] = leads[features - 1, a]
        for i in range(features - 1):
            feature = lines[line, i]
            for a in range(actions):
                scores[a] += leads[i, a] * feature
        top = scores[0]
        for a in range(1, actions):
            top = max(top, scores[a])
        shortfall = -top - own[0, levels - 1]
        if shortfall >= width / 2:
            margins[line] = shortfall
            continue

        count, second = 0, -1e300
        for a in range(actions):
            if scores[a] >= top - width:
                tied[count], shares[count] = a, (scores[a] - top) / width
                count += 1
            else:
                second = max(second, scores[a])
        margin = (top - second) / 2 if count == 1 else 0.0
        floor, before = -1.0, 0
        while count > 1 and count != before:  # Michelot's projection onto the simplex
            total, before, count = -1.0, count, 0
            for t in range(before):
                total += shares[t]
            floor = total / before
            for t in range(before):
                if shares[t] > floor:
                    tied[count], shares[count] = tied[t], shares[t]
                    count += 1
        spread = 0.5
        for t in range(count):
            shares[t] -= floor
            spread -= shares[t] * shares[t] / 2
        value = top + width * (floor + 1 - spread)

        k, high = 0, levels
        while k < high:
            middle = (k + high) // 2
            if own[0, middle] + value > 0:
                high = middle
            else:
                k = middle + 1
        margins[line] = min(margin, -value - own[0, k - 1]) if k else margin
        if k == levels:
            continue
        margins[line] = min(margins[line], own[0, k] + value)
        chance = level = gain = surplus = band = 0.0
        while k < levels and own[0, k] + value < width:
            ramp = (own[0, k] + value) / width
            band += own[1, k]
            chance += own[1, k] * ramp
            level += own[1, k] * ramp * own[0, k]
            gain += own[1, k] * ramp * ramp * width / 2
            surplus += own[1, k] * max(own[0, k] + top, 0.0)
            k += 1
        fading = (spread * band - chance) / width
        chance += own[2, k]
        level += own[3, k]
        mass = masses[line]
        smooth += mass * (gain + own[3, k] + (value - width / 2) * own[2, k])
        exact += mass * (surplus + own[3, k] + top * own[2, k])

        for t in range(count):
            a, weight = tied[t], mass * chance * shares[t]
            moments[a, features] += mass * level * shares[t]
            for i in range(features):
                moments[a, i] += weight * lines[line, i]
        if count == 1 and band == 0:
            continue
        for t in range(count):
            a = tied[t]
            change = mass * (fading * shares[t] - chance * (shares[t] - 1 / count) / width)
            for i in range(features):
                drift[a, i] += change * lines[line, i]
            for u in range(t, count if slots[a] >= 0 else 0):
                if slots[tied[u]] >= 0:
                    bend = band * shares[t] * shares[u] + chance * ((t == u) - 1 / count)
                    bend *= mass / width
                    row, column = slots[a] * features, slots[tied[u]] * features
                    for i in range(features):
                        scaled, block = bend * lines[line, i], hessian[row + i, column:]
                        for m in range(features):
                            block[m] += scaled * lines[line, m]
    return smooth, exact


@njit(cache=True, error_model="numpy", fastmath=FAST)  # type: ignore[untyped-decorator]
def descend(
    hessian: Floats, slope: Floats, rivals: Floats, support: Ints, weights: Floats, cycles: int
) -> None:
    """Lowers slope · Δ + Δ · hessian · Δ / 2, where Δ is the change in each action's reply.

    A reply is a mixture of `rivals` (R, D), held in a row of `support` and `weights` (W, C).
    These and `slope` (W · D,) are updated. A slot with weight at the start keeps its rival.
    Each cycle lets in one rival for each action and minimises over the rivals that are in.
    """
    actions, room = weights.shape
    features = rivals.shape[1]
    taken = weights > 0
    owner, slot = np.empty(actions * room, dtype=np.int64), np.empty(actions * room, dtype=np.int64)
    base = np.empty(actions, dtype=np.int64)
    for cycle in range(cycles):
        size = entered = 0
        for a in range(actions):
            least_in, least, best, spare, base[a] = 1e300, 1e300, 0, -1, 0
            for r in range(len(rivals)):
                price = 0.0
                for i in range(features):
                    price += slope[a * features + i] * rivals[r, i]
                if price < least:
                    least, best = price, r
            for c in range(room):
                if weights[a, c] > weights[a, base[a]]:
                    base[a] = c
                if weights[a, c] > 0:
                    price = 0.0
                    for i in range(features):
                        price += slope[a * features + i] * rivals[support[a, c], i]
                    least_in = min(least_in, price)
                free = spare < 0 and weights[a, c] == 0 and not taken[a, c]
                if free or (support[a, c] == best and (taken[a, c] or weights[a, c] > 0)):
                    spare = c
            if spare >= 0 and weights[a, spare] == 0 and least < least_in - 1e-13 * abs(least):
                support[a, spare] = best
                entered += 1
            else:
                spare = -1
            for c in range(room):
                if c != base[a] and (weights[a, c] > 0 or c == spare):
                    owner[size], slot[size] = a, c
                    size += 1
        if size == 0 or (cycle and not entered):
            return

        # Direction p moves weight from its action's base rival to another.
        edges, pushed = np.empty((size, features)), np.zeros((size, len(slope)))
        for p in range(size):
            a = owner[p]
            for i in range(features):
                edge = rivals[support[a, slot[p]], i] - rivals[support[a, base[a]], i]
                edges[p, i] = edge
                if edge != 0:
                    for m in range(len(slope)):
                        pushed[p, m] += edge * hessian[a * features + i, m]
        factor, inverse, step = np.empty((size, size)), np.empty(size), np.empty(size)
        for p in range(size):  # Cholesky, with the descent direction in whitened coordinates
            diagonal = pull = 0.0
            for q in range(p + 1):
                entry = 0.0
                for i in range(features):
                    entry += pushed[p, owner[q] * features + i] * edges[q, i]
                diagonal = entry
                for m in range(q):
                    entry -= factor[p, m] * factor[q, m]
                if q == p:
                    inverse[p] = 1 / np.sqrt(entry) if entry > LEAST_PIVOT * diagonal else 0.0
                factor[p, q] = entry * inverse[q]
            for i in range(features):
                pull -= slope[owner[p] * features + i] * edges[p, i]
            for m in range(p):
                pull -= factor[p, m] * step[m]
            step[p] = pull * inverse[p]

        # Walk until a weight reaches 0, project that wall out of the step, and walk on.
        walls, move, moved = np.empty((size, size)), np.empty(size), np.zeros(size)
        closed, outflow = np.zeros((actions, room)), np.empty(actions)
        for wall in range(size):
            for p in range(size):
                move[p] = step[p]
            for a in range(actions):
                outflow[a] = 0.0
            for p in range(size - 1, -1, -1):
                move[p] *= inverse[p]
                amount = move[p]
                for m in range(p):
                    move[m] -= factor[p, m] * amount
                outflow[owner[p]] += amount
            reach, stop, stop_slot = 1.0, -1, 0
            for p in range(size):
                a = owner[p]
                if not closed[a, slot[p]] and -move[p] * reach > weights[a, slot[p]]:
                    reach, stop, stop_slot = weights[a, slot[p]] / -move[p], a, slot[p]
                if not closed[a, base[a]] and outflow[a] * reach > weights[a, base[a]]:
                    reach, stop, stop_slot = weights[a, base[a]] / outflow[a], a, base[a]
            for p in range(size):
                moved[p] += reach * move[p]
                weights[owner[p], slot[p]] = max(weights[owner[p], slot[p]] + reach * move[p], 0.0)
            for a in range(actions):
                weights[a, base[a]] = max(weights[a, base[a]] - reach * outflow[a], 0.0)
            if stop < 0:
                break
            closed[stop, stop_slot] = 1.0
            normal = walls[wall]
            for p in range(size):
                entry = 1.0 * (owner[p] == stop and stop_slot in (slot[p], base[stop]))
                for m in range(p):
                    entry -= factor[p, m] * normal[m]
                normal[p] = entry * inverse[p]
            for earlier in range(wall):
                _remove(normal, walls[earlier])
            for p in range(size):
                step[p] *= 1 - reach
            _remove(step, normal)
        for a in range(actions):
            for c in range(room):
                weights[a, c] *= 1 - closed[a, c]
        for p in range(size):
            for m in range(len(slope)):
                slope[m] += moved[p] * pushed[p, m]


@njit(cache=True, error_model="numpy", fastmath=FAST)  # type: ignore[untyped-decorator]
def _remove(vector: Floats, direction: Floats) -> None:
    """Takes from `vector` its part along `direction`."""
    along, length = 0.0, 1e-300
    for p in range(len(vector)):
        along += vector[p] * direction[p]
        length += direction[p] * direction[p]
    for p in range(len(vector)):
        vector[p] -= along / length * direction[p]
