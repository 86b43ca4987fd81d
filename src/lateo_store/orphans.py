"""Folders of the file store that nothing points to.

A folder is listed before it is written, and struck off by the transaction that points to it. So a crash
leaves no orphan, and nothing is ever erased merely because the database does not know of it.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress

from sqlalchemy import ColumnElement, Connection, Table, bindparam, delete, insert, select, update

from lateo_store.dialects import NOW, among
from lateo_store.errors import FileStoreUnavailable
from lateo_store.schema import orphans
from lateo_store.store import Store

_DAY = 24 * 3600
_ADD = insert(orphans).values(due_at=NOW + bindparam("delay"))
_REMOVE = delete(orphans).where(among(orphans.c.folder, "folders"))
_DUE = select(orphans.c.folder).where(orphans.c.due_at <= NOW).order_by(orphans.c.due_at).limit(500)


def announce(store: Store, folder: str) -> None:
    """Call before writing into a new folder."""
    with store.database.transaction() as connection:
        # This may be a retry of a commit whose answer was lost.
        connection.execute(_REMOVE, {"folders": [folder]})
        connection.execute(_ADD, {"folder": folder, "delay": store.settings.max_job_seconds + _DAY})


def keep(connection: Connection, folders: Sequence[str]) -> None:
    if folders:
        connection.execute(_REMOVE, {"folders": folders})


def abandon(store: Store, folder: str) -> None:
    """Give up an announced folder, unless it was kept."""
    store.database.write(update(orphans).where(orphans.c.folder == folder).values(due_at=0))


def erase(store: Store, table: Table, which: ColumnElement[bool], folder_of: Callable[[str], str]) -> int:
    """Erase these rows and the folder of each one's id, and give their number."""
    with store.database.transaction() as connection:
        erased = connection.scalars(delete(table).where(which).returning(table.c.id))
        if not (folders := [folder_of(id) for id in erased]):
            return 0
        connection.execute(_ADD, [{"folder": folder, "delay": 0} for folder in folders])
    _remove(store, folders)
    store.database.scrub()
    return len(folders)


def collect(store: Store) -> None:
    if folders := [row.folder for row in store.database.rows(_DUE)]:
        _remove(store, folders)


def _remove(store: Store, folders: Sequence[str]) -> None:
    """What cannot be erased now stays listed."""
    with suppress(FileStoreUnavailable):
        for folder in folders:
            store.files.erase(folder)
        store.database.write(_REMOVE, {"folders": folders})
