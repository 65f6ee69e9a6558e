"""Exact margins of the running scheduler, by listing every outcome and every cell of its coins.

Nothing here uses the audit, the planners, the rules' moments or the model's posteriors. To keep
the list short, the caller of `script` remembers an atom's successes only at the counts that the
plan reads and at 1..memory. With `memory` at least the plan's length, it forgets nothing.
"""

import itertools
import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from solvers.game import mixture
from solvers.game.mixture import WeightedRule
from solvers.model.screening import screen
from solvers.model.signals import reading
from solvers.schedule.scheduler import Coins, Frozen, all_depths, depths_read, script

NARROWEST = 1e-12  # narrower cells of a coin cannot be told apart in doubles


@dataclass
class Enumerated:
    least_gap: float  # over all rounds, recommendations and alternatives
    least_samples: dict
    reads_ahead: bool  # some action depended on a sample that was not yet taken
    reward: float
    mean_samples: np.ndarray


def likelihood(prior, hits, trials):
    """The probability of one sequence with these counts."""
    if prior.kind == "discrete":
        pairs = zip(prior.values, prior.weights, strict=True)
        return sum(w * v**hits * (1 - v) ** (trials - hits) for v, w in pairs)

    def log_beta(a, b):
        return math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)

    a, b = prior.alpha, prior.beta
    return math.exp(log_beta(a + hits, b + trials - hits) - log_beta(a, b))


def atom_tapes(prior, marks):
    """Every possible row of successes at the marks, its probability, and the rate's mean."""
    steps, found = np.diff(marks).tolist(), []
    for parts in itertools.product(*(range(step + 1) for step in steps)):
        if chance := likelihood(prior, sum(parts), marks[-1]):
            mean = likelihood(prior, sum(parts) + 1, marks[-1] + 1) / chance
            ways = math.prod(map(math.comb, steps, parts))
            found.append((np.cumsum([0, *parts]), ways * chance, mean))
    return [np.array(column) for column in zip(*found, strict=True)]


def cells(cuts):
    """The starts and widths of the cells into which each row of cuts divides [0, 1]."""
    edges = np.sort(np.pad(np.clip(cuts, 0, 1), ((0, 0), (1, 1)), constant_values=(0, 1)))
    return edges[:, :-1], np.diff(edges)


def lasting_coins(instance, stage):
    """The cells of the share and of each jitter: starts, widths, both of shape (cells, coins)."""
    cuts, before = [[] for _ in range(len(instance.atoms) + 1)], 0.0
    for segment in stage.segments:
        cuts[0] += list(
            np.exp(np.linspace(before, segment.reach.log_share, int(segment.phases) + 1))
        )
        before = segment.reach.log_share
        for region in filter(None, (segment.reach, segment.bait)):
            cuts[0].append(math.exp(region.log_share))
            for name, window in region.windows.items():
                cuts[1 + instance.index[name]] += [window.low % 1, window.high % 1]
    axes = []
    for row in cuts:
        (starts,), (widths,) = cells(np.array([row]))
        axes.append(np.column_stack([starts, widths])[widths > NARROWEST * starts])
    return np.array(list(itertools.product(*axes))).transpose(2, 0, 1)


def distinct(rows):
    """The first of each distinct row, and each row's number among them."""
    rows = np.ascontiguousarray(rows)
    codes = rows.view(f"V{rows.itemsize * rows.shape[1]}")[:, 0]
    return np.unique(codes, return_index=True, return_inverse=True)[1:]


