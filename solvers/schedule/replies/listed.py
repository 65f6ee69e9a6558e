"""Replies for a family whose actions with atom j can be listed.

Each such action A gets its own reply, and so a linear form L_A of the rates. G is their
maximum, and (G − c)₊ ≤ Σ (L_A − c)₊ bounds both of its moments.
"""

import math
from dataclasses import dataclass

import numpy as np

from solvers.model.families import Family
from solvers.schedule.replies import tails
from solvers.schedule.replies.tails import Spread
from solvers.types import Floats, Mask

STEPS = 40
INVERTED = 12  # the forms that matter most get the sharp bound, and the rest Chernoff's


@dataclass(frozen=True, slots=True)
class Forms:
    """L_A = ⟨weights, rates⟩ + shift, scaled so that a tilt of 1 suits it."""

    weights: Floats
    shifts: Floats
    scores: Floats  # about how many deviations each mean lies below 0


def forms(spreads: list[Spread], family: Family, atom: int, actions: Mask, slack: float) -> Forms:
    """Frank-Wolfe steps on each reply, towards the highest score."""
    means = np.array([spread.mean for spread in spreads])
    variances = np.array([spread.deviation**2 for spread in spreads])
    leads: Floats = actions - family.best(means, without=atom).astype(np.float64)
    shares = np.append(0, np.geomspace(0.004, 1, 24))[:, None]
    for _ in range(STEPS):
        mean, variance = leads @ means + slack, leads**2 @ variances
        tilted = means + np.maximum(-mean / variance, 0)[:, None] * variances * leads
        move: Floats = actions - leads - family.best(tilted, without=atom)
        spread = variance + shares * (
            2 * (leads * move) @ variances + shares * (move**2 @ variances)
        )
        scores = -(mean + shares * (move @ means)) / np.sqrt(np.maximum(spread, 1e-300))
        leads += shares[scores.argmax(axis=0)] * move
    leads = np.unique(leads, axis=0)
    deviations = np.sqrt(leads**2 @ variances)
    scores = -(leads @ means + slack) / deviations
    scales = (np.maximum(scores, 0) + 1 / (1 + np.maximum(scores, 0))) / deviations
    return Forms(leads * scales[:, None], slack * scales, scores)


def _log_chernoff(spreads: list[Spread], forms: Forms, tilts: Floats) -> Floats:
    """At least log E[exp(tilt · L_A)], by form and tilt: chords lie above a convex function."""
    logs = np.outer(forms.shifts, tilts)
    for spread, column in zip(spreads, forms.weights.T, strict=True):
        if column.any():
            scaled = np.outer(column, tilts)
            ends = np.arcsinh(np.array([scaled.min(), scaled.max()]) * spread.deviation)
            knots = np.union1d(np.sinh(np.linspace(ends[0] - 0.01, ends[1] + 0.01, 120)), 0)
            knots /= spread.deviation
            logs += np.interp(scaled, knots, spread.tilted(knots)[1])
    return logs


def certify(spreads: list[Spread], forms: Forms) -> float:
    """At most max(1, E[G₋] / E[G₊])."""
    tilts = np.geomspace(0.02, 8, 40)
    logs = _log_chernoff(spreads, forms, tilts)

    def excess(level: float) -> float:
        """At least Σ E[(L_A − level)₊]."""
        crude = logs - tilts * level - np.log(math.e * tilts)
        gains = np.exp(np.minimum(crude.min(axis=1), 100))
        for row in np.argsort(-gains)[:INVERTED]:
            if gains[row] > 1e-3 * gains.max():
                shift, tilt = forms.shifts[row] - level, tilts[crude[row].argmin()]
                sharp = tails.linear_gain(spreads, forms.weights[row], shift, tilt)
                gains[row] = min(gains[row], sharp)
        return float(gains.sum())

    means = forms.weights @ [spread.mean for spread in spreads] + forms.shifts
    mean = float(means[0])
    if len(means) > 1:
        deviations = np.sqrt(forms.weights**2 @ [spread.deviation**2 for spread in spreads])
        levels = np.linspace((means - 3 * deviations).max(), 0, 60)
        beyond = (1 - np.tanh(0.85 * (levels[:, None] - means) / deviations)) / 2
        level = float(levels[np.abs(beyond.sum(axis=1) - 1).argmin()])  # one form above, on average
        mean = level + excess(level)
    reach = float((np.abs(forms.weights).sum(axis=1) + forms.shifts).max())
    return tails.ratio(mean, excess(0.0), 2 * reach * sum(spread.lost for spread in spreads))
