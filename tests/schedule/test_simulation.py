import numpy as np
import pytest
from scipy import stats

from solvers.budget import Budget
from solvers.errors import InputError
from solvers.schedule.beliefs import AuditRequest, audit
from solvers.schedule.plan import Plan
from solvers.schedule.planning import make_plan
from solvers.schedule.request import PlanRequest
from solvers.schedule.runs.gaps import closest_rivals
from solvers.schedule.runs.players import UPDATES, batches
from solvers.schedule.runs.tape import Tape
from solvers.schedule.simulation import Simulation, SimulationRequest, simulate
from tests.schedule.edits import random_instance
from tests.schedule.enumeration import enumerate_plan
from tests.schedule.instances import THREE, beta, coin, instance_of


def plan_for(*priors, samples, **options):
    return make_plan(PlanRequest(instance=instance_of(*priors), samples=samples, **options))


def run(plan, **options):
    return simulate(SimulationRequest(plan=plan, **options))


@pytest.fixture(scope="module")
def three():
    return plan_for(*THREE, samples=20)


@pytest.fixture(scope="module")
def tiny():
    return plan_for(coin(0.2, 0.9), coin(0.1, 0.8), samples=2)


def test_the_tape_reads_one_sequence_however_it_is_cut():
    runs, marks = 40_000, [np.array([4]), np.array([9])]
    tape = Tape(np.full((runs, 1), 0.3), marks, np.random.default_rng(0))
    before = np.zeros(runs)
    for step in (3, 1, 2, 6):
        tape.take(np.full((runs, 1), float(step)))
        new = tape.successes[:, 0] - before
        seen = np.bincount(new.astype(int), minlength=step + 1) / runs
        assert seen == pytest.approx(stats.binom.pmf(range(step + 1), step, 0.3), abs=0.01)
        assert abs(np.cov(new, before)[0, 1]) < 0.03
        if tape.trials[0, 0] == 4:
            assert (tape.successes == tape.first(marks[0])).all()
        before = tape.successes[:, 0].copy()
    assert set((tape.successes - tape.first(marks[1])).ravel()) == {0, 1, 2, 3}
    tape.take(np.full((runs, 1), 1e30))
    assert tape.successes / tape.trials == pytest.approx(0.3)


def test_regret_and_samples_agree_with_exact_enumeration(tiny, monkeypatch):
    monkeypatch.setattr("solvers.schedule.runs.trial.BATCH_NUMBERS", 1_000_000)  # several batches
    exact, result = enumerate_plan(tiny, memory=tiny.length), run(tiny, runs=50_000)
    regret, best = result.plan.regret[-1], (0.2 + 0.8 + 0.9 + 0.9) / 4
    assert regret.round == tiny.length
    assert regret.lower < best * tiny.length - exact.reward < regret.upper < regret.lower + 0.05
    for count, mean in zip(result.plan.samples.values(), exact.mean_samples, strict=True):
        assert count.lower <= mean <= count.upper
    assert result.min_samples == {"a": 2, "b": 2}


def test_baselines_have_their_known_first_round(three):
    result = run(three, runs=20_000, rounds=1)
    rates = np.random.default_rng(0).beta([3, 2, 2], [2, 2, 3], (400_000, 3))
    chances, best = np.bincount(rates.argmax(axis=1)) / len(rates), rates.max(axis=1).mean()
    for outcome, mean in ((result.greedy, 0.6), (result.thompson, chances @ [0.6, 0.5, 0.4])):
        assert outcome.regret[0].lower < best - mean < outcome.regret[0].upper
        assert not outcome.batched
    (gap,) = result.thompson.gaps
    assert (gap.recommended, gap.alternative) == (["c"], ["a"])
    assert gap.lower < -0.2 < gap.upper < 0


def test_a_shorter_simulation_is_a_prefix_and_seeds_repeat(three):
    whole = run(three, runs=200, seed=5)
    assert whole == run(three, runs=200, seed=5) != run(three, runs=200, seed=6)
    point = whole.plan.regret[-9]
    part = run(three, runs=200, seed=5, rounds=point.round).plan
    assert part.regret[-1].estimate == pytest.approx(point.estimate)
    assert sum(count.estimate for count in part.samples.values()) == pytest.approx(point.round)


def test_fixed_rates_fix_the_regret_of_each_sample(three):
    result = run(three, runs=50, rates={"a": 0.1, "b": 0.5, "c": 0.9})
    taken = {name: count.estimate for name, count in result.plan.samples.items()}
    assert result.plan.regret[-1].estimate == pytest.approx(0.8 * taken["a"] + 0.4 * taken["b"])
    assert result.plan.gaps == []


def test_a_plan_of_very_many_rounds_is_skipped_through():
    plan = plan_for(beta(30, 6), beta(6, 30), samples=400, method="algorithm1")
    assert plan.length > 2**53
    result = run(plan, runs=40)
    assert min(result.min_samples.values()) >= 400
    assert result.plan.regret[-1].round == plan.rounds
    assert result.thompson.batched
    assert result.thompson.regret[-1].round == plan.rounds
    assert Simulation.model_validate_json(result.model_dump_json()) == result