class Enumeration:
    def __init__(self, plan, memory=0, beliefs=None):
        self.plan, self.names = plan, plan.instance.names
        self.actions = plan.instance.family.listed
        self.marks = [
            np.unique(
                [
                    *range(memory + 1),
                    *(depth for s in plan.stages for depth in all_depths(plan.instance, s)[:, i]),
                ]
            )
            for i in range(len(self.names))
        ]
        atoms = zip(beliefs or plan.instance.atoms, self.marks, strict=True)
        self.hits, chances, self.means = zip(
            *(atom_tapes(a.prior, m) for a, m in atoms), strict=True
        )
        self.tapes = np.array(list(itertools.product(*(range(len(c)) for c in chances))))
        self.mass = np.prod([c[t] for c, t in zip(chances, self.tapes.T, strict=True)], axis=0)
        history = np.array([plan.history.get(name, 0) for name in self.names])
        self.trials = np.tile(history, (len(self.mass), 1))
        self.enough = [
            max(m[-1], plan.samples.get(n, 0)) for m, n in zip(self.marks, self.names, strict=True)
        ]
        self.least_gap, self.reads_ahead = math.inf, False
        self.reward, self.samples = 0.0, history * 1.0

    def depths(self, stage):
        return depths_read(self.plan.instance, stage)

    def keep(self, rows):
        self.tapes, self.trials = self.tapes[rows], self.trials[rows]
        self.mass, self.coin = self.mass[rows], self.coin[rows]

    def merge(self):
        rows, groups = distinct(np.column_stack([self.tapes, self.trials, self.coin]))
        mass = np.bincount(groups, self.mass)
        self.keep(rows)
        self.mass = mass

    def run(self):
        for number, stage in enumerate(self.plan.stages):
            self.starts, self.widths = lasting_coins(self.plan.instance, stage)
            self.coin = np.zeros(len(self.mass), dtype=np.int64)
            self.merge()
            rows, coin = np.divmod(np.arange(len(self.mass) * len(self.starts)), len(self.starts))
            self.keep(rows)
            self.coin, self.mass = coin, self.mass * self.widths.prod(axis=1)[coin]
            for index in range(len(stage.segments)):
                self.play(number, index)
            assert abs(self.mass.sum() - 1) < 1e-9
        least = dict(zip(self.names, self.trials.min(axis=0).tolist(), strict=True))
        return Enumerated(self.least_gap, least, self.reads_ahead, self.reward, self.samples)

    def remembered(self, counts):
        """The successes and trials at each atom's last mark within `counts`."""
        counts, pairs = np.broadcast_to(counts, self.trials.shape), []
        for i, marks in enumerate(self.marks):
            last = np.searchsorted(marks, counts[:, i], side="right") - 1
            pairs.append((self.hits[i][self.tapes[:, i], last], marks[last]))
        return np.array(pairs).transpose(1, 2, 0)

    def pick_cells(self, stage, segment):
        """Splits each state wherever the pick could change a rule's signal."""
        seen, blind = self.depths(stage), [stage.sees.get(name, 0) for name in self.names]
        duties = [([WeightedRule(weight=1.0, rule=duty.rule)], blind) for duty in segment.duties]
        cuts = []
        for rules, depths in [(segment.policy, seen), *duties]:
            counts = self.remembered(depths)[0]
            readings = {
                atom.name: reading(atom.prior, int(depths[i]), counts[:, i])
                for i, atom in enumerate(self.plan.instance.atoms)
            }
            for name, checks in stage.checks.items():
                if depths[i := self.names.index(name)]:
                    hits = [(check, self.remembered(check.samples)[0][:, i]) for check in checks]
                    passed = np.all([(c.low <= k) & (k <= c.high) for c, k in hits], axis=0)
                    dropped = screen(self.plan.instance.prior(name), checks).dropped_mean
                    readings[name] = np.where(passed, readings[name], dropped)
            cuts.append(np.cumsum(mixture.decide(rules, readings, len(counts)), axis=1))
        starts, widths = cells(np.hstack(cuts))
        rows, columns = np.nonzero(widths > NARROWEST * starts)
        self.keep(rows)
        self.mass = self.mass * widths[rows, columns]
        return starts[rows, columns], widths[rows, columns]

    def ask(self, number, index, first, rows, inside, pick, shift):
        """The lengths and action numbers of the script, with the coins `inside` their cells."""
        lasting = (self.starts + inside * self.widths)[self.coin[rows]]
        coins = Coins(lasting[:, 0], lasting[:, 1:], shift, (pick[0] + inside * pick[1])[rows])
        frozen = Frozen(first[0, rows], *self.known[:, rows], list(first[1:, rows]))
        played = script(self.plan, number, index, frozen, coins)
        bits = 1 << np.arange(len(self.names))
        numbers = np.full(2 * bits[-1], -1)
        numbers[self.actions @ bits] = np.arange(len(self.actions))
        lengths = played.lengths.astype(np.int64)
        choices = np.where(lengths > 0, numbers[played.actions @ bits][played.choices], 0)
        assert (choices >= 0).all(), "an action that is not allowed"
        return np.stack([lengths, choices])

    def play(self, number, index):
        stage = self.plan.stages[number]
        segment, depths = stage.segments[index], all_depths(self.plan.instance, stage)
        pick = self.pick_cells(stage, segment)
        self.known = self.remembered(self.trials)
        first = np.array([self.remembered(row)[0] for row in depths])
        everyone, still = np.arange(len(self.mass)), np.zeros(len(self.mass))
        played = self.ask(number, index, first, everyone, 0.01, pick, still)
        again = self.ask(number, index, first, everyone, 0.99, pick, still)
        assert (played == again).all(), "the script is not constant on a cell of the coins"
        assert (played[0].sum(axis=1) == segment.rounds).all()
        steps = played[0][..., None] * self.actions[played[1]]
        held = self.trials[:, None] + steps.cumsum(axis=1) - steps  # when each piece begins
        for atom, mark in {(i, n) for row in depths for i, n in enumerate(row.tolist())}:
            if (unseen := self.trials[:, atom] < mark).any():
                honest, later = first.copy(), depths[:, atom] >= mark
                honest[np.ix_(later, unseen, [atom])] = 0
                blind = self.ask(number, index, honest, everyone, 0.01, pick, still)
                self.reads_ahead |= bool(((blind != played) & (held[..., atom] < mark)).any())
        kinds, kind = distinct(np.hstack(played))
        turns = np.unique([Fraction(at, leg) for leg in segment.legs for at in range(1, leg)])
        (starts,), (widths,) = cells(np.array([turns], dtype=np.float64))
        rows, shifts = np.repeat(kinds, len(starts)), np.tile(starts + widths / 2, len(kinds))
        turned = self.ask(number, index, first, rows, 0.5, pick, shifts)
        taken = steps.sum(axis=1)
        assert ((turned[0][..., None] * self.actions[turned[1]]).sum(axis=1) == taken[rows]).all()
        means = np.column_stack([m[t] for m, t in zip(self.means, self.tapes.T, strict=True)])
        weights = np.zeros((len(kinds), 1 + len(self.names)))
        np.add.at(weights, kind, self.mass[:, None] * np.column_stack([still + 1, means]))
        self.observe(segment.rounds, *turned, np.kron(weights, widths[:, None]))
        self.reward += self.mass @ (taken * means).sum(axis=1)
        self.samples += self.mass @ taken
        self.trials = np.minimum(self.trials + taken, self.enough)
        self.merge()

    def observe(self, rounds, lengths, choices, weights):
        """Sums each round's mass and moments for every action, in exact integers."""
        runs, pieces = np.nonzero(lengths)
        stops, actions = lengths.cumsum(axis=1)[runs, pieces], choices[runs, pieces]
        whole = np.frompyfunc(int, 1, 1)(weights * 2.0**200)[runs]
        changes = np.zeros((rounds + 1, len(self.actions), weights.shape[1]), dtype=object)
        np.add.at(changes, (stops - lengths[runs, pieces], actions), whole)
        np.subtract.at(changes, (stops, actions), whole)
        sums = changes.cumsum(axis=0).astype(np.float64)
        when, action = np.nonzero(sums[..., 0])
        values = (sums[when, action, 1:] / sums[when, action, :1]) @ self.actions.T
        gaps = values[np.arange(len(action)), action, None] - values
        gaps[np.arange(len(action)), action] = math.inf
        self.least_gap = min(self.least_gap, gaps.min())


def enumerate_plan(plan, memory=0, beliefs=None):
    return Enumeration(plan, memory, beliefs).run()
