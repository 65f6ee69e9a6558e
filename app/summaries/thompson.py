"""Linear audits, warm starts and regret in plain text."""

from typing import TYPE_CHECKING

from app.summaries.layout import VERDICTS, interval, paragraphs, table
from app.wording import figure, listing, percent, plural

if TYPE_CHECKING:
    from solvers.thompson.linear.apex import ApexBound
    from solvers.thompson.linear.audit import LinearAudit
    from solvers.thompson.linear.vertices import VertexPlays
    from solvers.thompson.linear.warm_start import WarmStart
    from solvers.thompson.losses.records import Regret


def linear_audit(audit: "LinearAudit") -> str:
    gaps = sorted(audit.gaps, key=lambda gap: gap.lower)
    rows = ([str(gap.recommended), str(gap.alternative), interval(gap)] for gap in gaps)
    return paragraphs(
        f"{VERDICTS[audit.verdict]}.",
        table(["Recommended", "Alternative", "Gap"], rows, left=0),
        [
            f"Method: {audit.method}. The intervals hold together with confidence "
            f"{audit.confidence:.9g}.",
            _actions("Never recommended", audit.never_recommended),
            _actions("Too rarely recommended to judge in the time", audit.unsampled),
            None if audit.converged else "Some intervals are wider than the tolerance.",
        ],
    )


def _actions(label: str, actions: list[int]) -> str | None:
    return f"{label}: {listing([str(action) for action in actions], 20)}." if actions else None


def warm_start(result: "WarmStart") -> str:
    theorem, own, design = result.theorem, result.instance, result.design
    lines = [
        f"Separation {figure(result.separation)}; regularity {figure(result.regularity)}.",
        f"{theorem.name} does not apply. {' '.join(theorem.failed_hypotheses)}"
        if theorem.gamma is None
        else f"{theorem.name} asks for gamma = {figure(theorem.gamma, 6)}.",
        f"The instance's own gaps give no gamma. {own.reason}"
        if own.gamma is None
        else f"The instance's own gaps ask for gamma = {figure(own.gamma, 6)}, "
        f"with confidence {own.confidence:.9g}.",
    ]
    if design is None:
        return paragraphs(lines, "There is no design.")
    rows = [[str(i), figure(count)] for i, count in enumerate(design.counts) if count]
    cheapest = f"No design costs less than {figure(design.cost_lower_bound, 6)}."
    return paragraphs(
        lines,
        f"{plural(design.plays, 'play')} reach a least eigenvalue of "
        f"{figure(design.least_eigenvalue, 6)}, at a cost of {figure(design.cost, 6)}. {cheapest}",
        table(["Action", "Plays"], rows, len(rows), left=0),
    )


def vertex_plays(result: "VertexPlays") -> str:
    rows = [[str(play.vertex), figure(play.weight, 6)] for play in result.plays]
    error = f"Their weighted mean misses the point by {figure(result.error)}."
    return paragraphs(table(["Vertex", "Weight"], rows, len(rows), left=0), error)


def exploration_bound(bound: "ApexBound") -> str:
    return (
        f"In {bound.dimension} dimensions with slack {figure(bound.slack)}, exploring an apex "
        f"takes at least {figure(bound.rounds_lower_bound, 6)} rounds."
    )


def regret(result: "Regret") -> str:
    figures = [
        [f"Regret over {plural(result.rounds, 'round')}", interval(result.regret)],
        ["Loss of the best action", interval(result.best_loss)],
        ["Entropy of the best action", interval(result.entropy)],
        ["Coordinate entropy", interval(result.coordinate_entropy)],
    ]
    bounds = ([bound.name, bound.formula, figure(bound.value, 4)] for bound in result.bounds)
    sampled = f"From {plural(result.runs, 'run')}, with {percent(result.confidence)} confidence."
    return paragraphs(
        table(["", "Expected value"], figures, left=2),
        table(["Bound", "Formula", "Value"], bounds, left=2),
        [
            "The regret is exact." if result.method == "exact" else sampled,
            None if result.converged else "The time ran out before all the runs were made.",
        ],
    )
