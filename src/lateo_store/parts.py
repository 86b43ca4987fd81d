"""The finished parts of unfinished jobs: their bytes in the file store, and their digests in the database.

They are pickles, which can run code. So only bytes that the database vouches for are ever given back.
"""

import hashlib
import logging
from collections.abc import Container, Iterator
from contextlib import suppress

from sqlalchemy import exists, insert, select
from sqlalchemy.exc import IntegrityError

from lateo_store import orphans
from lateo_store.errors import FileLost
from lateo_store.ids import new_id
from lateo_store.results import job_folder
from lateo_store.schema import jobs, saved_parts
from lateo_store.store import Store

log = logging.getLogger(__name__)


def save(store: Store, job_id: str, build: str, content: bytes) -> str:
    """Store some of a job's parts, and give their folder."""
    folder = f"{job_folder(job_id)}/{new_id()}"
    orphans.announce(store, folder)
    store.files.put_bytes(f"{folder}/parts", content)
    row = {"id": folder, "job_id": job_id, "build": build, "sha256": hashlib.sha256(content).hexdigest()}
    try:
        with store.database.transaction() as connection:
            connection.execute(insert(saved_parts), row)
            orphans.keep(connection, [folder])
    except IntegrityError:
        # The job has been deleted.
        orphans.abandon(store, folder)
    return folder


def load(store: Store, job_id: str, build: str, known: Container[str]) -> Iterator[tuple[str, bytes]]:
    """The folder and content of whatever else this build has saved and is intact, latest first."""
    query = select(saved_parts).where(saved_parts.c.job_id == job_id, saved_parts.c.build == build)
    for row in store.database.rows(query.order_by(saved_parts.c.id.desc())):
        if row.id not in known:
            content = b""
            with suppress(FileLost), store.files.open(f"{row.id}/parts") as file:
                content = file.read()
            if hashlib.sha256(content).hexdigest() == row.sha256:
                yield row.id, content
            else:
                log.error("Saved parts are missing or altered, and will be redone", extra={"job_id": job_id})
                orphans.erase(store, saved_parts, saved_parts.c.id == row.id, str)


def clear_ended(store: Store) -> None:
    ended = exists().where(jobs.c.id == saved_parts.c.job_id, jobs.c.finished_at.is_not(None))
    if store.database.row(select(saved_parts.c.id).where(ended).limit(1)):
        orphans.erase(store, saved_parts, ended, str)
