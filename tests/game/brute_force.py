"""Both bounds of a result, recomputed state by state from `decide` and the listed actions."""

import itertools
import math

import numpy as np

from solvers.budget import Budget
from solvers.game.decide import DecideRequest, decide
from solvers.model.priors import BetaPrior


def count_law(prior, samples):
    """P[k successes] and E[rate; k successes], from the textbook formulas."""
    rows = []
    for k in range(samples + 1):
        if isinstance(prior, BetaPrior):
            a, b = prior.alpha + k, prior.beta + samples - k
            mass = math.exp(log_beta(a, b) - log_beta(prior.alpha, prior.beta))
            row = [mass, mass * a / (a + b)]
        else:
            rates, weights = np.array(prior.values), np.array(prior.weights)
            joint = weights * rates**k * (1 - rates) ** (samples - k)
            row = [joint.sum(), joint @ rates]
        rows.append(math.comb(samples, k) * np.array(row))
    return np.array(rows)


def log_beta(a, b):
    return math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)


def states(instance, samples):
    """The counts, probability and posterior means of each possible state."""
    laws = [count_law(atom.prior, samples[atom.name]) for atom in instance.atoms]
    counts = np.array(list(itertools.product(*(np.flatnonzero(law[:, 0]) for law in laws))))
    rows = np.stack([law[counts[:, i]] for i, law in enumerate(laws)], axis=1)
    return counts, rows[:, :, 0].prod(axis=1), rows[:, :, 1] / rows[:, :, 0]


def moments(instance, policy, samples):
    counts, masses, means = states(instance, samples)
    entries = [dict(zip(instance.names, row, strict=True)) for row in counts.tolist()]
    decisions = decide(DecideRequest(policy=policy, successes=entries), Budget()).decisions
    totals = {}
    for decision, mass, mean in zip(decisions, masses, means, strict=True):
        assert sum(part.probability for part in decision.recommendations) <= 1 + 1e-12
        for part in decision.recommendations:
            key = tuple(part.action)
            totals[key] = totals.get(key, 0) + part.probability * mass * mean
    return totals


def lower_bound(instance, result):
    actions = instance.family.listed
    rivals = actions[~actions[:, instance.index[result.atom]]]
    totals = moments(instance, result.policy, result.samples_by_atom)
    return sum(((1.0 * instance.mask(a) - rivals) @ m).min() for a, m in totals.items())


def upper_bound(instance, result):
    """Over every action with the atom. One that is not listed borrows an answer."""
    _, masses, means = states(instance, result.samples_by_atom)
    varies = np.ptp(means, axis=0) > 1e-12
    actions = instance.family.listed
    best = np.zeros(len(masses))
    for action in actions[actions[:, instance.index[result.atom]]]:
        answers = [
            a for a in result.agent.answers if (instance.mask(a.action) == action)[varies].all()
        ]
        reply = sum(part.probability * instance.mask(part.action) for part in answers[0].rivals)
        best = np.maximum(best, means @ (action - reply))
    return masses @ best
