"""Campaigns and their events."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "campaigns",
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("id", sa.Text, nullable=False, unique=True),
        sa.Column("token_hash", sa.Text, nullable=False),
        sa.Column("serving_token_hash", sa.Text, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("predecessor", sa.Text),
        sa.Column("course", sa.Text, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "campaign_progress",
        sa.Column("campaign", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("state", sa.Text, nullable=False),
    )
    op.create_table(
        "campaign_events",
        sa.Column("campaign", sa.Integer, primary_key=True),
        sa.Column("round", sa.BigInteger, primary_key=True),
        sa.Column("key", sa.Text, nullable=False, unique=True),
        sa.Column("issued_at", sa.Double, nullable=False),
        sa.Column("mode", sa.Text, nullable=False),
        sa.Column("stage", sa.Integer, nullable=False),
        sa.Column("action", sa.Text, nullable=False),
        sa.Column("rewards", sa.Text),
        sa.Column("cancelled", sa.Boolean, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "campaign_owed_slots",
        sa.Column("campaign", sa.Integer, primary_key=True),
        sa.Column("round", sa.BigInteger, primary_key=True),
        sa.Column("action", sa.Text, nullable=False),
    )
