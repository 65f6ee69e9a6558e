"""Thompson sampling over an instance's actions, batched over runs."""

from collections.abc import Sequence

import numpy as np

from solvers.model.instance import Atom, Instance
from solvers.model.priors import BetaPrior
from solvers.types import Floats, Mask


def draw_rates(
    atoms: Sequence[Atom], successes: np.ndarray, trials: np.ndarray, rng: np.random.Generator
) -> Floats:
    """One rate from each posterior, for counts of shape (..., atoms). Zeros give the prior."""
    priors = [atom.prior for atom in atoms]
    shapes = [(prior.alpha, prior.beta) for prior in priors if isinstance(prior, BetaPrior)]
    if len(shapes) == len(priors):  # one call, however many atoms
        alpha, beta = np.array(shapes).T
        return rng.beta(alpha + successes, beta + (trials - successes))
    draws = [prior.draw(rng, successes[..., i], trials[..., i]) for i, prior in enumerate(priors)]
    return np.stack(draws, axis=-1)


def thompson(
    instance: Instance, successes: np.ndarray, trials: np.ndarray, rng: np.random.Generator
) -> Mask:
    """One round: the best action under rates drawn from the posterior given these counts."""
    return instance.family.best(draw_rates(instance.atoms, successes, trials, rng))
