"""What benchmarks and tests share: a live server, timing, peak memory and tables."""

import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self, TypeVar

import httpx
import psutil

Result = TypeVar("Result")
START_SECONDS = 600  # the first start after an install compiles the kernels


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition: Callable[[], Result], seconds: float = 120) -> Result:
    """The first true value of `condition`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Still false after {seconds} s")
        time.sleep(0.03)
    return value


def answers(client: httpx.Client) -> bool:
    with suppress(httpx.TransportError):
        return client.get("/health").is_success
    return False


class Program:
    """A `bicplan` command in a temporary folder. Keywords are settings, such as `api_key`."""

    def __init__(self, *arguments: str, **settings: object) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="bicplan-")
        self._command = [str(Path(sys.executable).with_name("bicplan")), *arguments]
        self._environment = {k: v for k, v in os.environ.items() if not k.startswith("BICPLAN_")}
        self._environment["PYTHONPATH"] = str(Path(__file__).parents[1])
        self._environment |= {f"BICPLAN_{k.upper()}": str(v) for k, v in settings.items()}
        self.folder = Path(self._folder.name)

    def start(self) -> None:
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(
                self._command, cwd=self.folder, env=self._environment, stdout=log, stderr=log
            )

    @property
    def log(self) -> str:
        return (self.folder / "log").read_text()

    def kill(self) -> None:
        """SIGKILL. `start` brings it back with the same database."""
        self.process.kill()
        self.process.wait()

    def stop(self) -> int:
        """SIGTERM, and the exit status."""
        self.process.terminate()
        try:
            return self.process.wait(30)
        finally:
            self.kill()

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *error: object) -> None:
        self.stop()
        self._folder.cleanup()


class Server(Program):
    """`with Server() as server: server.client.post(...)`"""

    def __init__(self, **settings: object) -> None:
        port = free_port()
        super().__init__("serve", "--port", str(port), **settings)
        self.url = f"http://127.0.0.1:{port}"
        self.client = httpx.Client(base_url=self.url, timeout=900, trust_env=False)

    def start(self) -> None:
        super().start()
        wait_for(self._healthy, START_SECONDS)

    def metric(self, name: str) -> float:
        lines = self.client.get("/metrics").text.splitlines()
        return sum(float(line.split()[-1]) for line in lines if line.startswith(name))

    def _healthy(self) -> bool:
        if self.process.poll() is not None:
            raise RuntimeError(f"The server did not start:\n{self.log}")
        return answers(self.client)

    def __exit__(self, *error: object) -> None:
        self.client.close()
        super().__exit__(*error)


def timed(function: Callable[[], Result], repeats: int = 1) -> tuple[Result, float]:
    """The result, and the median of the seconds on the wall clock."""
    seconds = []
    for _ in range(repeats):
        started = time.perf_counter()
        result = function()
        seconds.append(time.perf_counter() - started)
    return result, sorted(seconds)[repeats // 2]


class Peak:
    """Resident megabytes. `total` counts the pages that processes share once for each."""

    largest = 0.0
    total = 0.0


@contextmanager
def peak_memory(pid: int | None = None) -> Iterator[Peak]:
    """Samples a process, this one by default, and all its descendants."""
    root, peak, stop = psutil.Process(pid), Peak(), threading.Event()

    def sample() -> None:
        while True:
            with suppress(psutil.NoSuchProcess):
                sizes = [p.memory_info().rss / 2**20 for p in [root, *root.children(True)]]
                peak.largest, peak.total = max(peak.largest, *sizes), max(peak.total, sum(sizes))
            if stop.wait(0.05):
                return

    sampler = threading.Thread(target=sample, daemon=True)
    sampler.start()
    try:
        yield peak
    finally:
        stop.set()
        sampler.join()


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """As Markdown. Floats get three significant digits, and None a dash."""
    lines = [list(header), *([_cell(value) for value in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    for line in lines:
        print("| " + " | ".join(map(str.ljust, line, widths)) + " |")
    print(flush=True)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if 100 <= abs(value) < 1e7 else f"{value:.3g}"
    if isinstance(value, int) and not isinstance(value, bool):
        return f"{value:,}"
    return "-" if value is None else str(value)
