"""Accepting jobs: all of a submission's rows are written in one transaction, or none."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Table, bindparam, func, select
from sqlalchemy.exc import IntegrityError

from lateo.errors import InputError, LimitError
from lateo.request.wire import Labelled
from lateo_store.dialects import bulk_insert
from lateo_store.errors import Conflict, QueueFull
from lateo_store.ids import new_id
from lateo_store.inputs import Inputs, file_references
from lateo_store.schema import QUEUED, batches, idempotency_keys, job_tags, job_uploads, jobs, requests
from lateo_store.search import search_text
from lateo_store.settings import Lane
from lateo_store.store import Store

# What a job is taken to cost at least, and when its input was too large to read in advance.
_LEAST_SECONDS = 0.002
_UNREAD_SECONDS = 10.0

_IN_LANE = QUEUED & (jobs.c.lane == bindparam("lane"))
_OWN = jobs.c.project_id == bindparam("project")
_STANDING = select(
    select(func.min(jobs.c.turn)).where(_IN_LANE).scalar_subquery(),
    select(jobs.c.turn + jobs.c.seconds)
    .where(_IN_LANE, _OWN)
    .order_by(jobs.c.turn.desc())
    .limit(1)
    .scalar_subquery(),
    select(func.count()).where(QUEUED, _OWN).scalar_subquery(),
)
_EARLIER = select(idempotency_keys).where(
    idempotency_keys.c.project_id == bindparam("project"), idempotency_keys.c.key == bindparam("key")
)
_INSERTS = {
    table: bulk_insert(table) for table in (batches, jobs, requests, job_tags, job_uploads, idempotency_keys)
}


@dataclass(frozen=True)
class NewJob:
    inputs: Inputs
    seconds: float | None
    """One core's time, roughly; None if the input has not been read."""


@dataclass(frozen=True)
class Idempotency:
    key: str
    digest: str


@dataclass(frozen=True)
class Admitted:
    id: str
    """The job's, or the batch's."""
    lanes: Collection[Lane] = ()
    """Whose workers to wake."""


def earlier_submission(store: Store, project_id: str, idempotency: Idempotency | None) -> str | None:
    """The id of the job or batch that this key has already made."""
    if idempotency is None:
        return None
    row = store.database.row(_EARLIER, {"project": project_id, "key": idempotency.key})
    if row is not None and row.digest != idempotency.digest:
        raise InputError("This Idempotency-Key was already used for a different request.")
    return None if row is None else str(row.job_id or row.batch_id)


def admit(
    store: Store,
    project_id: str,
    new_jobs: Sequence[NewJob],
    batch: Labelled | None,
    idempotency: Idempotency | None,
    base_url: str,
) -> Admitted:
    """Store one job, or a batch of them."""

    def labelled(request: Labelled) -> dict[str, Any]:
        return {
            "id": new_id(),
            "project_id": project_id,
            "label": request.label,
            "tags": request.tags,
            "webhook_url": request.webhook_url,
            "base_url": request.webhook_url and base_url,
        }

    rows: dict[Table, list[dict[str, Any]]] = {table: [] for table in _INSERTS}
    batch_id = None
    if batch is not None:
        rows[batches].append(labelled(batch) | {"unfinished": len(new_jobs)})
        batch_id = rows[batches][0]["id"]
    for job in new_jobs:
        request = job.inputs.request
        row = labelled(request) | _queued(job, store.settings.short_job_seconds) | {"batch_id": batch_id}
        owner = {"job_id": row["id"]}
        rows[jobs].append(row)
        rows[requests].append(owner | {"body": job.inputs.dump(), "model": job.inputs.model})
        rows[job_tags] += [owner | {"name": name, "value": value} for name, value in request.tags.items()]
        rows[job_uploads] += [owner | {"upload_id": id} for id in job.inputs.uploads]
    id: str = batch_id or rows[jobs][0]["id"]
    if idempotency is not None:
        made = {"batch_id" if batch_id else "job_id": id}
        rows[idempotency_keys].append(made | {"project_id": project_id, **vars(idempotency)})

    lanes = {row["lane"] for row in rows[jobs]}
    try:
        with store.database.transaction() as connection:
            for lane in lanes:
                _take_turns(connection, project_id, lane, rows[jobs], store.settings.max_queued_jobs)
            for table, statement in _INSERTS.items():
                if rows[table]:
                    connection.execute(statement, rows[table])
    except (IntegrityError, QueueFull) as error:
        # A concurrent repeat of this request may have got there first.
        if earlier := earlier_submission(store, project_id, idempotency):
            return Admitted(earlier)
        if isinstance(error, QueueFull):
            raise
        raise Conflict("A file was deleted while the job was being submitted.") from error
    return Admitted(id, lanes)


def _queued(job: NewJob, short_seconds: float) -> dict[str, Any]:
    request = job.inputs.request
    return {
        "kind": request.kind,
        "files": file_references(request.input),
        "search_text": search_text(request.label, request.tags),
        "rerun_of": request.rerun_of,
        "status": "queued",
        "lane": "short" if job.seconds is not None and job.seconds < short_seconds else "long",
        "seconds": _UNREAD_SECONDS if job.seconds is None else max(float(job.seconds), _LEAST_SECONDS),
        "attempts": 0,
        "due_at": 0,
    }


def _take_turns(
    connection: Connection, project_id: str, lane: Lane, rows: list[dict[str, Any]], max_queued: int
) -> None:
    """Start-time fair queueing (Goyal, Vin and Cheng 1996), so that projects share a lane equally.

    A project's job comes after its own waiting work, but a project with none goes to the front.
    """
    front, own_end, waiting = connection.execute(_STANDING, {"lane": lane, "project": project_id}).one()
    if len(rows) > max_queued:
        raise LimitError(f"A project may have {max_queued:,} jobs waiting (LATEO_MAX_QUEUED_JOBS).", "/jobs")
    if waiting + len(rows) > max_queued:
        raise QueueFull(
            f"{waiting:,} of this project's jobs are waiting, and the limit is {max_queued:,} "
            "(LATEO_MAX_QUEUED_JOBS). Submit again when some have run."
        )
    turn = own_end or front or 0.0
    for row in rows:
        if row["lane"] == lane:
            row["turn"] = turn
            turn += row["seconds"]
