"""Short ways to write instances, whose atoms are named a, b, c and so on."""

from string import ascii_lowercase

from solvers.model.instance import Instance


def beta(alpha, beta):
    return {"kind": "beta", "alpha": alpha, "beta": beta}


def coin(*values):
    return {"kind": "discrete", "values": list(values), "weights": [1 / len(values)] * len(values)}


def top(k):
    return {"kind": "top_k", "k": k}


def sets(*actions):
    return {"kind": "explicit", "sets": [list(action) for action in actions]}


def groups(*members):
    return {"kind": "one_per_group", "groups": [list(group) for group in members]}


def paths(*edges):
    """Each edge is its tail and head, as two characters. Paths lead from s to t."""
    named = zip(ascii_lowercase, edges, strict=False)
    listed = [{"atom": atom, "tail": tail, "head": head} for atom, (tail, head) in named]
    return {"kind": "paths", "edges": listed, "source": "s", "sink": "t"}


def instance_of(*priors, actions=None):
    atoms = [{"name": n, "prior": p} for n, p in zip(ascii_lowercase, priors, strict=False)]
    return Instance(atoms=atoms, actions=actions or {"kind": "single"})


TWO = beta(3, 1), beta(1, 3)
THREE = beta(3, 2), beta(2, 2), beta(2, 3)
FOUR = beta(6, 2), beta(4, 3), beta(3, 4), beta(2, 4)
FIVE = beta(4, 2), beta(3, 2), beta(3, 3), beta(2, 3), beta(2, 4)
