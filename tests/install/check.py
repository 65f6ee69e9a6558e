"""Installs the project outside the checkout, and has the command and the service make a plan.

    python tests/install/check.py PYTHON [PYTHON ...]

The first interpreter installs a built wheel, and the next one the repository's git URL, which
holds the last commit. With one interpreter, it does both. It needs uv and a package index.
"""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
UV = shutil.which("uv", path=f"{ROOT / '.tools/bin'}{os.pathsep}{os.environ['PATH']}") or "uv"
ENVIRONMENT = {
    name: value
    for name, value in os.environ.items()
    if name not in ("PYTHONPATH", "VIRTUAL_ENV") and not name.startswith("BICPLAN_")
}
LOOPBACK = urllib.request.build_opener(urllib.request.ProxyHandler({}))
START_SECONDS = 300  # the first start compiles the kernels


def run(*command, folder):
    options = {"cwd": folder, "env": ENVIRONMENT, "stdout": subprocess.PIPE, "text": True}
    return subprocess.run(command, check=True, **options).stdout


def fetch(url, body=None):
    data = None if body is None else json.dumps(body).encode()
    request = urllib.request.Request(url, data, {"Content-Type": "application/json"})
    with LOOPBACK.open(request, timeout=START_SECONDS) as response:
        return response.read().decode()


def check_command(bicplan, folder):
    shutil.copy(ROOT / "examples/headlines.csv", folder)
    arguments = ["plan", "headlines.csv", "--samples", "10", "--json", "--report", "plan.html"]
    (folder / "plan.json").write_text(text := run(bicplan, *arguments, folder=folder))
    audit = json.loads(run(bicplan, "audit", "plan.json", "--json", folder=folder))
    assert audit["verdict"] == "bic", audit
    assert "<svg" in (folder / "plan.html").read_text(encoding="utf-8")
    return json.loads(text)["instance"]


def wait_for(url, server):
    deadline = time.monotonic() + START_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        try:
            return fetch(url)
        except OSError:
            time.sleep(0.3)
    raise SystemExit("The service did not start.")


def check_service(bicplan, folder, instance):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    command = [bicplan, "serve", "--port", str(port)]
    with subprocess.Popen(command, cwd=folder, env=ENVIRONMENT) as server:
        try:
            wait_for(f"{url}/health", server)
            plan = json.loads(fetch(f"{url}/v1/plans", {"instance": instance, "samples": 10}))
            assert json.loads(fetch(f"{url}/v1/audits", {"plan": plan}))["verdict"] == "bic"
            assert json.loads(fetch(f"{url}/v1/campaigns", {"plan": plan}))["token"]
            assert "<form" in fetch(url)
        finally:
            server.terminate()


def check(python, source):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        package = f"git+{ROOT.as_uri()}"
        if source == "wheel":
            run(UV, "build", "-q", "--wheel", "--python", python, "-o", folder, ROOT, folder=folder)
            [package] = folder.glob("*.whl")
        run(UV, "venv", "-q", "--python", python, "venv", folder=folder)
        run(UV, "pip", "install", "-q", "--python", "venv", package, folder=folder)
        bicplan = folder / "venv/bin/bicplan"
        check_service(bicplan, folder, check_command(bicplan, folder))
        print(f"ok: from {source}, on {run('venv/bin/python', '-V', folder=folder).strip()}")


if __name__ == "__main__":
    pythons = sys.argv[1:] or [sys.executable]
    for turn in range(max(len(pythons), 2)):
        check(pythons[turn % len(pythons)], ["wheel", "git"][turn % 2])
