"""What the owner reads of a campaign. It holds no coin, and no branch."""

from sqlalchemy import select

from app.campaigns.campaign import Campaign
from app.campaigns.events import Event
from app.campaigns.ledger import UNANSWERED, Ledger
from app.campaigns.records import AtomPosterior, CampaignStatus, OpenEvent
from app.campaigns.store import Store
from app.campaigns.tables import events

OPEN_EVENTS_LISTED = 100
ROUNDS_SEARCHED = 10_000


def status(store: Store, campaign: Campaign) -> CampaignStatus:
    store.settle(campaign)
    with store.ledger(campaign) as ledger:
        oldest = _oldest_open(ledger) if campaign.course.window is None else []
    course, progress = campaign.course, ledger.progress
    plan, known, mode = course.schedule, progress.known, progress.mode(course)
    means = plan.instance.posterior_means(*known.rows())[0].tolist()
    blocked = bool(oldest) and oldest[0].round == progress.closed + 1
    return CampaignStatus(
        **campaign.summary.model_dump(),
        round=progress.issued,
        mode=mode,
        finished=progress.finished(course),
        stage=progress.stage,
        stages=len(plan.stages),
        plan_rounds_served=progress.plan_rounds(course),
        plan_rounds=float(plan.length),
        phases=sum(
            (part.phases * len(part.legs) for stage in plan.stages for part in stage.segments), 0.0
        ),
        samples=dict(zip(plan.instance.names, progress.samples, strict=True)),
        history=plan.history,
        guaranteed=course.guaranteed[progress.stage],
        posteriors={
            name: AtomPosterior(mean=means[i], successes=known.successes[i], trials=known.trials[i])
            for i, name in enumerate(plan.instance.names)
        },
        after=progress.after,
        thompson_certified=course.thompson_certified,
        reward_window=course.window,
        closed_round=progress.closed,
        open_events=progress.issued - max(progress.closed, progress.answered),
        stalled=blocked and (mode == "wait" or progress.answered > progress.closed),
        oldest_open=oldest,
    )


def _oldest_open(ledger: Ledger) -> list[OpenEvent]:
    start = ledger.progress.closed + 1
    rows = ledger.connection.execute(
        select(events)
        .where(events.c.campaign == ledger.campaign.number, UNANSWERED)
        .where(events.c.round.between(start, start + ROUNDS_SEARCHED))
        .order_by(events.c.round)
        .limit(OPEN_EVENTS_LISTED)
    )
    return [
        OpenEvent(event_id=event.id, round=event.round, age=max(0.0, ledger.now - event.issued_at))
        for event in (Event(*row) for row in rows)
    ]
