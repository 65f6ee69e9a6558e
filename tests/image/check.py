"""Builds the Dockerfile with buildah, and uses the image: python -m tests.image.check ROOTFS

ROOTFS is a Debian tree with Python, from debootstrap. It stands in for the base image, so no
registry is needed. Port mapping and an engine's own scheduling of health checks are not exercised.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import httpx
import psutil

from app.examples import example
from benchmarks.harness import answers, free_port, wait_for
from tests.service.helpers import alive

ROOT = Path(__file__).parents[2]
CERTIFICATES = "/etc/ssl/certs/ca-certificates.crt"
USER = 10001
SERVER = ["/opt/bicplan/bin/python", "/opt/bicplan/bin/bicplan", "serve"]


class Image:
    def __init__(self, rootfs: str, folder: Path) -> None:
        self._buildah = ["buildah", "--storage-driver=vfs", f"--root={folder / 'images'}"]
        self._buildah.append(f"--runroot={folder / 'run'}")
        self._import_base(rootfs)
        options = ["--isolation=chroot", "--pull-never", "--format=docker", "--tag=bicplan"]
        trust = f"--volume={CERTIFICATES}:{CERTIFICATES}:ro"
        self.buildah("build", *options, trust, "--build-arg=BASE=localhost/base", ROOT)
        described = json.loads(self.buildah("inspect", "--type=image", "bicplan"))
        self.config = described["Docker"]["config"]

    def buildah(self, *arguments) -> str:
        return subprocess.check_output([*self._buildah, *arguments], text=True).strip()

    def _import_base(self, rootfs: str) -> None:
        base = self.buildah("from", "scratch")
        self.buildah("add", "--quiet", base, rootfs, "/")
        variables = [f"--env={name}={CERTIFICATES}" for name in ("SSL_CERT_FILE", "PIP_CERT")]
        self.buildah("config", "--env=PATH=/usr/bin:/bin:/usr/sbin:/sbin", *variables, base)
        self.buildah("commit", "--quiet", "--rm", base, "localhost/base")

    @contextmanager
    def serving(self, volume: Path):
        """Runs the image's own command in a new container, and stops it with SIGTERM."""
        port, container = free_port(), self.buildah("from", "--pull-never", "bicplan")
        self.buildah("config", "--volume=/data-", container)  # its own volume would hide ours
        address = ["--env=BICPLAN_HTTP_HOST=127.0.0.1", f"--env=BICPLAN_HTTP_PORT={port}"]
        run = [*self._buildah, "run", "--isolation=chroot", *address]
        probe = [*run, container, "--", *self.config["Healthcheck"]["Test"][1:]]
        assert subprocess.run(probe, capture_output=True).returncode, "healthy before the start"
        command = [*self.config["Entrypoint"], *self.config["Cmd"]]
        process = psutil.Popen([*run, f"--volume={volume}:/data", container, "--", *command])
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=300) as api:
            try:
                wait_for(lambda: process.poll() is not None or answers(api), 300)
                subprocess.run(probe, check=True)
                yield api
            finally:
                family = process.children(recursive=True)
                [server] = [p for p in family if p.cmdline() == SERVER]
                user = server.uids().real
                server.terminate()
                status = process.wait(120)
        assert (user, status) == (USER, 0)
        wait_for(lambda: not any(map(alive, family)))


def check(image: Image, volume: Path) -> None:
    assert (image.config["User"], list(image.config["Volumes"])) == (str(USER), ["/data"])
    with image.serving(volume) as api:
        plan = api.post("/v1/plans", json=example("plan")).raise_for_status().json()
        assert api.post("/v1/audits", json={"plan": plan}).json()["verdict"] == "bic"
        assert "<svg" in api.post("/v1/reports", json=example("plan")).text
        campaign = api.post("/v1/campaigns", json={"plan": plan}).json()
        path = f"/v1/campaigns/{campaign['id']}"
        headers = {"Authorization": f"Bearer {campaign['token']}"}
        api.post(f"{path}/recommendations", headers=headers).raise_for_status()
    with image.serving(volume) as api:
        assert api.get(path, headers=headers).json()["round"] == 1


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        (data := Path(name) / "data").mkdir()
        shutil.chown(data, USER, USER)
        check(Image(sys.argv[1], Path(name)), data)
    print("ok: the image plans, keeps a campaign on its volume, is healthy, and stops cleanly")
