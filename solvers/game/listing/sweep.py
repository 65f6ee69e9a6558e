"""One pass over the states: the smoothed concession of `newton.py`, and its derivatives."""

import numpy as np

from solvers.game.listing.compiled import compiled
from solvers.types import Floats, Ints

BATCH = 256  # lines that are scored together, in vector registers
FEW_LEVELS = 64  # counting this many is quicker than a search
LEVEL, MASS, TAIL_MASS, TAIL_MOMENT = range(4)  # the rows of `pivot`


@compiled
def sweep(
    features: Floats,
    masses: Floats,
    pivot: Floats,
    leads: Floats,
    width: float,
    slots: Ints,
    moments: Floats,
    drift: Floats,
    hessian: Floats,
) -> tuple[float, float]:
    """Returns the smoothed and the exact concession, and adds to the last three arrays.

    features (D, L), masses (L,): those of each line of states.
    pivot (4, n + 1): the game atom's levels, their masses, and the masses and moments from each on.
    leads (K, D): the weights of the features in each action's score.
    slots (K,): each action's place in `hessian`, or -1.
    moments (K, D + 1): E[features, then the pivot's level; the action is recommended].
    drift (K, D): the derivative of `moments` in the width.
    hessian (W, W, D · D): blocks on and above the diagonal.
    """
    actions, size = leads.shape
    levels, steep = pivot.shape[1] - 1, 1 / width
    scores, ranks = np.empty((actions, BATCH)), np.empty((4, BATCH))
    tied, shares = np.empty(actions, dtype=np.uint64), np.empty(actions)
    line, outer = np.empty(size), np.empty(size * size)
    smooth = exact = 0.0
    for start in range(0, len(masses), BATCH):
        batch = min(BATCH, len(masses) - start)
        _rank(features, start, batch, leads, pivot, scores, ranks)
        for b in range(batch):
            top, count, spread = ranks[0, b], 1, 0.0
            if top + pivot[LEVEL, levels - 1] + width / 2 <= 0:
                continue
            value, first = top, np.uint64(ranks[3, b])
            tied[0], shares[0] = ranks[2, b], 1.0
            if ranks[1, b] >= top - width:
                count, floor, spread = _share(scores, b, top, steep, tied, shares)
                value += width * (floor + 1 - spread)
                while first > 0 and pivot[LEVEL, first - np.uint64(1)] + value > 0:
                    first -= np.uint64(1)

            chance = level = band = gain = surplus = 0.0  # first over the levels on the ramp
            while first < levels and pivot[LEVEL, first] + value < width:
                own, mass = pivot[LEVEL, first], pivot[MASS, first]
                ramp = (own + value) * steep
                band += mass
                chance += mass * ramp
                level += mass * ramp * own
                gain += mass * ramp * ramp * width / 2
                surplus += mass * max(own + top, 0.0)
                first += np.uint64(1)
            fading, at = spread * band - chance, np.uint64(start + b)
            sure, beyond, mass = pivot[TAIL_MASS, first], pivot[TAIL_MOMENT, first], masses[at]
            chance, level = chance + sure, level + beyond
            smooth += mass * (gain + beyond + (value - width / 2) * sure)
            exact += mass * (surplus + beyond + top * sure)
            for t in range(count):
                action, weight = tied[t], mass * shares[t]
                moments[action, size] += weight * level
                for i in range(size):
                    moments[action, i] += weight * chance * features[i, at]
            if chance == 0 or (count == 1 and band == 0):
                continue

            for i in range(size):
                line[i] = features[i, at]
            for i in range(size):
                for m in range(size):
                    outer[np.uint64(i * size + m)] = line[i] * line[m]
            for t in range(count):
                action, even = tied[t], 1 / count
                change = mass * steep * (fading * shares[t] - chance * (shares[t] - even))
                for i in range(size):
                    drift[action, i] += change * line[i]
                for u in range(t, count if slots[action] >= 0 else 0):
                    if slots[tied[u]] >= 0:
                        row, column = np.uint64(slots[action]), np.uint64(slots[tied[u]])
                        bend = band * shares[t] * shares[u] + chance * ((t == u) - even)
                        for i in range(size * size):
                            hessian[row, column, i] += mass * steep * bend * outer[i]
    return smooth, exact


@compiled
def _rank(
    features: Floats,
    start: int,
    batch: int,
    leads: Floats,
    pivot: Floats,
    scores: Floats,
    ranks: Floats,
) -> None:
    """Scores a batch of lines. The rows of `ranks` become the best score, the second best, the
    best action, and the first of the pivot's levels at which that action is ahead."""
    top, second, best, first = ranks[0], ranks[1], ranks[2], ranks[3]
    for b in range(batch):
        top[b], second[b], best[b], first[b] = -1e300, -1e300, 0.0, 0.0
    for action in range(len(leads)):
        score = scores[action]
        for b in range(batch):
            score[b] = 0.0
        for i in range(len(features)):
            weight, feature = leads[action, i], features[i, start:]
            for b in range(batch if weight != 0 else 0):
                score[b] += weight * feature[b]
        for b in range(batch):
            second[b] = max(second[b], min(top[b], score[b]))
            best[b] = action if score[b] > top[b] else best[b]
            top[b] = max(top[b], score[b])
    levels = pivot.shape[1] - 1
    if levels <= FEW_LEVELS:
        for k in range(levels):
            level = pivot[LEVEL, k]
            for b in range(batch):
                first[b] += level + top[b] <= 0
        return
    while levels:  # a binary search, with all lines in step
        step = (levels + 1) // 2
        for b in range(batch):
            first[b] += step * (pivot[LEVEL, np.uint64(first[b] + step - 1)] + top[b] <= 0)
        levels -= step


@compiled
def _share(
    scores: Floats, line: int, top: float, steep: float, tied: np.ndarray, shares: Floats
) -> tuple[int, float, float]:
    """Projects a line's scores onto the simplex, by Michelot's method.

    Returns how many actions get a share, the level cut off, and (1 − ‖shares‖²) / 2.
    """
    count = 0
    for action in range(len(scores)):
        behind = (scores[action, np.uint64(line)] - top) * steep
        tied[np.uint64(count)], shares[np.uint64(count)] = action, behind
        count += behind > -1
    floor, before = -1.0, 0
    while count != before:
        total, before, count = -1.0, count, 0
        for t in range(before):
            total += shares[t]
        floor = total / before
        for t in range(before):
            behind = shares[t]
            tied[np.uint64(count)], shares[np.uint64(count)] = tied[t], behind
            count += behind > floor
    spread = 0.5
    for t in range(count):
        shares[t] -= floor
        spread -= shares[t] * shares[t] / 2
    return count, floor, spread
