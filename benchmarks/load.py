"""Fifty clients mix heavy and light solves for a minute. Some give up, and in the end all leave."""

import asyncio
import random
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import numpy as np
import psutil

from app.examples import example
from benchmarks.harness import Server, peak_memory, print_table, timed, wait_for

CLIENTS, SECONDS, PATIENCE = 50, 60, 3


def catalogue(atoms: int) -> dict:
    priors = [{"kind": "beta", "alpha": 30 - i / 4, "beta": 70} for i in range(atoms)]
    return {"atoms": [{"name": f"item-{i}", "prior": prior} for i, prior in enumerate(priors)]}


ENDLESS = example("linear_audit") | {"noise": 1, "tolerance": 1e-12, "time_limit": 300}
CALLS = {  # the share of calls, the path, the body, and how long its client waits
    "small game": (30, "/v1/games", example("game"), None),
    "decision": (30, "/v1/policies/decide", example("decide"), None),
    "audit": (20, "/v1/audits", example("audit"), None),
    "game of 40 items": (
        8,
        "/v1/games",
        {"instance": catalogue(40), "atom": "item-39", "samples": 1000},
        None,
    ),
    "plan of 10 items": (4, "/v1/plans", {"instance": catalogue(10), "samples": 200}, None),
    "long solve, abandoned": (8, "/v1/linear/audits", ENDLESS, PATIENCE),
}


class Crowd:
    def __init__(self, url: str) -> None:
        self.url = url
        self.statuses: dict[str, Counter] = defaultdict(Counter)
        self.seconds: dict[str, list[float]] = defaultdict(list)

    async def run(self) -> None:
        async with httpx.AsyncClient(base_url=self.url, trust_env=False) as http:
            clients = [asyncio.create_task(self._client(http, seed)) for seed in range(CLIENTS)]
            failed, _ = await asyncio.wait(clients, timeout=SECONDS)
            for client in clients:
                client.cancel()
            await asyncio.wait(clients)
            for client in failed:
                client.result()

    async def _client(self, http: httpx.AsyncClient, seed: int) -> None:
        dice = random.Random(seed)
        while True:
            [name] = dice.choices(list(CALLS), [call[0] for call in CALLS.values()])
            _, path, body, patience = CALLS[name]
            started = time.perf_counter()
            try:
                status = (await http.post(path, json=body, timeout=patience)).status_code
            except httpx.TimeoutException:
                status = "left"
            self.statuses[name][status] += 1
            self.seconds[name].append(time.perf_counter() - started)


def watch(server: Server, seconds: float) -> tuple[list[float], float]:
    """The milliseconds that /health takes, and the peak megabytes of all processes."""
    probes, end = [], time.monotonic() + seconds
    with peak_memory(server.process.pid) as peak:
        while time.monotonic() < end:
            probes.append(1e3 * timed(lambda: server.client.get("/health").raise_for_status())[1])
            time.sleep(0.05)
    return probes, peak.total


def cores_in_use(server: Server) -> float:
    family = psutil.Process(server.process.pid).children(recursive=True)
    before = sum(member.cpu_times().user for member in family)
    time.sleep(1)
    return sum(member.cpu_times().user for member in family) - before


def main(data: Path | None) -> None:
    with Server() as server, ThreadPoolExecutor() as threads:
        _, idle = watch(server, 1)
        crowd = Crowd(server.url)
        running = threads.submit(asyncio.run, crowd.run())
        (early, first), (late, second) = (watch(server, SECONDS / 2) for _ in range(2))
        running.result()
        gauges = ("bicplan_workers_busy", "bicplan_calls_waiting")
        _, drained = timed(lambda: wait_for(lambda: not sum(map(server.metric, gauges))))
        time.sleep(1)  # killed workers are being replaced
        cores = cores_in_use(server)
    print_table(
        ["Call", "Outcomes", "Median s", "Longest s"],
        [
            [name, dict(crowd.statuses[name]), float(np.median(times)), max(times)]
            for name, times in crowd.seconds.items()
        ],
    )
    statuses = sum(crowd.statuses.values(), Counter())
    print_table(
        [f"{CLIENTS} clients for {SECONDS} s", "Measured", "Target"],
        [
            ["Answers of 500", statuses[500], "0"],
            ["/health, 99th percentile, ms", float(np.percentile(early + late, 99)), "under 100"],
            ["/health, slowest, ms", max(early + late), "under 100"],
            ["Resident MB of all processes, idle", idle, None],
            ["Their peak in the first half", first, None],
            ["Their peak in the second half", second, "bounded"],
            ["Seconds until no work is left, once all have gone", drained, None],
            ["Cores that workers use then", cores, "0"],
        ],
    )
