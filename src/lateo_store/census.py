"""Counts for monitoring, none of which reads the jobs that have ended."""

from collections.abc import Sequence
from datetime import UTC, datetime

from sqlalchemy import func, select

from lateo_store.database import Record
from lateo_store.ids import created_at
from lateo_store.schema import QUEUED, RUNNING, deliveries, jobs, tallies
from lateo_store.settings import LANES
from lateo_store.store import Store


def ended(store: Store) -> Sequence[Record]:
    return store.database.rows(select(tallies))


def unfinished(store: Store) -> dict[tuple[str, str], tuple[int, float]]:
    """By lane and status, the number of jobs and the oldest one's age in seconds."""
    found: dict[tuple[str, str], tuple[int, float]] = {}
    for status, condition in (("queued", QUEUED), ("running", RUNNING)):
        found |= {(lane, status): (0, 0) for lane in LANES}
        query = select(jobs.c.lane, func.count(), func.min(jobs.c.id)).where(condition).group_by(jobs.c.lane)
        for lane, count, oldest in store.database.rows(query):
            found[lane, status] = count, (datetime.now(UTC) - created_at(oldest)).total_seconds()
    return found


def pending_deliveries(store: Store) -> int:
    return int(store.database.rows(select(func.count()).where(deliveries.c.due_at.is_not(None)))[0][0])
