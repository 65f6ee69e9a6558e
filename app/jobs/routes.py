"""The routes of jobs."""

import asyncio
import json
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response

from app.examples import example
from app.jobs.records import Job, JobList, JobRequest, JobSummary, NewJob, kind_of
from app.jobs.store import Jobs
from app.service.access import Token, require_listing
from app.service.responses import json_response, problems
from app.service.solving import UnparsedRoute, solve, unparsed
from app.service.spec import shown_as

router = APIRouter(prefix="/v1/jobs", tags=["jobs"], route_class=UnparsedRoute)
_EXAMPLE = {"kind": "plan", "request": example("plan")}


async def _jobs(http: Request) -> Jobs:
    jobs: Jobs = http.app.state.jobs
    return jobs


Queue = Annotated[Jobs, Depends(_jobs)]


@router.post("", operation_id="submit_job", status_code=202, responses=problems(429))
async def submit_job(
    http: Request,
    job: Annotated[bytes, unparsed(JobRequest), shown_as(_EXAMPLE)],
    jobs: Queue,
) -> NewJob:
    """Queues any solving request. The job survives a restart of the service."""
    kind = json.loads(await solve(http, kind_of, job))
    return await asyncio.to_thread(jobs.submit, kind, job)


@router.get("", operation_id="list_jobs", dependencies=[Depends(require_listing)])
def list_jobs(
    jobs: Queue,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
) -> JobList:
    """The newest first, without results."""
    return JobList(jobs=jobs.newest(limit, offset))


@router.get("/{id}", operation_id="get_job", response_model=Job, responses=problems(404))
def get_job(id: str, token: Token, jobs: Queue) -> Response:
    """The status and progress, and in the end the result."""
    status = jobs.status(id, token)
    result = jobs.output(id) if status.status == "succeeded" else None
    fields = status.model_dump_json().encode().removesuffix(b"}")
    return json_response(b'%b,"result":%b}' % (fields, result or b"null"))


@router.delete("/{id}", operation_id="delete_job", responses=problems(404))
def delete_job(id: str, token: Token, jobs: Queue) -> JobSummary:
    """Cancels a job that is queued or running. Deletes one that has ended."""
    return jobs.end(id, token)
