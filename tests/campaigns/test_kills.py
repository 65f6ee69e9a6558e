"""Eight clients drive a campaign through two servers, which are killed at random moments."""

import csv
import io
import itertools
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx

from benchmarks.harness import wait_for
from tests.campaigns.remote import Remote
from tests.campaigns.respawn import Respawning

KILLS, CLIENTS, SAMPLES = 20, 8, 120
ATOMS = [
    {"name": name, "prior": {"kind": "beta", "alpha": alpha, "beta": beta}}
    for name, alpha, beta in [("a", 3, 2), ("b", 2, 2), ("c", 2, 3)]
]
REQUEST = {"instance": {"atoms": ATOMS, "actions": {"kind": "top_k", "k": 2}}, "samples": SAMPLES}


class Client:
    """Repeats each call until it is answered, and sends its rewards late, shuffled and twice."""

    def __init__(self, number, remotes, visits):
        self.number, self.remotes, self.visits = number, remotes, visits
        self.random = random.Random(number)
        self.served, self.rewards, self.unsent, self.broken = {}, {}, [], 0

    def post(self, path, body):
        deadline = time.monotonic() + 120
        while True:
            try:
                return self.random.choice(self.remotes).post(path, body).raise_for_status().json()
            except httpx.TransportError as error:
                self.broken += not isinstance(error, httpx.ConnectError)
                assert time.monotonic() < deadline
                time.sleep(0.01)

    def run(self, stop):
        for visit in itertools.count():
            while not (stop.is_set() or self.visits.acquire(timeout=0.05)):
                self.send(len(self.unsent))
            if stop.is_set():
                break
            self.visit(f"{self.number}-{visit}")
            self.send(self.random.randint(0, len(self.unsent)))
        self.send(len(self.unsent))

    def visit(self, event_id):
        served = self.served[event_id] = self.post("/recommendations", {"event_id": event_id})
        old = self.random.choice(list(self.served))
        assert self.post("/recommendations", {"event_id": old}) == self.served[old]
        self.rewards[event_id] = {name: self.random.randint(0, 1) for name in served["action"]}
        self.unsent += [{"event_id": event_id, "rewards": self.rewards[event_id]}] * 2

    def send(self, count):
        self.random.shuffle(self.unsent)
        batch, self.unsent = self.unsent[:count], self.unsent[count:]
        if len(batch) > 2:
            assert self.post("/rewards/batch", {"events": batch})["refused"] == []
        else:
            for reward in batch:
                self.post("/rewards", reward)


def kill_and_finish(servers, campaign, clients, visits):
    """Traffic comes in bursts, so that the kills strike calls in flight, within the plan."""
    dice = random.Random(0)
    for _ in range(KILLS):
        before = sum(len(client.served) for client in clients)
        visits.release(CLIENTS)
        enough = before + dice.randint(1, CLIENTS - 1)
        deadline = time.monotonic() + 60
        while sum(len(client.served) for client in clients) < enough:
            assert time.monotonic() < deadline
            time.sleep(dice.uniform(0, 0.003))
        dice.choice(servers).crash()
    assert not campaign.status()["finished"]

    def finished():
        visits.release(CLIENTS)
        return campaign.status()["finished"]

    wait_for(finished, 600)


def test_nothing_is_lost_or_counted_twice(database_url):
    settings = {"database_url": database_url, "warm_up": False, "cores": 1, "run_jobs": False}
    with Respawning(**settings) as one, Respawning(**settings) as other:
        plan = one.client.post("/v1/plans", json=REQUEST).raise_for_status().json()
        campaign = Remote.start(one.client, {"plan": plan})
        remotes = [campaign, Remote(other.client, campaign.new)]
        visits, stop = threading.Semaphore(0), threading.Event()
        clients = [Client(number, remotes, visits) for number in range(CLIENTS)]
        with ThreadPoolExecutor(CLIENTS) as threads:
            running = [threads.submit(client.run, stop) for client in clients]
            try:
                kill_and_finish([one, other], campaign, clients, visits)
            finally:
                stop.set()
            for future in running:
                future.result()
        status = campaign.status()
        log = list(csv.DictReader(io.StringIO(campaign.call("GET", "/events.csv").text)))

    assert sum(client.broken for client in clients) > 0
    served = {key: answer for client in clients for key, answer in client.served.items()}
    sent = {key: rewards for client in clients for key, rewards in client.rewards.items()}
    assert sorted(answer["round"] for answer in served.values()) == [*range(1, status["round"] + 1)]
    assert sorted(
        (r["event_id"], int(r["round"]), r["atom"], int(r["reward"])) for r in log
    ) == sorted(
        (key, served[key]["round"], name, reward)
        for key, rewards in sent.items()
        for name, reward in rewards.items()
    )
    for name, posterior in status["posteriors"].items():
        rewards = [rewards[name] for rewards in sent.values() if name in rewards]
        assert status["samples"][name] == posterior["trials"] == len(rewards)
        assert posterior["successes"] == sum(rewards)
    planned = Counter(row["atom"] for row in log if row["mode"] == "plan")
    assert planned.total() == 2 * plan["rounds"]
    assert min(planned[atom["name"]] for atom in ATOMS) >= SAMPLES
