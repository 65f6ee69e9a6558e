"""What each item costs in a plan: one table for the terminal, the report and CSV."""

import csv
import io
from dataclasses import astuple, dataclass, fields

from app.wording import printable
from solvers.schedule.plan import Plan

FORMULA_STARTS = ("=", "+", "-", "@")


@dataclass(frozen=True, slots=True)
class Cost:
    name: str
    prior_mean: float
    prior_deviation: float
    history: int
    samples: int
    rounds: float
    value_lower: float | None  # the bracket of its game, if it needs one
    value_upper: float | None


def costs(plan: Plan) -> list[Cost]:
    """Every item, the costliest first."""
    values = {game.atom: game.value for game in plan.games}
    rows = [
        Cost(
            name=atom.name,
            prior_mean=atom.prior.mean,
            prior_deviation=atom.prior.variance**0.5,
            history=plan.history.get(atom.name, 0),
            samples=plan.samples.get(atom.name, 0),
            rounds=plan.rounds_by_atom.get(atom.name, 0.0),
            value_lower=values[atom.name].lower if atom.name in values else None,
            value_upper=values[atom.name].upper if atom.name in values else None,
        )
        for atom in plan.instance.atoms
    ]
    return sorted(rows, key=lambda row: -row.rounds)


def costs_csv(plan: Plan) -> str:
    """A name that a spreadsheet would take for a formula gets a leading apostrophe."""
    writer = csv.writer(text := io.StringIO(), quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(field.name for field in fields(Cost))
    for row in costs(plan):
        guard = "'" if row.name.lstrip().startswith(FORMULA_STARTS) else ""
        writer.writerow([guard + printable(row.name), *astuple(row)[1:]])
    return text.getvalue()
