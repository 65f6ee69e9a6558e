import json
import os
from contextlib import closing

import psutil
import pytest

from app.pool import local
from app.pool.calls import solver_of
from app.pool.pool import Pool
from app.pool.queue import Work
from benchmarks.harness import wait_for
from tests.service import chores
from tests.service.chores import Chore

NEVER = 99  # more processes than will ever meet


@pytest.fixture(scope="module")
def pool():
    with closing(Pool(cores=2, processes=2, memory_mb=400)) as pool:
        pool.wait_until_ready()
        yield pool


def submit(pool, function, request, seconds=300):
    return pool.submit(Work(solver_of(function).call(request), seconds))


def answer(work):
    return json.loads(work.result(120))


def signed_in(folder, count):
    wait_for(lambda: len(os.listdir(folder)) >= count)
    return [int(name) for name in os.listdir(folder)]


def test_tasks_spread_over_processes_and_come_back_in_order(pool, tmp_path):
    tasks = [Chore(number=n, folder=str(tmp_path), meet=2) for n in range(9)]
    work = submit(pool, chores.squares, tasks)
    assert [done["number"] for done in answer(work)] == [n * n for n in range(9)]
    assert len({done["pid"] for done in answer(work)}) == 2
    assert work.progress == ("squares", 0, 9)


def test_more_coordinators_than_processes_do_not_deadlock(pool):
    works = [submit(pool, chores.squares, [Chore(number=n)] * 5) for n in range(12)]
    assert [[d["number"] for d in answer(w)] for w in works] == [[n * n] * 5 for n in range(12)]


def test_a_coordinator_can_catch_the_bad_input_of_its_task(pool):
    assert answer(submit(pool, chores.blame, [Chore(), Chore(number=-1)])) == "number"


def test_cancelling_kills_the_call_and_its_tasks(pool, tmp_path):
    work = submit(pool, chores.squares, [Chore(folder=str(tmp_path), meet=NEVER)] * 4)
    pids = signed_in(tmp_path, 2)
    assert work.cancel()
    wait_for(lambda: not any(map(psutil.pid_exists, pids)) and pool.running == 0)
    assert answer(submit(pool, chores.square, Chore(number=3)))["number"] == 9
    assert len(os.listdir(tmp_path)) == 2


def test_a_solve_over_its_memory_cap_fails_alone(pool, tmp_path):
    neighbour = submit(pool, chores.square, Chore(number=2, folder=str(tmp_path), meet=2))
    problem = submit(pool, chores.hoard, Chore(number=500)).result(120)
    assert (problem.status, "400 MB" in problem.detail) == (422, True)
    (tmp_path / "0").touch()
    assert answer(neighbour)["number"] == 4


def test_a_solve_is_asked_to_finish_before_its_cap_and_killed_at_it(pool, tmp_path):
    assert 0 < answer(submit(pool, chores.remaining, Chore(), seconds=100)) < 100
    endless = Chore(folder=str(tmp_path), meet=NEVER)
    assert "0.2 seconds" in submit(pool, chores.square, endless, seconds=0.2).result(120).detail


def test_failures_reveal_nothing_and_leave_the_pool_working(pool):
    problem = submit(pool, chores.crash, Chore()).result(120)
    assert problem.status == 500
    assert "secret" not in problem.model_dump_json()
    assert "memory" in submit(pool, chores.crash, Chore(number=1)).result(120).detail
    assert answer(submit(pool, chores.square, Chore(number=3)))["number"] == 9


def test_a_process_that_died_while_idle_is_replaced():
    with closing(Pool(cores=1, processes=1)) as pool:
        pid = answer(submit(pool, chores.square, Chore()))["pid"]
        psutil.Process(pid).kill()
        wait_for(lambda: not psutil.pid_exists(pid))
        assert answer(submit(pool, chores.square, Chore()))["pid"] != pid


def test_the_command_lines_map_stays_in_process_for_short_work():
    with local.parallel_map(patience=600) as map:
        assert {done.pid for done in map(chores.square, [Chore()] * 3)} == {os.getpid()}
        assert map.pool is None


def test_the_command_lines_map_brings_in_helpers_for_long_work(tmp_path, monkeypatch):
    monkeypatch.setattr(local, "usable_cores", lambda: 2)
    with local.parallel_map(patience=0) as map:
        wait_for(lambda: map.pool)
        tasks = [Chore(number=n, folder=str(tmp_path), meet=2) for n in range(6)]
        results = list(map(chores.square, tasks))
    assert [done.number for done in results] == [n * n for n in range(6)]
    assert len({done.pid for done in results}) == 2
