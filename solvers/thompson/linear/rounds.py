"""What Thompson sampling believes about each action's mean reward when it reaches a round.

The truth and a posterior draw are exchangeable given the data. So the gap of recommending A is the
expected posterior mean of reward(A) − reward(B), given that A is truly best.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from solvers.budget import Budget
from solvers.thompson.linear.chain import Chain, Pace, Scores, check_time
from solvers.thompson.linear.laws import Law, Normal
from solvers.thompson.linear.model import Rewards
from solvers.thompson.linear.posteriors import ChainPosterior, GaussianPosterior, Spread
from solvers.types import Floats

Method = Literal["closed_form", "exact_draws", "markov_chain"]

CELLS = 150_000  # numbers in the largest array of a batch, which keeps it in cache
AVERAGED = 4  # sweeps that estimate a posterior mean
USUAL_SWEEPS = 12  # assumed until they are measured


@dataclass(frozen=True, slots=True)
class Story:
    """Everything that happens before the audited round."""

    law: Law
    rewards: Rewards
    actions: Floats  # of the audited round
    played: Floats  # the different vectors that may be played before it
    counts: Floats  # the warm start's plays of each of those
    axes: Floats  # at most `dimension` rows with the warm start's Gram matrix
    menus: list[np.ndarray]  # the rows of `played` on offer in Thompson rounds, taken in turn
    round: int

    def menu(self, round: int) -> np.ndarray:
        return self.menus[(round - 1) % len(self.menus)]

    def batch(self, rows: int) -> int:
        return int(np.clip(CELLS // max(rows, len(self.actions)), 128, 16_384))


class ClosedForm:
    """The posterior mean is affine in the truth once the noise is averaged out.

    That is so for a Gaussian prior after a fixed design, and for a known mean before any data.
    """

    method: Method = "closed_form"

    def __init__(self, story: Story) -> None:
        law, self._rewards = story.law, story.rewards
        spread = Spread(law.size, story.rewards.noise)
        for slopes in story.axes @ law.root:
            spread.observe(slopes[:, None])
        learned = np.eye(law.size) - spread.rows[:, :, 0].T @ spread.rows[:, :, 0]
        scores = law.scores(story.actions)
        self._means = Scores(scores.base, scores.slopes @ learned)
        self.batch = story.batch(law.size)
        self.cost = len(scores) * (1 + law.size / 20)

    def values(self, truths: Floats) -> Floats:
        return self._rewards.mean(self._means.at(truths))


class ExactRounds:
    method: Method = "exact_draws"

    def __init__(self, story: Story, rng: np.random.Generator, budget: Budget) -> None:
        self._story, self._rng, self._budget = story, rng, budget
        self._menus = [story.law.scores(story.played[rows]) for rows in story.menus]
        size, offered = story.law.size, max(map(len, story.menus))
        self.batch = story.batch(max(size**2, offered))
        each = 40 + 18 * size + 2.5 * size**2 + offered * (1 + size / 20)
        self.cost = (story.round - 1) * each + len(story.axes) * (15 + 4 * size)

    def values(self, truths: Floats) -> Floats:
        story = self._story
        posterior = GaussianPosterior(truths, story.rewards.noise, self._rng)
        for slopes in story.axes @ story.law.root:
            posterior.observe(slopes[:, None])
        for earlier in range(story.round - 1):
            check_time(self._budget)
            menu = self._menus[earlier % len(self._menus)]
            posterior.observe(menu.slopes.T.take(menu.winners(posterior.draw()), axis=1))
        return story.law.scores(story.actions).at(posterior.mean)


class ChainRounds:
    """The first batch measures how many sweeps a draw needs in each round."""

    method: Method = "markov_chain"

    def __init__(self, story: Story, rng: np.random.Generator, budget: Budget) -> None:
        self._story, self._rng, self._budget = story, rng, budget
        self._paces: dict[int, Pace] = {}
        law, rewards = story.law, story.rewards
        rows = len(story.played) if rewards.binary or rewards.logistic else 0
        self.batch = story.batch(max(law.size**2, 4 * rows, 2 * len(law.walls or ()), 32))
        sweep = law.chain(np.empty((law.size, 0, 0))).cost + 25 * law.size * rows
        self.cost = story.round * USUAL_SWEEPS * sweep

    def values(self, truths: Floats) -> Floats:
        story, law = self._story, self._story.law
        played = law.scores(story.played)
        posterior = ChainPosterior(law, story.rewards, played, truths, self._rng)
        posterior.start(story.axes @ law.root, story.counts)
        self.cost = 0.0
        for earlier in range(1, story.round):
            rows = story.menu(earlier)
            points = self._draw(posterior.chain, truths, earlier)
            posterior.play(rows[law.scores(story.played[rows]).winners(points)])
        chain, scores = posterior.chain, law.scores(story.actions)
        points = self._draw(chain, truths, story.round)
        total = story.rewards.mean(scores.at(points))
        for _ in range(AVERAGED - 1):
            points = chain.walk(points, Pace(), self._rng, self._budget)
            total += story.rewards.mean(scores.at(points))
            self.cost += chain.cost + 4 * len(scores)
        return total / AVERAGED

    def _draw(self, chain: Chain, truths: Floats, round: int) -> Floats:
        if round in self._paces:
            points = chain.walk(truths, self._paces[round], self._rng, self._budget)
        else:
            points, self._paces[round] = chain.mix(truths, self._rng, self._budget)
        self.cost += self._paces[round].sweeps * chain.cost
        return points


def believer(
    story: Story, rng: np.random.Generator, budget: Budget
) -> ClosedForm | ExactRounds | ChainRounds:
    """The most exact method that applies."""
    law, rewards = story.law, story.rewards
    conjugate = isinstance(law, Normal) and not (rewards.binary or rewards.logistic)
    known_mean = law.symmetric and not (rewards.logistic and np.abs(law.centre).max() > 1e-12)
    if story.round == 1 and (conjugate or (known_mean and not len(story.axes))):
        return ClosedForm(story)
    return ExactRounds(story, rng, budget) if conjugate else ChainRounds(story, rng, budget)
