"""Run by Alembic, inside the transaction of the store that asked for it."""

from alembic import context

from timbrel.store.database import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
