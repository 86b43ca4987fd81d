"""Alembic runs this on the connection that `lateo_migrations.configuration` gives it."""

from alembic import context

from lateo_store.schema import metadata

context.configure(context.config.attributes["connection"], target_metadata=metadata)
context.run_migrations()
