"""Durable serving over HTTP on SQLite: throughput and latency, when new and at a million events."""

import itertools
import os
import random
import time
from pathlib import Path

import httpx
import numpy as np

from benchmarks.harness import Server, print_table, timed

STORED = 1_000_000
SINGLE_PAIRS, BATCH, BATCHES, FILL_BATCH = 1000, 100, 100, 10_000


class Traffic:
    """Visitors with random event ids, which is the worst case for the index."""

    def __init__(self, client: httpx.Client, request: dict, **options: object) -> None:
        plan = client.post("/v1/plans", json=request).raise_for_status().json()
        new = client.post("/v1/campaigns", json={"plan": plan, **options}).raise_for_status().json()
        self.client, self.path = client, f"/v1/campaigns/{new['id']}"
        self.headers = {"Authorization": f"Bearer {new['token']}"}
        self.random = random.Random(0)

    def post(self, path: str, body: dict) -> dict:
        response = self.client.post(self.path + path, json=body, headers=self.headers)
        return response.raise_for_status().json()

    def status(self) -> dict:
        return self.client.get(self.path, headers=self.headers).raise_for_status().json()

    def event_id(self) -> str:
        return self.random.randbytes(16).hex()

    def reward(self, served: dict) -> dict:
        rewards = {name: int(self.random.random() < 0.1) for name in served["action"]}
        return {"event_id": served["event_id"], "rewards": rewards}

    def pair(self) -> tuple[float, float]:
        """The seconds of one recommendation, and of its reward."""
        served, first = timed(lambda: self.post("/recommendations", {"event_id": self.event_id()}))
        return first, timed(lambda: self.post("/rewards", self.reward(served)))[1]

    def batch(self, size: int) -> None:
        body = {"event_ids": [self.event_id() for _ in range(size)]}
        served = self.post("/recommendations/batch", body)["recommendations"]
        receipt = self.post("/rewards/batch", {"events": [self.reward(one) for one in served]})
        assert receipt["accepted"] == size, receipt


def shop(atoms: int, k: int, samples: int) -> dict:
    prior = {"kind": "beta", "alpha": 1, "beta": 9}
    instance = {
        "atoms": [{"name": f"item-{i}", "prior": prior} for i in range(atoms)],
        "actions": {"kind": "top_k", "k": k},
    }
    return {"instance": instance, "samples": samples, "slack": 0.01, "time_limit": 10}


def measure(case: str, traffic: Traffic) -> list:
    traffic.pair()
    status = traffic.status()
    calls = 1e3 * np.array([traffic.pair() for _ in range(SINGLE_PAIRS)])
    _, seconds = timed(lambda: [traffic.batch(BATCH) for _ in range(BATCHES)])
    return [
        case,
        status["round"],
        status["mode"],
        float(np.median(calls)),
        *np.percentile(calls, 99, axis=0).tolist(),
        1e3 * SINGLE_PAIRS / float(calls.sum()),
        BATCH * BATCHES / seconds,
    ]


def sync_milliseconds(folder: Path) -> float:
    """The floor under every durable call: the 99th percentile of appending a page and syncing."""
    seconds = []
    with (folder / "probe").open("wb", buffering=0) as file:
        for page in itertools.repeat(bytes(4096), 1000):
            started = time.perf_counter()
            file.write(page)
            os.fsync(file.fileno())
            seconds.append(time.perf_counter() - started)
    return 1e3 * float(np.percentile(seconds, 99))


def main(data: Path | None) -> None:
    with Server() as server:
        traffic = Traffic(server.client, shop(80, 3, 100_000))
        rows = [measure("80 atoms, top 3", traffic)]
        while traffic.status()["round"] < STORED:
            traffic.batch(FILL_BATCH)
        rows.append(measure("the same campaign", traffic))
        with Server() as empty:  # a control, since the machine's pace drifts
            control = Traffic(empty.client, shop(80, 3, 100_000))
            rows += [measure("a new database", control), measure("the first again", traffic)]
        windowed = Traffic(server.client, shop(80, 3, 100_000), reward_window=2)
        rows.append(measure("with a window of 2 s", windowed))
        sampling = Traffic(server.client, shop(80, 3, 5), after="thompson")
        while not sampling.status()["finished"]:
            sampling.batch(BATCH)
        rows.append(measure("after the plan", sampling))
        rows.append(measure("3 atoms", Traffic(server.client, shop(3, 1, 100_000))))
        sync = sync_milliseconds(server.folder)
    header = ["Campaign", "Its events", "Mode", "Median ms", "Recommend p99 ms", "Reward p99 ms"]
    print_table([*header, "Pairs/s, single", f"Pairs/s, batches of {BATCH}"], rows)
    print("Targets: 1,000 pairs a second in batches, and p99 under 10 ms, however many events.")
    print(f"One client. The disk alone takes {sync:.2g} ms to sync, at the 99th percentile.\n")
