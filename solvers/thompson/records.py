"""What a plan reports about Thompson sampling."""

from pydantic import Field

from solvers.types import Probability, Record


class Handover(Record):
    samples: int | None = Field(
        description="This many of each atom make Thompson sampling BIC in all later rounds; "
        "null if no count could be certified."
    )
    certified: bool = Field(description="Whether the samples that are guaranteed are enough.")
    confidence: Probability = Field(description="1 unless the certificate was sampled.")
    reason: str | None = Field(description="Why `samples` is null.")
