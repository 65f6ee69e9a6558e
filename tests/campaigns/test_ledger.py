"""Retries, refusals, windows, cancellations and deletion, on each database."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import func, select

from app.campaigns import ledger, tables
from app.campaigns import store as storage
from app.campaigns.store import Store
from app.errors import Conflict, NotFound
from solvers.errors import InputError
from tests.campaigns.plans import round_robin, two_coins
from tests.campaigns.platform import Platform, course_of

SLATES = round_robin("abcd", 5, k=2)


def test_a_retry_gets_the_same_answer_and_uses_no_round(store):
    platform = Platform.start(store, course_of(SLATES))
    first, second, again = platform.recommend("x", "y", "x")
    platform.answer(first, 1)
    assert [first] == [again] == platform.recommend("x")
    assert (first.round, second.round, platform.status().round) == (1, 2, 2)


def test_campaigns_do_not_share_event_ids(store):
    one, other = (Platform.start(store, course_of(SLATES)) for _ in range(2))
    [_, served] = one.recommend("x", "y")
    assert isinstance(other.answer(served, 1), NotFound)
    assert other.recommend("y")[0].round == 1


def test_a_reward_counts_once_and_the_first_value_stands(store):
    platform = Platform.start(store, course_of(SLATES))
    [served] = platform.recommend("x")
    assert platform.answer(served, 1) is True
    assert platform.answer(served, 1) is False
    assert isinstance(platform.answer(served, 0), Conflict)
    status = platform.status()
    assert [status.samples[name] for name in served.action] == [1, 1]
    assert status.posteriors[served.action[0]].mean == pytest.approx(2 / 3)


def test_without_a_window_rewards_must_match_the_action(store):
    platform = Platform.start(store, course_of(SLATES))
    [served] = platform.recommend("x")
    for names in ("abcd", served.action[:1], [*served.action, "unknown"]):
        assert type(platform.reward("x", dict.fromkeys(names, 1))) is InputError
    assert sum(platform.status().samples.values()) == 0


def test_a_window_takes_clicks_one_by_one_and_closes_the_rest_as_zero(store):
    platform = Platform.start(store, course_of(SLATES, window=10.0))
    both, one, none = platform.recommend("both", "one", "none")
    for name in both.action:
        assert platform.reward("both", {name: 1}) is True
    platform.reward("one", {one.action[0]: 1})
    platform.wait(9.9)
    status = platform.status()
    assert (sum(status.samples.values()), status.open_events, status.stalled) == (3, 3, False)
    assert all(posterior.trials == 0 for posterior in status.posteriors.values())

    platform.wait(0.2)
    assert isinstance(platform.answer(none, 1), Conflict)
    assert platform.answer(none, 0) is False
    assert platform.answer(both, 1) is False
    status = platform.status()
    assert (sum(status.samples.values()), status.open_events) == (6, 0)
    assert sum(posterior.successes for posterior in status.posteriors.values()) == 3


def test_a_closed_event_stays_closed_when_the_clock_steps_back(store):
    platform = Platform.start(store, course_of(SLATES, window=10.0))
    [served] = platform.recommend("x")
    platform.wait(11)
    assert platform.status().closed_round == 1
    platform.wait(-11)
    assert isinstance(platform.answer(served, 1), Conflict)


def test_a_window_allows_no_cancellation(store):
    platform = Platform.start(store, course_of(SLATES, window=10.0))
    platform.recommend("x")
    with pytest.raises(Conflict):
        platform.cancel("x")


def test_a_missing_reward_stalls_the_plan_until_its_slot_is_served_again(store):
    platform = Platform.start(store, course_of(SLATES))
    served = platform.recommend(*map(str, range(10)))
    lost = [served[2], served[7]]
    for event in served:
        if event not in lost:
            platform.answer(event, 0)
    platform.wait(1e6)
    status = platform.status()
    assert (status.stalled, status.mode, status.open_events) == (True, "wait", 2)
    assert [(event.event_id, event.age) for event in status.oldest_open] == [("2", 1e6), ("7", 1e6)]

    [filler] = platform.recommend("filler")
    assert platform.cancel("7", "2", "2", "filler") == [True, True, False, True]
    assert [type(outcome) for outcome in platform.cancel("0", "?")] == [Conflict, NotFound]
    assert isinstance(platform.answer(filler, 1), Conflict)
    assert (platform.status().mode, platform.status().plan_rounds_served) == ("plan", 8)

    again = platform.recommend("first") + platform.recommend("second")
    assert [event.action for event in again] == [event.action for event in lost]
    platform.answer(again[0], 1)
    platform.cancel("second")
    assert not platform.status().finished
    platform.answer(platform.recommend("third")[0], 1)
    status = platform.status()
    assert (status.finished, status.stalled, status.open_events) == (True, False, 0)
    assert status.samples == dict.fromkeys("abcd", 5)


def test_a_failed_call_leaves_nothing_behind(store):
    platform = Platform.start(store, course_of(SLATES))

    def fail():
        with store.ledger(platform.campaign) as open_ledger:
            open_ledger.recommend(["x"])
            raise RuntimeError

    with pytest.raises(RuntimeError):
        fail()
    assert platform.recommend("y")[0].round == 1


def test_the_coins_survive_restarts(store):
    course = course_of(two_coins(top_ups=(4,), phases=True))
    steady, restarted = (Platform.start(store, course, after="thompson") for _ in range(2))
    for number in range(35):
        restarted = restarted.restarted()
        [expected], [served] = steady.recommend(str(number)), restarted.recommend(str(number))
        assert served == expected
        for platform in (steady, restarted):
            platform.answer(served, number % 2)
    assert restarted.status().finished


def test_stores_that_share_a_database_issue_each_round_once(store):
    platform = Platform.start(store, course_of(SLATES))

    def serve(_):
        own = platform.restarted()
        served = [own.recommend(str(number))[0] for number in range(25)]
        return served, sum(own.answer(event, 1) for event in served)

    with ThreadPoolExecutor(4) as threads:
        answers, accepted = zip(*threads.map(serve, range(4)), strict=True)
    assert all(answer == answers[0] for answer in answers)
    assert [event.round for event in answers[0]] == list(range(1, 26))
    assert (sum(accepted), sum(platform.status().samples.values())) == (25, 50)


def test_a_backlog_closes_over_several_calls(store, monkeypatch):
    monkeypatch.setattr(ledger, "SWEEP", 3)
    monkeypatch.setattr(storage, "CHUNK", 4)
    platform = Platform.start(store, course_of(SLATES, window=1.0))
    platform.recommend(*map(str, range(30)))
    platform.wait(2)
    platform.recommend(None)
    with store.ledger(platform.campaign) as open_ledger:
        assert open_ledger.progress.closed == 4
    assert platform.status().closed_round == 30


def rows(store, table):
    with store.engine.connect() as connection:
        return connection.scalar(select(func.count()).select_from(table))


def test_deletion_removes_one_campaign_for_every_process(store, monkeypatch):
    monkeypatch.setattr(storage, "CHUNK", 3)
    kept, doomed = (Platform.start(store, course_of(SLATES)) for _ in range(2))
    kept.recommend("x")
    doomed.recommend(*"stuvwxyz")
    doomed.cancel("x")
    Store(store.engine).delete(doomed.campaign.number)
    assert [rows(store, t) for t in (tables.campaigns, tables.events, tables.owed)] == [1, 1, 0]
    Platform.start(
        store, course_of(SLATES)
    )  # must not take over the number that `doomed` still holds
    with pytest.raises(NotFound):
        doomed.recommend("x")


def test_an_interrupted_deletion_is_finished_later(store):
    platform = Platform.start(store, course_of(SLATES))
    platform.recommend("x")
    with store.engine.begin() as connection:
        connection.execute(tables.progress.delete())
    assert store.page(0, 10).campaigns == []
    store.finish_deletions()
    assert rows(store, tables.campaigns) == rows(store, tables.events) == 0


@pytest.mark.parametrize(
    ("samples", "after", "mode"),
    [
        (5, "auto", "thompson"),
        (5, "thompson", "thompson"),
        (5, "exploit", "exploit"),
        (0, "auto", "exploit"),
        (0, "thompson", "uncertified_thompson"),
    ],
)
def test_what_follows_the_plan(memory_store, samples, after, mode):
    plan = round_robin("ab", samples) if samples else two_coins()
    platform = Platform.start(memory_store, course_of(plan), after=after)
    rewards = {"a": iter([1, 0] * 5), "b": iter([0, 1] * 5)}
    platform.finish(lambda name: next(rewards[name]))
    status = platform.status()
    assert (status.mode, status.thompson_certified) == (mode, samples > 0)
    actions = [served.action[0] for served in platform.recommend(*[None] * 2000)]
    if mode == "exploit":
        assert set(actions) == {max("ab", key=lambda name: status.posteriors[name].mean)}
    else:
        assert set(actions) == {"a", "b"}
    if mode == "thompson":  # P[Beta(4, 3) > Beta(3, 4)] = 331/462
        assert actions.count("a") / 2000 == pytest.approx(331 / 462, abs=0.04)
