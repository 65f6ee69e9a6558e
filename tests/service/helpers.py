"""What several tests of the service share."""

import psutil

from app.examples import example


def beta_atoms(count):
    return [
        {"name": f"item {i}", "prior": {"kind": "beta", "alpha": 30 - i / 2, "beta": 20}}
        for i in range(count)
    ]


def lasting(seconds):
    """A linear audit whose tolerance is out of reach, so that it runs until its time limit."""
    return example("linear_audit") | {"noise": 1, "tolerance": 1e-12, "time_limit": seconds}


def bearer(created):
    return {"Authorization": f"Bearer {created['token']}"}


def alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
