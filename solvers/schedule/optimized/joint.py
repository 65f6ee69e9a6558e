"""Chooses a policy and state-dependent duties together, by column generation on a grid.

The linear program has a column for each linear scoring tried, in the policy or in a duty, and a
row for each margin found violated. It maximises how much of the duties a fixed time can pay for.
Its duals price every action in every state, and the best response to them is the next column.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from solvers.game.mixture import Rule, WeightedRule
from solvers.game.rules.lottery import always
from solvers.game.rules.ranking import Ranking
from solvers.lp import LinearProgram, LinearProgramError
from solvers.model.instance import Instance
from solvers.schedule.funding import Proposal
from solvers.schedule.optimized.grid import Grid, Scores
from solvers.schedule.plan import Duty
from solvers.types import Floats, Mask

CUSHION = 2e-4  # every margin's surplus, in spreads of the rates, against the LP's tolerance
SMOOTHING = 0.6  # how far the prices stay with the best so far


@dataclass(frozen=True, slots=True)
class Problem:
    instance: Instance
    slack: float
    actions: Mask  # those that may be signalled
    needs: dict[int, int]  # the samples that the duties must take of each atom
    informed: Grid
    on_duty: Grid
    shared: bool  # whether the duties take their rounds from the policy, as in a top-up
    guess: float  # of the rounds in all, for scaling


@dataclass(frozen=True, slots=True)
class _Block:
    """The policy (which covers nothing) or one duty."""

    cover: Mask
    rows: np.ndarray  # of the problem's actions


@dataclass(frozen=True, slots=True)
class _Column:
    block: int
    scores: Scores


def propose(problem: Problem, tolerance: float, rounds: int) -> Proposal | None:
    try:
        master = _Master(problem)
        master.generate(tolerance, rounds)
        return master.rounded()
    except LinearProgramError:
        return None


def _blocks(problem: Problem) -> list[_Block]:
    """A duty for each needy atom, and one for each action with several of them."""
    actions, size = problem.actions, len(problem.instance.atoms)
    singles = np.eye(size, dtype=np.bool_)[list(problem.needs)]
    several = actions & singles.any(axis=0)
    covers = [*singles, *np.unique(several[several.sum(axis=1) > 1], axis=0)]
    return [
        _Block(cover, np.flatnonzero((actions >= cover).all(axis=1)))
        for cover in [np.zeros(size, dtype=np.bool_), *covers]
    ]


class _Master:
    """Column 0 is the share of the duties. Row 0 is time, then come the needs, then the margins."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.blocks = problem, _blocks(problem)
        self.most = max(problem.needs.values())
        self.needs = np.array(list(problem.needs.values())) / self.most
        self.covers = np.array([block.cover[list(problem.needs)] for block in self.blocks]) * 1.0
        self.time = max(problem.guess / self.most, 1e-6)
        self.spread = problem.informed.unit * 1e5
        self.columns: list[_Column] = []
        self.sums = np.zeros((0, len(problem.actions), len(problem.instance.atoms) + 1))
        self.row_actions = np.zeros(0, dtype=np.int64)
        self.row_leads = np.zeros((0, self.sums.shape[2]))
        self.known: set[tuple[int, bytes]] = set()
        self.program = LinearProgram(primal=True)
        self.program.add_columns([1.0])
        entries = np.append(0.0, self.needs)[:, None]
        self.program.add_rows(entries, upper=np.append(1.0, 0 * self.needs))

    def generate(self, tolerance: float, rounds: int) -> None:
        means = np.tile(self.problem.on_duty.means, (len(self.problem.actions), 1))
        self._add_margins(np.arange(len(means)), means, always=True)
        prices, worths = self._prices(np.ones(len(self.row_actions))), self.needs / self.needs.sum()
        best = (np.inf, prices, worths)
        for _ in range(rounds):
            bound = self._respond(prices, worths)
            if bound < best[0]:
                best = bound, prices, worths
            share, _, duals = self._solve()
            if share >= best[0] * (1 - tolerance):
                return
            stay = SMOOTHING if np.isfinite(best[0]) else 0.0
            prices = stay * best[1] + (1 - stay) * self._prices(duals[1 + len(self.needs) :])
            worths = stay * best[2] + (1 - stay) * duals[1 : 1 + len(self.needs)]

    def _prices(self, duals: Floats) -> Floats:
        prices = np.zeros(self.sums.shape[1:])
        np.add.at(prices, self.row_actions, duals[:, None] * self.row_leads)
        return prices

    def _respond(self, prices: Floats, worths: Floats) -> float:
        """Adds each block's best response, and returns the bound on the share that they prove."""
        columns, values = [], np.zeros(len(self.blocks))
        for number, block in enumerate(self.blocks):
            grid = self.problem.on_duty if number else self.problem.informed
            if fixed := number > 0 and len(block.rows) == 1:
                scores = Scores(np.zeros(0), np.zeros(0), np.append(1.0, grid.means)[None])
            else:
                scores = grid.respond(prices[block.rows], may_pass=number == 0)
            values[number] = (scores.sums * prices[block.rows]).sum()
            if not (fixed and self.columns):
                columns.append(_Column(number, scores))
        self._add_columns(columns)
        costs, gains = self.problem.shared * values[0] - values[1:], self.covers[1:] @ worths
        least = (costs[gains > 0] / gains[gains > 0]).min(initial=np.inf) * (worths @ self.needs)
        return float(self.time * values[0] / least) if 0 < least < np.inf else np.inf

    def _add_columns(self, columns: Sequence[_Column]) -> None:
        numbers = np.array([column.block for column in columns])
        sums = np.zeros((len(columns), *self.sums.shape[1:]))
        for own, column in zip(sums, columns, strict=True):
            own[self.blocks[column.block].rows] = column.scores.sums
        sums[numbers == 0] *= self.time
        times = np.where(numbers == 0, 1.0, self.problem.shared / self.time)
        margins = (sums[:, self.row_actions] * self.row_leads).sum(axis=2)
        entries = np.column_stack([times, -self.covers[numbers], -margins])
        self.program.add_columns(0 * times, entries)
        self.columns += columns
        self.sums = np.concatenate([self.sums, sums])

    def _add_margins(self, rows: np.ndarray, means: Floats, always: bool = False) -> bool:
        """Adds each action's worst margin at its means, among rivals that lack a needy atom."""
        problem, family, found = self.problem, self.problem.instance.family, []
        for atom in problem.needs:
            own = problem.actions[rows, atom] & ~family.common[atom]
            leads = problem.actions[rows[own]] * 1.0 - family.best(means[own], without=atom)
            gaps = (leads * means[own]).sum(axis=1) + problem.slack
            for row, lead, gap in zip(rows[own].tolist(), leads, gaps, strict=True):
                if (always or gap < 0) and (row, lead.tobytes()) not in self.known:
                    self.known.add((row, lead.tobytes()))
                    cushion = CUSHION * self.spread * lead[problem.informed.read].any()
                    found.append((row, np.append(problem.slack - cushion, lead) / self.spread))
        if found:
            actions, leads = (np.array(column) for column in zip(*found, strict=True))
            margins = (self.sums[:, actions] * leads).sum(axis=2).T
            self.program.add_rows(np.column_stack([np.zeros(len(found)), -margins]), upper=0.0)
            self.row_actions = np.append(self.row_actions, actions)
            self.row_leads = np.concatenate([self.row_leads, leads])
        return bool(found)

    def _solve(self) -> tuple[float, Floats, Floats]:
        """The share, the columns' values and the duals, once no margin is violated."""
        while True:
            solution = self.program.solve()
            values = solution.values[1:].clip(0)
            sent = np.tensordot(values, self.sums, 1)
            rows = np.flatnonzero(sent[:, 0] > 0)
            if not self._add_margins(rows, sent[rows, 1:] / sent[rows, :1]):
                return solution.objective, values, solution.duals.clip(0)

    def rounded(self) -> Proposal | None:
        """Gives each duty a whole number of rounds, and solves once more for those."""
        share, values, _ = self._solve()
        if share < 1e-7:
            return None
        numbers = np.array([column.block for column in self.columns])
        exact = np.bincount(numbers, values, len(self.blocks)) * self.most / share
        rounds = np.rint(exact)
        rounds[: 1 + len(self.needs)] = 0
        for place, need in enumerate(self.problem.needs.values()):
            covers, own = self.covers[:, place], 1 + place
            block = own if exact[own] > 1e-6 else np.argmax(exact * covers)
            rounds[block] += max(need - rounds @ covers, 0)
        members = numbers == np.arange(1, len(self.blocks))[:, None]
        entries = np.column_stack([-rounds[1:] / self.most, members])
        self.program.add_rows(entries, lower=0.0, upper=0.0)
        share, values, _ = self._solve()
        if share < 1e-7:
            return None
        used = [number for number in range(1, len(self.blocks)) if rounds[number]]
        weights = [values * (numbers == number) for number in range(len(self.blocks))]
        policy = (
            [WeightedRule(weight=1.0, rule=self._rule(0, weights[0]))] if weights[0].any() else []
        )
        if not all(weights[number].any() for number in used):
            return None
        duties = [Duty(rounds=int(rounds[n]), rule=self._rule(n, weights[n])) for n in used]
        return Proposal(policy, duties, [self.blocks[number].cover for number in used])

    def _rule(self, number: int, weights: Floats) -> Rule:
        problem = self.problem
        actions = [problem.instance.named(a) for a in problem.actions[self.blocks[number].rows]]
        if number and len(actions) == 1:
            return always(actions[0])
        scorings = [
            self.columns[i].scores.scoring(weights[i] / weights.max())
            for i in np.flatnonzero(weights)
        ]
        grid = problem.on_duty if number else problem.informed
        return Ranking(
            kind="ranking",
            scales=grid.scales,
            actions=actions,
            scorings=scorings,
            may_pass=not number,
        )
