"""Tidying that any worker may do, at any time and beside any other."""

import shutil
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from sqlalchemy import case, delete, exists, func, select

from lateo_store import orphans, slices
from lateo_store.batches import erase_batches
from lateo_store.dialects import NOW
from lateo_store.ids import first_id_at
from lateo_store.jobs import erase_jobs
from lateo_store.roster import ALIVE
from lateo_store.schema import batches, deliveries, jobs, uploads, workers
from lateo_store.store import Store
from lateo_store.uploads import clear_interrupted, erase_unclaimed, erase_unused

_DAY = 24 * 3600
_AT_A_TIME = 500


def tidy(store: Store) -> None:
    if store.settings.retention_days is not None:
        _expire(store, store.settings.retention_days)
    erase_unclaimed(store)
    clear_interrupted(store)
    orphans.collect(store)
    slices.clear_ended(store)
    if store.database.row(select(workers.c.name).where(~ALIVE).limit(1)):
        store.database.write(delete(workers).where(~ALIVE))
    _clear_scratch(store)


def _expire(store: Store, days: float) -> None:
    """Erase jobs that ended this long ago and owe no webhook, then old batches and uploads without jobs."""
    old_id = first_id_at(datetime.now(UTC) - timedelta(days=days))
    # A batch's jobs go together, or its stacked tables would lose samples unnoticed.
    batch_end = select(batches.c.finished_at).where(batches.c.id == jobs.c.batch_id).scalar_subquery()
    end = case((jobs.c.batch_id.is_(None), jobs.c.finished_at), else_=batch_end)
    owed = select(func.coalesce(deliveries.c.batch_id, jobs.c.batch_id, jobs.c.id))
    owed = owed.outerjoin_from(deliveries, jobs).where(deliveries.c.due_at.is_not(None)).correlate(None)
    old_jobs = select(jobs.c.id).where(
        jobs.c.id < old_id, end < NOW - days * _DAY, func.coalesce(jobs.c.batch_id, jobs.c.id).not_in(owed)
    )
    while erase_jobs(store, jobs.c.id.in_(old_jobs.limit(_AT_A_TIME).correlate(None))):
        pass
    erase_batches(store, (batches.c.id < old_id) & ~exists().where(jobs.c.batch_id == batches.c.id))
    erase_unused(store, uploads.c.id < old_id)


def _clear_scratch(store: Store) -> None:
    """Remove what killed processes left behind, once no job can still be using it."""
    stale = time.time() - store.settings.max_job_seconds - _DAY
    for path in store.files.scratch.glob("*"):
        with suppress(OSError):
            if path.stat().st_mtime < stale:
                shutil.rmtree(path) if path.is_dir() else path.unlink()
