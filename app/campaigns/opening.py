"""Checks a request for a campaign, in a worker. Nothing that a plan says of itself is believed."""

import secrets

from app.campaigns.course import Course
from app.campaigns.progress import Progress
from app.campaigns.records import AfterPlan, CampaignRequest, SuccessorRequest
from solvers.budget import Map
from solvers.errors import InputError
from solvers.schedule.audit import audit_plan, count_samples
from solvers.schedule.plan import Counts, Schedule
from solvers.thompson.handover import HandoverTask, handover
from solvers.types import Record


class Opening(Record):
    course: Course
    history_successes: Counts
    after: AfterPlan

    def progress(self) -> Progress:
        """The campaign before its first round."""
        plan, successes = self.course.schedule, self.history_successes
        plan.instance.mask(successes, "history_successes")
        for name in plan.instance.names:
            trials, field = plan.history.get(name, 0), f"history_successes.{name}"
            if trials and name not in successes:
                problem = f"The plan counts on {trials} samples of {name!r}, with no outcome given."
                raise InputError(field, problem, "Give the number of successes among them.")
            if successes.get(name, 0) > trials:
                problem = f"It exceeds the {trials} samples of {name!r} in the plan's history."
                raise InputError(field, problem, "Count the successes among those samples only.")
        counts = [successes.get(name, 0) for name in plan.instance.names]
        return Progress.start(self.course, counts, self.after)


def open_campaign(request: CampaignRequest, map: Map) -> Opening:
    course = certify(request.plan, request.reward_window, map)
    return Opening(course=course, history_successes=request.history_successes, after=request.after)


def open_successor(request: SuccessorRequest, map: Map) -> Opening:
    """What it inherits is added later, by `succession.succeed`."""
    return open_campaign(CampaignRequest(**dict(request)), map)


def certify(plan: Schedule, window: float | None, map: Map) -> Course:
    schedule = Schedule(**{name: getattr(plan, name) for name in Schedule.model_fields})
    audit = audit_plan(schedule, map)
    if audit.verdict != "bic":
        problem = f"It fails the audit. {audit.problems[0]}"
        raise InputError("plan", problem, "Use a plan as it was returned, without edits.")
    thompson = handover(
        HandoverTask(instance=plan.instance, slack=plan.slack, counts=audit.samples)
    )
    return Course(
        format_version=1,
        schedule=schedule,
        guaranteed=_guaranteed(schedule),
        thompson_certified=thompson.certified,
        window=window,
        seed=secrets.token_hex(32),
    )


def _guaranteed(schedule: Schedule) -> list[dict[str, int]]:
    counts = [{name: schedule.history.get(name, 0) for name in schedule.instance.names}]
    for stage in schedule.stages:
        step = schedule.model_copy(update={"history": counts[-1], "stages": [stage]})
        counts.append(count_samples(step)[0])
    return counts
