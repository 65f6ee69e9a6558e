"""The routes that start a campaign, and those for its owner."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated

from fastapi import APIRouter, Depends, FastAPI, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse

from app.campaigns import succession
from app.campaigns.access import Campaigns, Owned
from app.campaigns.export import export
from app.campaigns.opening import Opening, open_campaign, open_successor
from app.campaigns.records import (
    CampaignChange,
    CampaignPage,
    CampaignRequest,
    CampaignStatus,
    CatalogueChange,
    NewCampaign,
    SuccessorRequest,
)
from app.campaigns.status import status
from app.campaigns.store import Store
from app.examples import example
from app.service.access import require_listing
from app.service.responses import problems
from app.service.solving import UnparsedRoute, solve, unparsed
from app.service.spec import shown_as
from solvers.schedule.request import PlanRequest

_PLAN = shown_as({"plan": example("audit").get("plan")})
_CHANGE = {"add": [{"name": "new", "prior": {"kind": "beta", "alpha": 2, "beta": 2}}], "samples": 5}


class CsvResponse(StreamingResponse):
    media_type = "text/csv"


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    app.state.campaigns = Store(app.state.engine)
    app.state.campaigns.finish_deletions()
    yield


router = APIRouter(
    prefix="/v1/campaigns", tags=["campaigns"], route_class=UnparsedRoute, lifespan=_lifespan
)


@router.post(
    "",
    status_code=201,
    operation_id="create_campaign",
    summary="Audit a plan and start serving it",
    responses=problems(429),
)
async def create_campaign(
    http: Request, store: Campaigns, request: Annotated[bytes, unparsed(CampaignRequest), _PLAN]
) -> NewCampaign:
    checked = await solve(http, open_campaign, request)
    opening = await run_in_threadpool(Opening.model_validate_json, checked)
    return await run_in_threadpool(store.create, opening)


@router.get(
    "",
    operation_id="list_campaigns",
    summary="List the campaigns, oldest first",
    dependencies=[Depends(require_listing)],
)
def list_campaigns(
    store: Campaigns,
    after: Annotated[int, Query(ge=0, lt=2**31)] = 0,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
) -> CampaignPage:
    return store.page(after, limit)


@router.get("/{id}", operation_id="get_campaign", summary="Read status", responses=problems(404))
def get_campaign(store: Campaigns, campaign: Owned) -> CampaignStatus:
    return status(store, campaign)


@router.patch(
    "/{id}",
    operation_id="change_campaign",
    summary="Choose what follows the plan",
    responses=problems(404),
)
def change_campaign(
    store: Campaigns,
    campaign: Owned,
    request: Annotated[CampaignChange, shown_as({"after": "exploit"})],
) -> CampaignStatus:
    with store.ledger(campaign) as ledger:
        ledger.progress.after = request.after
    return status(store, campaign)


@router.delete(
    "/{id}",
    status_code=204,
    operation_id="delete_campaign",
    summary="Delete the campaign and its events",
    responses=problems(404),
)
def delete_campaign(store: Campaigns, campaign: Owned) -> None:
    store.delete(campaign.number)


@router.get(
    "/{id}/events.csv",
    operation_id="export_events",
    summary="Export the event log",
    response_class=CsvResponse,
    responses=problems(404),
)
def export_events(store: Campaigns, campaign: Owned) -> CsvResponse:
    disposition = f'attachment; filename="campaign-{campaign.summary.id}.csv"'
    return CsvResponse(export(store, campaign), headers={"Content-Disposition": disposition})


@router.post(
    "/{id}/successor-drafts",
    operation_id="draft_successor",
    summary="Write the plan request for a changed catalogue",
    responses=problems(404),
)
def draft_successor(
    store: Campaigns, campaign: Owned, request: Annotated[CatalogueChange, shown_as(_CHANGE)]
) -> PlanRequest:
    return succession.draft(store, campaign, request)


@router.post(
    "/{id}/successors",
    status_code=201,
    operation_id="create_successor",
    summary="Start a campaign that carries this one's guaranteed samples",
    responses=problems(404, 429),
)
async def create_successor(
    http: Request,
    store: Campaigns,
    campaign: Owned,
    request: Annotated[bytes, unparsed(SuccessorRequest), _PLAN],
) -> NewCampaign:
    checked = await solve(http, open_successor, request)
    opening = await run_in_threadpool(Opening.model_validate_json, checked)
    return await run_in_threadpool(succession.succeed, store, campaign, opening)
