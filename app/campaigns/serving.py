"""The routes that traffic goes through. Each answers only after its transaction has committed."""

from collections.abc import Sequence
from typing import Annotated

from fastapi import APIRouter

from app.campaigns.access import Campaigns, Desk, Owned
from app.campaigns.ledger import Outcome
from app.campaigns.records import (
    BatchReceipt,
    CancellationRequest,
    RecommendationBatchRequest,
    RecommendationRequest,
    RefusedEvent,
    RewardBatchRequest,
    RewardReceipt,
    RewardRequest,
    ServedAction,
    ServedActions,
)
from app.errors.problems import problem_of
from app.service.responses import problems
from app.service.solving import UnparsedRoute
from app.service.spec import shown_as

router = APIRouter(
    prefix="/v1/campaigns/{id}",
    tags=["campaigns"],
    responses=problems(404),
    route_class=UnparsedRoute,
)

_EVENT, _EVENTS = {"event_id": "visit-1"}, {"event_ids": ["visit-2", "visit-3"]}
_REWARD = {**_EVENT, "rewards": {"a": 1}}


@router.post("/recommendations", operation_id="recommend", summary="Recommend to one agent")
async def recommend(
    desk: Desk,
    request: Annotated[RecommendationRequest | None, shown_as(_EVENT)] = None,
) -> ServedAction:
    event_id = request.event_id if request else None
    return await desk.commit(lambda ledger: ledger.recommend([event_id])[0])


@router.post(
    "/recommendations/batch", operation_id="recommend_batch", summary="Recommend to many agents"
)
async def recommend_batch(
    desk: Desk,
    request: Annotated[RecommendationBatchRequest, shown_as(_EVENTS)],
) -> ServedActions:
    served = await desk.commit(lambda ledger: ledger.recommend(request.event_ids))
    return ServedActions(recommendations=served)


@router.post("/rewards", operation_id="reward", summary="Reward one event", responses=problems(409))
async def reward(desk: Desk, request: Annotated[RewardRequest, shown_as(_REWARD)]) -> RewardReceipt:
    [outcome] = await desk.commit(lambda ledger: ledger.reward([request]))
    if isinstance(outcome, Exception):
        raise outcome
    return RewardReceipt(event_id=request.event_id, repeated=not outcome)


@router.post("/rewards/batch", operation_id="reward_batch", summary="Reward many events")
async def reward_batch(
    desk: Desk,
    request: Annotated[RewardBatchRequest, shown_as({"events": [_REWARD]})],
) -> BatchReceipt:
    outcomes = await desk.commit(lambda ledger: ledger.reward(request.events))
    return _receipt([event.event_id for event in request.events], outcomes)


@router.post(
    "/cancellations",
    operation_id="cancel_events",
    summary="Give up on the rewards of some events",
    responses=problems(409),
)
def cancel_events(
    store: Campaigns,
    campaign: Owned,
    request: Annotated[CancellationRequest, shown_as(_EVENTS)],
) -> BatchReceipt:
    with store.ledger(campaign) as ledger:
        outcomes = ledger.cancel(request.event_ids)
    return _receipt(request.event_ids, outcomes)


def _receipt(event_ids: Sequence[str], outcomes: Sequence[Outcome]) -> BatchReceipt:
    refused = [
        RefusedEvent(
            index=index,
            event_id=event_ids[index],
            status=problem_of(outcome).status,
            field=outcome.field,
            problem=outcome.problem,
            remedy=outcome.remedy,
        )
        for index, outcome in enumerate(outcomes)
        if not isinstance(outcome, bool)
    ]
    return BatchReceipt(
        accepted=outcomes.count(True), repeated=outcomes.count(False), refused=refused
    )
