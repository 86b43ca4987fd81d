"""Uploaded files, which never change and belong to one project."""

import fcntl
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import BinaryIO

from sqlalchemy import ColumnElement, bindparam, exists, false, insert, select, true
from sqlalchemy.exc import IntegrityError

from lateo.errors import InputError
from lateo.request.wire import FileList, StoredFile, Upload
from lateo_store import orphans
from lateo_store.dialects import among
from lateo_store.errors import Conflict, NotFound
from lateo_store.ids import created_at, first_id_at, is_id, new_id
from lateo_store.schema import job_uploads, jobs, uploads
from lateo_store.store import Store

_UNUSED = ~exists().where(job_uploads.c.upload_id == uploads.c.id)
_TEMPORARY = uploads.c.keep == false()
_AT_A_TIME = 500
_ARRIVING = ".upload"
_MOST_GATHERING = 24
"""How many times the usual wait a file may wait for the rest of its batch."""
_INSERT = insert(uploads)
_FIND = select(uploads.c.id, uploads.c.name, uploads.c.size, uploads.c.sha256).where(
    uploads.c.project_id == bindparam("project"), among(uploads.c.id, "ids")
)
_USERS = select(job_uploads).where(among(job_uploads.c.upload_id, "ids")).order_by(job_uploads.c.job_id)


def upload_key(upload_id: str) -> str:
    return f"{_folder(upload_id)}/content"


@contextmanager
def receiving(store: Store) -> Iterator[BinaryIO]:
    """A draft for `add_upload`, whose path is its `name`. Its lock shows that its writer is alive."""
    with store.files.draft() as draft:
        path = draft.with_suffix(_ARRIVING)
        try:
            with path.open("wb") as file:
                fcntl.flock(file, fcntl.LOCK_EX)
                yield file
        finally:
            path.unlink(missing_ok=True)


def clear_interrupted(store: Store) -> None:
    """Remove the drafts of API processes that were killed. Those of living ones are locked."""
    for path in store.files.scratch.glob(f"*{_ARRIVING}"):
        with suppress(OSError), path.open("r+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # An empty one may be about to be locked.
            if path.stat().st_size:
                path.unlink()


def add_upload(
    store: Store, project_id: str, name: str, draft: Path, sha256: str, keep: bool = True
) -> Upload:
    upload = Upload(id=new_id(), name=name, size=draft.stat().st_size, sha256=sha256)
    if upload.size == 0:
        raise InputError(f"{name}: The file is empty.")
    orphans.announce(store, _folder(upload.id))
    store.files.put(upload_key(upload.id), draft)
    with store.database.transaction() as connection:
        connection.execute(_INSERT, upload.model_dump() | {"project_id": project_id, "keep": keep})
        orphans.keep(connection, [_folder(upload.id)])
    return upload


def find_uploads(store: Store, project_id: str, ids: Collection[str]) -> dict[str, Upload]:
    if not (wanted := list(filter(is_id, ids))):
        return {}
    rows = store.database.rows(_FIND, {"project": project_id, "ids": wanted})
    return {row.id: Upload(**row._mapping) for row in rows}


def get_file(store: Store, project_id: str, upload_id: str) -> StoredFile:
    if not (found := _files(store, project_id, uploads.c.id == upload_id, 1)):
        raise NotFound(f"file {upload_id}")
    return found[0]


def list_files(store: Store, project_id: str, cursor: str | None, limit: int) -> FileList:
    found = _files(store, project_id, true() if cursor is None else uploads.c.id < cursor, limit + 1)
    return FileList(files=found[:limit], next_cursor=found[limit - 1].id if len(found) > limit else None)


def _files(store: Store, project_id: str, which: ColumnElement[bool], limit: int) -> list[StoredFile]:
    query = select(uploads).where(uploads.c.project_id == project_id, which)
    rows = store.database.rows(query.order_by(uploads.c.id.desc()).limit(limit))
    users = defaultdict(list)
    for use in store.database.rows(_USERS, {"ids": [row.id for row in rows]}):
        users[use.upload_id].append(use.job_id)
    return [StoredFile(**row._mapping, created_at=created_at(row.id), jobs=users[row.id]) for row in rows]


def delete_upload(store: Store, project_id: str, upload_id: str) -> None:
    try:
        erased = _erase(store, (uploads.c.id == upload_id) & (uploads.c.project_id == project_id))
    except IntegrityError:
        raise Conflict("A job uses this file. Delete the job first.") from None
    if not erased:
        raise NotFound(f"file {upload_id}")


@contextmanager
def releasing_uploads(store: Store, which_jobs: ColumnElement[bool]) -> Iterator[None]:
    """Once these jobs are erased, erase the temporary files that no other job uses."""
    used = select(job_uploads.c.upload_id).join(uploads).join(jobs).where(_TEMPORARY, which_jobs)
    ids = [row.upload_id for row in store.database.rows(used.distinct())]
    yield
    for start in range(0, len(ids), _AT_A_TIME):
        erase_unused(store, uploads.c.id.in_(ids[start : start + _AT_A_TIME]))


def erase_unclaimed(store: Store) -> None:
    """Erase temporary files whose job never came. They wait while more arrive, as a large batch's do."""
    now, wait = datetime.now(UTC), timedelta(seconds=store.settings.unused_file_seconds)
    is_new = uploads.c.id >= first_id_at(now - wait)
    gathering = select(uploads.c.project_id).where(_TEMPORARY, is_new, _UNUSED).correlate(None)
    is_overdue = uploads.c.id < first_id_at(now - _MOST_GATHERING * wait)
    erase_unused(store, _TEMPORARY & ~is_new & (is_overdue | uploads.c.project_id.not_in(gathering)))


def erase_unused(store: Store, which: ColumnElement[bool]) -> None:
    """Erase those of these files that no job uses."""
    unused = select(uploads.c.id).where(which, _UNUSED).limit(_AT_A_TIME)
    while ids := [row.id for row in store.database.rows(unused)]:
        # A job may take one meanwhile, and the next turn then leaves it out.
        with suppress(IntegrityError):
            _erase(store, uploads.c.id.in_(ids))


def _erase(store: Store, which: ColumnElement[bool]) -> int:
    return orphans.erase(store, uploads, which, _folder)


def _folder(upload_id: str) -> str:
    return f"uploads/{upload_id}"
