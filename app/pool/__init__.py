"""Runs solving functions in worker processes that can be killed."""

import os

MAX_DEFAULT_CORES = 16


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, MAX_DEFAULT_CORES)
