"""Edits of a plan, as a user could make them in its JSON, and random tiny instances."""

import contextlib
import copy

from pydantic import ValidationError

from solvers.schedule.plan import Plan
from tests.schedule.instances import beta, coin, groups, instance_of, paths, sets, top

FAMILIES = [
    (2, top(1)),
    (3, top(1)),
    (3, top(2)),
    (3, sets("a", "bc", "ac")),
    (3, groups("a", "bc")),
    (3, paths("st", "su", "ut")),
]


def random_instance(rng):
    def prior():
        if rng.random() < 0.3:
            return coin(float(rng.choice([0, 0.1, 0.2])), float(rng.choice([0.7, 0.9, 1])))
        return beta(*rng.choice([0.5, 1, 1, 2], 2).tolist())

    size, actions = FAMILIES[rng.integers(len(FAMILIES))]
    return instance_of(*(prior() for _ in range(size)), actions=actions)


def hurried(plan, factor):
    """Explores `factor` times as fast, with fewer phases or shorter ones."""
    data = plan.model_dump()
    for segment in (segment for stage in data["stages"] for segment in stage["segments"]):
        if segment["phases"] > 1:
            segment["phases"] = max(segment["phases"] // factor, 1.0)
        else:
            duties = sum(duty["rounds"] for duty in segment["duties"])
            segment["length"] = max(segment["length"] // factor, float(duties))
    return Plan.model_validate(data)


def mutated(plan, rng):
    """A well-formed plan that is up to three random edits away."""
    while True:
        data = plan.model_dump()
        for _ in range(rng.integers(1, 4)):
            _edit(data, rng)
        with contextlib.suppress(ValidationError):
            return Plan.model_validate(data)


def _edit(data, rng):
    def pick(options):
        return options[rng.integers(len(options))]

    def region():
        lows = {name: pick([0, 0, 0.5, 1.0]) for name in stage["sees"] if rng.random() < 0.6}
        windows = {n: {"low": low, "high": low + pick([0, 0.3, 1, 2.5])} for n, low in lows.items()}
        return {"log_share": pick([0.0, -0.5, -3.0]), "windows": windows}

    names = [atom["name"] for atom in data["instance"]["atoms"]]
    stage = pick(data["stages"])
    segments, other = stage["segments"], copy.deepcopy(pick(pick(data["stages"])["segments"]))
    segment, place = pick(segments), rng.integers(len(segments))
    signals = pick(other["duties"])["rule"]["actions"], pick(segment["duties"])["rule"]["actions"]
    edits = [
        lambda: segment.update(length=max(segment["length"] + pick([-2, -1, 3]), 1)),
        lambda: segment.update(phases=float(rng.integers(1, 5))),
        lambda: segment.update(reach=region()),
        lambda: segment.update(bait=region()),
        lambda: segment.update(policy=other["policy"]),
        lambda: segment.update(duties=other["duties"]),
        lambda: segment.update(duties=segment["duties"] + other["duties"], length=12.0),
        lambda: segment.update(remap=[{"signal": pick(signals[1]), "action": pick(signals[0])}]),
        lambda: segment["duties"][0].update(rounds=int(rng.integers(1, 4))),
        lambda: segments.insert(place, other | {"reach": region(), "phases": 1.0}),
        lambda: segments.insert(place, segment | {"reach": segment["reach"] | {"log_share": -2.0}}),
        lambda: segments.pop(place) if len(segments) > 1 else None,
        lambda: stage.update(depth=int(rng.integers(4))),
        lambda: stage.update(atom=pick(names)),
        lambda: stage.update(twins=[pick(names)]),
        lambda: stage["sees"].update({pick(names): int(rng.integers(4))}),
        lambda: data["history"].update({pick(names): int(rng.integers(4))}),
        lambda: rng.shuffle(data["stages"]),
    ]
    pick(edits)()
