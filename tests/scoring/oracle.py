"""Seeded small games, and their values by listing every state."""

import itertools

import numpy as np
from scipy.optimize import linprog

from solvers.model.instance import Instance

FAMILIES = ["single", "top_k", "explicit", "one_per_group", "paths"]


def beta(alpha, beta):
    return {"kind": "beta", "alpha": float(alpha), "beta": float(beta)}


def make(priors, actions=None):
    atoms = [{"name": f"a{i}", "prior": prior} for i, prior in enumerate(priors)]
    return Instance.model_validate({"atoms": atoms, "actions": actions or {"kind": "single"}})


def see(instance, samples):
    return instance.view(dict.fromkeys(instance.names, samples))


def random_prior(rng):
    if rng.random() < 0.25:
        values = rng.choice(11, size=3, replace=False) / 10
        return {"kind": "discrete", "values": values.tolist(), "weights": [0.5, 0.25, 0.25]}
    return beta(*rng.integers(1, 5, size=2))


def random_instance(rng, kind, size=5):
    names = [f"a{i}" for i in range(size)]
    actions = {"kind": kind}
    if kind == "top_k":
        actions["k"] = int(rng.integers(2, 4))
    if kind == "explicit":
        sets = {tuple(sorted(rng.choice(names, size=2, replace=False).tolist())) for _ in range(9)}
        actions["sets"] = [list(pair) for pair in sorted(sets)] + [[name] for name in names]
    if kind == "one_per_group":
        actions["groups"] = [names[::2], names[1::2]]
    if kind == "paths":
        ends = itertools.cycle(["su", "sv", "uv", "ut", "vt"])
        edges = [{"atom": n, "tail": e[0], "head": e[1]} for n, e in zip(names, ends, strict=False)]
        actions |= {"edges": edges, "source": "s", "sink": "t"}
    return make([random_prior(rng) for _ in names], actions)


def states(view):
    """The probability and the posterior means of every state."""
    masses = np.array(list(itertools.product(*(signal.mass for signal in view.values()))))
    means = np.array(list(itertools.product(*(signal.mean for signal in view.values()))))
    return masses.prod(axis=1), means


def exact_value(view, family, atom, *, actions=None, slack=0.0, debt=None):
    """The game's value as a linear program with a column for each state and action."""
    mass, means = states(view)
    listed = family.listed.astype(float)
    actions = listed[listed[:, atom] > 0] if actions is None else np.array(actions, dtype=float)
    rivals = listed[listed[:, atom] == 0]
    count, rows = len(actions), []
    for a, action in enumerate(actions):
        costs = np.ones(len(rivals))
        if debt is not None and ((rivals - action) @ debt - slack).max() > 0:
            costs = np.maximum((rivals - action) @ debt - slack, 0)
        margins = ((action - rivals) @ means.T + slack) * mass
        unit = np.eye(count)[a]
        rows.append(np.hstack([np.outer(costs, unit), -np.kron(unit, margins)]))
    shares = np.hstack([np.zeros((len(mass), count)), np.tile(np.eye(len(mass)), count)])
    limits = np.concatenate([np.zeros(count * len(rivals)), np.ones(len(mass))])
    gains = np.concatenate([np.ones(count), np.zeros(count * len(mass))])
    return -linprog(-gains, np.vstack([1e4 * np.vstack(rows), shares]), limits).fun
