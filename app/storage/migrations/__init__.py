"""Brings a database to this release's schema, with Alembic."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from sqlalchemy import Engine, func, select

from app.storage.database import writing

VERSION_TABLE = "bicplan_version"
_ADVISORY_LOCK = 0x626963706C616E  # "bicplan"


def upgrade(engine: Engine) -> None:
    """Runs in one transaction, so several processes may start at once and any may be killed."""
    config = Config()
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    with writing(engine) as connection:
        if engine.name == "postgresql":
            connection.execute(select(func.pg_advisory_xact_lock(_ADVISORY_LOCK)))
        config.attributes["connection"] = connection
        command.upgrade(config, "head")
