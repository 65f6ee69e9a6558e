"""A campaign's events, within one transaction that holds the campaign's lock."""

import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, Executable, bindparam, func, select

from app.campaigns.campaign import Campaign
from app.campaigns.events import Event, decode_action, encode_action, event_key
from app.campaigns.progress import Atoms, Progress
from app.campaigns.records import CampaignMode, RewardRequest, ServedAction
from app.campaigns.tables import events, owed
from app.errors import Conflict, NotFound, Refusal
from solvers.errors import InputError

SWEEP = 500  # events that a call may close beyond its own number, so that none pays for a backlog

Outcome = bool | InputError | Refusal  # whether an entry changed anything, or why it was refused

_LAST = bindparam("last", type_=events.c.round.type)
_UNCLOSED = (events.c.campaign == bindparam("number")) & (events.c.round > bindparam("closed"))
UNANSWERED = events.c.rewards.is_(None) & ~events.c.cancelled


def _before_first(still_open: ColumnElement[bool]) -> Executable:
    """The unclosed events that come before the first open one, up to the round `last`."""
    first = select(events.c.round - 1).where(_UNCLOSED, events.c.round <= _LAST, still_open)
    end = first.order_by(events.c.round).limit(1).correlate(None).scalar_subquery()
    closing = select(events.c.mode, events.c.action, events.c.rewards, events.c.cancelled)
    within = events.c.round <= func.coalesce(end, _LAST)
    return closing.where(_UNCLOSED, within).order_by(events.c.round)


_ANSWERED = _before_first(UNANSWERED)
_EXPIRED = _before_first(events.c.issued_at > bindparam("cutoff"))
_FIND = select(events).where(events.c.key.in_(bindparam("keys", expanding=True)))
_INSERT = events.insert()
_UPDATE = events.update().where(events.c.key == bindparam("event_key"))


