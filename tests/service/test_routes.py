import json
import math
import re
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from app.examples import example
from app.operations import OPERATIONS
from benchmarks.harness import Program, Server, wait_for
from tests.service.helpers import alive, bearer, beta_atoms, lasting

GAME = example("game")
A, B = GAME["instance"]["atoms"]


@pytest.fixture(scope="module")
def spec(client):
    return client.get("/openapi.json").json()


def with_atoms(*atoms, **instance):
    return GAME | {"instance": {"atoms": list(atoms), **instance}}


def with_prior(**prior):
    return with_atoms(A, B | {"prior": B["prior"] | prior})


def problem(response, status):
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    document = response.json()
    assert document["status"] == status
    assert document["remedy"] in document["detail"]
    return document


def post_text(client, path, text):
    return client.post(path, content=text, headers={"Content-Type": "application/json"})


def test_the_committed_spec_is_current(spec):
    committed = json.loads((Path(__file__).parents[2] / "openapi.json").read_text())
    is_current = committed == spec
    assert is_current, "Run: make openapi"


def test_record_names_are_unique(spec):
    assert [name for name in spec["components"]["schemas"] if "__" in name] == []


def test_every_call_with_a_body_has_an_example(spec):
    calls = [call for path in spec["paths"].values() for call in path.values()]
    bodies = {c["operationId"]: c["requestBody"]["content"] for c in calls if "requestBody" in c}
    assert [id for id, body in bodies.items() if "example" not in body["application/json"]] == []


@pytest.mark.parametrize(
    "path", [*(o.path for o in OPERATIONS.values()), "/reports", "/jobs", "/campaigns"]
)
def test_the_example_on_the_docs_page_runs(client, spec, path):
    body = spec["paths"][f"/v1{path}"]["post"]["requestBody"]["content"]["application/json"]
    response = client.post(f"/v1{path}", json=body["example"])
    assert response.is_success, response.text


def test_the_examples_of_a_campaign_run_in_their_order_on_the_page(client, spec):
    campaign = client.post("/v1/campaigns", json=example("audit")).json()
    for path, calls in spec["paths"].items():
        for method, call in calls.items():
            if "/campaigns/" in path and "requestBody" in call:
                body = call["requestBody"]["content"]["application/json"]["example"]
                url = path.format(**campaign)
                client.request(method, url, json=body, headers=bearer(campaign)).raise_for_status()


def test_the_docs_page_loads_nothing_from_elsewhere(client):
    links = re.findall(r'(?:src|href)="([^"]+)"', client.get("/docs").text)
    assert len(links) >= 2
    assert all(link.startswith("/") and client.get(link).is_success for link in links)


def test_a_plan_passes_its_audit_and_an_edited_one_does_not(client):
    plan = client.post("/v1/plans", json=example("plan")).json()
    assert client.post("/v1/audits", json={"plan": plan}).json()["verdict"] == "bic"
    plan["samples"]["b"] = 1000
    assert client.post("/v1/audits", json={"plan": plan}).json()["verdict"] == "not_bic"


@pytest.mark.parametrize(
    ("body", "field", "words"),
    [
        (with_prior(alpha=math.nan), "instance.atoms.1.prior.alpha", "finite"),
        (with_prior(beta=math.inf), "instance.atoms.1.prior.beta", "finite"),
        (with_prior(beta=True), "instance.atoms.1.prior.beta", "number"),
        (with_prior(beta=-1), "instance.atoms.1.prior.beta", "at least"),
        (with_prior(kind="gamma"), "instance.atoms.1.prior", "'discrete'"),
        (with_prior(alfa=1), "instance.atoms.1.prior.alfa", "no such field"),
        (with_atoms(A, {"name": "b"}), "instance.atoms.1.prior", "missing"),
        (with_atoms(A, B, B), "instance.atoms", "'b'"),
        (with_atoms(*[A] * 501), "instance.atoms", "500"),
        (
            with_atoms(A, B, actions={"kind": "explicit", "sets": [["a"]]}),
            "instance.actions",
            "'b'",
        ),
        (GAME | {"atom": "z"}, "atom", "'z'"),
        (GAME | {"samples": "many"}, "samples", "'infinite'"),
        (GAME | {"samples": 10**400}, "samples", ""),
        (GAME | {"samples_by_atom": {"a": -1}}, "samples_by_atom.a", "at least 0"),
        ([], "body", "object"),
    ],
)
def test_bad_input_names_its_field(client, body, field, words):
    document = problem(post_text(client, "/v1/games", json.dumps(body)), 422)
    assert document["field"] == field
    assert words in document["detail"]


def test_every_fault_is_listed(client):
    errors = problem(client.post("/v1/games", json={"colour": 1}), 422)["errors"]
    assert {error["field"] for error in errors} == {"colour", "instance", "atom", "samples"}


@pytest.mark.parametrize(
    "text", [b"", b"{", b"\xff\xfe\x00", b"[" * 100_000, b'{"\\ud800": 1}', b"9" * 10_000], ids=len
)
def test_text_that_is_no_request_is_refused(client, text):
    campaign = client.post("/v1/campaigns", json=example("audit")).json()
    headers = bearer(campaign) | {"Content-Type": "application/json"}
    for path in ("/v1/plans", "/v1/jobs", f"/v1/campaigns/{campaign['id']}/rewards"):
        problem(client.post(path, content=text, headers=headers), 422)


