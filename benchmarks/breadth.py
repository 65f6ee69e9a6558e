"""Every feature through Python, the command line and HTTP: at a usual size, and at ten times each
of its dimensions.

Python and HTTP are timed warm, on a request that they have not seen. The command is timed from a
cold start. Memory is the peak of the largest process. Campaigns have a benchmark of their own.
"""

import json
import multiprocessing
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness import Server, peak_memory, print_table, timed

BICPLAN = str(Path(sys.executable).with_name("bicplan"))
EXAMPLES = Path(__file__).parents[1] / "examples"
Body = dict[str, Any]


@dataclass(frozen=True)
class Size:
    atoms: int = 5
    samples: int = 100
    actions: int = 0  # explicit sets, in place of single atoms


SINGLES, SETS = Size(), Size(atoms=12, actions=20)
SIZES = {
    "usual": SINGLES,
    "10x atoms": replace(SINGLES, atoms=50),
    "10x samples": replace(SINGLES, samples=1000),
    "20 sets": SETS,
    "10x actions": replace(SETS, actions=200),
}


@dataclass(frozen=True)
class Case:
    feature: str  # an operation's kind, or "report"
    size: str
    body: Body
    variant: str = ""

    @property
    def name(self) -> str:
        return ", ".join(filter(None, [self.feature, self.variant]))


def instance(size: Size) -> Body:
    """Priors worth about ten samples, with means from 0.55 down to 0.45."""
    means = np.linspace(0.55, 0.45, size.atoms)
    atoms = [
        {"name": f"i{i}", "prior": {"kind": "beta", "alpha": 10 * m, "beta": 10 * (1 - m)}}
        for i, m in enumerate(means.tolist())
    ]
    if not size.actions:
        return {"atoms": atoms}
    triples = list(combinations([atom["name"] for atom in atoms], 3))
    chosen = np.random.default_rng(0).permutation(len(triples))[: size.actions]
    return {"atoms": atoms, "actions": {"kind": "explicit", "sets": [triples[i] for i in chosen]}}


