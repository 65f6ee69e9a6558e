"""Bounds on the expected regret of Thompson sampling without a threshold.

There are T rounds and n atoms, losses lie in [0, 1], and an action has at most m atoms. A bound for
one kind of feedback also holds for every richer kind.
"""

import math

from solvers.thompson.losses.records import RegretBound, RegretRequest
from solvers.thompson.losses.worlds import Target


def regret_bounds(request: RegretRequest, target: Target) -> list[RegretBound]:
    if request.threshold:
        return []
    rounds, size, most = request.rounds_left, len(request.index), request.largest_action
    entropy, loss = target.entropy.upper, target.loss.upper
    partial = math.sqrt(size * rounds * target.coordinate_entropy.upper / 2)
    name, symbol = ("bandit", "H") if most == 1 else ("semi_bandit", "Hc")
    bounds = [RegretBound(name=name, formula=f"sqrt(n T {symbol} / 2)", value=partial)]
    if request.feedback == "full":
        m = "" if most == 1 else "m "
        worst_case = most * math.sqrt(rounds * entropy / 2)
        first_order = 2 * most * entropy + math.sqrt(2 * most * entropy * loss)
        bounds += [
            RegretBound(name="full", formula=f"{m}sqrt(T H / 2)", value=worst_case),
            RegretBound(name="first_order", formula=f"2 {m}H + sqrt(2 {m}H L*)", value=first_order),
        ]
    return sorted(bounds, key=lambda bound: bound.value)
