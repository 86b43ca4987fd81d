"""Tidying that any worker may do, at any time and beside any other."""

import shutil
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from sqlalchemy import delete, exists, select

from lateo_store import litter, slices
from lateo_store.database import NOW
from lateo_store.ids import first_id_at
from lateo_store.jobs import erase_jobs
from lateo_store.roster import ALIVE
from lateo_store.schema import batches, jobs, uploads, workers
from lateo_store.store import Store
from lateo_store.uploads import UNUSED, erase_uploads

_DAY = 24 * 3600
_AT_A_TIME = 500


def tidy(store: Store) -> None:
    if store.settings.retention_days is not None:
        _expire(store, store.settings.retention_days)
    litter.collect(store)
    slices.clear_ended(store)
    if store.database.row(select(workers.c.name).where(~ALIVE).limit(1)):
        store.database.write(delete(workers).where(~ALIVE))
    _clear_scratch(store)


def _expire(store: Store, days: float) -> None:
    """Erase jobs that ended this long ago, and the batches and uploads of that age that no job is left in."""
    old_id = first_id_at(datetime.now(UTC) - timedelta(days=days))
    old_jobs = select(jobs.c.id).where(jobs.c.id < old_id, jobs.c.finished_at < NOW - days * _DAY)
    while erase_jobs(store, jobs.c.id.in_(old_jobs.limit(_AT_A_TIME).correlate(None))):
        pass
    emptied = ~exists().where(jobs.c.batch_id == batches.c.id)
    store.database.write(delete(batches).where(batches.c.id < old_id, emptied))
    old_uploads = select(uploads.c.id).where(uploads.c.id < old_id, UNUSED)
    while erase_uploads(store, uploads.c.id.in_(old_uploads.limit(_AT_A_TIME).correlate(None))):
        pass


def _clear_scratch(store: Store) -> None:
    """Remove what killed processes left behind, once no job can still be using it."""
    stale = time.time() - store.settings.max_job_seconds - _DAY
    for path in store.files.scratch.glob("*"):
        with suppress(OSError):
            if path.stat().st_mtime < stale:
                shutil.rmtree(path) if path.is_dir() else path.unlink()
