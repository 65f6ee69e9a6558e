"""Small plans written by hand, so that these tests do not move when the planners improve."""

from functools import cache

from solvers.game.mixture import WeightedRule
from solvers.game.rules.lottery import always
from solvers.game.rules.ranking import Ranking, Scale, Scoring
from solvers.model.actions import TopK
from solvers.model.instance import Atom, Instance
from solvers.model.priors import BetaPrior, DiscretePrior
from solvers.schedule.plan import EVERYWHERE, Duty, Region, Schedule, Segment, Stage, Window
from solvers.schedule.planning import make_plan
from solvers.schedule.request import PlanRequest

COINS = Instance(
    atoms=[
        Atom(name="a", prior=DiscretePrior(kind="discrete", values=[0.1, 0.9], weights=[0.4, 0.6])),
        Atom(name="b", prior=DiscretePrior(kind="discrete", values=[0.1, 0.9], weights=[0.5, 0.5])),
    ]
)


def plan_of(instance, stages, samples, slack=0.0, history=None) -> Schedule:
    return Schedule(
        format_version=1,
        instance=instance,
        slack=slack,
        samples=samples,
        history=history or {},
        stages=stages,
    )


def posted(schedule: Schedule) -> dict:
    """As the JSON of a plan. Its figures for the reader are another plan's, and must not matter."""
    return _figures() | schedule.model_dump(mode="json")


@cache
def _figures() -> dict:
    return make_plan(PlanRequest(instance=uniform("ab"), samples=50)).model_dump(mode="json")


def segment(length, duties, policy=None, reach=EVERYWHERE, phases=1) -> Segment:
    return Segment(
        length=float(length),
        phases=float(phases),
        reach=reach,
        policy=[WeightedRule(weight=1.0, rule=policy)] if policy else [],
        duties=[Duty(rounds=rounds, rule=always(action)) for action, rounds in duties],
        remap=[],
    )


def stage(atom, depth, sees, segments) -> Stage:
    return Stage(
        atom=atom, method="optimized", depth=depth, sees=sees, segments=segments, rounds=0.0
    )


def leader(may_pass: bool) -> Ranking:
    """Recommends b if it looks good and a looks bad. Otherwise it passes, or recommends a."""
    return Ranking(
        kind="ranking",
        scales=[Scale(atom=name, edges=[0.5], levels=[0, 1]) for name in "ab"],
        actions=[["b"], ["a"]],
        scorings=[Scoring(odds=1.0, weights=[[-2, 2], [0, 0]], offsets=[-1, 0])],
        may_pass=may_pass,
    )


def a_failed(log_share: float = 0.0) -> Region:
    return Region(log_share=log_share, windows={"a": Window(low=0.0, high=1.0)})


def two_coins(top_ups=(), last_length=2, phases=False, history=0) -> Schedule:
    """Exactly BIC: b is tried where a failed, and then everywhere. Top-ups add so many samples."""
    first = [] if history else [stage("a", 1, {}, [segment(1, [(["a"], 1)])])]
    seeded = [segment(1, [(["b"], 1)], reach=a_failed(-2.0 if phases else 0.0))]
    if phases:
        seeded.append(segment(2, [(["b"], 1)], leader(True), a_failed(), phases=4))
    second = stage("b", 1, {"a": 1}, [*seeded, segment(last_length, [(["b"], 1)], leader(True))])
    rest = [
        stage(None, 0, {"a": 1, "b": 1}, [segment(3 * n, [(["a"], n), (["b"], n)], leader(False))])
        for n in top_ups
    ]
    samples = dict.fromkeys("ab", 1 + sum(top_ups))
    return plan_of(COINS, [*first, second, *rest], samples, history={"a": history})


def uniform(names, k=1) -> Instance:
    atoms = [Atom(name=name, prior=BetaPrior(kind="beta", alpha=1.0, beta=1.0)) for name in names]
    return Instance(atoms=atoms, actions=TopK(kind="top_k", k=k))


def round_robin(names, samples, k=1, history=None) -> Schedule:
    """Equal priors, so that any fixed schedule is BIC. The names fill whole slates."""
    slates = [list(names[i : i + k]) for i in range(0, len(names), k)]
    top_up = segment(samples * len(slates), [(slate, samples) for slate in slates])
    stages = [stage(None, 0, {}, [top_up])]
    return plan_of(uniform(names, k), stages, dict.fromkeys(names, samples), history=history)