@dataclass(slots=True)
class Ledger:
    connection: Connection
    campaign: Campaign
    progress: Progress
    now: float

    def recommend(self, event_ids: Sequence[str | None]) -> list[ServedAction]:
        ids = [event_id or uuid.uuid4().hex for event_id in event_ids]
        found = self._find([event_id for event_id in event_ids if event_id])
        if fresh := [event_id for event_id in dict.fromkeys(ids) if event_id not in found]:
            self.settle(SWEEP + len(fresh))
            issued = list(self._issue(fresh))
            self.connection.execute(_INSERT, [vars(event) for event in issued])
            found.update(zip(fresh, issued, strict=True))
        return [
            ServedAction(event_id=key, round=found[key].round, action=self._names(found[key]))
            for key in ids
        ]

    def reward(self, requests: Sequence[RewardRequest]) -> list[Outcome]:
        found = self._find([request.event_id for request in requests])
        outcomes: list[Outcome] = []
        for request in requests:
            try:
                outcomes.append(self._reward(_event(found, request.event_id), request.rewards))
            except (InputError, Refusal) as refusal:
                outcomes.append(refusal)
        changed = {r.event_id for r, done in zip(requests, outcomes, strict=True) if done is True}
        self._update([found[event_id] for event_id in changed])
        return outcomes

    def cancel(self, event_ids: Sequence[str]) -> list[Outcome]:
        if self.campaign.course.window is not None:
            problem = "With a reward window, a cancellation would make the wait depend on actions."
            raise Conflict("event_ids", problem, "Send nothing: the reward becomes 0.")
        found = self._find(event_ids)
        outcomes: list[Outcome] = []
        for event_id in event_ids:
            try:
                outcomes.append(self._cancel(_event(found, event_id)))
            except (InputError, Refusal) as refusal:
                outcomes.append(refusal)
        changed = [found[i] for i, done in zip(event_ids, outcomes, strict=True) if done is True]
        self._update(changed)
        slots = [
            {"campaign": event.campaign, "round": event.round, "action": event.action}
            for event in changed
            if event.mode == "plan"
        ]
        if slots:
            self.connection.execute(owed.insert(), slots)
            self.progress.owed += len(slots)
        return outcomes

    def settle(self, limit: int) -> int:
        """Closes up to `limit` events, in the order of issue, and says how many."""
        course, progress = self.campaign.course, self.progress
        last = min(progress.issued, progress.closed + limit)
        bounds = {"number": self.campaign.number, "closed": progress.closed, "last": last}
        if course.window is None:
            closing = self.connection.execute(_ANSWERED, bounds).all()
        else:
            cutoff = self.now - course.window
            closing = self.connection.execute(_EXPIRED, {**bounds, "cutoff": cutoff}).all()
        for mode, action, rewards, cancelled in closing:
            atoms = [] if cancelled else decode_action(action)
            received = rewards or "?" * len(atoms)
            for atom, reward in zip(atoms, received, strict=True):
                progress.samples[atom] += reward == "?"
            progress.close(course, atoms, [int(r == "1") for r in received], mode == "plan")
        progress.advance(course)
        return len(closing)

    def _issue(self, event_ids: Sequence[str]) -> Iterator[Event]:
        number, progress = self.campaign.number, self.progress
        for event_id, (mode, atoms) in zip(event_ids, self._actions(len(event_ids)), strict=True):
            progress.issued += 1
            if mode == "plan":
                progress.barrier = progress.issued
            key, action = event_key(number, event_id), encode_action(atoms)
            yield Event(number, progress.issued, key, self.now, mode, progress.stage, action)

    def _actions(self, count: int) -> list[tuple[CampaignMode, Atoms]]:
        """Cancelled slots come first, then the phase's other slots, then rounds outside it."""
        course, progress = self.campaign.course, self.progress
        planned = self._repay(min(count, progress.owed)) if progress.owed else []
        if slots := min(count - len(planned), progress.slots_left(course)):
            planned += progress.take_slots(course, self.campaign.script(progress), slots)
        actions: list[tuple[CampaignMode, Atoms]] = [("plan", atoms) for atoms in planned]
        if rest := count - len(planned):
            mode = progress.mode(course)
            actions += [(mode, atoms) for atoms in progress.outside_plan(course, rest)]
        return actions

    def _repay(self, count: int) -> list[Atoms]:
        own = owed.c.campaign == self.campaign.number
        oldest = select(owed.c.round, owed.c.action).where(own).order_by(owed.c.round).limit(count)
        slots = self.connection.execute(oldest).all()
        self.connection.execute(owed.delete().where(own, owed.c.round <= slots[-1].round))
        self.progress.owed -= count
        return [decode_action(slot.action) for slot in slots]

    def _reward(self, event: Event, rewards: dict[str, int]) -> bool:
        names = self._names(event)
        self._check_atoms(names, rewards)
        if event.cancelled:
            raise Conflict("event_id", "The event was cancelled.", "Drop this reward.")
        held = dict(zip(names, event.rewards or "?" * len(names), strict=True))
        if any(held[name] not in ("?", str(reward)) for name, reward in rewards.items()):
            problem = "The event already has a different reward."
            raise Conflict("rewards", problem, "Send each reward with one value; the first stands.")
        new = {name: str(reward) for name, reward in rewards.items() if held[name] == "?"}
        if new and self._expired(event):
            if "1" in new.values():
                problem = "The reward window has closed, and the missing reward became 0."
                raise Conflict("rewards", problem, "Drop this reward.")
            return False
        for name in new:
            self.progress.samples[self.campaign.course.schedule.instance.index[name]] += 1
        if new and self.campaign.course.window is None:
            self.progress.answered += 1
        event.rewards = "".join((held | new).values())
        return bool(new)

    def _check_atoms(self, names: list[str], rewards: dict[str, int]) -> None:
        if other := sorted(rewards.keys() - names):
            problem = f"The atom {other[0]!r} was not recommended in this event."
            raise InputError("rewards", problem, "Send rewards for the atoms of its action only.")
        if len(rewards) < len(names) and self.campaign.course.window is None:
            problem = "An atom of the action has no reward, and the campaign has no reward window."
            raise InputError("rewards", problem, "Send 0 or 1 for every atom of the action.")

    def _expired(self, event: Event) -> bool:
        window = self.campaign.course.window
        if window is None:
            return False
        return event.round <= self.progress.closed or event.issued_at <= self.now - window

    def _cancel(self, event: Event) -> bool:
        if event.rewards is not None:
            raise Conflict("event_ids", "The event has its reward.", "Leave it as it is.")
        if event.cancelled:
            return False
        event.cancelled = True
        self.progress.answered += 1
        return True

    def _find(self, event_ids: Sequence[str]) -> dict[str, Event]:
        if not event_ids:
            return {}
        ids = {event_key(self.campaign.number, event_id): event_id for event_id in event_ids}
        rows = self.connection.execute(_FIND, {"keys": list(ids)})
        return {ids[row.key]: Event(*row) for row in rows}

    def _update(self, changed: Sequence[Event]) -> None:
        if changed:
            self.connection.execute(
                _UPDATE,
                [
                    {"event_key": event.key, "rewards": event.rewards, "cancelled": event.cancelled}
                    for event in changed
                ],
            )

    def _names(self, event: Event) -> list[str]:
        names = self.campaign.course.schedule.instance.names
        return [names[atom] for atom in decode_action(event.action)]


def _event(found: dict[str, Event], event_id: str) -> Event:
    if event_id not in found:
        problem = f"This campaign has no event {event_id!r}."
        raise NotFound("event_id", problem, "Use the event_id of a recommendation.")
    return found[event_id]
