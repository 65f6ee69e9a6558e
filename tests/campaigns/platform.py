"""A platform that drives one stored campaign, on a clock of its own."""

from app.campaigns.course import Course
from app.campaigns.opening import Opening, certify
from app.campaigns.records import RewardRequest
from app.campaigns.status import status
from app.campaigns.store import Store


class Clock:
    def __init__(self) -> None:
        self.now = 1_800_000_000.0

    def __call__(self) -> float:
        return self.now


def course_of(plan, window=None, seed=1) -> Course:
    return revised(certify(plan, window, map), seed=f"{seed:x}")


def revised(course: Course, **changes) -> Course:
    return Course(**{name: getattr(course, name) for name in Course.model_fields} | changes)


class Platform:
    def __init__(self, store: Store, id: str) -> None:
        self.store, self.campaign = store, store.load(store.entry(id))

    @classmethod
    def start(cls, store: Store, course: Course, successes=None, after="auto") -> "Platform":
        successes = dict.fromkeys(course.schedule.history, 0) | (successes or {})
        opening = Opening(course=course, history_successes=successes, after=after)
        return cls(store, store.create(opening).id)

    def restarted(self) -> "Platform":
        """The same campaign, as another process finds it."""
        return Platform(Store(self.store.engine, self.store.clock), self.campaign.summary.id)

    def recommend(self, *event_ids):
        with self.store.ledger(self.campaign) as ledger:
            return ledger.recommend(event_ids)

    def reward(self, event_id, rewards):
        """Whether it changed anything, or the refusal."""
        with self.store.ledger(self.campaign) as ledger:
            return ledger.reward([RewardRequest(event_id=event_id, rewards=rewards)])[0]

    def answer(self, served, reward):
        return self.reward(served.event_id, dict.fromkeys(served.action, reward))

    def cancel(self, *event_ids):
        with self.store.ledger(self.campaign) as ledger:
            return ledger.cancel(event_ids)

    def wait(self, seconds):
        self.store.clock.now += seconds

    def status(self):
        return status(self.store, self.campaign)

    def events(self):
        return self.store.events(self.campaign, 1, self.status().round)

    def finish(self, reward=lambda name: 1):
        """Serves the rest of the plan, with every reward at once."""
        while not self.status().finished:
            [served] = self.recommend(None)
            self.reward(served.event_id, {name: reward(name) for name in served.action})
            self.wait(self.campaign.course.window or 0)
