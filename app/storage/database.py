"""Opens the database: SQLite or PostgreSQL."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sqlalchemy import URL, Connection, Engine, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError

from solvers.errors import InputError

_BUSY_SECONDS = 60
_PRAGMAS = """
    PRAGMA journal_mode=WAL;
    PRAGMA synchronous=FULL;
    PRAGMA foreign_keys=ON;
    PRAGMA wal_autocheckpoint=4000;  -- by default, nearly one call in a hundred pays for one
"""


def database_url(text: str) -> URL:
    """The URL, with the PostgreSQL driver that is installed."""
    remedy = "Use sqlite:///FILE or postgresql://USER:PASSWORD@HOST/DATABASE."
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        raise InputError("BICPLAN_DATABASE_URL", "It is not a URL.", remedy) from None
    if url.get_backend_name() in ("postgresql", "postgres"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() != "sqlite" or url.database in (None, "", ":memory:"):
        raise InputError("BICPLAN_DATABASE_URL", "It names no durable database.", remedy)
    return url


def open_engine(text: str) -> Engine:
    """Commits are durable. Errors never show bound parameters, which can be secrets."""
    url = database_url(text)
    if url.get_backend_name() == "postgresql":
        return create_engine(url, hide_parameters=True, pool_pre_ping=True)
    with suppress(OSError):  # it exists, or SQLite will say why it cannot
        Path(str(url.database)).touch(0o600, exist_ok=False)  # it holds the campaigns' seeds
    engine = create_engine(url, hide_parameters=True, connect_args={"timeout": _BUSY_SECONDS})
    event.listen(engine, "connect", _configure_sqlite)
    return engine


def check_database(text: str) -> None:
    """Raises `InputError` unless the database can be opened."""
    engine = open_engine(text)
    try:
        engine.connect().close()
    except DBAPIError as error:
        problem = f"The database cannot be opened: {str(error.orig).splitlines()[0]}."
        remedy = "Check the address, and that its folder or server is there."
        raise InputError("BICPLAN_DATABASE_URL", problem, remedy) from None
    finally:
        engine.dispose()


@contextmanager
def writing(engine: Engine) -> Iterator[Connection]:
    """On SQLite, which has no row locks, it holds the database's write lock from the start."""
    with engine.begin() as connection:
        if engine.name == "sqlite":
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        yield connection


def _configure_sqlite(connection: sqlite3.Connection, record: object) -> None:
    """When two processes put a new file in write-ahead mode, SQLite fails one without waiting."""
    deadline = time.monotonic() + _BUSY_SECONDS
    while True:
        try:
            connection.executescript(_PRAGMAS)
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