def test_oversized_plans_policies_and_batches_are_refused(client):
    plan, decision = example("audit")["plan"], example("decide")
    long = {"plan": plan | {"stages": plan["stages"][:1] * 2001}}
    for path in ("/v1/audits", "/v1/campaigns"):
        assert problem(client.post(path, json=long), 422)["field"] == "plan.stages"
    decision["policy"]["rules"] *= 2001
    assert (
        problem(client.post("/v1/policies/decide", json=decision), 422)["field"] == "policy.rules"
    )
    junk = dict.fromkeys(range(300_000))
    assert "300,002 faults" in problem(client.post("/v1/plans", json=junk), 422)["detail"]
    problem(client.post("/v1/campaigns/any/rewards/batch", json=["x" * 2**22]), 413)


def test_a_new_database_is_private(server):
    assert (server.folder / "bicplan.db").stat().st_mode & 0o077 == 0


def test_unknown_paths_methods_and_parameters_are_problems(client):
    problem(client.get("/v1/nothing"), 404)
    problem(client.get("/v1/games"), 405)
    problem(client.get("/v1/jobs"), 403)
    problem(client.post("/v1/games", json=GAME, headers={"Sec-Fetch-Site": "cross-site"}), 403)


def test_logs_are_json_and_hold_no_token(server):
    job = server.client.post("/v1/jobs", json={"kind": "game", "request": GAME}).json()
    server.client.get(f"/v1/jobs/{job['id']}", headers=bearer(job))
    wait_for(lambda: f"/v1/jobs/{job['id']}" in server.log)
    assert job["token"] not in server.log
    assert "event" in json.loads(server.log.splitlines()[0])
    assert server.metric('bicplan_requests_total{method="GET",route="/v1/jobs/{id}"') >= 1


def test_workers_are_forked_from_a_process_without_threads(server):
    parents = [p for p in psutil.Process(server.process.pid).children() if p.children()]
    assert all(parent.num_threads() == 1 for parent in parents)


@pytest.mark.parametrize(
    "setting",
    [
        {"cores": 0},
        {"api_key": ""},
        {"database_url": "sqlite://"},
        {"database_url": "sqlite:///no/such.db"},
    ],
)
def test_a_bad_setting_is_named(setting):
    with Program("worker", **setting) as program:
        assert program.process.wait(120) != 0
        assert f"BICPLAN_{min(setting).upper()}" in program.log
        assert "Traceback" not in program.log


@pytest.fixture(scope="class")
def guarded():
    with Server(api_key="sesame", cores=1, call_queue=0, max_body_mb=0.01) as server:
        server.client.headers["X-API-Key"] = "sesame"
        yield server


class TestGuardedServer:
    def start_solving(self, server):
        body = json.dumps(lasting(400)).encode()
        connection = socket.create_connection(("127.0.0.1", server.client.base_url.port))
        head = b"POST /v1/linear/audits HTTP/1.1\r\nHost: localhost\r\nX-API-Key: sesame\r\n"
        connection.sendall(head + b"Content-Length: %d\r\n\r\n%b" % (len(body), body))
        return connection

    def test_every_call_needs_the_key(self, guarded, spec):
        paths = {path: calls for path, calls in spec["paths"].items() if path.startswith("/v1")}
        for path, methods in (paths | {"/metrics": ["get"]}).items():
            for method in methods:
                response = guarded.client.request(method, path, headers={"X-API-Key": "other"})
                assert problem(response, 401)["field"] == "X-API-Key"
        assert guarded.client.get("/health", headers={"X-API-Key": ""}).is_success

    def test_the_key_lists_jobs_but_does_not_open_them(self, guarded):
        job = guarded.client.post("/v1/jobs", json={"kind": "game", "request": GAME}).json()
        assert [each["id"] for each in guarded.client.get("/v1/jobs").json()["jobs"]] == [job["id"]]
        assert problem(guarded.client.get("/v1/jobs?limit=0"), 422)["field"] == "limit"
        problem(guarded.client.get(f"/v1/jobs/{job['id']}"), 401)

    def test_a_large_body_is_refused_with_or_without_a_length(self, guarded):
        body = json.dumps(with_atoms(*beta_atoms(50) * 4)).encode()
        problem(post_text(guarded.client, "/v1/games", body), 413)
        problem(post_text(guarded.client, "/v1/games", iter([body])), 413)
        problem(guarded.client.post("/v1/games", content=body, headers={"X-API-Key": "other"}), 401)

    def test_a_full_pool_says_so_and_is_freed_when_its_clients_leave(self, guarded):
        wait_for(lambda: guarded.client.get("/v1/jobs").text.count('"expires_at":null') == 0)
        wait_for(lambda: guarded.metric("bicplan_workers_busy") == 0)
        connections = [self.start_solving(guarded) for _ in range(3)]
        wait_for(lambda: guarded.metric("bicplan_workers_busy") == 3)
        refused = guarded.client.post("/v1/games", json=GAME)
        problem(refused, 429)
        assert int(refused.headers["Retry-After"]) > 0
        assert guarded.client.get("/health").is_success
        for connection in connections:
            connection.close()
        wait_for(lambda: guarded.metric("bicplan_workers_busy") == 0)
        assert guarded.client.post("/v1/games", json=GAME).is_success

    def test_sigterm_ends_the_server_and_its_workers(self, guarded):
        family = psutil.Process(guarded.process.pid).children(recursive=True)
        with ThreadPoolExecutor() as threads:
            call = threads.submit(guarded.client.post, "/v1/linear/audits", json=lasting(400))
            wait_for(lambda: guarded.metric("bicplan_workers_busy") == 1)
            assert guarded.stop() == 0
            problem(call.result(), 503)
        wait_for(lambda: not any(map(alive, family)))
