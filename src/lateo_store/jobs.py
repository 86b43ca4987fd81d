"""A project's jobs: reading, listing, cancelling and erasing them."""

import re
from collections.abc import Collection
from contextlib import suppress
from datetime import datetime
from typing import Annotated, Any, TypeAlias

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field
from sqlalchemy import ColumnElement, Executable, bindparam, case, func, select

from lateo.request.wire import Job, JobList, JobSummary, Status, Text
from lateo_store import orphans
from lateo_store.database import Record
from lateo_store.dialects import among
from lateo_store.ending import end_jobs, ending
from lateo_store.errors import Conflict, NotFound
from lateo_store.ids import created_at, first_id_at, is_id
from lateo_store.inputs import Inputs
from lateo_store.results import StoredResult, job_folder, live_history_json
from lateo_store.schema import batches, job_tags, jobs, requests, results
from lateo_store.search import matching
from lateo_store.store import Store
from lateo_store.uploads import releasing_uploads

UNFINISHED = jobs.c.finished_at.is_(None)
_SUMMARY = select(*(column for column in jobs.c if column.name in JobSummary.model_fields))
_OWN = (jobs.c.id == bindparam("job")) & (jobs.c.project_id == bindparam("project"))
_GET_SUMMARY = _SUMMARY.where(_OWN)
_GET = _GET_SUMMARY.add_columns(results.c.contents).outerjoin_from(jobs, results)
_GET_SMALL = _GET_SUMMARY.add_columns(
    case((func.length(results.c.contents) <= bindparam("most"), results.c.contents)).label("contents")
).outerjoin_from(jobs, results)
_GET_SUMMARIES = _SUMMARY.where(among(jobs.c.id, "ids"))
_GET_REQUEST = select(requests.c.body, requests.c.model).join_from(jobs, requests).where(_OWN)
_CANCEL = ending(_OWN, UNFINISHED)
_STILL_GOING = (
    select(jobs.c.id)
    .where(among(jobs.c.id, "ids"), UNFINISHED)
    .union_all(select(batches.c.id).where(among(batches.c.id, "ids"), batches.c.finished_at.is_(None)))
)


def _iso_time(value: object) -> object:
    # Left to itself, pydantic would take "2026" for seconds since 1970.
    return datetime.fromisoformat(value) if isinstance(value, str) else value


Moment: TypeAlias = Annotated[datetime, BeforeValidator(_iso_time)]


class JobFilter(BaseModel):
    model_config = ConfigDict(extra="forbid")

    status: Status | None = None
    kind: Text | None = None
    tag: list[Annotated[str, Field(pattern=r"^[^\x00:=]+[:=][^\x00]*$", max_length=301)]] = Field(
        [], max_length=10, description="`name:value`. Repeat it for jobs that have them all"
    )
    label: Text | None = Field(None, description="The whole label")
    search: Text | None = Field(None, description="Words that are all in the label, the tags or the id")
    doubtful: bool | None = Field(None, description="Whether the job has `doubts`")
    batch: Text | None = Field(None, description="A batch's id")
    created_after: Moment | None = Field(None, description="ISO 8601; UTC unless it names a zone")
    created_before: Moment | None = None
    cursor: Text | None = Field(None, description="The previous page's `next_cursor`")
    limit: int = Field(50, ge=1, le=1000)


def get_summary(store: Store, project_id: str, job_id: str) -> JobSummary:
    return JobSummary(**_fields(_find(store, _GET_SUMMARY, project_id, job_id)))


def find_summary(store: Store, project_id: str, job_id: str) -> JobSummary | None:
    """For a job that may have been deleted."""
    with suppress(NotFound):
        return get_summary(store, project_id, job_id)
    return None


def get_summaries(store: Store, ids: Collection[str]) -> dict[str, JobSummary]:
    """Those of these jobs that exist, in any project."""
    rows = store.database.rows(_GET_SUMMARIES, {"ids": list(ids)})
    return {row.id: JobSummary(**_fields(row)) for row in rows}


def get_job(store: Store, project_id: str, job_id: str, most_bytes: int = 2**31 - 1) -> Job:
    """A result that is stored in more than `most_bytes` is left out."""
    row = _find(store, _GET_SMALL, project_id, job_id, most=most_bytes)
    return Job(**_fields(row), result=stored_result(store, row).summary() if row.contents else None)


