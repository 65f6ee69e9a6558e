"""Ways to pay for one atom's duty, from the quickest to compute to the cheapest in rounds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from solvers.budget import Budget
from solvers.game.rules.lottery import Lottery, always
from solvers.game.rules.scorecards import Card, Limit
from solvers.game.scoring.fit import as_rules, fit
from solvers.game.scoring.slates import fit_actions
from solvers.model.instance import Instance
from solvers.model.signals import View
from solvers.schedule.funding import FollowUp, Funding, Proposal, settle
from solvers.schedule.optimized.grid import Grid
from solvers.schedule.optimized.joint import Problem, propose
from solvers.schedule.plan import Duty
from solvers.schedule.regions import Part
from solvers.types import Floats, Mask

TOLERANCE = 0.01
MAX_READ = 7  # atoms on a grid
MAX_ACTIONS = 40
GRID_STATES = 4000
SECONDS_FOR_ACTIONS = 0.13
SLOW = 20  # above this price per round of duty, margin lies in tails that a grid blurs


@dataclass(frozen=True, slots=True)
class Setting:
    """Who earns and who pays. In a top-up they are the same runs."""

    instance: Instance
    slack: float
    informed: Part
    on_duty: Sequence[Part]
    informed_view: View  # of all runs
    duty_view: View
    follow_ups: Sequence[FollowUp] = ()

    def cheapest(self, *proposals: Proposal | None, than: Funding | None = None) -> Funding | None:
        settled = [than] + [
            settle(
                self.instance, self.slack, proposal, [self.informed], self.on_duty, self.follow_ups
            )
            for proposal in proposals
            if proposal is not None
        ]
        return min(filter(None, settled), key=self.rounds, default=None)

    @property
    def shared(self) -> bool:
        return self.informed_view is self.duty_view

    def rounds(self, funding: Funding) -> float:
        return float(funding.prices.sum()) + self.shared * funding.busy


def fixed_duty(action: list[str], rounds: int) -> Duty:
    return Duty(rounds=rounds, rule=always(action))


def fitted_cards(
    setting: Setting, atom: int, action: Mask, debt: Floats, box: Sequence[Limit] = ()
) -> list[Card]:
    """Scorecards that also weigh the rivals' means."""
    view, family, budget = setting.informed.view, setting.instance.family, Budget().within(2.0)
    return fit(
        view,
        family,
        atom,
        action,
        slack=setting.slack,
        debt=debt,
        box=box,
        tolerance=TOLERANCE,
        budget=budget,
    ).cards


def over_actions(setting: Setting, atom: int, debt: Floats, rounds: int) -> Proposal | None:
    """Scorecards for a few actions on disjoint boxes. The duty plays each as far as it earns."""
    instance, budget = setting.instance, Budget().within(SECONDS_FOR_ACTIONS)
    fits = fit_actions(
        setting.informed.view,
        instance.family,
        atom,
        slack=setting.slack,
        debt=debt,
        tolerance=TOLERANCE,
        budget=budget,
    )
    if not (fits := [found for found in fits if found.value > 0]):
        return None
    most = max(found.value for found in fits)
    rule = Lottery(
        kind="lottery",
        actions=[instance.named(found.action) for found in fits],
        odds=[found.value / most for found in fits],
    )
    policy = as_rules([card for found in fits for card in found.cards])
    return Proposal(
        policy, [Duty(rounds=rounds, rule=rule)], [instance.mask([instance.names[atom]])]
    )


def grid_reads(view: View) -> list[str]:
    """The atoms whose means vary, or none if they are too many for a grid."""
    names = [name for name, signal in view.items() if signal.highest > signal.lowest]
    return names if len(names) <= MAX_READ else []


def on_grid(
    setting: Setting, needs: dict[int, int], guess: float, tolerance: float = TOLERANCE
) -> Proposal | None:
    """A policy and duties that choose among all actions, if there are few atoms and actions."""
    instance = setting.instance
    read, duty_read = grid_reads(setting.informed_view), grid_reads(setting.duty_view)
    if not (read and duty_read) or instance.family.count > 10 * MAX_ACTIONS:
        return None
    actions = instance.family.listed
    actions = actions[actions[:, list(needs)].any(axis=1)]
    if not 1 < len(actions) <= MAX_ACTIONS:
        return None
    informed = Grid([setting.informed], setting.informed_view, read, GRID_STATES)
    on_duty = informed
    if not setting.shared:
        on_duty = Grid(setting.on_duty, setting.duty_view, duty_read, GRID_STATES // 4)
    problem = Problem(
        instance, setting.slack, actions, needs, informed, on_duty, setting.shared, guess
    )
    return propose(problem, min(max(tolerance, TOLERANCE), 0.3), 60)


def mean_rates(parts: Sequence[Part]) -> Floats:
    log_masses = np.array([part.log_mass for part in parts])
    shares = np.exp(log_masses - log_masses.max())
    means = [[signal.expectation for signal in part.view.values()] for part in parts]
    return np.asarray(shares @ means / shares.sum())
