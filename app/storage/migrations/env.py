"""Alembic runs this with the connection that `upgrade` holds."""

from alembic import context

from app.storage.migrations import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
