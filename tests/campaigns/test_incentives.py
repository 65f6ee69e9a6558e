"""Live campaigns stay BIC when clicks arrive sooner than non-clicks."""

import heapq
import itertools
import math

import numpy as np
import pytest

from app.campaigns.progress import Progress
from solvers.schedule import scheduler
from tests.campaigns.plans import COINS, a_failed, plan_of, segment, stage, two_coins
from tests.campaigns.platform import Platform, course_of, revised

NEVER = math.inf


def drive(platform, rounds, reward_of, delay_of):
    """One agent arrives each second. Returns the actions, as the atoms' names."""
    pending, actions = [], []
    for second in range(rounds):
        while pending and pending[0][0] <= second:
            platform.answer(*heapq.heappop(pending)[2:])
        [served] = platform.recommend(None)
        reward = reward_of(served)
        heapq.heappush(pending, (second + delay_of(reward), second, served, reward))
        actions.append(served.action[0])
        platform.wait(1)
    return actions


def least_margin(store, course, rounds, delay_of):
    """Exact, over all reward sequences and both places of the duty in the last phase."""
    shifts = {scheduler.toss(seed, 1, 1, 1, 2).shift[0] < 0.5: seed for seed in range(1, 20)}
    states = list(itertools.product(*(zip(*a.prior.support, strict=True) for a in COINS.atoms)))
    margins = np.zeros((rounds, 2))
    for seed, early in itertools.product(
        shifts.values(), itertools.product((0, 1), repeat=rounds - 1)
    ):
        platform, rewards = Platform.start(store, revised(course, seed=f"{seed:x}")), (*early, 0)
        actions = drive(platform, rounds, lambda s, r=rewards: r[s.round - 1], delay_of)
        for (a, a_weight), (b, b_weight) in states:
            rates = [a if name == "a" else b for name in actions]
            chance = math.prod(p if r else 1 - p for p, r in zip(rates, early, strict=False))
            for t, name in enumerate(actions):
                lead = a - b if name == "a" else b - a
                margins[t, "ab".index(name)] += a_weight * b_weight * chance * lead / 2
    return margins.min()


def clicks_only(reward):
    return 0.5 if reward else NEVER


def test_every_round_is_bic_with_a_window_although_only_clicks_arrive(memory_store):
    course = course_of(two_coins(), window=1.5)
    assert least_margin(memory_store, course, 7, clicks_only) > -1e-12


def test_every_round_is_bic_without_a_window_if_delays_ignore_the_rewards(memory_store):
    assert least_margin(memory_store, course_of(two_coins()), 7, lambda reward: 1.5) > -1e-12


def test_the_margins_expose_a_plan_that_explores_too_fast(memory_store):
    course = revised(course_of(two_coins(), window=1.5), schedule=two_coins(last_length=1))
    assert least_margin(memory_store, course, 5, clicks_only) < -0.05


def scheduled(plan, seed, stacks):
    """The plan's actions when atom i's k-th sample is stacks[i][k], from the scheduler alone."""
    taken, actions = np.array([plan.history.get(name, 0) for name in "ab"]), []

    def hits(counts):
        return np.array(
            [[stack[:count].sum() for stack, count in zip(stacks, counts, strict=True)]]
        )

    for number, part in enumerate(plan.stages):
        first = hits(scheduler.depths_read(plan.instance, part))
        for index, piece in enumerate(part.segments):
            frozen = scheduler.Frozen(first, hits(taken), taken[None].copy())
            coins = scheduler.toss(seed, number, index, 1, 2)
            script = scheduler.script(plan, number, index, frozen, coins)
            for offset in range(piece.rounds):
                [action] = script.at(offset)
                actions += plan.instance.named(action)
                taken += action
    return actions


