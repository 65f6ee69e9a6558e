"""How Thompson sampling's regret grows, and how fast its rounds are simulated."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.harness import print_table, timed
from solvers.budget import Budget
from solvers.thompson.losses.regret import Regret, RegretRequest, measure_regret

ARMS = 5
THRESHOLD = 0.05
PEER_ROUNDS = 1000


def measure(priors: list[dict], **fields: object) -> Regret:
    atoms = [{"name": str(i), "prior": prior} for i, prior in enumerate(priors)]
    request = {"prior": {"kind": "loss_rates", "atoms": atoms}, "time_limit": 600.0, **fields}
    return measure_regret(RegretRequest.model_validate(request), Budget())


def beta(alpha: float, beta: float) -> dict:
    return {"kind": "beta", "alpha": alpha, "beta": beta}


def shown(result: Regret) -> str:
    return f"{result.regret.estimate:.2f} ± {result.regret.upper - result.regret.estimate:.2f}"


def growth_in_best_loss(rounds: int = 2000) -> None:
    """An arm loses about k in all. The prior's doubt about that, √k, is as large as the noise."""
    rows = []
    settings = [("full", 1), ("bandit", 1), ("semi_bandit", 2)]
    for feedback, take in settings:
        fields = {"feedback": feedback, "actions": {"kind": "top_k", "k": take}, "runs": 500}
        priors = ([beta(k, rounds - k)] * ARMS for k in (16, 64, 256))
        results = [measure(atoms, rounds=rounds, **fields) for atoms in priors]
        best = [result.best_loss.estimate for result in results]
        power = np.polyfit(np.log(best), np.log([r.regret.estimate for r in results]), 1)[0]
        for result, loss in zip(results, best, strict=True):
            ratio = result.regret.estimate / loss**0.5
            rows.append([feedback, loss, shown(result), ratio, result.bounds[0].value, power])
    print(f"{ARMS} arms, T = {rounds}")
    print_table(["feedback", "L*", "regret", "regret/√L*", "least bound", "fitted power"], rows)


def growth_in_rounds() -> None:
    """One arm loses about 10 in all. Each other loses about 5, or else 30% of all rounds."""
    rows = []
    for rounds in (125, 500, 2000):
        safe = {"kind": "discrete", "values": [10 / rounds], "weights": [1]}
        risky = {"kind": "discrete", "values": [5 / rounds, 0.3], "weights": [0.3, 0.7]}
        run = partial(measure, [safe, *[risky] * (ARMS - 1)], feedback="bandit", rounds=rounds)
        plain, cut = run(runs=1000), run(runs=400, threshold=THRESHOLD)
        rows.append(
            [rounds, cut.best_loss.estimate, shown(cut), shown(plain), plain.bounds[0].value]
        )
    print_table(["T", "L*", f"regret, γ = {THRESHOLD}", "regret, γ = 0", "sqrt(n T H / 2)"], rows)


def mabwiser(rates: np.ndarray, rng: np.random.Generator) -> None:
    from mabwiser.mab import MAB, LearningPolicy

    bandit = MAB(list(range(len(rates))), LearningPolicy.ThompsonSampling(), seed=0)
    bandit.fit([], [])
    for _ in range(PEER_ROUNDS):
        arm = bandit.predict()
        bandit.partial_fit([arm], [int(rng.random() < rates[arm])])


def bayesianbandits(rates: np.ndarray, rng: np.random.Generator) -> None:
    from bayesianbandits import Agent, Arm, DirichletClassifier, ThompsonSampling

    arms = [
        Arm(i, lambda shares: shares[..., 1], DirichletClassifier({0: 1.0, 1: 1.0}))
        for i in range(len(rates))
    ]
    agent = Agent(arms, ThompsonSampling(), random_seed=0)
    for _ in range(PEER_ROUNDS):
        (arm,) = agent.pull()
        agent.update(np.array([int(rng.random() < rates[arm])]))


def peer_speed(peer: Callable[[np.ndarray, np.random.Generator], None], arms: int) -> float | None:
    rng = np.random.default_rng(0)
    try:
        return PEER_ROUNDS / timed(lambda: peer(rng.random(arms), rng), repeats=3)[1]
    except ImportError:
        return None


def speed(runs: int = 500) -> None:
    """Bernoulli arms with uniform priors. The peers play one run at a time."""
    rows = []
    for arms in (2, 10, 50):
        fields = {"feedback": "bandit", "rounds": PEER_ROUNDS, "runs": runs}
        ours = runs * PEER_ROUNDS / timed(partial(measure, [beta(1, 1)] * arms, **fields))[1]
        peers = [peer_speed(peer, arms) for peer in (mabwiser, bayesianbandits)]
        fastest = max(filter(None, peers), default=None)
        rows.append([arms, ours, *peers, fastest and ours / fastest])
    print(f"Thompson rounds a second, over {runs} runs of {PEER_ROUNDS} rounds")
    print_table(["arms", "bicplan", "MABWiser", "bayesianbandits", "times the faster"], rows)


def main(data: Path | None) -> None:
    growth_in_best_loss()
    growth_in_rounds()
    speed()
