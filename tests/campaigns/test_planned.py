"""The planners' own plans run to their end live, for every family, and keep their promise."""

from collections import Counter

import numpy as np
import pytest

from solvers.schedule.planning import make_plan
from solvers.schedule.request import PlanRequest
from tests.campaigns.platform import Platform, course_of
from tests.plans.helpers import checked_schedule
from tests.schedule.instances import beta

ATOMS = [
    {"name": name, "prior": {"kind": "beta", "alpha": alpha, "beta": beta}}
    for name, alpha, beta in [("a", 3, 2), ("b", 1, 1), ("c", 2, 3)]
]
EDGES = [{"atom": atom, "tail": tail, "head": head} for atom, tail, head in ("asm", "cmt", "bst")]


@pytest.mark.parametrize(
    ("actions", "options"),
    [
        ({"kind": "single"}, {}),
        ({"kind": "single"}, {"history": {"a": 100_000}, "slack": 0.05}),
        ({"kind": "top_k", "k": 2}, {"history": {"a": 2, "c": 1}}),
        ({"kind": "explicit", "sets": [["a", "b"], ["b", "c"]]}, {}),
        ({"kind": "one_per_group", "groups": [["a", "c"], ["b"]]}, {"targets": ["c"]}),
        ({"kind": "paths", "edges": EDGES, "source": "s", "sink": "t"}, {"slack": 0.2}),
        ({"kind": "top_k", "k": 2}, {"method": "algorithm1", "slack": 1.0, "samples": 1}),
    ],
)
def test_every_run_gets_its_samples_from_the_plans_own_rounds(memory_store, actions, options):
    instance = {"atoms": ATOMS, "actions": actions}
    plan = make_plan(PlanRequest.model_validate({"instance": instance, "samples": 4, **options}))
    for seed in range(1, 3):
        rng = np.random.default_rng(seed)
        rates = dict(zip("abc", rng.random(3), strict=True))
        history = {name: int(rng.binomial(n, rates[name])) for name, n in plan.history.items()}
        platform = Platform.start(memory_store, course_of(plan, seed=seed), history)
        actions = {}
        while not (status := platform.status()).finished:
            for served in platform.recommend(*[None] * 7):
                actions[served.round] = served.action
                if rng.random() < 0.1:
                    platform.cancel(served.event_id)
                else:
                    rewards = {name: int(rng.random() < rates[name]) for name in served.action}
                    platform.reward(served.event_id, rewards)
        slots = [e.round for e in platform.events() if e.mode == "plan" and not e.cancelled]
        held = Counter(name for slot in slots for name in actions[slot]) + Counter(plan.history)
        assert len(slots) == plan.rounds
        assert held >= Counter(status.guaranteed) >= Counter(plan.samples)


def plans_actions(platform, stacks, batch):
    """Atom i's k-th sample in the plan is stacks[i][k]. Each batch goes to a restarted server."""
    draws, actions = {name: iter(stack) for name, stack in stacks.items()}, []
    while not (status := platform.status()).finished:
        platform = platform.restarted()
        served = platform.recommend(*[None] * batch)
        events = platform.store.events(platform.campaign, status.round + 1, status.round + batch)
        for answer, event in zip(served, events, strict=True):
            planned = event.mode == "plan"
            actions += [answer.action] * planned
            rewards = {name: next(draws[name]) if planned else 1 for name in answer.action}
            platform.reward(answer.event_id, rewards)
    return actions


@pytest.mark.parametrize("priors", [[(1, 1), (1, 2)], [(1, 1), (1, 2), (1, 2)]])
def test_checks_ignore_rewards_that_arrive_within_their_phase(memory_store, priors):
    schedule = checked_schedule(*(beta(*prior) for prior in priors), slack=0.1)
    seen = set()
    for seed in range(1, 21):
        rng, course = np.random.default_rng(seed), course_of(schedule, seed=seed)
        stacks = {n: rng.integers(0, 2, schedule.length).tolist() for n in schedule.instance.names}
        prompt, late = (
            plans_actions(Platform.start(memory_store, course, {"a": seed % 4}), stacks, batch)
            for batch in (1, 25)
        )
        assert prompt == late
        seen.add(str(prompt))
    assert len(seen) > 4
