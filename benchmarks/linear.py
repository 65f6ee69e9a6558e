"""Audits and warm-start designs for linear rewards, on seeded random actions."""

from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.harness import print_table, timed
from solvers.budget import Budget
from solvers.thompson.linear.audit import LinearAuditRequest, audit_linear
from solvers.thompson.linear.warm_start import WarmStartRequest, size_warm_start


def actions(count: int, size: int, *, unit: bool = True) -> list[list[float]]:
    vectors = np.random.default_rng(count).standard_normal((count, size))
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True) if unit else np.sqrt(size)
    return (vectors / lengths).tolist()


def prior(kind: str, size: int, mean: float = 0.0) -> dict:
    simplex = np.vstack([np.eye(size), np.zeros(size)]) - 1 / (size + 1)
    side = size**-0.5
    return {"kind": kind} | {
        "gaussian": {"mean": [mean] * size, "covariance": np.eye(size).tolist()},
        "ball": {"center": [0.0] * size, "radius": 1.0},
        "box": {"lower": [-side] * size, "upper": [side] * size},
        "hull": {"vertices": simplex.tolist()},
    }[kind]


def audits() -> None:
    """10 dimensions and 50 actions, each played 20 times first."""
    uneven = {"actions": actions(50, 10, unit=False)}
    cases = [
        ("Gaussian", 1, {"prior": prior("gaussian", 10)}, 2),
        ("Gaussian", 20, {"prior": prior("gaussian", 10)}, 2),
        ("Gaussian, rare actions", 5, {"prior": prior("gaussian", 10, 1.5), **uneven}, 2),
        ("ball", 1, {"prior": prior("ball", 10)}, 20),
        ("ball", 20, {"prior": prior("ball", 10)}, 20),
        ("box, ±1 rewards", 3, {"prior": prior("box", 10), "rewards": "binary"}, 20),
        ("ball, logistic", 3, {"prior": prior("ball", 10), "link": "logistic"}, 20),
        ("simplex", 3, {"prior": prior("hull", 10)}, 20),
    ]
    common = {"actions": actions(50, 10), "noise": 1.0, "warm_start": {"counts": [20] * 50}}
    rows = []
    for name, round, fields, target in cases:
        request = LinearAuditRequest.model_validate(common | fields | {"round": round})
        audit, seconds = timed(partial(audit_linear, request, Budget()))
        width = float(np.median([gap.upper - gap.estimate for gap in audit.gaps]))
        rows.append([name, round, audit.method, audit.runs, width, audit.verdict, seconds, target])
    print_table(["prior", "round", "method", "runs", "median ±", "verdict", "s", "target s"], rows)


def warm_starts() -> None:
    """The whole call: both values of γ, and the design."""
    costs = np.random.default_rng(0).lognormal(size=500).tolist()
    cases = [
        (3, 12, "ball", {}),
        (10, 50, "ball", {}),
        (50, 500, "ball", {}),
        (50, 500, "gaussian", {}),
        (50, 500, "box", {"costs": costs}),
    ]
    rows = []
    for size, count, kind, more in cases:
        fields = {"actions": actions(count, size), "prior": prior(kind, size), "noise": 1.0}
        request = WarmStartRequest.model_validate(fields | more)
        result, seconds = timed(partial(size_warm_start, request, Budget()))
        design, name = result.design, f"{kind}, with costs" if more else kind
        excess = f"{design.cost / design.cost_lower_bound - 1:.3%}"
        gammas = result.theorem.gamma, result.instance.gamma
        rows.append([size, count, name, *gammas, design.plays, excess, seconds])
    header = ["d", "actions", "prior", "theorem γ", "own γ", "plays", "cost over bound", "s"]
    print_table(header, rows)


def main(data: Path | None) -> None:
    audits()
    warm_starts()
