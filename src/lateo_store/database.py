"""Connections to SQLite or PostgreSQL."""

import sqlite3
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from threading import Lock
from typing import Any, TypeAlias

from sqlalchemy import URL, Connection, Executable, Row, create_engine, event, make_url

from lateo_store.dialects import copy_rows
from lateo_store.settings import Settings

Record: TypeAlias = Row[*tuple[Any, ...]]

SQLITE_FILE = "lateo.db"
_LOCK_WAIT = "busy_timeout=30000"
_POSTGRESQL_TIMEOUTS = {"connect_timeout": 5, "tcp_user_timeout": 30_000, "keepalives_idle": 30}


class Database:
    """Reads are single statements outside any transaction; writes take an explicit one."""

    def __init__(self, settings: Settings) -> None:
        url = _url(settings)
        self.embedded = url.get_backend_name() == "sqlite"
        self.engine = create_engine(
            url,
            isolation_level="AUTOCOMMIT",
            hide_parameters=True,
            pool_size=8,
            max_overflow=8,
            pool_use_lifo=True,
            pool_pre_ping=not self.embedded,
            connect_args={} if self.embedded else _POSTGRESQL_TIMEOUTS,
        )
        configure = (
            _configure_sqlite if self.embedded else partial(_configure_postgresql, settings.lease_seconds)
        )
        event.listen(self.engine, "connect", configure)
        if not self.embedded:
            event.listen(self.engine, "do_executemany", copy_rows)
        # SQLite's writers wait by sleeping, so this process's own take turns here instead.
        self._writer = Lock() if self.embedded else nullcontext()

    def rows(self, query: Executable, values: Mapping[str, Any] | None = None) -> Sequence[Record]:
        with self.engine.connect() as connection:
            return connection.execute(query, values).all()

    def row(self, query: Executable, values: Mapping[str, Any] | None = None) -> Record | None:
        return next(iter(self.rows(query, values)), None)

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        with self._writer, self.engine.begin() as connection:
            # A SQLite transaction that reads first cannot wait for the write lock, so take it at once.
            connection.exec_driver_sql("BEGIN IMMEDIATE" if self.embedded else "BEGIN")
            yield connection

    def write(self, statement: Executable, values: Mapping[str, Any] | None = None) -> Sequence[Record]:
        """Commit one statement, and give the rows that it returns, if any."""
        with self.transaction() as connection:
            result = connection.execute(statement, values)
            return result.all() if result.returns_rows else []

    def scrub(self) -> None:
        """Empty SQLite's log, which still holds the pages of what was just erased."""
        if self.embedded:
            with self._writer, self.engine.connect() as connection:
                # It holds up writers while it waits for readers, such as a backup, so it gives up soon.
                for pragma in ("busy_timeout=200", "wal_checkpoint(TRUNCATE)", _LOCK_WAIT):
                    connection.exec_driver_sql(f"PRAGMA {pragma}").all()


def _url(settings: Settings) -> URL:
    if settings.database_url is None:
        # The user may have made the folder, for all to read. SQLite gives its log the same mode.
        (path := settings.folder() / SQLITE_FILE).touch(mode=0o600)
        return URL.create("sqlite", database=str(path))
    url = make_url(settings.database_url)
    return url.set(drivername="postgresql+psycopg") if url.drivername in ("postgres", "postgresql") else url


def _configure_postgresql(lease_seconds: float, connection: Any, _: Any) -> None:
    # A frozen process must not keep its row locks.
    connection.execute(f"SET idle_in_transaction_session_timeout = {round(1000 * max(lease_seconds, 5))}")
    # The usual compression of large values takes a fifth of a tiny job's time. Not every build has LZ4.
    connection.execute(
        "SELECT set_config(name, 'lz4', false) FROM pg_settings "
        "WHERE name = 'default_toast_compression' AND 'lz4' = ANY(enumvals)"
    )
    connection.commit()


def _configure_sqlite(connection: sqlite3.Connection, _: Any) -> None:
    connection.create_function("epoch_now", 0, time.time)
    # FULL makes an accepted job survive a power cut; secure_delete overwrites what is erased.
    for pragma in (_LOCK_WAIT, "journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "secure_delete=ON"):
        connection.execute(f"PRAGMA {pragma}")
