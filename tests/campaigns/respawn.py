"""A real server that comes back quickly after SIGKILL: it forks from a process with its imports."""

import importlib
import multiprocessing
import signal
import sys
from contextlib import suppress

import psutil

from app.service.run import serve
from benchmarks.harness import Server, wait_for


class Respawning(Server):
    def __init__(self, **settings: object) -> None:
        super().__init__(**settings)
        self._command = [sys.executable, "-m", __name__, str(self.client.base_url.port)]

    def crash(self) -> None:
        """Kills the server, and waits for the next."""
        [server] = psutil.Process(self.process.pid).children()
        server.kill()
        wait_for(lambda: not server.is_running())
        wait_for(self._healthy)


def main(port: int) -> None:
    importlib.import_module("app.service.factory")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    while True:
        server = multiprocessing.get_context("fork").Process(target=serve, kwargs={"port": port})
        server.start()
        with suppress(KeyboardInterrupt):
            server.join()
        if server.exitcode != -signal.SIGKILL:
            server.terminate()
            return


if __name__ == "__main__":
    main(int(sys.argv[1]))
