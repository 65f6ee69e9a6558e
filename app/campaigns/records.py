"""The requests and responses of campaigns."""

from typing import Annotated, Literal

from pydantic import Field

from solvers.model.actions import Actions
from solvers.model.instance import Atom
from solvers.schedule.plan import Counts, Plan
from solvers.types import MAX_ATOMS, MAX_SAMPLES, Name, Record

MAX_BATCH = 10_000
MAX_WINDOW = 366 * 86_400

EventId = Annotated[str, Field(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f\x7f]+$")]
EventIds = Annotated[list[EventId], Field(min_length=1, max_length=MAX_BATCH)]
AfterPlan = Literal["auto", "exploit", "thompson"]
CampaignMode = Literal["plan", "wait", "thompson", "uncertified_thompson", "exploit"]

_AFTER = (
    "What follows the plan. `auto` is Thompson sampling if that is certified, and otherwise "
    "exploitation. `thompson` chooses it even without a certificate."
)


class SuccessorRequest(Record):
    plan: Plan
    history_successes: Counts = Field(
        default_factory=dict,
        description="The successes among each atom's samples in the plan's `history`. "
        "A successor needs them only for atoms that it adds.",
    )
    after: AfterPlan = Field("auto", description=_AFTER)


class CampaignRequest(SuccessorRequest):
    reward_window: Annotated[float, Field(gt=0, le=MAX_WINDOW)] | None = Field(
        None,
        description="Seconds after which a missing reward becomes 0. Without a window, "
        "the campaign waits until each event is rewarded or cancelled.",
    )


class CampaignChange(Record):
    after: AfterPlan = Field(description=_AFTER)


class CatalogueChange(Record):
    add: Annotated[list[Atom], Field(max_length=MAX_ATOMS)] = Field(default_factory=list)
    retire: Annotated[list[Name], Field(max_length=MAX_ATOMS)] = Field(default_factory=list)
    samples: Annotated[int, Field(ge=1, le=MAX_SAMPLES)] | Counts | Literal["thompson"] = Field(
        description="As in a plan request. The history counts towards it."
    )
    actions: Actions | None = Field(
        None, description="Needed when the old actions list atoms by name and the atoms change."
    )


class NewCampaign(Record):
    id: str
    token: str = Field(description="The owner's token. It is shown only here.")
    serving_token: str = Field(description="Can recommend and reward, and nothing else.")


class RecommendationRequest(Record):
    event_id: EventId | None = Field(None, description="A retry with it gets the same answer.")


class RecommendationBatchRequest(Record):
    event_ids: EventIds = Field(description="One for each agent, in their order of arrival.")


class ServedAction(Record):
    event_id: str
    round: int = Field(description="The event's place in the order of issue, from 1.")
    action: list[str]


class ServedActions(Record):
    recommendations: list[ServedAction]


class RewardRequest(Record):
    event_id: EventId
    rewards: Annotated[
        dict[Name, Annotated[int, Field(ge=0, le=1)]], Field(min_length=1, max_length=MAX_ATOMS)
    ]


class RewardBatchRequest(Record):
    events: Annotated[list[RewardRequest], Field(min_length=1, max_length=MAX_BATCH)]


class RewardReceipt(Record):
    event_id: str
    repeated: bool = Field(description="Whether the campaign already held these rewards.")


class CancellationRequest(Record):
    event_ids: EventIds


class RefusedEvent(Record):
    index: int = Field(description="Its position in the batch, from 0.")
    event_id: str
    status: int = Field(description="The HTTP status of this refusal.")
    field: str
    problem: str
    remedy: str


class BatchReceipt(Record):
    """Each entry of a batch is judged alone. All that are not refused are stored."""

    accepted: int
    repeated: int
    refused: list[RefusedEvent]


class CampaignSummary(Record):
    id: str
    created_at: str = Field(description="In UTC, as ISO 8601.")
    predecessor: str | None


class CampaignPage(Record):
    campaigns: list[CampaignSummary]
    next: int | None = Field(description="The `after` of the next page; null on the last.")


class AtomPosterior(Record):
    """The public prior, updated with the history and the closed events."""

    mean: float
    successes: int
    trials: int


class OpenEvent(Record):
    event_id: str
    round: int
    age: float = Field(description="Seconds since it was issued.")


class CampaignStatus(CampaignSummary):
    round: int = Field(description="How many recommendations were issued.")
    mode: CampaignMode = Field(description="What serves the next round.")
    finished: bool = Field(description="Whether the plan is over and all its events have closed.")
    stage: int = Field(description="The running stage's index in the plan; `stages` once finished.")
    stages: int
    plan_rounds_served: int
    plan_rounds: float
    phases: float = Field(description="In the whole plan. A wait follows each.")
    samples: dict[str, int] = Field(
        description="Accepted rewards, and those that the window closed as 0. History is apart."
    )
    history: dict[str, int]
    guaranteed: dict[str, int] = Field(
        description="What the history and the finished stages guarantee. A successor carries it."
    )
    posteriors: dict[str, AtomPosterior]
    after: AfterPlan
    thompson_certified: bool = Field(description="At the plan's slack, once the plan is finished.")
    reward_window: float | None
    closed_round: int = Field(description="The events up to this round are closed and in use.")
    open_events: int
    stalled: bool = Field(
        description="Whether missing rewards hold up the plan or the use of later rewards. "
        "Never true with a window."
    )
    oldest_open: list[OpenEvent] = Field(description="Without a window: what to reward or cancel.")
