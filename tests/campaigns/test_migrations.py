"""The schema is versioned, and what earlier releases stored goes on running."""

import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from app.campaigns import tables
from app.campaigns.store import Store
from app.storage import migrations
from app.storage.database import open_engine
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


def test_a_campaign_stored_by_the_first_schema_goes_on_with_the_same_coins(tmp_path):
    with closing(sqlite3.connect(tmp_path / "old.db")) as old:
        old.executescript(Path(__file__).with_name("stored_0001.sql").read_text())
    engine = open_engine(f"sqlite:///{tmp_path / 'old.db'}")
    migrations.upgrade(engine)
    store = Store(engine, Clock())
    platform = Platform(store, store.page(0, 1).campaigns[0].id)
    assert platform.answer(platform.recommend("open")[0], 1) is True
    platform.finish(lambda name: int(name == "b"))
    actions = "".join(event.action for event in platform.events())
    assert actions == "111111111111111001111100000111111"
    engine.dispose()