@pytest.mark.parametrize("window", [None, 2.5])
@pytest.mark.parametrize("history", [0, 1])
def test_early_clicks_leave_the_plans_rounds_as_the_scheduler_has_them(
    memory_store, window, history
):
    plan = two_coins(top_ups=(2, 3), phases=True, history=history)
    course, seen = course_of(plan, window), set()
    for seed in range(1, 16):
        rng = np.random.default_rng(seed)
        stacks = rng.integers(0, 2, (2, 50))
        start = {"a": int(stacks[0, :history].sum())}
        platform = Platform.start(memory_store, revised(course, seed=f"{seed:x}"), start)
        draws = {"a": iter(stacks[0, history:].tolist()), "b": iter(stacks[1].tolist())}

        def reward_of(served, platform=platform, draws=draws, rng=rng):
            [event] = platform.store.events(platform.campaign, served.round, served.round)
            return next(draws[served.action[0]]) if event.mode == "plan" else int(rng.integers(2))

        late = NEVER if window else 3.5
        actions = drive(platform, 60, reward_of, lambda reward, late=late: 0.5 if reward else late)
        modes = [event.mode for event in platform.events()]
        live = [action for action, mode in zip(actions, modes, strict=True) if mode == "plan"]
        assert "wait" in modes
        assert live == scheduled(plan, seed, stacks)
        seen.add(tuple(live))
    assert len(seen) > 10


def test_with_a_window_the_waits_depend_on_neither_coins_nor_rewards(memory_store):
    course, patterns = course_of(two_coins(top_ups=(2,), phases=True), window=2.5), set()
    for seed in range(1, 9):
        rng = np.random.default_rng(seed)
        platform = Platform.start(memory_store, revised(course, seed=f"{seed:x}"))
        drive(platform, 40, lambda served, rng=rng: int(rng.integers(2)), clicks_only)
        patterns.add(tuple((event.mode, event.stage) for event in platform.events()))
    [pattern] = patterns
    assert [mode for mode, _ in pattern[:7]] == ["plan", "wait", "wait"] * 2 + ["plan"]


@pytest.mark.parametrize("after", ["exploit", "thompson"])
def test_with_a_window_arrival_times_change_no_recommendation(memory_store, after):
    course = course_of(two_coins(top_ups=(2,)), window=4.5)
    rewards = np.random.default_rng(3).integers(0, 2, 60).tolist()
    runs = [
        drive(
            Platform.start(memory_store, course, after=after),
            60,
            lambda s: rewards[s.round - 1],
            lag,
        )
        for lag in (clicks_only, lambda reward: 0.5, lambda reward: 3.5 if reward else 0.5)
    ]
    assert runs[0] == runs[1] == runs[2]


def test_without_a_window_a_click_is_not_used_before_earlier_rewards(memory_store):
    platform = Platform.start(memory_store, course_of(two_coins()))
    served = platform.recommend(*"uvwxyz")
    for event in served[3:]:
        platform.answer(event, 1)
    assert platform.status().posteriors["a"].trials == 0
    for event in served[:3]:
        platform.answer(event, 0)
    assert platform.status().posteriors["a"].trials == 6
    assert platform.recommend(None)[0].action == ["b"]  # a's first sample by issue was a failure


def test_a_history_is_read_as_one_random_order_at_every_depth():
    stages = [
        stage("b", 0, {"a": depth}, [segment(1, [(["b"], 1)], reach=a_failed())])
        for depth in (1, 4, 7)
    ]
    course = course_of(plan_of(COINS, stages, {}, slack=1.0, history={"a": 10}))
    marks = [
        Progress.start(revised(course, seed=f"{seed:x}"), [3, 0], "auto").marks[0]
        for seed in range(1000)
    ]
    counts = np.array([[0, *(mark[depth] for depth in (1, 4, 7, 10))] for mark in marks])
    steps = np.diff(counts)
    assert (counts[:, -1] == 3).all()
    assert ((steps >= 0) & (steps <= [1, 3, 3, 3])).all()
    assert steps.mean(axis=0) == pytest.approx([0.3, 0.9, 0.9, 0.9], abs=0.09)
    assert steps[:, 1].var() == pytest.approx(3 * 0.3 * 0.7 * 7 / 9, abs=0.07)
