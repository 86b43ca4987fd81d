"""Opening the store for a command, with plain words for whatever is wrong with the set-up."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import ValidationError

from lateo.errors import LateoError
from lateo.request.validation import in_plain_words
from lateo_migrations import is_current, migrate
from lateo_store.errors import DATABASE_UNAVAILABLE
from lateo_store.logs import configure_logs
from lateo_store.settings import Settings
from lateo_store.store import Store

_PATIENCE_SECONDS = 60


@contextmanager
def connected(
    data_dir: Path | None = None, migrating: bool = False, patient: bool = False
) -> Iterator[Store]:
    # Whatever this process and its workers write is for their user alone.
    os.umask(0o077)
    if data_dir is not None:
        # In the environment, so that workers inherit it.
        os.environ["LATEO_DATA_DIR"] = str(data_dir)
    try:
        settings = Settings()
    except ValidationError as invalid:
        lines = (
            f"lateo: LATEO_{str(each['loc'][0]).upper()}: {in_plain_words([each])}"
            for each in invalid.errors()
        )
        raise SystemExit("\n".join(lines)) from None
    configure_logs(settings)
    try:
        store = Store(settings)
        if patient:
            _wait_for_database(store)
        if migrating:
            migrate(store.database)
        elif not is_current(store.database):
            name = store.database.engine.url.database
            raise LateoError(f"The database {name} is new, or another version's. Run `lateo migrate`.")
        yield store
    except DATABASE_UNAVAILABLE as error:
        raise SystemExit(f"lateo: The database is unavailable: {error.__cause__ or error}") from None
    except (LateoError, OSError) as error:
        raise SystemExit(f"lateo: {error}") from None


def _wait_for_database(store: Store) -> None:
    """After a power cut, a server and its database start together."""
    deadline, told = time.monotonic() + _PATIENCE_SECONDS, False
    while time.monotonic() < deadline:
        try:
            store.database.engine.connect().close()
            return
        except DATABASE_UNAVAILABLE as error:
            if not told:
                print(
                    f"lateo: Waiting for the database: {error.__cause__ or error}",
                    file=sys.stderr,
                    flush=True,
                )
            told = True
        time.sleep(0.5)
