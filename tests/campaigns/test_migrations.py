"""The schema is versioned, and what earlier releases stored goes on running."""

import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from app import migrations
from app.campaigns import tables
from app.campaigns.store import Store
from app.database import open_engine
from tests.campaigns.platform import Clock, Platform


def test_the_migrations_give_the_tables_that_the_code_uses(store):
    migrations.upgrade(store.engine)  # a second time, as at every start
    with store.engine.connect() as connection:
        options = {"version_table": migrations.VERSION_TABLE}
        context = MigrationContext.configure(connection, opts=options)
        assert compare_metadata(context, tables.metadata) == []


def test_servers_may_start_at_once_on_an_empty_database(database_url):
    together = threading.Barrier(4)

    def start(_):
        engine = open_engine(database_url)
        together.wait()
        migrations.upgrade(engine)
        page = Store(engine).page(0, 1)
        engine.dispose()
        return page.campaigns

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(start, range(4))) == [[]] * 4
