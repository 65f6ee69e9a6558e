"""A worker process, seen from the pool."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from multiprocessing.context import ForkServerContext, SpawnContext

import psutil

from app.pool import worker

# Workers inherit these: one thread each, and no imports from the current directory.
_ENVIRONMENT = dict.fromkeys(
    [
        "OMP_NUM_THREADS",
        "OPENBLAS_NUM_THREADS",
        "MKL_NUM_THREADS",
        "VECLIB_MAXIMUM_THREADS",
        "PYTHONSAFEPATH",
    ],
    "1",
)
_STARTING = threading.Lock()


@contextmanager
def _workers_environment() -> Iterator[None]:
    with _STARTING:
        before = {name: os.environ[name] for name in _ENVIRONMENT if name in os.environ}
        os.environ.update(_ENVIRONMENT)
        try:
            yield
        finally:
            for name in _ENVIRONMENT:
                del os.environ[name]
            os.environ.update(before)


def _context(preload: Sequence[str]) -> ForkServerContext | SpawnContext:
    """On Linux, workers are copies of one clean, warm process, so replacing one is quick."""
    if sys.platform != "linux":
        return multiprocessing.get_context("spawn")
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([worker.__name__, *preload])
    return context


class Process:
    def __init__(self, preload: Sequence[str]) -> None:
        """Returns once the process is ready for calls."""
        context = _context(preload)
        self.pipe, theirs = context.Pipe()
        self._process = context.Process(target=worker.main, args=(theirs, preload), daemon=True)
        with theirs, _workers_environment():
            self._process.start()
        self.pipe.recv()
        self._usage = psutil.Process(self._process.pid)

    @property
    def memory_mb(self) -> float:
        try:
            return self._usage.memory_info().rss / 2**20
        except psutil.NoSuchProcess:
            return 0.0

    @property
    def idle(self) -> bool:
        """Between calls, only a process that has died makes its pipe readable."""
        return not self.pipe.closed and not self.pipe.poll()

    def was_killed(self) -> bool:
        """Whether it ended the way that the kernel ends a process when memory runs out."""
        self._process.join(1)
        return self._process.exitcode == -signal.SIGKILL

    def kill(self) -> None:
        self._process.kill()
        self._process.join()
        self.pipe.close()
