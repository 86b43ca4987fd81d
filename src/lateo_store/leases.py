"""A worker's hold on jobs. Every write names its claim, so a worker that lost its lease changes nothing."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import TypeAlias

from pydantic_core import from_json
from sqlalchemy import ColumnElement, Update, bindparam, delete, func, insert, select, update

from lateo.records import Progress
from lateo.request.wire import Problem
from lateo_store import orphans
from lateo_store.dialects import NOW, among
from lateo_store.ending import end_jobs, ending, update_jobs
from lateo_store.ids import new_id
from lateo_store.results import Packed
from lateo_store.schema import QUEUED, RUNNING, jobs, live_histories, requests, results
from lateo_store.settings import Lane
from lateo_store.store import Store

MAX_ATTEMPTS = 3
_LEAST_GROUP, _MOST_GROUP = 20, 100
_TINY_SECONDS = 0.02
# What a job is taken to cost once its estimate has proved wrong.
_OUTRUN_SECONDS = 10.0

log = logging.getLogger(__name__)

# A retry runs alone, so that a job that kills its worker takes no other job with it twice.
_TINY = (jobs.c.seconds <= _TINY_SECONDS) & (jobs.c.attempts == 0)
_WAITING = (
    select(jobs.c.id)
    .where(QUEUED, jobs.c.lane == bindparam("in_lane"), jobs.c.due_at <= NOW)
    .order_by(jobs.c.turn, jobs.c.id)
)
_PEEK = _WAITING.add_columns(_TINY.label("tiny")).limit(2 * _MOST_GROUP)
_LEASE_END = NOW + bindparam("lease")
# Queued, in words that fit no index: PostgreSQL expects a short queue, and would walk all of a long one.
_UNCLAIMED = select(jobs.c.id).where(among(jobs.c.id, "ids"), jobs.c.status + "" == "queued")
_CLAIM = (
    update(jobs)
    .where(jobs.c.id.in_(_UNCLAIMED.with_for_update(skip_locked=True).correlate(None)))
    .values(
        status="running",
        attempts=jobs.c.attempts + 1,
        worker=bindparam("by"),
        claim=bindparam("held"),
        due_at=_LEASE_END,
        started_at=NOW,
        progress=None,
    )
    .returning(jobs.c.id)
)
_REQUESTS = select(requests).where(among(requests.c.job_id, "ids")).order_by(requests.c.job_id)
_HELD = RUNNING & (jobs.c.claim == bindparam("held"))
_EXPIRED = jobs.c.due_at < NOW
_RENEW = update_jobs(_HELD).values(due_at=_LEASE_END, progress=bindparam("reached")).returning(jobs.c.id)
_END = ending(_HELD, among(jobs.c.id, "ids"))
_ADD_RESULT = insert(results)
_DOUBT = update(jobs).where(jobs.c.id == bindparam("job"))
_FORGET_HISTORY = delete(live_histories).where(among(live_histories.c.job_id, "ids"))


StoredRequest: TypeAlias = tuple[str, bytes, bytes | None]
"""A job's id, and what `Inputs.load` takes."""


@dataclass(frozen=True)
class Claim:
    id: str
    job_ids: list[str]
    more_waiting: bool


def any_waiting(store: Store, lane: Lane) -> bool:
    return bool(store.database.rows(_WAITING.limit(1), {"in_lane": lane}))


