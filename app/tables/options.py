"""What a user may say about a table. A remedy names one of these options in backticks."""

from typing import Annotated, Literal

from pydantic import Field, field_validator

from solvers.errors import InputError
from solvers.model.priors import BetaPrior
from solvers.types import MAX_ATOMS, Name, Record


class TableOptions(Record):
    top_k: Annotated[int, Field(ge=1, le=MAX_ATOMS)] | None = Field(
        default=None, description="An action is a slate of any k items."
    )
    group_column: Name | None = Field(
        default=None, description="An action is one item from each group in this column."
    )
    tail_column: Name | None = Field(
        default=None, description="Items are edges, which start at the nodes in this column."
    )
    head_column: Name | None = Field(default=None, description="The nodes at which edges end.")
    source: Name | None = Field(default=None, description="The node at which paths start.")
    sink: Name | None = Field(default=None, description="The node at which paths end.")
    name_column: Name | None = Field(
        default=None, description="The column of names. Join several with +."
    )
    successes_column: Name | None = Field(default=None, description="The column of successes.")
    failures_column: Name | None = Field(
        default=None, description="A column of failures, in place of successes or trials."
    )
    trials_column: Name | None = Field(default=None, description="The column of trials.")
    alpha_column: Name | None = Field(default=None, description="The column of each prior's α.")
    beta_column: Name | None = Field(default=None, description="The column of each prior's β.")
    prior: BetaPrior | Literal["fit"] | None = Field(
        default=None, description="The prior that counts are added to. Beta(1, 1) if left out."
    )
    decimal: Literal["point", "comma"] | None = Field(
        default=None, description="The decimal mark: point or comma."
    )
    hash_rows: Literal["items", "comments"] | None = Field(
        default=None, description="What rows like '#1,3,10' are: items or comments."
    )
    sheet: Name | None = Field(default=None, description="The sheet of a workbook.")

    @field_validator("prior", mode="before")
    @classmethod
    def _typed_prior(cls, value: object) -> object:
        """Also takes '2,600' as people type it, and the pair (2, 600)."""
        if not isinstance(value, str | tuple | list):
            return value
        text = str(value).casefold().strip()
        if text == "fit":
            return text
        try:
            alpha, beta = map(float, text.removeprefix("beta").strip("([]) ").split(","))
            return BetaPrior(kind="beta", alpha=alpha, beta=beta)
        except ValueError as error:
            remedy = "Give fit, or α and β from 1e-6 to 1e12, as in 2,600."
            raise InputError("", f"{value!r} is not a prior.", remedy) from error
