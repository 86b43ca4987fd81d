"""Jobs that were submitted together."""

from collections import Counter
from collections.abc import Iterator

from sqlalchemy import ColumnElement, bindparam, delete, func, select

from lateo.request.wire import Batch
from lateo_store.database import Record
from lateo_store.ending import end_jobs, ending
from lateo_store.errors import Conflict, NotFound
from lateo_store.ids import created_at
from lateo_store.jobs import UNFINISHED, erase_jobs, stored_result
from lateo_store.results import StoredResult
from lateo_store.schema import batches, jobs, results
from lateo_store.store import Store

_GET = select(batches).where(batches.c.id == bindparam("batch"), batches.c.project_id == bindparam("project"))
_MEMBER = jobs.c.batch_id == bindparam("batch")
_STATUSES = select(jobs.c.id, jobs.c.status).where(_MEMBER).order_by(jobs.c.id)
_DOUBTFUL = select(func.count()).where(_MEMBER, jobs.c.doubts.is_not(None))
_CANCEL = ending(_MEMBER, UNFINISHED)
_RESULTS = (
    select(jobs.c.id, jobs.c.kind, jobs.c.label, results.c.contents)
    .join_from(jobs, results)
    .where(_MEMBER, jobs.c.id > bindparam("after"))
    .order_by(jobs.c.id)
    .limit(500)
)


def find_batch(store: Store, project_id: str, batch_id: str) -> Record:
    row = store.database.row(_GET, {"batch": batch_id, "project": project_id})
    if row is None:
        raise NotFound(f"batch {batch_id}")
    return row


def get_batch(store: Store, project_id: str, batch_id: str) -> Batch:
    row = find_batch(store, project_id, batch_id)
    members = store.database.rows(_STATUSES, {"batch": batch_id})
    return Batch(
        id=row.id,
        status="running" if row.unfinished else "ended",
        label=row.label,
        tags=row.tags,
        counts=Counter(job.status for job in members),
        job_ids=[job.id for job in members],
        created_at=created_at(row.id),
        finished_at=row.finished_at,
    )


def count_doubtful(store: Store, batch_id: str) -> int:
    return int(store.database.rows(_DOUBTFUL, {"batch": batch_id})[0][0])


def batch_results(store: Store, project_id: str, batch_id: str, partial: bool) -> Iterator[StoredResult]:
    """The results in request order. Jobs that have none are passed over only if `partial` says so."""
    batch = get_batch(store, project_id, batch_id)
    if not partial and (others := {status: n for status, n in batch.counts.items() if status != "succeeded"}):
        listed = ", ".join(f"{count} {status}" for status, count in others.items())
        raise Conflict(f"Not every job has succeeded ({listed}). Add `partial=true` for those that have.")
    if "succeeded" not in batch.counts:
        raise Conflict("No job of this batch has a result.")
    after = ""
    while rows := store.database.rows(_RESULTS, {"batch": batch_id, "after": after}):
        yield from (stored_result(store, row) for row in rows)
        after = rows[-1].id


def cancel_batch(store: Store, project_id: str, batch_id: str) -> None:
    find_batch(store, project_id, batch_id)
    with store.database.transaction() as connection:
        end_jobs(connection, _CANCEL, {"batch": batch_id}, "cancelled")


def delete_batch(store: Store, project_id: str, batch_id: str) -> None:
    cancel_batch(store, project_id, batch_id)
    erase_jobs(store, jobs.c.batch_id == batch_id)
    erase_batches(store, batches.c.id == batch_id)


def erase_batches(store: Store, which: ColumnElement[bool]) -> None:
    """Erase batches that have no jobs left."""
    if store.database.write(delete(batches).where(which).returning(batches.c.id)):
        store.database.scrub()
