"""Runs schemathesis against a live server: python -m tests.fuzz.check [SEED]

No call may answer 500, or anything that the OpenAPI document does not describe.
"""

import subprocess
import sys
from pathlib import Path

from app.examples import example
from benchmarks.harness import Server

CHECKS = [
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_headers_conformance",
    "response_schema_conformance",
]
KEY = "fuzzing"
REWARDED = 'bicplan_requests_total{method="POST",route="/v1/campaigns/{id}/rewards",status="200"}'
# The coverage phase sends thousands of cases for each copy of the plan's schema, and of the plan
# request's. tests/service/test_corrupt.py edits real plans instead, which gets further.
SHALLOW = """
[[operations]]
include-operation-id = [
    "audit_plan", "simulate", "create_campaign", "create_successor", "submit_job", "make_report",
    "slack_curve",
]
phases.coverage.enabled = false
"""
REACH = """
[[operations]]
include-name-regex = "^({methods}) /v1/{folder}/"
parameters = {{ "path.id" = "{id}" }}
headers = {{ Authorization = "Bearer {token}" }}
"""


def configuration(server: Server) -> str:
    """Points the calls at a real campaign and job. Deletions get others, so that these last."""
    bodies = {"campaigns": example("audit"), "jobs": {"kind": "game", "request": example("game")}}
    return "".join(
        REACH.format(folder=folder, methods=methods, **created.json())
        for folder, body in bodies.items()
        for methods in ("GET|POST|PATCH", "DELETE")
        for created in [server.client.post(f"/v1/{folder}", json=body)]
    )


def main(seed: str = "1") -> int:
    with Server(api_key=KEY, call_seconds=3, job_seconds=3, cores=1, log_level="ERROR") as server:
        server.client.headers["X-API-Key"] = KEY
        (server.folder / "schemathesis.toml").write_text(SHALLOW + configuration(server))
        command = [
            Path(sys.executable).with_name("schemathesis"),
            "run",
            f"{server.url}/openapi.json",
            f"--header=X-API-Key: {KEY}",
            f"--checks={','.join(CHECKS)}",
            f"--seed={seed}",
            "--phases=examples,coverage,fuzzing",
            "--max-examples=20",
            "--request-timeout=120",
            "--suppress-health-check=all",
            "--no-shrink",
        ]
        status = subprocess.run(command, cwd=server.folder).returncode
        print(server.log)
        reached = server.metric(REWARDED)
    assert reached, "No call reached the campaign."
    return status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
