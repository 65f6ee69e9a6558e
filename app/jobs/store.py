"""Jobs as DBOS stores them. A workflow's attributes hold the kind, token hash and progress."""

import threading
import time
import uuid
from datetime import UTC, datetime
from typing import Any

from dbos import DBOSClient, EnqueueOptions, WorkflowSerializationFormat, WorkflowStatus

from app.errors import Busy, NotFound, Refusal, Unauthorized
from app.errors.problems import Problem, describe
from app.jobs.records import JobProgress, JobSummary, NewJob, State
from app.settings import Settings
from app.storage.tokens import hash_token, matches, new_token

JOB, TASK = "job", "task"  # each names a workflow and its queue
VERSION = "1"  # of the workflows' arguments; fixed, so that a later release takes up stored jobs
WAITING, RUNNING = "ENQUEUED", "PENDING"

_STATES: dict[str, State] = {
    WAITING: "queued",
    RUNNING: "running",
    "SUCCESS": "succeeded",
    "CANCELLED": "cancelled",
}
_BRIEF: dict[str, Any] = {"load_input": False, "load_output": False}
_LOST = Refusal("", "The job was interrupted too often, or failed.", "See the log, and resubmit.")


class Jobs:
    def __init__(self, client: DBOSClient, settings: Settings) -> None:
        self._client, self._settings = client, settings
        self._admitting = threading.Lock()

    def submit(self, kind: str, body: bytes) -> NewJob:
        token, limit = new_token(), self._settings.job_queue
        with self._admitting:
            if self._client.list_workflows(
                name=JOB, status=WAITING, offset=limit - 1, limit=1, **_BRIEF
            ):
                raise Busy("", f"The queue is full, at {limit} jobs.", "Try again later.")
            id = self.enqueue(JOB, body.decode(), kind=kind, token=hash_token(token))
        return NewJob(**dict(self.status(id, token)), token=token)

    def status(self, id: str, token: str) -> JobSummary:
        rows = self.rows([id]) if id.isalnum() else []
        if not rows or rows[0].name != JOB:
            raise NotFound("id", "There is no such job.", "Check the id. Ended jobs expire.")
        if not matches(token, (rows[0].attributes or {})["token"]):
            raise Unauthorized("Authorization", "The token is wrong.", "Send this job's token.")
        return self._status(rows[0])

    def newest(self, limit: int, offset: int) -> list[JobSummary]:
        rows = self._client.list_workflows(
            name=JOB, limit=limit, offset=offset, sort_desc=True, **_BRIEF
        )
        return [self._status(row) for row in rows]

    def end(self, id: str, token: str) -> JobSummary:
        """Cancels a job, or deletes one that has ended."""
        if (status := self.status(id, token)).status in ("queued", "running"):
            self._client.cancel_workflow(id)
            return self.status(id, token)
        self.delete([id])
        return status

    def expire(self) -> None:
        cutoff = _moment(1000 * (time.time() - self._settings.job_retention_seconds)).isoformat()
        rows = self._client.list_workflows(completed_before=cutoff, limit=500, **_BRIEF)
        self.delete([row.workflow_id for row in rows])

    def enqueue(self, name: str, *arguments: str | float, **attributes: str) -> str:
        id = uuid.uuid4().hex
        options = EnqueueOptions(
            workflow_name=name,
            queue_name=name,
            workflow_id=id,
            app_version=VERSION,
            serialization_type=WorkflowSerializationFormat.PORTABLE,
            attributes=attributes,
        )
        self._client.enqueue(options, *arguments)
        return id

    def rows(self, ids: list[str]) -> list[WorkflowStatus]:
        return self._client.list_workflows(workflow_ids=ids, **_BRIEF) if ids else []

    def executors(self) -> set[str]:
        """The processes that are recorded as running something."""
        rows = self._client.list_workflows(status=RUNNING, **_BRIEF)
        return {row.executor_id for row in rows if row.executor_id}

    def note(self, id: str, **records: JobProgress | Problem | None) -> None:
        texts = {name: record and record.model_dump_json() for name, record in records.items()}
        self._client.update_workflow_attributes(id, texts, merge=True)

    def output(self, id: str) -> bytes | None:
        rows = self._client.list_workflows(workflow_ids=[id], load_input=False)
        return rows[0].output.encode() if rows and rows[0].output else None

    def delete(self, ids: list[str]) -> None:
        if ids:
            self._client.delete_workflows(ids)

    def _status(self, row: WorkflowStatus) -> JobSummary:
        notes, error = row.attributes or {}, failure(row)
        progress, kept = notes.get("progress"), 1000 * self._settings.job_retention_seconds
        return JobSummary(
            id=row.workflow_id,
            kind=notes["kind"],
            status="failed" if error else _STATES[row.status],
            progress=JobProgress.model_validate_json(progress) if progress else None,
            error=error,
            created_at=_moment(row.created_at or 0),
            expires_at=_moment(row.completed_at + kept) if row.completed_at else None,
        )


def failure(row: WorkflowStatus) -> Problem | None:
    if row.status not in _STATES:
        return describe(500, [_LOST])
    error = (row.attributes or {}).get("error")
    return Problem.model_validate_json(error) if error and row.status == "SUCCESS" else None


def _moment(milliseconds: float) -> datetime:
    return datetime.fromtimestamp(milliseconds / 1000, UTC)
