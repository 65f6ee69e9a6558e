"""Games over HTTP at a relative gap of 1e-6, beside the dense linear program and OpenSpiel."""

import importlib.util
import math
import secrets
import statistics
from pathlib import Path

import numpy as np

from benchmarks.harness import Server, peak_memory, print_table, timed
from solvers.game import product
from solvers.game.dense import list_outcomes, solve_program
from solvers.game.game import Game
from solvers.game.records import GameRequest
from solvers.game.solve import game_of
from tests.game.known_values import EXACT, SPEED, U, request

TOLERANCE = 1e-6
DENSE_SECONDS = 300
TEN_MILLION_STATES = [(5, 1, 25), (6, 2, 14), (7, 1, 9)]  # atoms, slate size, samples
PEER_GAMES = [(3, 1, 6), (4, 2, 2), (5, 2, 2)]


def random_game(rng: np.random.Generator, atoms: int, k: int, samples: int) -> GameRequest:
    """The game's atom has the lowest prior mean. Games of value 0 are too easy, and skipped."""
    priors = sorted(rng.uniform(0.8, 5, (atoms, 2)).round(1).tolist(), key=lambda p: p[1] / p[0])
    question = request(priors, k, samples, tolerance=TOLERANCE)
    trivial = game_of(question).favourite is None
    return random_game(rng, atoms, k, samples) if trivial else question


def name(question: GameRequest) -> str:
    k = getattr(question.instance.actions, "k", 1)
    return f"{k} of {len(question.instance.atoms)}, {question.samples} samples"


def states(question: GameRequest) -> int:
    return (question.samples + 1) ** len(question.instance.atoms)


def post(server: Server, question: GameRequest, repeats: int) -> tuple[dict, float]:
    body = question.model_dump(mode="json")

    def call() -> dict:
        return server.client.post("/v1/games", json=body).raise_for_status().json()

    result, seconds = timed(call, repeats)
    if not result["converged"]:
        raise AssertionError(f"{name(question)} did not converge: {result['value']}")
    return result["value"], seconds


def check(value: dict, other: float) -> float:
    """The relative difference, which must be within the peer's accuracy."""
    difference = abs(other - value["lower"]) / value["upper"]
    if difference > 1e-5 + 1e-7 / value["upper"]:
        raise AssertionError(f"{other} is outside {value}")
    return difference


def fastest_dense(game: Game) -> tuple[str, float | None, float]:
    """The solver, its value and its seconds. Each is stopped once it can no longer be fastest."""
    best = "none in time", None, float(DENSE_SECONDS)
    for backend in "highs", "clarabel":
        solution, seconds = timed(lambda b=backend, limit=best[2]: solve_program(game, b, limit))
        if solution is not None and seconds < best[2]:
            best = backend, solution.value, seconds
    return best


def against_dense(server: Server, title: str, questions: list[GameRequest]) -> None:
    rows = []
    for question in questions:
        game = game_of(question)
        value, ours = post(server, question, repeats=5)
        backend, dense_value, theirs = fastest_dense(game)
        difference = None if dense_value is None else check(value, dense_value)
        columns = states(question) * len(game.contenders)
        dense = theirs, backend, difference
        rows.append([name(question), columns, 1e3 * ours, *dense, theirs / ours, 10])
    mean = statistics.geometric_mean(row[-2] for row in rows)
    header = [title, "columns", "HTTP ms", "dense s", "by", "difference", "speed-up", "target"]
    print_table(header, [*rows, ["geometric mean", *[None] * 5, mean, 100]])


def sizes(server: Server, rng: np.random.Generator) -> None:
    tiny = request([U, (1, 2), U], 1, 2, tolerance=TOLERANCE)
    rows = [[name(tiny), states(tiny), 1e3 * post(server, tiny, repeats=101)[1], 10, None, None]]
    for size in TEN_MILLION_STATES:
        question = random_game(rng, *size)
        with peak_memory(server.process.pid) as peak:
            _, seconds = post(server, question, repeats=1)
        rows.append([name(question), states(question), 1e3 * seconds, 5000, peak.largest, 2000])
    print_table(["smallest and largest", "states", "HTTP ms", "target", "peak MB", "target"], rows)


