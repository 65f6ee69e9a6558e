"""Campaigns in the database. A process caches only what never changes."""

import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

from cachetools import LRUCache, cached
from sqlalchemy import Engine, Row, bindparam, func, select

from app.campaigns import tables
from app.campaigns.campaign import Campaign
from app.campaigns.course import Course
from app.campaigns.events import Event
from app.campaigns.ledger import Ledger
from app.campaigns.opening import Opening
from app.campaigns.progress import Progress
from app.campaigns.records import CampaignPage, CampaignSummary, NewCampaign
from app.campaigns.tables import campaigns, events
from app.errors import NotFound
from app.storage.database import writing
from app.storage.tokens import hash_token, new_token

CACHED_ENTRIES = 10_000
CACHED_PLAN_BYTES = 128_000_000
CHUNK = 5000  # events closed or deleted in one transaction, so that other writers get their turn

Entry = Row[Any]  # a campaign's row without its course

_ENTRIES = select(*(column for column in campaigns.c if column.name != "course"))
_OWN = tables.progress.c.campaign == bindparam("number")
_LOCK = select(tables.progress.c.state).where(_OWN).with_for_update()
_SAVE = tables.progress.update().where(_OWN)
_ALIVE = campaigns.c.number.in_(select(tables.progress.c.campaign))


class Store:
    def __init__(self, engine: Engine, clock: Callable[[], float] = time.time) -> None:
        self.engine, self.clock = engine, clock
        # Threads queue here, rather than in SQLite's sleeps or on all of the pool's connections.
        self._turns = [threading.Lock() for _ in range(1 if engine.name == "sqlite" else 64)]
        plans: LRUCache[Any, Campaign] = LRUCache(CACHED_PLAN_BYTES, lambda c: c.stored_size)
        self.entry = cached(LRUCache(CACHED_ENTRIES), lock=threading.Lock())(self._entry)
        self.load = cached(plans, condition=threading.Condition())(self._load)

    def create(self, opening: Opening, predecessor: str | None = None) -> NewCampaign:
        progress = opening.progress()
        new = NewCampaign(id=uuid.uuid4().hex, token=new_token(), serving_token=new_token())
        row = {
            "id": new.id,
            "token_hash": hash_token(new.token),
            "serving_token_hash": hash_token(new.serving_token),
            "created_at": self.clock(),
            "predecessor": predecessor,
            "course": opening.course.model_dump_json(),
        }
        with writing(self.engine) as connection:
            number = connection.scalar(campaigns.insert().returning(campaigns.c.number), row)
            state = {"campaign": number, "state": progress.model_dump_json()}
            connection.execute(tables.progress.insert(), state)
        return new

    def _entry(self, id: str) -> Entry:
        if id.isascii() and id.isalnum():
            with self.engine.connect() as connection:
                if entry := connection.execute(_ENTRIES.where(campaigns.c.id == id)).first():
                    return entry
        raise _missing()

    def _load(self, entry: Entry) -> Campaign:
        with self.engine.connect() as connection:
            text = connection.scalar(select(campaigns.c.course).where(campaigns.c.id == entry.id))
        if text is None:
            raise _missing()
        return Campaign(entry.number, _summary(entry), Course.model_validate_json(text), len(text))

    def page(self, after: int, limit: int) -> CampaignPage:
        query = _ENTRIES.where(_ALIVE, campaigns.c.number > after).order_by(campaigns.c.number)
        with self.engine.connect() as connection:
            rows = connection.execute(query.limit(limit + 1)).all()
        return CampaignPage(
            campaigns=[_summary(row) for row in rows[:limit]],
            next=rows[limit - 1].number if len(rows) > limit else None,
        )

    @contextmanager
    def ledger(self, campaign: Campaign) -> Iterator[Ledger]:
        """What is done with the ledger is committed when the block ends, or not at all."""
        own = {"number": campaign.number}
        with self._turn(campaign.number), writing(self.engine) as connection:
            if (state := connection.scalar(_LOCK, own)) is None:
                raise _missing()
            ledger = Ledger(connection, campaign, Progress.model_validate_json(state), self.clock())
            yield ledger
            if (changed := ledger.progress.model_dump_json()) != state:
                connection.execute(_SAVE, {**own, "state": changed})

    def settle(self, campaign: Campaign) -> Progress:
        """Closes every event that is due."""
        while True:
            with self.ledger(campaign) as ledger:
                if ledger.settle(CHUNK) < CHUNK:
                    return ledger.progress

    def events(self, campaign: Campaign, first: int, last: int) -> list[Event]:
        rounds = (events.c.campaign == campaign.number) & events.c.round.between(first, last)
        with self.engine.connect() as connection:
            rows = connection.execute(select(events).where(rounds).order_by(events.c.round)).all()
        if len(rows) <= last - first:
            raise _missing()
        return [Event(*row) for row in rows]

    def delete(self, number: int) -> None:
        with self._turn(number), writing(self.engine) as connection:
            deleted = connection.execute(tables.progress.delete().where(_OWN), {"number": number})
        self._purge(number)
        if not deleted.rowcount:
            raise _missing()

    def finish_deletions(self) -> None:
        """Removes what a killed server left of the campaigns that it was deleting."""
        with self.engine.connect() as connection:
            numbers = connection.scalars(select(campaigns.c.number).where(~_ALIVE)).all()
        for number in numbers:
            self._purge(number)

    def _purge(self, number: int) -> None:
        own = events.c.campaign == number
        while True:
            with self._turn(number), writing(self.engine) as connection:
                first = connection.scalar(select(func.min(events.c.round)).where(own))
                if first is None:
                    connection.execute(tables.owed.delete().where(tables.owed.c.campaign == number))
                    connection.execute(campaigns.delete().where(campaigns.c.number == number))
                    return
                connection.execute(events.delete().where(own, events.c.round < first + CHUNK))

    def _turn(self, number: int) -> threading.Lock:
        return self._turns[number % len(self._turns)]


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")


def _summary(entry: Entry) -> CampaignSummary:
    created_at = timestamp(entry.created_at)
    return CampaignSummary(id=entry.id, created_at=created_at, predecessor=entry.predecessor)


def _missing() -> NotFound:
    return NotFound("id", "There is no such campaign.", "Use the id that its creation returned.")
