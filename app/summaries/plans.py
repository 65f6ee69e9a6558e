"""Games, plans, audits and simulations in plain text."""

from typing import TYPE_CHECKING

from app import wording
from app.report.costs import costs
from app.summaries.layout import VERDICTS, interval, paragraphs, table
from app.wording import figure, listing, percent, plural, printable
from solvers.intervals import Interval
from solvers.schedule.audit import Audit

if TYPE_CHECKING:
    from solvers.game.records import Bracket, GameResult
    from solvers.schedule.beliefs import BeliefAudit
    from solvers.schedule.plan import Plan
    from solvers.schedule.simulation import Simulation
    from solvers.schedule.slack_curve import SlackCurve

MOST_SEGMENTS = 5
GAP_DECIMALS = 12  # what lies beyond them is rounding


def plan(plan: "Plan") -> str:
    rows = (
        [r.name, percent(r.prior_mean), *map(figure, (r.samples, round(r.rounds), r.value_lower))]
        for r in costs(plan)
        if r.samples or r.rounds
    )
    method = f"{wording.describe(plan.instance)}, by {wording.METHODS[plan.method]}."
    depth = f"Depth {figure(plan.depth)}; minimax parameter {figure(plan.minimax_parameter)}."
    left_out = ([entry.atom, wording.why_left_out(entry)] for entry in plan.left_out)
    return paragraphs(
        [wording.promise(plan), wording.guarantee(plan.slack), wording.against_bound(plan)],
        table(["Item", "Prior mean", "Samples", "Rounds", "Game value"], rows),
        table(["Left out", "Why"], left_out, left=2),
        [method, wording.fallback(plan), wording.hurried(plan), depth, wording.handover(plan)],
    )


def _bracket(value: "Bracket") -> str:
    text = f"lies between {figure(value.lower, 8)} and {figure(value.upper, 8)}"
    if value.upper_confidence < 1:
        text += f"; the upper bound is sampled, with confidence {value.upper_confidence:.9g}"
    return text


def game(game: "GameResult") -> str:
    paddings = sorted(game.padding, key=lambda entry: -entry.padding)
    rows = ([listing(p.action), figure(p.probability, 4), figure(p.padding, 4)] for p in paddings)
    unfinished = "The bracket is valid, but wider than the tolerance."
    return paragraphs(
        [
            f"The value of the game for {printable(game.atom)} {_bracket(game.value)}.",
            None if game.converged else unfinished,
        ],
        table(["Action", "Probability", "Padding"], rows) or "The policy never recommends it.",
        _policy_table(game),
        f"Solved by the {game.method} method.",
    )


def _policy_table(game: "GameResult") -> str:
    """The states in which the dense LP's policy recommends something."""
    states = [row for row in game.table or [] if row.recommendations]
    rows = (
        [
            ", ".join(f"{name}={count}" for name, count in row.successes.items()),
            "; ".join(
                f"{listing(r.action)} ({figure(r.probability)})" for r in row.recommendations
            ),
            figure(row.probability),
        ]
        for row in states
    )
    return table(["Successes", "Recommends (how often)", "Probability"], rows, len(states), left=2)


def audit(audit: "Audit | BeliefAudit") -> str:
    gaps = [(s.least_gap, s) for s in audit.segments if s.least_gap is not None]
    rows = (
        [
            f"{s.stage}.{s.segment}",
            listing(s.recommended),
            listing(s.alternative),
            interval(s) if isinstance(s, Interval) else figure(round(gap, GAP_DECIMALS)),
        ]
        for gap, s in sorted(gaps, key=lambda pair: pair[0])
    )
    titles = ["Segment", "Recommended", "Alternative", "Least gap"]
    how = f"an exact audit of {plural(len(audit.segments), 'segment')}"
    if not isinstance(audit, Audit):
        how = f"{plural(audit.runs, 'run')} under the agents' beliefs"
        how += f", with {percent(audit.confidence)} confidence"
    problems = [printable(problem) for problem in audit.problems[:MOST_SEGMENTS]]
    return paragraphs(
        [f"{VERDICTS[audit.verdict]}, by {how}.", *problems], table(titles, rows, MOST_SEGMENTS, 3)
    )


def simulation(result: "Simulation") -> str:
    players = {"Plan": result.plan, "Greedy": result.greedy, "Thompson": result.thompson}
    rows = (
        [
            name,
            figure(outcome.runs),
            interval(outcome.regret[-1]),
            figure(min(count.least for count in outcome.samples.values())),
            interval(min(outcome.gaps, key=lambda gap: gap.upper)) if outcome.gaps else "none",
        ]
        for name, outcome in players.items()
    )
    counts = sorted(result.plan.samples.items(), key=lambda pair: pair[1].least)
    after = {None: None, "exploit": "greedy play", "thompson": "Thompson sampling"}[result.after]
    return paragraphs(
        f"After {plural(result.rounds, 'round')}:",
        table(["", "Runs", "Regret", "Fewest samples", "Least gap"], rows),
        table(
            ["Item", "Fewest samples", "Mean samples under the plan"],
            ([n, figure(c.least), interval(c)] for n, c in counts),
        ),
        [
            f"Intervals have {percent(result.confidence)} confidence.",
            "Greedy play and Thompson sampling learned in batches, which raises their regret."
            if result.thompson.batched
            else None,
            after and f"After the plan came {after}.",
            None if result.after_certified else "That is not certified to be BIC.",
            None if result.converged else "The time ran out before all the runs were made.",
        ],
    )


def slack_curve(curve: "SlackCurve") -> str:
    rows = (
        [figure(p.slack), "no plan" if p.rounds is None else figure(p.rounds), figure(p.covered)]
        for p in curve.points
    )
    return table(["Slack", "Rounds", "Items covered"], rows, len(curve.points), left=0)
