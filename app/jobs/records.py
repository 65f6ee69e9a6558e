"""What is sent and received about jobs, and the two functions that a worker runs for one."""

import operator
from functools import reduce
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeAlias

from pydantic import AwareDatetime, Field, create_model

from app.errors.problems import Problem
from app.operations import OPERATIONS, Operation
from solvers.budget import Budget, Map
from solvers.types import Record


def _request_record(operation: Operation) -> type[Record]:
    fields: dict[str, Any] = {
        "kind": Literal[operation.kind],
        "request": operation.solver.request_type,
    }
    return create_model(
        operation.kind.title().replace("_", "") + "Job",
        __base__=Record,
        __doc__=f"The call POST /v1{operation.path}, as a job.",
        **fields,
    )


if TYPE_CHECKING:
    JobRequest: TypeAlias = Any
    JobResult: TypeAlias = Any
else:
    _requests = reduce(operator.or_, map(_request_record, OPERATIONS.values()))
    JobRequest = Annotated[_requests, Field(discriminator="kind")]
    JobResult = reduce(operator.or_, (each.solver.result_type for each in OPERATIONS.values()))

State = Literal["queued", "running", "succeeded", "failed", "cancelled"]


class JobProgress(Record):
    step: str
    done: int
    total: int


class JobSummary(Record):
    id: str
    kind: str
    status: State
    progress: JobProgress | None = Field(description="The latest step, if the solve has steps.")
    error: Problem | None
    created_at: AwareDatetime
    expires_at: AwareDatetime | None = Field(description="Set once the job has ended.")


class NewJob(JobSummary):
    token: str = Field(description="Shown only here.")


class Job(JobSummary):
    result: JobResult | None = Field(description="What the direct call returns, on success.")


class JobList(Record):
    jobs: list[JobSummary]


def kind_of(job: JobRequest) -> str:
    """Parsing the argument is the point: a malformed job is refused before it is queued."""
    return str(job.kind)


def run_job(job: JobRequest, map: Map, budget: Budget) -> Any:
    return OPERATIONS[job.kind].solver.apply(job.request, map, budget)