def planning_cases(name: str, size: Size, post: Callable[[str, Body], Body]) -> Iterator[Case]:
    """Later cases use the answers to earlier ones, which `post` gives."""
    goal = {"instance": instance(size), "samples": size.samples}
    game = goal | {"atom": f"i{size.atoms - 1}"}
    yield Case("game", name, game)
    counts = {f"i{i}": size.samples // 2 for i in range(size.atoms)}
    policy = post("game", game)["policy"]
    yield Case("decide", name, {"policy": policy, "successes": [counts] * 100})
    yield Case("plan", name, goal)
    plan = post("plan", goal)
    yield Case("audit", name, {"plan": plan})
    yield Case("simulation", name, {"plan": plan, "runs": 1000})
    doubt = {"name": "i1", "prior": {"kind": "beta", "alpha": 4, "beta": 6}}
    yield Case("audit", name, {"plan": plan, "beliefs": [doubt], "runs": 2000}, "other beliefs")
    yield Case("plan", name, goal | {"method": "algorithm1"}, "Algorithm 1")
    yield Case("slack_curve", name, goal | {"slacks": [0.05, 0.1]})
    if not size.actions:
        slates = goal["instance"] | {"actions": {"kind": "top_k", "k": 2}}
        yield Case("game", name, game | {"instance": slates}, "slates")
        yield Case("report", name, goal | {"slack": 0.05})


def thompson_cases() -> Iterator[Case]:
    for name, dimension, count in [
        ("usual", 3, 10),
        ("10x atoms", 30, 40),
        ("10x actions", 3, 100),
    ]:
        actions = np.random.default_rng(0).normal(size=(count, dimension))
        actions /= np.linalg.norm(actions, axis=1, keepdims=True)
        prior = {
            "kind": "gaussian",
            "mean": [0] * dimension,
            "covariance": np.eye(dimension).tolist(),
        }
        model = {"actions": actions.tolist(), "prior": prior, "noise": 1}
        yield Case("linear_audit", name, model | {"round": 2})
        yield Case("warm_start", name, model)
        centre = actions.mean(axis=0).tolist()
        yield Case("vertex_plays", name, {"vertices": actions.tolist(), "point": centre})
    for name, dimension in [("usual", 20), ("10x atoms", 200)]:
        yield Case("exploration_bound", name, {"dimension": dimension, "slack": 0.05})
    for name in ("usual", "10x atoms", "10x samples"):
        prior = {"kind": "success_rates", "atoms": instance(SIZES[name])["atoms"]}
        body = {"prior": prior, "feedback": "bandit", "rounds": SIZES[name].samples, "runs": 1000}
        yield Case("regret", name, body)


def in_python(feature: str, body: bytes) -> tuple[float, float]:
    """Runs in a fresh process, after the service's example has loaded the code."""
    from app.examples import example_json
    from app.operations import OPERATIONS
    from app.pool.calls import solver_of
    from app.report.build import plan_and_report
    from solvers.budget import Budget
    from solvers.game.solve import warm_up

    solver = solver_of(plan_and_report) if feature == "report" else OPERATIONS[feature].solver
    warm_up()
    solver.run(example_json("plan" if feature == "report" else feature), map, Budget())
    with peak_memory() as peak:
        _, seconds = timed(lambda: solver.run(body, map, Budget()))
    return seconds, peak.largest


def command_of(case: Case, folder: Path) -> list[str] | None:
    fields, file = dict(case.body), folder / "input.json"
    if case.feature == "decide":
        return None
    if "instance" not in fields and "plan" not in fields:
        file.write_text(json.dumps(fields))
        name = case.feature.removeprefix("linear_").replace("_", "-")
        return [name, str(file)] if name == "regret" else ["linear", name, str(file)]
    file.write_text(json.dumps(fields.pop("instance", None) or fields.pop("plan")))
    if "beliefs" in fields:
        (folder / "beliefs.json").write_text(json.dumps({"atoms": fields["beliefs"]}))
        fields["beliefs"] = folder / "beliefs.json"
    if "slacks" in fields:
        fields["slacks"] = ",".join(map(str, fields["slacks"]))
    flags = [f"--{name}={value}" for name, value in fields.items()]
    if case.feature == "report":
        return ["plan", str(file), *flags, f"--report={folder / 'plan.html'}"]
    return [case.feature.replace("simulation", "simulate").replace("_", "-"), str(file), *flags]


def on_command_line(arguments: list[str]) -> tuple[float, float]:
    def run() -> float:
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
        process = subprocess.Popen([BICPLAN, *arguments], **quiet)
        with peak_memory(process.pid) as peak:
            _, errors = process.communicate()
        if process.returncode not in (0, 1, 3):  # the verdicts
            raise RuntimeError(f"bicplan {arguments}: {errors.decode()}")
        return peak.largest

    memory, seconds = timed(run)
    return seconds, memory


class Http:
    """Makes each call once, and keeps its answer and its cost."""

    def __init__(self, server: Server) -> None:
        from app.operations import OPERATIONS

        self.server, self.answers = server, {}
        self.paths = {kind: entry.path for kind, entry in OPERATIONS.items()} | {
            "report": "/reports"
        }

    def measure(self, feature: str, body: Body) -> tuple[float, float]:
        url = f"/v1{self.paths[feature]}"
        with peak_memory(self.server.process.pid) as peak:
            response, seconds = timed(lambda: self.server.client.post(url, json=body))
        if not response.is_success:
            raise RuntimeError(f"{url}: {response.text}")
        self.answers[feature, json.dumps(body)] = response
        return seconds, peak.largest

    def answer(self, feature: str, body: Body) -> Body:
        return self.answers[feature, json.dumps(body)].json()


def row(case: Case, http: Http, folder: Path) -> list[Any]:
    print(f"{case.name}: {case.size}", file=sys.stderr, flush=True)
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        python = pool.submit(in_python, case.feature, json.dumps(case.body).encode()).result()
    arguments = command_of(case, folder)
    command = on_command_line(arguments) if arguments else (None, None)
    return [case.name, case.size, *python, *command, *http.measure(case.feature, case.body)]


def start_up() -> None:
    small = ["plan", str(EXAMPLES / "three.json"), "--samples", "20"]
    table = ["plan", str(EXAMPLES / "headlines.csv"), "--samples", "20"]
    commands = [("--help", ["--help"], 0.3), ("plan, JSON", small, 1.5), ("plan, CSV", table, 1.5)]
    rows = [
        [name, *sorted(on_command_line(arguments) for _ in range(5))[2], f"< {target}"]
        for name, arguments, target in commands
    ]
    print_table(["Cold start of bicplan", "s", "MB", "target, s"], rows)


def main(data: Path | None) -> None:
    start_up()
    multiprocessing.set_forkserver_preload(["app.operations", "app.report.article", "numba"])
    with Server() as server, tempfile.TemporaryDirectory() as folder:
        http = Http(server)
        groups = [planning_cases(name, size, http.answer) for name, size in SIZES.items()]
        rows = [
            row(case, http, Path(folder)) for group in [*groups, thompson_cases()] for case in group
        ]
    doors = [f"{door} {unit}" for door in ("Python", "Command", "HTTP") for unit in ("s", "MB")]
    rows.sort(key=lambda cells: cells[0])
    print_table(["Feature", "Size", *doors], rows)
