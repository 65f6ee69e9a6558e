import pytest
from sqlalchemy import create_engine

from app.campaigns.store import Store
from app.storage import migrations
from app.storage.database import open_engine
from tests.campaigns.platform import Clock


@pytest.fixture
def store(database_url):
    engine = open_engine(database_url)
    migrations.upgrade(engine)
    yield Store(engine, Clock())
    engine.dispose()


@pytest.fixture
def memory_store():
    """For tests of what is served, which make thousands of calls."""
    engine = create_engine("sqlite://")
    migrations.upgrade(engine)
    yield Store(engine, Clock())
    engine.dispose()
