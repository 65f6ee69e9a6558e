"""A live campaign learns each check's outcome as it goes, yet plays what the scheduler says."""

import numpy as np
import pytest

from solvers.schedule.scheduler import Frozen, all_depths, script, toss
from tests.campaigns.platform import Platform, course_of
from tests.plans.helpers import checked_schedule
from tests.schedule.instances import beta


def scheduled(course, tape):
    """Every round's atom, from a scheduler that is told all rewards in advance."""
    plan, atoms, trials, played = course.schedule, np.arange(3), np.array([3, 0, 0]), []
    totals = np.pad(tape.cumsum(axis=1), ((0, 0), (1, 0)))
    for number, stage in enumerate(plan.stages):
        first, *checked = totals[atoms, all_depths(plan.instance, stage)][:, None]
        for index, segment in enumerate(stage.segments):
            frozen = Frozen(first, totals[None, atoms, trials], trials[None].copy(), checked)
            pieces = script(plan, number, index, frozen, toss(course.secret, number, index, 1, 3))
            for offset in range(segment.rounds):
                played += plan.instance.named(pieces.at(offset)[0])
                trials += pieces.at(offset)[0]
    return played


@pytest.mark.parametrize("seed", range(12))
def test_a_campaign_plays_the_scheduled_rounds(memory_store, seed):
    schedule = checked_schedule(beta(1, 1), beta(2, 3), beta(2, 3))
    course = course_of(schedule, seed=seed)
    tape = np.random.default_rng(seed).integers(2, size=(3, schedule.length + 3))
    platform = Platform.start(memory_store, course, {"a": int(tape[0, :3].sum())})
    rewards, played = dict(zip("abc", map(iter, [tape[0, 3:], *tape[1:]]), strict=True)), []
    while not platform.status().finished:
        (served,) = platform.recommend(None)
        played += served.action
        platform.reward(served.event_id, {played[-1]: int(next(rewards[played[-1]]))})
    assert played == scheduled(course, tape)
