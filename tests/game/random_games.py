"""Seeded small games of every family and prior."""

import itertools

import numpy as np

from solvers.game.records import GameRequest
from solvers.model.instance import Instance

FAMILIES = ["single", "top_k", "explicit", "one_per_group", "paths"]
ROADS = [("s", "u"), ("u", "t"), ("s", "v"), ("v", "t"), ("u", "v"), ("s", "t")]


def beta(alpha, beta):
    return {"kind": "beta", "alpha": alpha, "beta": beta}


def discrete(values, weights):
    return {"kind": "discrete", "values": values, "weights": weights}


def instance(priors, **actions):
    atoms = [{"name": chr(97 + i), "prior": prior} for i, prior in enumerate(priors)]
    return Instance.model_validate({"atoms": atoms, "actions": actions or {"kind": "single"}})


def random_prior(rng):
    kind = rng.random()
    if kind < 0.4:
        return beta(*np.exp(rng.uniform(-1, 2.5, 2)).tolist())
    if kind < 0.7:  # ties are common among these
        return beta(*rng.integers(1, 3, 2).tolist())
    values = rng.choice(11, rng.integers(1, 4), replace=False) / 10
    return discrete(values.tolist(), rng.dirichlet(np.ones(len(values))).tolist())


def random_actions(rng, family, names):
    if family == "top_k":
        return {"k": int(rng.integers(2, len(names)))}
    if family == "one_per_group":
        return {"groups": [names[: len(names) // 2], names[len(names) // 2 :]]}
    if family == "paths":
        roads = zip(names, itertools.cycle(ROADS), strict=False)
        edges = [{"atom": name, "tail": tail, "head": head} for name, (tail, head) in roads]
        return {"edges": edges, "source": "s", "sink": "t"}
    if family == "explicit":
        sets = {
            tuple(sorted(rng.choice(names, rng.integers(1, 4), replace=False))) for _ in range(9)
        }
        sets |= {(name,) for name in names}
        return {"sets": [list(map(str, members)) for members in sorted(sets)]}
    return {}


def random_request(seed, atoms=(4, 6), samples=(0, 4), **options):
    rng = np.random.default_rng(seed)
    family, count = FAMILIES[seed % len(FAMILIES)], int(rng.integers(*atoms))
    names = [chr(97 + i) for i in range(count)]
    priors = [random_prior(rng) for _ in names]
    return GameRequest(
        instance=instance(priors, kind=family, **random_actions(rng, family, names)),
        atom=str(rng.choice(names)),
        samples=0,
        samples_by_atom={name: int(rng.integers(*samples)) for name in names},
        **options,
    )
