"""The tables of campaigns. A change here needs a migration in `app/storage/migrations/versions`."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    Integer,
    MetaData,
    Table,
    Text,
)

metadata = MetaData()

# A number is never used again, because other processes may still hold it in their caches.
campaigns = Table(
    "campaigns",
    metadata,
    Column("number", Integer, primary_key=True),
    Column("id", Text, nullable=False, unique=True),
    Column("token_hash", Text, nullable=False),
    Column("serving_token_hash", Text, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("predecessor", Text),
    Column("course", Text, nullable=False),
    sqlite_autoincrement=True,
)

# Writers lock this row. A campaign without one is being deleted.
progress = Table(
    "campaign_progress",
    metadata,
    Column("campaign", Integer, primary_key=True, autoincrement=False),
    Column("state", Text, nullable=False),
)

events = Table(
    "campaign_events",
    metadata,
    Column("campaign", Integer, primary_key=True),
    Column("round", BigInteger, primary_key=True),
    # "<campaign>:<event id>". In one column, no query planner can prefer the other index for it.
    Column("key", Text, nullable=False, unique=True),
    Column("issued_at", Double, nullable=False),
    Column("mode", Text, nullable=False),
    Column("stage", Integer, nullable=False),
    Column("action", Text, nullable=False),  # positions of atoms, as "0,4,7"
    Column("rewards", Text),  # one character for each, as "1?0"; null until the first arrives
    Column("cancelled", Boolean, nullable=False),
    sqlite_with_rowid=False,
)

# The cancelled events of the plan whose slots are still to be served again.
owed = Table(
    "campaign_owed_slots",
    metadata,
    Column("campaign", Integer, primary_key=True),
    Column("round", BigInteger, primary_key=True),
    Column("action", Text, nullable=False),
)