def get_result(store: Store, project_id: str, job_id: str) -> StoredResult:
    row = _find(store, _GET, project_id, job_id)
    if row.contents is None:
        raise Conflict(f"Job {job_id} has no result: its status is {row.status}.")
    return stored_result(store, row)


def get_inputs(store: Store, project_id: str, job_id: str) -> Inputs:
    return Inputs.load(*_find(store, _GET_REQUEST, project_id, job_id))


def get_history_json(store: Store, project_id: str, job_id: str) -> bytes:
    """A list of histories: all of a succeeded job's, or what any other has reported so far."""
    # In this order, since a job that succeeds in between drops its live history.
    so_far = live_history_json(store, job_id)
    row = _find(store, _GET, project_id, job_id)
    return stored_result(store, row).history_json() if row.contents else so_far


def stored_result(store: Store, row: Record) -> StoredResult:
    return StoredResult(store, row.id, row.kind, row.label, row.contents)


def still_going(store: Store, ids: Collection[str]) -> set[str]:
    """Those of these jobs and batches that exist and have not ended."""
    return {row.id for row in store.database.rows(_STILL_GOING, {"ids": list(ids)})}


def list_jobs(store: Store, project_id: str, wanted: JobFilter) -> JobList:
    query = _SUMMARY.where(jobs.c.project_id == project_id)
    order: ColumnElement[str] = jobs.c.id
    for column, value in (
        (jobs.c.status, wanted.status),
        (jobs.c.kind, wanted.kind),
        (jobs.c.label, wanted.label),
        (jobs.c.batch_id, wanted.batch),
    ):
        if value is not None:
            query = query.where(column == value)
    for tag in wanted.tag:
        name, value = re.split("[:=]", tag, maxsplit=1)
        tagged = job_tags.alias()
        query = query.join_from(jobs, tagged).where(tagged.c.name == name, tagged.c.value == value)
        # The same order, but in words that let SQLite walk the tag's index.
        order = tagged.c.job_id
    query = query.where(*matching(wanted.search or ""))
    if wanted.doubtful is not None:
        query = query.where(jobs.c.doubts.is_not(None) if wanted.doubtful else jobs.c.doubts.is_(None))
    if wanted.created_after is not None:
        query = query.where(order >= first_id_at(wanted.created_after))
    if wanted.created_before is not None:
        query = query.where(order < first_id_at(wanted.created_before))
    if wanted.cursor is not None:
        query = query.where(order < wanted.cursor)
    rows = store.database.rows(query.order_by(order.desc()).limit(wanted.limit + 1))
    page = [JobSummary(**_fields(row)) for row in rows[: wanted.limit]]
    return JobList(jobs=page, next_cursor=page[-1].id if len(rows) > wanted.limit else None)


def cancel_job(store: Store, project_id: str, job_id: str) -> None:
    """End the job now, unless it has ended. Its worker finds out at its next heartbeat."""
    with store.database.transaction() as connection:
        end_jobs(connection, _CANCEL, {"job": job_id, "project": project_id}, "cancelled")


def delete_job(store: Store, project_id: str, job_id: str) -> None:
    cancel_job(store, project_id, job_id)
    if not erase_jobs(store, (jobs.c.id == job_id) & (jobs.c.project_id == project_id)):
        raise NotFound(f"job {job_id}")


def erase_jobs(store: Store, which: ColumnElement[bool]) -> int:
    """Erase jobs that have ended, with their requests, results and temporary uploads."""
    ended = which & ~UNFINISHED
    with releasing_uploads(store, ended):
        return orphans.erase(store, jobs, ended, job_folder)


def _find(store: Store, query: Executable, project_id: str, job_id: str, **values: int) -> Record:
    row = (
        store.database.row(query, {"job": job_id, "project": project_id} | values) if is_id(job_id) else None
    )
    if row is None:
        raise NotFound(f"job {job_id}")
    return row


def _fields(row: Record) -> dict[str, Any]:
    filled = {"progress": row.progress or {}, "doubts": row.doubts or [], "created_at": created_at(row.id)}
    return row._asdict() | filled
