import os
import uuid

import pytest
from sqlalchemy import text

from app.storage.database import database_url as parse_url
from app.storage.database import open_engine
from benchmarks.harness import Server


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail the run if a test is skipped")


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if session.config.getoption("--no-skips") and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture(scope="session")
def server():
    """A real `bicplan serve` on SQLite, shared by all tests."""
    with Server(cores=2) as running:
        yield running


@pytest.fixture(scope="session")
def client(server):
    return server.client


@pytest.fixture
def postgres_url():
    """An empty database of its own."""
    if not (cluster := os.environ.get("BICPLAN_TEST_POSTGRES_URL")):
        pytest.skip("BICPLAN_TEST_POSTGRES_URL is not set")
    name, engine = f"test_{uuid.uuid4().hex}", open_engine(cluster)
    with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        connection.execute(text(f"CREATE DATABASE {name}"))
        yield parse_url(cluster).set(database=name).render_as_string(hide_password=False)
        connection.execute(text(f"DROP DATABASE {name} WITH (FORCE)"))
    engine.dispose()


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path):
    if request.param == "postgresql":
        return request.getfixturevalue("postgres_url")
    return f"sqlite:///{tmp_path / 'bicplan.db'}"
