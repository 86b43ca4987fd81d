"""Alembic migrations, which own the database's schema."""

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, func, select

from lateo.errors import LateoError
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
        known = {script.revision for script in _scripts().walk_revisions()}
        if _revision(connection) not in {None, *known}:
            raise LateoError("The database belongs to a later version of lateo. Install that version.")
        command.upgrade(configuration(connection), "head")


def is_current(database: Database) -> bool:
    with database.engine.connect() as connection:
        return _revision(connection) == _scripts().get_current_head()


def _revision(connection: Connection) -> str | None:
    return MigrationContext.configure(connection).get_current_revision()


def _scripts() -> ScriptDirectory:
    return ScriptDirectory.from_config(configuration())
