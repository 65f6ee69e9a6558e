"""Posteriors over the reward vector, one for each of a batch of simulated runs.

Each run has a true point in the prior's standard coordinates. Runs are the last axis, and an array
that all runs share has length 1 there.
"""

from dataclasses import replace

import numpy as np

from solvers.thompson.linear.chain import Chain, Likelihood, Scores
from solvers.thompson.linear.laws import Law
from solvers.thompson.linear.model import Rewards
from solvers.thompson.linear.vectors import dot
from solvers.types import Floats, Ints

KNOWN = 1e-22  # a score whose variance has fallen to this share of the prior's is known
NOISELESS = 1e-6  # a chain takes noise below this share of a score's spread for none


class Spread:
    """A square root of the Gaussian posterior covariance: the sum of its rows' outer products.

    Potter's update keeps it accurate at any noise, 0 included.
    """

    def __init__(self, size: int, noise: float) -> None:
        self.rows = np.eye(size)[:, :, None]
        self.noise = noise

    def observe(self, slopes: Floats) -> Floats:
        """Condition on the noisy score with these slopes. Returns the Kalman gain."""
        shares = np.einsum("kir,ir->kr", self.rows, slopes)
        variance = dot(shares, shares)
        known = variance <= KNOWN * dot(slopes, slopes)
        total = np.where(known, np.inf, variance + self.noise**2)
        gain = np.einsum("kir,kr->ir", self.rows, shares) / total
        change = (shares / (1 + self.noise / np.sqrt(total)))[:, None] * gain
        self.rows = np.subtract(self.rows, change, out=change)
        return np.asarray(gain)


class GaussianPosterior:
    """Exact, for a Gaussian prior with Gaussian rewards."""

    def __init__(self, truths: Floats, noise: float, rng: np.random.Generator) -> None:
        self._truths, self._rng = truths, rng
        self.spread = Spread(len(truths), noise)
        self.mean = np.zeros_like(truths)

    def observe(self, slopes: Floats) -> None:
        surprise = dot(slopes, self._truths - self.mean)
        surprise += self.spread.noise * self._rng.standard_normal(len(surprise))
        self.mean += self.spread.observe(slopes) * surprise

    def draw(self) -> Floats:
        coins = self._rng.standard_normal(self.mean.shape)
        return np.asarray(self.mean + np.einsum("kir,kr->ir", self.spread.rows, coins))


class ChainPosterior:
    """Any prior and rewards. Its chain moves along the axes of a Gaussian approximation.

    A run's true point is an exact draw from its posterior, so a chain that starts there needs no
    burn-in: it only has to forget its start.
    """

    def __init__(
        self, law: Law, rewards: Rewards, played: Scores, truths: Floats, rng: np.random.Generator
    ) -> None:
        self._law, self._rewards, self._played = law, rewards, played
        self._truths, self._rng = truths, rng
        noise = 1.0 if rewards.binary else rewards.noise
        if not rewards.binary and noise <= NOISELESS * np.abs(played.slopes).max():
            noise = 0.0
        elif rewards.logistic:
            noise *= 2.0 if rewards.binary else 4.0  # the inverse root of the Fisher information
        self._spread = Spread(law.size, noise)
        prior = law.chain(self._spread.rows).precision
        self._quadratic = noise > 0 and not (rewards.binary or rewards.logistic)
        self._precision = np.zeros((law.size, law.size, 1)) if prior is None else prior
        self._shift = np.zeros_like(truths)
        self._counts = np.zeros((len(played) if noise and not self._quadratic else 0, 1))
        self._totals = np.zeros((len(self._counts), truths.shape[1]))

    def start(self, axes: Floats, counts: Floats) -> None:
        """Play each row a fixed number of times. The axes have the same Gram matrix."""
        longest = (self._spread.noise or np.inf) / NOISELESS  # more would only lose digits
        for slopes in axes:
            self._observe(slopes[:, None] * min(1, longest / float(np.linalg.norm(slopes))))
        if len(self._counts):
            self._counts = counts[:, None]
            scores = self._played.at(self._truths)
            self._totals = self._rewards.totals(scores, self._counts, self._rng)

    def play(self, rows: Ints) -> None:
        """Play one row in each run."""
        slopes = self._played.slopes.T.take(rows, axis=1)
        self._observe(slopes)
        if len(self._counts):
            cells = rows, np.arange(len(rows))
            self._counts = np.broadcast_to(self._counts, self._totals.shape).copy()
            self._counts[cells] += 1
            scores = self._played.base[rows, 0] + dot(slopes, self._truths)
            self._totals[cells] += self._rewards.totals(scores, np.ones(1), self._rng)

    def _observe(self, slopes: Floats) -> None:
        self._spread.observe(slopes)
        if self._quadratic:
            scaled = slopes / self._spread.noise
            reward = dot(scaled, self._truths) + self._rng.standard_normal(self._shift.shape[1])
            self._precision = self._precision + scaled[:, None] * scaled
            self._shift = self._shift + scaled * reward

    @property
    def chain(self) -> Chain:
        chain = self._law.chain(self._spread.rows)
        if self._quadratic:
            return replace(chain, precision=self._precision, shift=self._shift)
        if not (seen := self._counts.any(axis=1)).any():
            return chain  # without noise, the directions themselves keep the scores seen
        scores = Scores(self._played.base[seen], self._played.slopes[seen])
        data = self._counts[seen], self._totals[seen]
        return replace(chain, likelihood=Likelihood(scores, *data, self._rewards.log_likelihood))