def test_thompson_sampling_in_batches_has_the_regret_of_single_rounds(three, monkeypatch):
    exact = run(three, runs=500, rounds=UPDATES).thompson
    monkeypatch.setattr("solvers.schedule.runs.players.UPDATES", 150)
    batched = run(three, runs=500, rounds=UPDATES).thompson
    assert batched.batched
    assert exact.regret[-1].lower < batched.regret[-1].estimate < 1.1 * exact.regret[-1].upper


def test_thompson_sampling_keeps_learning_through_very_many_rounds(three):
    rates = {"a": 0.4, "b": 0.5, "c": 0.7}
    regret = run(three, runs=50, rounds=1e15, rates=rates).thompson.regret[-1]
    assert 50 < regret.estimate < 300  # the Lai-Robbins rate gives 134


def test_intervals_keep_their_width_at_the_most_rounds(three):
    result = run(three, runs=50, rounds=1e300)
    for outcome in (result.greedy, result.thompson):
        assert outcome.regret[-1].lower < outcome.regret[-1].estimate < outcome.regret[-1].upper


def test_thompson_sampling_follows_only_when_certified_or_chosen(three):
    enough = plan_for(*THREE, samples=three.thompson.samples)
    for plan, choice, after, certified in [
        (three, "auto", "exploit", True),
        (three, "thompson", "thompson", False),
        (enough, "auto", "thompson", True),
        (enough, "exploit", "exploit", True),
    ]:
        result = run(plan, runs=100, rounds=plan.rounds + 20, after=choice)
        assert (result.after, result.after_certified) == (after, certified)
        assert result.plan.gaps[-1].round == plan.rounds + 20
    assert run(three, runs=1).after is None


@pytest.mark.parametrize("rounds", [1, UPDATES, UPDATES + 1, 10**9, 10**300])
def test_batches_cover_the_rounds_in_few_updates(rounds):
    sizes = batches(rounds)
    assert sum(sizes) == rounds
    assert len(sizes) <= UPDATES
    assert (max(sizes) == 1) == (rounds <= UPDATES)


@pytest.mark.parametrize("seed", range(10))
def test_closest_rivals_match_brute_force(seed):
    rng = np.random.default_rng(seed)
    family = random_instance(rng).family
    actions, means = family.listed, rng.random(family.listed.shape)
    values = means @ actions.T - 9 * np.eye(len(actions))
    assert (closest_rivals(family, actions, means) == actions[values.argmax(axis=1)]).all()


def test_the_runs_that_ended_in_time_are_returned(tiny, monkeypatch):
    monkeypatch.setattr("solvers.schedule.simulation.BASELINE_DECISIONS", 100)

    def expire_after_a_batch(step, done, total):
        if total == 10**7:
            monkeypatch.setattr(Budget, "expired", True)

    result = simulate(
        SimulationRequest(plan=tiny, runs=10**7), Budget(progress=expire_after_a_batch)
    )
    assert not result.converged
    assert 0 < result.runs < 10**7


def test_bad_requests_name_their_field(three):
    data = three.model_dump()
    data["stages"][-1]["sees"]["a"] = 10**6
    for field, plan, options in [
        ("rates", three, {"rates": {"a": 0.5}}),
        ("rates", three, {"rates": dict.fromkeys("abcz", 0.5)}),
        ("rounds", three, {"rounds": 2.5}),
        ("plan", Plan.model_validate(data), {}),
    ]:
        with pytest.raises(InputError) as caught:
            run(plan, **options)
        assert caught.value.field == field
    with pytest.raises(InputError, match="time_limit"):
        simulate(SimulationRequest(plan=three), Budget(deadline=0))


def believing(plan, name, prior, **options):
    request = AuditRequest(plan=plan, beliefs=[{"name": name, "prior": prior}], **options)
    return audit(request), request.beliefs[0]


def test_the_audit_is_exact_under_the_plans_own_prior(tiny):
    exact = audit(AuditRequest(plan=tiny))
    assert exact.verdict == "bic"
    assert audit(AuditRequest(plan=tiny, beliefs=tiny.instance.atoms[::-1])) == exact
    with pytest.raises(InputError, match="beliefs"):
        believing(tiny, "z", beta(1, 1))


def test_other_beliefs_are_rejected_with_the_gap_that_enumeration_finds(tiny):
    result, atom = believing(tiny, "b", coin(0.05, 0.5))
    exact = enumerate_plan(tiny, tiny.length, [tiny.instance.atoms[0], atom]).least_gap
    worst = min(result.segments, key=lambda gap: gap.upper)
    assert result.verdict == "not_bic"
    assert worst.lower < exact < worst.upper < 0
    assert len(result.segments) == sum(len(stage.segments) for stage in tiny.stages)


def test_other_beliefs_are_accepted_only_when_the_intervals_settle_it():
    plan = plan_for(coin(0.2, 0.9), coin(0.1, 0.8), samples=2, method="algorithm1")
    result, atom = believing(plan, "b", coin(0.15, 0.85))
    assert enumerate_plan(plan, beliefs=[plan.instance.atoms[0], atom]).least_gap > 0
    assert result.verdict == "bic"
    assert believing(plan, "b", coin(0.15, 0.85), runs=50)[0].verdict == "undecided"


def test_an_exploration_that_no_run_reaches_leaves_it_undecided():
    plan = plan_for(beta(30, 6), beta(6, 30), samples=400, method="algorithm1")
    assert believing(plan, "b", beta(6, 31), runs=2000)[0].verdict == "undecided"
