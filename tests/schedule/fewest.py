"""Whether any BIC planner at all can end in time: one linear program over the tree of counts."""

import itertools
import math
from collections import defaultdict

import numpy as np
from scipy import optimize, sparse

from tests.schedule.enumeration import likelihood


def feasible(instance, needed, rounds, slack=0.0, history=None):
    """A variable is the chance of being in a state and playing an action there.

    A state holds the round, and each atom's successes and trials. Variable 0 is the most by which
    a margin falls short, and is minimised.
    """
    priors, actions = [atom.prior for atom in instance.atoms], instance.family.listed
    held = np.array([(history or {}).get(name, 0) for name in instance.names])
    wanted = held + [needed.get(name, 0) for name in instance.names]

    def chance(hits, trials):
        return math.prod(map(likelihood, priors, hits, trials))

    starts = itertools.product(*(range(count + 1) for count in held))
    supply = {(0, hits, tuple(held)): math.prod(map(math.comb, held, hits)) for hits in starts}
    supply = {state: ways * chance(*state[1:]) for state, ways in supply.items()}
    flows, margins, columns = defaultdict(dict), defaultdict(dict), itertools.count(1)
    layer = set(supply)
    for turn in range(rounds):
        layer, states = set(), sorted(layer)
        for state in (state for state in states if chance(*state[1:])):
            _, hits, trials = state
            units = np.eye(len(priors), dtype=int)
            means = np.array([chance(hits + u, trials + u) for u in units]) / chance(hits, trials)
            for number, action in enumerate(actions):
                after = tuple(trials + action)
                if (wanted - after).max() >= rounds - turn:
                    continue
                column = next(columns)
                flows[state][column] = 1.0
                for other, gap in enumerate(action @ means - actions @ means):
                    margins[turn, number, other][column] = -(gap + slack)
                for wins in itertools.product(*(range(played + 1) for played in action * 1)):
                    child = turn + 1, tuple(np.add(hits, wins)), after
                    if turn + 1 < rounds and chance(*child[1:]):
                        flows[child][column] = -chance(*child[1:]) / chance(hits, trials)
                        layer.add(child)
    size, states = next(columns), list({**flows, **supply})

    def matrix(rows):
        entries = [(i, j, value) for i, row in enumerate(rows) for j, value in row.items()]
        down, across, values = zip((0, 0, 0.0), *entries, strict=True)
        return sparse.coo_array((values, (down, across)), (len(rows), size))

    found = optimize.linprog(
        np.eye(1, size)[0],
        A_ub=matrix([{0: -1.0} | row for row in [{}, *margins.values()]]),
        b_ub=np.zeros(len(margins) + 1),
        A_eq=matrix([flows[state] for state in states]),
        b_eq=[supply.get(state, 0) for state in states],
    )
    assert found.status in (0, 2), found.message
    return found.status == 0 and found.fun < 1e-9
