"""Thompson sampling over an instance's actions, batched over runs."""

from collections.abc import Sequence

import numpy as np

from solvers.model.instance import Atom, Instance
from solvers.model.priors import BetaPrior
from solvers.types import Floats, Mask


def prior_rates(atoms: Sequence[Atom], runs: int, rng: np.random.Generator) -> Floats:
    """One rate from each prior, in each of `runs` rows."""
    draws = [
        rng.beta(prior.alpha, prior.beta, runs)
        if isinstance(prior, BetaPrior)
        else rng.choice(prior.support[0], runs, p=prior.support[1])
        for prior in (atom.prior for atom in atoms)
    ]
    return np.stack(draws, axis=-1)


def draw_rates(
    atoms: Sequence[Atom], successes: np.ndarray, trials: np.ndarray, rng: np.random.Generator
) -> Floats:
    """One rate from each posterior, for counts of shape (..., atoms)."""
    priors = [atom.prior for atom in atoms]
    shapes = [(prior.alpha, prior.beta) for prior in priors if isinstance(prior, BetaPrior)]
    if len(shapes) == len(priors):  # one call, however many atoms
        alpha, beta = np.array(shapes).T
        return np.asarray(rng.beta(alpha + successes, beta + (trials - successes)))
    draws = [prior.draw(rng, successes[..., i], trials[..., i]) for i, prior in enumerate(priors)]
    return np.stack(draws, axis=-1)


def thompson(
    instance: Instance, successes: np.ndarray, trials: np.ndarray, rng: np.random.Generator
) -> Mask:
    """One round: the best action under rates drawn from the posterior given these counts."""
    return instance.family.best(draw_rates(instance.atoms, successes, trials, rng))
