"""Replies when there are few atoms: a free weight for each pair of actions, summed on a grid."""

import numpy as np

from solvers.schedule.replies import tails
from solvers.schedule.replies.tails import Spread
from solvers.types import Floats, Mask

MOST_ATOMS = 7
DRAWS = 6000
STEPS = 120
WORK = 16_000_000  # grid states times actions with the atom


def best_ratio(spreads: list[Spread], actions: Mask, atom: int, slack: float) -> float:
    """A certified ratio. The alternatives to an action may hold the atom too."""
    swaps = actions[actions[:, atom], None].astype(np.float64) - actions
    swaps = np.concatenate([swaps, slack * swaps.any(axis=2, keepdims=True)], axis=2)
    return certify(spreads, _climb(spreads, swaps, np.where(actions[:, atom], -1.5, 0.0)))


def _climb(spreads: list[Spread], swaps: Floats, start: Floats) -> Floats:
    """Adam's steps on the logarithms of the weights, for a sampled ratio. Returns the forms."""
    rng, rates, odds = np.random.default_rng(0), np.ones((len(spreads) + 1, DRAWS)), np.ones(DRAWS)
    for row, spread in zip(rates, spreads, strict=False):
        law = _flattened(spread, 0.5)
        node = np.searchsorted(np.cumsum(law), (rng.permutation(DRAWS) + 0.5) / DRAWS)
        row[:], odds = spread.nodes[node], odds * spread.mass[node] / law[node]
    logs = np.tile(start, (len(swaps), 1))
    drift, power = np.zeros((2, *logs.shape))
    for step in range(1, STEPS + 1):
        values = np.einsum("ab,abi->ai", np.exp(logs), swaps) @ rates
        top = values.max(axis=0)
        loss, gain = odds @ np.maximum(-top, 0), odds @ np.maximum(top, 0)
        if min(loss, gain) <= 0:
            break
        pull = ((values == top) * (odds / np.where(top > 0, -gain, -loss))) @ rates.T
        slope = np.exp(logs) * np.einsum("abi,ai->ab", swaps, pull)
        drift, power = 0.7 * drift + 0.3 * slope, 0.9 * power + 0.1 * slope**2
        logs += 0.4 * (1 - step / STEPS) * drift / (np.sqrt(power) + 1e-12)
    return np.asarray(np.einsum("ab,abi->ai", np.exp(logs - logs.max()), swaps))


def _flattened(spread: Spread, power: float) -> Floats:
    """Masses in proportion to a power of the density."""
    widths = np.gradient(spread.nodes) if spread.continuous else 1.0
    masses = spread.mass**power * widths ** (1 - power)
    return np.asarray(masses / masses.sum())


def _coarse(spread: Spread, size: int) -> tuple[Floats, Floats]:
    """A further spread that keeps the mean, onto at most `size` of the nodes."""
    if len(spread.nodes) <= size:
        return spread.nodes, spread.mass
    inner = np.searchsorted(np.cumsum(_flattened(spread, 0.4)), np.arange(1, size - 1) / (size - 1))
    nodes = np.unique(spread.nodes[[0, *inner, -1]])
    hats = [np.interp(spread.nodes, nodes, unit) for unit in np.eye(len(nodes))]
    return nodes, np.array(hats) @ spread.mass


def certify(spreads: list[Spread], forms: Floats) -> float:
    """At most max(1, E[G₋] / E[G₊]) for G = max(forms · (rates, 1))."""
    size = int((WORK / len(forms)) ** (1 / len(spreads)))
    (outer, chances), *others = (_coarse(spread, min(size, 60)) for spread in spreads)
    values, mass = forms[:, -1:], np.ones(1)
    for column, (nodes, masses) in zip(forms.T[1:], others, strict=False):
        values = (values[:, None] + np.outer(column, nodes)[:, :, None]).reshape(len(forms), -1)
        mass = np.outer(masses, mass).ravel()
    mean = gain = 0.0
    for rate, chance in zip(outer, chances, strict=True):
        top = (values + rate * forms[:, :1]).max(axis=0)
        mean, gain = mean + chance * (mass @ top), gain + chance * (mass @ np.maximum(top, 0))
    reach = float(np.abs(forms).sum(axis=1).max())
    return tails.ratio(mean, gain, reach * sum(spread.lost for spread in spreads))
