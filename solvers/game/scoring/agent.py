"""The agent's mixture of exchanges for every class of actions, improved all at once.

Each class first minimises its own Chernoff bound. Then the classes compete for sampled states, and
each moves against the mean of the states that it wins.
"""

import numpy as np

from solvers.budget import Budget
from solvers.game.certificate.sampling import NEGLIGIBLE, Draws, Sampler
from solvers.game.cover import Arena, Cover
from solvers.game.replies import Answer, Exchange
from solvers.game.sketch import LOG_SMALLEST, Sketch, Tilts
from solvers.model.families import Quotas
from solvers.model.priors import UNDERFLOW
from solvers.types import Floats, Ints, Mask

MAX_EXCHANGES = 24
MAX_ENTRIES = 2e7  # classes times exchanges times atoms
MAX_CONTENDERS = 1000
CLASSES_AT_ONCE = 256
START_STEPS = 30
STEPS_PER_ROUND = 6
BLURS = 0.2, 0.02  # how nearly scores must tie to share a state, in tilt units: first and last
ASTRAY = 2.0  # a round is undone for a class whose log bound tops the greatest by this much
TRUSTED_WINS = 10.0  # a class that wins this many draws takes half a step


class Agent:
    def __init__(self, cover: Cover) -> None:
        self.cover, self.arena = cover, cover.arena
        self.sketch = Sketch(self.arena.view)
        count, size = cover.parts.shape
        slots = int(np.clip(MAX_ENTRIES / (count * size), 3, min(MAX_EXCHANGES, size + 2)))
        self.leads = np.zeros((count, slots, size), dtype=np.int8)
        self.leads[:] = cover.best_leads(self.sketch.plain.mean, np.arange(count))[:, None]
        self.odds = np.tile(np.eye(1, slots), (count, 1))
        self.scores = self.leads[:, 0].astype(np.float64)
        self.steepness = np.zeros(count)

    @property
    def live(self) -> Ints:
        """The classes whose score is positive in some state."""
        return np.flatnonzero(self._hopeful(np.arange(len(self.scores))))

    def _hopeful(self, rows: Ints) -> Mask:
        return self.sketch.can_win(self.scores[rows], self.arena.slack)

    def tilts(self, rows: Ints) -> Tilts:
        guess = self.steepness[rows] if self.steepness[rows].all() else None
        tilts = self.sketch.steepest(self.scores[rows], np.full(len(rows), self.arena.slack), guess)
        self.steepness[rows] = tilts.steepness
        return tilts

    def start(self, budget: Budget) -> None:
        """Minimises each class's own Chernoff bound, the greatest first, while it matters."""
        bounds, steps = np.full(len(self.scores), -np.inf), np.zeros(len(self.scores))
        rows = self.live
        bounds[rows] = self.tilts(rows).log_bound
        while not budget.expired:
            floor = bounds[steps >= START_STEPS].max(initial=UNDERFLOW) - 1.5 * NEGLIGIBLE
            rows = np.flatnonzero((steps < START_STEPS) & (bounds > floor))
            if not len(rows := rows[np.argsort(-bounds[rows], kind="stable")[:CLASSES_AT_ONCE]]):
                return
            self._shut_out(rows[steps[rows] == 0])
            bounds[rows[~self._hopeful(rows)]] = -np.inf
            if not len(rows := rows[self._hopeful(rows)]):
                continue
            tilts = self.tilts(rows)
            moved = self._step(rows, tilts.mean, tilts.variance, np.full(len(rows), 0.8))
            steps[rows] += np.where(moved > 0.05, 1, START_STEPS)
            bounds[rows] = tilts.log_bound

    def _shut_out(self, rows: Ints) -> None:
        """Where one exchange holds a class to 0 even in its best state, the class takes it."""
        sketch = self.sketch
        ideal = np.where(self.cover.actions[rows], sketch.highest, sketch.lowest)
        leads = self.cover.best_leads(ideal, rows)
        shut = ~sketch.can_win(leads, self.arena.slack)
        self.leads[rows[shut]], self.scores[rows[shut]] = leads[shut, None], leads[shut]

    def contenders(self) -> tuple[Ints, Tilts]:
        """The classes whose own bounds are not negligible, the greatest first."""
        rows = self.live
        tilts = self.tilts(rows)
        order = np.argsort(-tilts.log_bound, kind="stable")[:MAX_CONTENDERS]
        floor = tilts.log_bound.max(initial=LOG_SMALLEST) - NEGLIGIBLE
        order = order[tilts.log_bound[order] > floor]
        return rows[order], tilts.of(order)

    def sampler(self, rows: Ints) -> Sampler:
        arena = self.arena
        return Sampler(arena.view, arena.atom, self.scores[rows], arena.slack, 0.25)

    def compete(self, rounds: int, draws: int, rng: np.random.Generator, budget: Budget) -> None:
        """Each round draws afresh. Sharper contests curve more, so steps shrink with the blur."""
        for blur in np.geomspace(*BLURS, rounds):
            rows, tilts = self.contenders()
            if budget.expired or len(rows) < 2:
                return
            sampler, before = self.sampler(rows), (self.leads[rows], self.odds[rows])
            for batch in sampler.draw(draws, rng).split(STEPS_PER_ROUND):
                mean, wins = self._won(rows, sampler, batch, blur)
                rate = 2 * blur * wins / (wins + TRUSTED_WINS)
                if budget.expired or not (seen := wins > 0.01 * TRUSTED_WINS).any():
                    break
                self._step(rows[seen], mean[seen], tilts.variance[seen], rate[seen])
            astray = self.tilts(rows).log_bound > tilts.log_bound[0] + ASTRAY
            self._set(rows[astray], before[0][astray], before[1][astray])

    def adopt(self, row: int, rivals: Mask, odds: Floats) -> None:
        """Answers a class by these rivals, or by the likeliest of them that fit in its slots."""
        slots = self.odds.shape[1]
        used = np.argsort(-odds)[:slots]
        leads = self.cover.actions[row] - rivals[np.resize(used, slots)].astype(np.int8)
        shares = np.pad(odds[used] / odds[used].sum(), (0, slots - len(used)))
        self._set(np.array([row]), leads[None], shares[None])

    def _set(self, rows: Ints, leads: np.ndarray, odds: Floats) -> None:
        self.leads[rows], self.odds[rows], self.steepness[rows] = leads, odds, 0.0
        self.scores[rows] = np.einsum("rs,rsi->ri", odds, leads)

    def _won(
        self, rows: Ints, sampler: Sampler, drawn: Draws, blur: float
    ) -> tuple[Floats, Floats]:
        """Each class's mean over the states that it wins, and how many draws they are worth.

        Classes that nearly tie share a state.
        """
        rests = drawn.means @ self.scores[rows].T
        best = rests.max(axis=1)
        sharpness = float(sampler.shares @ sampler.steepness) / blur
        shares = np.exp(((rests - best[:, None]) * sharpness).clip(-30).astype(np.float32))
        weight = drawn.weight * sampler.chance(best) + 1e-100
        weight *= weight.sum() / (weight @ weight)
        shares *= (weight / shares.sum(axis=1)).astype(np.float32)[:, None]
        wins = shares.sum(axis=0, dtype=np.float64) + 1e-30
        mean = np.tile(self.sketch.plain.mean, (len(rows), 1))
        offsets = (drawn.means - mean[0])[:, sampler.read].astype(np.float32)
        mean[:, sampler.read] += shares.T @ offsets / wins[:, None]
        return mean, wins

    def answers(self) -> list[Answer]:
        """With quotas, parts need no answer if they hold an atom that the agent never takes."""
        cover = self.cover
        rows = np.arange(len(cover.parts))
        if isinstance(self.arena.family, Quotas):
            rows = rows[~cover.parts[:, ~self.scores.any(axis=0)].any(axis=1)]
        return [answer(self.arena, cover.parts[r], self.leads[r], self.odds[r]) for r in rows]

    def _step(self, rows: Ints, mean: Floats, variance: Floats, rate: Floats) -> Floats:
        """A damped Newton step for each class. Returns how far each score moved, in tilt units."""
        self._admit(rows, mean)
        leads, t = self.leads[rows].astype(np.float64), self.steepness[rows, None]
        gradient = rate[:, None] * t * np.einsum("rsi,ri->rs", leads, mean)
        roots = leads * (t * np.sqrt(variance))[:, None]
        hessian = roots @ roots.transpose(0, 2, 1)
        move = _descend(hessian, gradient, self.odds[rows]) - self.odds[rows]
        length = np.linalg.norm(np.einsum("rs,rsi->ri", move, roots), axis=1)
        self.odds[rows] = (self.odds[rows] + move / np.maximum(length / 2, 1)[:, None]).clip(0)
        self.scores[rows] = np.einsum("rs,rsi->ri", self.odds[rows], leads)
        return np.asarray(np.maximum(length, np.sqrt(np.abs((move * gradient).sum(axis=1)))))

    def _admit(self, rows: Ints, mean: Floats) -> None:
        """Gives a free slot to each class's best exchange at its mean."""
        best = self.cover.best_leads(mean, rows).astype(np.int8)
        known = (self.leads[rows] == best[:, None]).all(axis=2).any(axis=1)
        slot = self.odds[rows].argmin(axis=1)
        fresh = ~known & (self.odds[rows, slot] == 0)
        self.leads[rows[fresh], slot[fresh]] = best[fresh]


def answer(arena: Arena, part: Mask, leads: np.ndarray, odds: Floats) -> Answer:
    exchanges = [
        Exchange(drop=arena.named(lead > 0), add=arena.named(lead < 0), probability=float(share))
        for lead, share in zip(leads[odds > 0], odds[odds > 0] / odds.sum(), strict=True)
    ]
    return Answer(part=arena.named(part), exchanges=exchanges)


def _descend(hessian: Floats, gradient: Floats, start: Floats) -> Floats:
    """Lowers a quadratic on each row's simplex, moving weight from its worst entry to its best."""
    rows, odds, gradient = np.arange(len(start)), start.copy(), gradient.copy()
    for _ in range(12):
        best, worst = gradient.argmin(axis=1), np.where(odds > 0, gradient, -np.inf).argmax(axis=1)
        change = hessian[rows, best] - hessian[rows, worst]
        curvature = np.maximum(change[rows, best] - change[rows, worst], 1e-12)
        size = np.minimum(
            (gradient[rows, worst] - gradient[rows, best]) / curvature, odds[rows, worst]
        )
        odds[rows, worst] -= size
        odds[rows, best] += size
        gradient += size[:, None] * change
    return odds
