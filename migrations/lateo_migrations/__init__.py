"""Alembic migrations, which own the database's schema."""

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, func, select

from lateo_store.database import Database

_LOCK = int.from_bytes(b"lateo")


def configuration(connection: Connection | None = None) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "lateo_migrations:.")
    return config


def migrate(database: Database) -> None:
    """Bring the schema up to date in one transaction. Several processes may try at once."""
    with database.transaction() as connection:
        if not database.embedded:
            connection.execute(select(func.pg_advisory_xact_lock(_LOCK)))
        command.upgrade(configuration(connection), "head")


def is_current(database: Database) -> bool:
    with database.engine.connect() as connection:
        revision = MigrationContext.configure(connection).get_current_revision()
    return revision == ScriptDirectory.from_config(configuration()).get_current_head()
