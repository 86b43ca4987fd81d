"""`python -m lateo_migrations MESSAGE` drafts the migration for a change to `lateo_store.schema`."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from alembic import command
from alembic.script import ScriptDirectory

from lateo_migrations import configuration, migrate
from lateo_store.database import Database
from lateo_store.settings import Settings

with TemporaryDirectory() as folder:
    database = Database(Settings(data_dir=Path(folder), database_url=None))
    migrate(database)
    with database.transaction() as connection:
        config = configuration(connection)
        number = int(ScriptDirectory.from_config(config).get_current_head() or 0) + 1
        command.revision(config, sys.argv[1], autogenerate=True, rev_id=f"{number:04}")
