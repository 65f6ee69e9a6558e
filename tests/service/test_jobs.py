import json
import os
import sqlite3
from contextlib import ExitStack, closing, contextmanager

import psutil
import pytest
from sqlalchemy import make_url, text

from app.examples import example
from app.storage.database import open_engine
from benchmarks.harness import Program, Server, wait_for
from tests.service.helpers import alive, bearer, beta_atoms, lasting


def submit(client, kind, request):
    response = client.post("/v1/jobs", json={"kind": kind, "request": request})
    assert response.status_code == 202, response.text
    return response.json()


def read(client, job):
    return client.get(f"/v1/jobs/{job['id']}", headers=bearer(job))


def delete(client, job):
    return client.delete(f"/v1/jobs/{job['id']}", headers=bearer(job))


def ended(client, job):
    wait_for(lambda: read(client, job).json()["expires_at"], 300)
    return read(client, job).json()


def under_way(client, job):
    wait_for(lambda: read(client, job).json()["progress"])


def events(program, name):
    lines = [json.loads(line) for line in program.log.splitlines() if line.endswith("}")]
    return [line.get("id") for line in lines if line["event"] == name]


@pytest.mark.parametrize(("kind", "path"), [("game", "/v1/games"), ("audit", "/v1/audits")])
def test_a_job_returns_what_the_direct_call_does(client, kind, path):
    job = ended(client, submit(client, kind, example(kind)))
    assert (job["status"], job["kind"], job["error"]) == ("succeeded", kind, None)
    assert job["result"] == client.post(path, json=example(kind)).json()


def test_a_malformed_job_is_refused_at_once(client):
    body = {"kind": "game", "request": example("game") | {"tolerance": 2}}
    response = client.post("/v1/jobs", json=body)
    assert (response.status_code, response.json()["field"]) == (422, "request.tolerance")


def test_a_job_that_cannot_be_solved_fails_with_its_problem(client):
    job = ended(client, submit(client, "game", example("game") | {"atom": "z\0"}))
    assert (job["status"], job["result"], job["error"]["field"]) == ("failed", None, "atom")


def test_only_its_own_token_opens_a_job_and_it_is_not_stored(server):
    job, other = (submit(server.client, "game", example("game")) for _ in range(2))
    assert read(server.client, other | {"id": job["id"]}).status_code == 401
    assert delete(server.client, other | {"id": job["id"]}).status_code == 401
    assert read(server.client, job | {"id": "0" * 32}).status_code == 404
    with closing(sqlite3.connect(server.folder / "bicplan.db-jobs")) as database:
        stored = "".join(database.iterdump())
    assert job["id"] in stored
    assert job["token"] not in stored


def test_deleting_cancels_and_then_removes(server):
    job = submit(server.client, "linear_audit", lasting(400))
    under_way(server.client, job)
    assert delete(server.client, job).json()["status"] == "cancelled"
    wait_for(lambda: server.metric("bicplan_workers_busy") == 0)
    assert ended(server.client, job)["status"] == "cancelled"
    assert delete(server.client, job).is_success
    assert read(server.client, job).status_code == 404


def test_a_full_queue_answers_429_and_ended_jobs_expire(database_url):
    settings = {"run_jobs": False, "cores": 1, "job_queue": 2, "job_retention_seconds": 0.1}
    with Server(database_url=database_url, **settings) as server:
        first, second = (submit(server.client, "game", example("game")) for _ in range(2))
        refused = server.client.post("/v1/jobs", json={"kind": "game", "request": example("game")})
        assert (refused.status_code, "Retry-After" in refused.headers) == (429, True)
        delete(server.client, first)
        wait_for(lambda: read(server.client, first).status_code == 404)
        assert read(server.client, second).json()["status"] == "queued"
        submit(server.client, "game", example("game"))


def test_jobs_survive_a_killed_server_and_a_stopped_one(database_url):
    with Server(database_url=database_url, cores=1) as server:
        endless = submit(server.client, "linear_audit", lasting(400))
        queued = submit(server.client, "plan", example("plan"))
        under_way(server.client, endless)
        family = psutil.Process(server.process.pid).children(recursive=True)
        server.kill()
        wait_for(lambda: not any(map(alive, family)))
        for starts, halt in [(2, server.stop), (3, lambda: delete(server.client, endless))]:
            server.start()
            wait_for(lambda n=starts: events(server, "job started").count(endless["id"]) == n)
            assert read(server.client, endless).json()["status"] == "running"
            halt()
        assert ended(server.client, queued)["result"]["method"] == "optimized"


def test_a_job_over_its_memory_cap_fails_alone():
    hungry = {"instance": {"atoms": beta_atoms(4)}, "atom": "item 3", "samples": 19}
    with Server(cores=1, memory_mb=400) as server:
        first = submit(server.client, "game", hungry | {"method": "dense", "time_limit": 300})
        second = submit(server.client, "game", example("game"))
        assert "400 MB" in ended(server.client, first)["error"]["detail"]
        assert ended(server.client, second)["status"] == "succeeded"


@contextmanager
def outage(url):
    """PostgreSQL drops the database's connections, and refuses new ones."""
    name, engine = make_url(url).database, open_engine(os.environ["BICPLAN_TEST_POSTGRES_URL"])
    drop = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = :name"
    with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        connection.execute(text(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false"))
        connection.execute(text(drop), {"name": name})
        yield
        connection.execute(text(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true"))
    engine.dispose()


def test_a_running_job_outlasts_an_outage_of_the_database(postgres_url):
    with Server(database_url=postgres_url, cores=1) as server:
        job = submit(server.client, "linear_audit", lasting(3))
        under_way(server.client, job)
        with outage(postgres_url):
            wait_for(lambda: read(server.client, job).status_code == 503)
            wait_for(lambda: server.metric("bicplan_workers_busy") == 0)
        assert ended(server.client, job)["status"] == "succeeded"


def test_two_workers_share_jobs_and_take_over_from_each_other(postgres_url):
    with ExitStack() as stack:
        workers = [Program("worker", database_url=postgres_url, cores=1) for _ in range(2)]
        for worker in workers:
            stack.enter_context(worker)
        client = stack.enter_context(Server(database_url=postgres_url, run_jobs=False)).client
        wait_for(lambda: all(events(worker, "worker ready") for worker in workers), 300)

        request = {"instance": {"atoms": beta_atoms(20)}, "samples": 200}
        plan = ended(client, submit(client, "plan", request))["result"]
        assert client.post("/v1/audits", json={"plan": plan}).json()["verdict"] == "bic"
        [helper] = [worker for worker in workers if not events(worker, "job started")]
        assert events(helper, "task succeeded")

        job = submit(client, "linear_audit", lasting(400))
        under_way(client, job)
        victim, heir = sorted(workers, key=lambda w: job["id"] not in events(w, "job started"))
        victim.kill()
        wait_for(lambda: job["id"] in events(heir, "job started"))

        waiting = submit(client, "game", example("game"))
        victim.start()
        assert ended(client, waiting)["status"] == "succeeded"
        assert waiting["id"] in events(victim, "job started")
        assert read(client, job).json()["status"] == "running"
        assert heir.stop() == 0