def claim(store: Store, lane: Lane, worker: str) -> Claim | None:
    """Take the next job, or a run of tiny ones, which share the cost of their transactions."""
    query = _PEEK
    while waiting := store.database.rows(query, {"in_lane": lane}):
        # Groups shrink with the queue, so that workers finish together.
        size = max(len(waiting) // 2, _LEAST_GROUP)
        group = list(takewhile(lambda row: row.tiny, waiting[:size])) or waiting[:1]
        values = {"by": worker, "held": new_id(), "lease": store.settings.lease_seconds}
        if taken := store.database.write(_CLAIM, values | {"ids": [row.id for row in group]}):
            return Claim(str(values["held"]), [row.id for row in taken], len(waiting) > len(group))
        # Another process has them, and may be frozen with them locked.
        query = query.where(jobs.c.id.not_in([row.id for row in group]))
    return None


def stored_requests(store: Store, job_ids: Sequence[str]) -> list[StoredRequest]:
    return [(row.job_id, row.body, row.model) for row in store.database.rows(_REQUESTS, {"ids": job_ids})]


def renew(store: Store, claim_id: str, progress: Progress | None) -> set[str]:
    """Extend the lease, and give the jobs that it still covers."""
    # `model_dump` would keep an infinite objective, which PostgreSQL refuses in JSON.
    reached = progress and from_json(progress.model_dump_json())
    values = {"held": claim_id, "lease": store.settings.lease_seconds, "reached": reached}
    return {row.id for row in store.database.write(_RENEW, values)}


def save_history(store: Store, claim_id: str, job_id: str, history: bytes) -> None:
    still_held = select(jobs.c.id).where(_HELD, jobs.c.id == job_id).with_for_update()
    with store.database.transaction() as connection:
        if connection.scalar(still_held, {"held": claim_id}):
            connection.execute(_FORGET_HISTORY, {"ids": [job_id]})
            connection.execute(insert(live_histories), {"job_id": job_id, "history": history})


def succeed(store: Store, claim_id: str, packed: Mapping[str, Packed]) -> list[str]:
    """Record the results of those jobs that are still held, and give their ids."""
    with store.database.transaction() as connection:
        ended = end_jobs(connection, _END, {"held": claim_id, "ids": list(packed)}, "succeeded")
        if ended:
            rows = [
                {"job_id": id, "contents": packed[id].contents, "history": packed[id].history} for id in ended
            ]
            connection.execute(_ADD_RESULT, rows)
            if doubtful := [{"job": id, "doubts": packed[id].doubts} for id in ended if packed[id].doubts]:
                connection.execute(_DOUBT, doubtful)
            connection.execute(_FORGET_HISTORY, {"ids": ended})
            orphans.keep(connection, [folder for id in ended if (folder := packed[id].folder)])
    for id in packed.keys() - ended:
        if folder := packed[id].folder:
            orphans.abandon(store, folder)
    return ended


def fail(store: Store, claim_id: str, job_id: str, problem: Problem) -> None:
    with store.database.transaction() as connection:
        ended = end_jobs(connection, _END, {"held": claim_id, "ids": [job_id]}, "failed", problem)
    if ended:
        log.info("Job failed: %s", problem.code, extra={"job_id": job_id})


def hand_back(store: Store, worker: str) -> None:
    """Queue this worker's unfinished jobs again, at no cost to their attempts."""
    store.database.write(_requeue(jobs.c.worker == worker).values(attempts=jobs.c.attempts - 1, due_at=0))


def postpone(store: Store, claim_id: str, job_id: str, reason: str) -> bool:
    """Hand one job back, to be tried again when a passing fault may be over. False if it is not held."""
    statement = _requeue(jobs.c.claim == claim_id, jobs.c.id == job_id).values(
        attempts=jobs.c.attempts - 1,
        due_at=NOW + store.settings.lease_seconds / 3,
        progress=Progress(activity=reason).model_dump(),
    )
    return bool(store.database.write(statement.returning(jobs.c.id)))


def move_to_long_lane(store: Store, claim_id: str, job_id: str) -> None:
    """Hand one job back, to wait behind its project's other long jobs."""
    other = jobs.alias()
    long = (other.c.status == "queued") & (other.c.lane == "long")
    own_end = select(func.max(other.c.turn + other.c.seconds)).where(
        long, other.c.project_id == jobs.c.project_id
    )
    front = select(func.min(other.c.turn)).where(long)
    statement = _requeue(jobs.c.claim == claim_id, jobs.c.id == job_id).values(
        attempts=jobs.c.attempts - 1,
        due_at=0,
        lane="long",
        seconds=_OUTRUN_SECONDS,
        turn=func.coalesce(own_end.scalar_subquery(), front.scalar_subquery(), 0),
    )
    store.database.write(statement)
    store.doorbell.ring("long")


def recover_expired(store: Store, suspects: set[str]) -> set[str]:
    """Recover the claims that were suspects and are still expired, and give the new suspects.

    After an outage or a laptop's sleep every lease has run out, so workers get a sweep's time to renew.
    """
    expired = {row.claim for row in store.database.rows(select(jobs.c.claim).where(RUNNING, _EXPIRED))}
    if confirmed := expired & suspects:
        _recover(store, _EXPIRED & jobs.c.claim.in_(confirmed))
    return expired


def recover_dead(store: Store, worker: str) -> None:
    _recover(store, jobs.c.worker == worker)


def _recover(store: Store, lost: ColumnElement[bool]) -> None:
    detail = (
        f"The worker was lost on each of {MAX_ATTEMPTS} attempts. The job may need more memory than it has."
    )
    spent = jobs.c.attempts >= MAX_ATTEMPTS
    with store.database.transaction() as connection:
        again = connection.execute(
            _requeue(lost, ~spent).values(due_at=0).returning(jobs.c.id, jobs.c.lane)
        ).all()
        failed = end_jobs(
            connection, ending(RUNNING, lost, spent), {}, "failed", Problem.of(500, "worker_lost", detail)
        )
    for id in failed:
        log.error("Job failed: worker_lost", extra={"job_id": id})
    for job in again:
        log.warning("Job lost its worker and is queued again", extra={"job_id": job.id})
        store.doorbell.ring(job.lane)


def _requeue(*conditions: ColumnElement[bool]) -> Update:
    return update_jobs(RUNNING, *conditions).values(
        status="queued", worker=None, claim=None, started_at=None, progress=None
    )
