"""Figures, names and sentences as the terminal, the notebook and the report show them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # printing an error must not load the solvers
    from solvers.model.instance import Instance
    from solvers.schedule.plan import LeftOut, Plan

METHODS = {"optimized": "the optimized schedule", "algorithm1": "Algorithm 1"}
JOINERS = "\u200c\u200d"  # invisible, but part of the spelling in some scripts


def printable(text: str) -> str:
    """The text with control characters spelled out, so that they cannot act on a display."""
    return "".join(c if c.isprintable() or c in JOINERS else ascii(c)[1:-1] for c in text)


def figure(value: float | None, digits: int = 3) -> str:
    """Whole numbers in full up to a trillion, and others to a few digits."""
    if value is None:
        return "none"
    if abs(value) < 1e12 and (float(value).is_integer() or abs(value) >= 10**digits - 1):
        return f"{value + 0.0:,.0f}"
    mantissa, _, exponent = f"{value:.{digits}g}".partition("e")
    return f"{mantissa}e{int(exponent)}" if exponent else mantissa


def percent(share: float) -> str:
    return f"{figure(100 * share)}%"


def chance(probability: float) -> str:
    """As in 'this happens in ... runs'."""
    if probability <= 0:
        return "no"
    if probability >= 0.01:
        return f"{percent(probability)} of"
    return f"1 of {figure(float(f'{1 / max(probability, 1e-300):.2g}'))}"


def plural(count: float, noun: str) -> str:
    return f"{figure(count)} {noun}{'' if count == 1 else 's'}"


def listing(names: Sequence[str], most: int = 6) -> str:
    shown = ", ".join(map(printable, names[:most]))
    return shown if len(names) <= most else f"{shown} and {len(names) - most} more"


def describe(instance: "Instance") -> str:
    actions = instance.actions
    if actions.kind == "single":
        shown = "one at a time"
    elif actions.kind == "top_k":
        shown = f"{actions.k} at a time"
    elif actions.kind == "one_per_group":
        shown = f"one from each of {plural(len(actions.groups), 'group')}"
    elif actions.kind == "paths":
        shown = f"along {plural(float(instance.family.count), 'path')}"
    else:
        shown = f"in {plural(len(actions.sets), 'set')}"
    return f"{plural(len(instance.atoms), 'item')}, recommended {shown}"


def promise(plan: "Plan") -> str:
    """What the plan delivers, and in how many rounds."""
    counts = [count for count in plan.samples.values() if count]
    if not counts:
        return "The plan covers no item."
    amount = plural(max(counts), "sample")
    if min(counts) < max(counts):
        amount = f"{figure(min(counts))} to {amount}"
    items = plural(len(counts), "item")
    whose = items if len(counts) == 1 else f"each of {items}"
    return f"{amount} of {whose} in {plural(plan.rounds, 'round')}."


def guarantee(slack: float) -> str:
    if slack == 0:
        return (
            "Exactly BIC: in every round, following the recommendation is an agent's best choice."
        )
    return f"BIC with slack: an agent expects to gain at most {figure(slack)} by deviating."


def against_bound(plan: "Plan") -> str:
    bound = plan.rounds_lower_bound
    if bound >= plan.rounds:
        return "No BIC plan is shorter."
    cause = plan.lower_bound_atom
    because = "by counting samples" if cause is None else f"because of {printable(cause)}"
    times = f" This one takes {figure(plan.rounds / bound)} times that." if bound else ""
    return f"Any BIC plan needs at least {plural(bound, 'round')}, {because}.{times}"


def fallback(plan: "Plan") -> str:
    """Names the items for which the optimized schedule kept Algorithm 1's stage, if any."""
    names = [name for s in plan.stages if s.method != plan.method for name in s.learns]
    return f"Algorithm 1 sets the pace for {listing(names)}." if names else ""


def hurried(plan: "Plan") -> str:
    return "" if plan.converged else "The time ran short. A higher limit may give fewer rounds."


def why_left_out(entry: "LeftOut") -> str:
    cost = "" if entry.rounds is None else f" It would add about {plural(entry.rounds, 'round')}."
    return printable(entry.reason) + cost


def handover(plan: "Plan") -> str:
    """Whether Thompson sampling may take over when the plan ends."""
    found = plan.thompson
    if found.certified:
        sampled = f", with confidence {found.confidence:.9g}" if found.confidence < 1 else ""
        return f"After the plan, Thompson sampling is BIC{sampled}."
    if found.samples is None:
        return "No number of samples could be certified to make Thompson sampling BIC."
    needs = plural(found.samples, "sample")
    return f"To be certified BIC after the plan, Thompson sampling needs {needs} of each item."