def known_values(server: Server) -> None:
    """Each value must lie in a bracket that is within its tolerance."""
    rows = []
    for kind, tolerance in (int, 1e-7), (str, 1e-3):
        gaps, times = [], []
        for *terms, known in (case for case in EXACT if isinstance(case[2], kind)):
            value, seconds = post(server, request(*terms, tolerance=tolerance), repeats=3)
            if not value["lower"] * (1 - 1e-7) <= known <= value["upper"] * (1 + 1e-7):
                raise AssertionError(f"{known} is outside {value}")
            gaps.append(1 - value["lower"] / value["upper"] if known else value["upper"])
            times.append(1e3 * seconds)
        samples = "finite" if kind is int else "infinite"
        rows.append([f"{samples} samples", len(gaps), max(gaps), tolerance, max(times)])
    print_table(["known values", "games", "greatest gap", "target", "slowest HTTP ms"], rows)


def game_tree(game: Game) -> str:
    """The game in Gambit's format. The agent sees the recommendation, and not the state."""
    levels, masses = zip(*list_outcomes(game).values(), strict=True)
    atoms, chances = np.append(game.atom, game.varying), product.joint(masses)
    means = product.linear(np.zeros(len(atoms)), np.eye(len(atoms)), levels).T

    def moves(count: int) -> str:
        return "{ " + " ".join(f'"m{i}"' for i in range(count)) + " } 0"

    def leaf(gain: float) -> str:
        return f't "" {len(lines)} "" {{ {gain:.17f} {-gain:.17f} }}'

    odds = " ".join(f'"s{i}" {chance:.17f}' for i, chance in enumerate(chances))
    lines = ['EFG 2 R "" { "planner" "agent" } ""', f'c "" 1 "" {{ {odds} }} 0']
    for state, mean in enumerate(means, start=1):
        lines.append(f'p "" 1 {state} "s{state}" {moves(len(game.contenders) + 1)}')
        lines.append(leaf(0.0))
        for signal, action in enumerate(game.contenders, start=1):
            lines.append(f'p "" 2 {signal} "a{signal}" {moves(len(game.rivals))}')
            for lead in 1.0 * action - game.rivals:
                lines.append(leaf(lead[atoms] @ mean + lead @ game.fixed))
    return "\n".join(lines) + "\n"


def open_spiel_value(game: Game) -> float:
    import pyspiel
    from open_spiel.python.algorithms.sequence_form_lp import solve_zero_sum_game

    return solve_zero_sum_game(pyspiel.load_efg_game(game_tree(game)))[0]


def against_open_spiel(server: Server, rng: np.random.Generator) -> None:
    if not all(importlib.util.find_spec(module) for module in ("pyspiel", "ecos")):
        print("OpenSpiel and ECOS are optional: `uv sync --group peers` adds them.\n")
        return
    open_spiel_value(game_of(request([U, U], 1, 1)))  # its imports are not timed
    rows = []
    for size in PEER_GAMES:
        question = random_game(rng, *size)
        value, ours = post(server, question, repeats=5)
        peer, theirs = timed(lambda asked=question: open_spiel_value(game_of(asked)))
        rows.append([name(question), value["lower"], check(value, peer), 1e3 * ours, 1e3 * theirs])
    print_table(["sequence form", "value", "difference", "HTTP ms", "OpenSpiel ms"], rows)


def main(data: Path | None) -> None:
    seed = secrets.randbelow(10**6)
    rng = np.random.default_rng(seed)
    fixed = [request(priors, k, samples, tolerance=TOLERANCE) for priors, k, samples, _ in SPEED]
    fresh = [random_game(rng, len(priors), k, samples) for priors, k, samples, _ in SPEED]
    solve_program(game_of(request([U, U], 1, 1)), "highs", math.inf)  # imports are not timed
    with Server() as server:
        sizes(server, rng)
        known_values(server)
        against_open_spiel(server, rng)
        against_dense(server, "fixed cases", fixed)
        against_dense(server, f"random cases, seed {seed}", fresh)
