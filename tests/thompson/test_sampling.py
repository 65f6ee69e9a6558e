import numpy as np
import pytest

from solvers.model.instance import Instance
from solvers.thompson.sampling import thompson

UNIFORM = {"kind": "beta", "alpha": 1, "beta": 1}
COIN = {"kind": "discrete", "values": [0.2, 0.8], "weights": [0.5, 0.5]}


@pytest.mark.parametrize(("first", "chance"), [(UNIFORM, 2 / 3), (COIN, 0.8 * 0.8 + 0.2 * 0.2)])
def test_an_atom_is_played_with_the_chance_that_it_is_best(first, chance):
    atoms = [{"name": "a", "prior": first}, {"name": "b", "prior": UNIFORM}]
    counts = np.tile([1, 0], (50_000, 1))
    played = thompson(Instance(atoms=atoms), counts, counts, np.random.default_rng(0))
    assert played[:, 0].mean() == pytest.approx(chance, abs=0.01)
