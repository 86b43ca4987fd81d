"""The text that a job is found by, the doubts about its fit, and the job that it repeats"""

from collections.abc import Iterator, Sequence
from typing import Any

import sqlalchemy as sa
from alembic import op
from pydantic_core import from_json

from lateo.records import FitSummary
from lateo_store.search import search_text

revision = "0004"
down_revision = "0003"

_AT_A_TIME = 200
_JOBS = sa.table(
    "jobs",
    sa.column("id"),
    sa.column("label"),
    sa.column("tags", sa.JSON()),
    sa.column("search_text", sa.LargeBinary()),
    sa.column("doubts", sa.JSON(none_as_null=True)),
)
_RESULTS = sa.table("results", sa.column("job_id"), sa.column("contents", sa.LargeBinary()))


def upgrade() -> None:
    op.add_column("jobs", sa.Column("search_text", sa.LargeBinary()))
    op.add_column("jobs", sa.Column("doubts", sa.JSON(none_as_null=True)))
    op.add_column("jobs", sa.Column("rerun_of", sa.Text()))
    describe = _JOBS.update().where(_JOBS.c.id == sa.bindparam("job"))
    for jobs in _stored_jobs():
        op.get_bind().execute(describe, [_described(job) for job in jobs])


def _stored_jobs() -> Iterator[Sequence[Any]]:
    query = (
        sa.select(_JOBS.c.id, _JOBS.c.label, _JOBS.c.tags, _RESULTS.c.contents)
        .outerjoin_from(_JOBS, _RESULTS, _RESULTS.c.job_id == _JOBS.c.id)
        .order_by(_JOBS.c.id)
        .limit(_AT_A_TIME)
    )
    after = ""
    while jobs := op.get_bind().execute(query.where(_JOBS.c.id > after)).all():
        yield jobs
        after = jobs[-1].id


def _described(job: Any) -> dict[str, Any]:
    doubts = FitSummary(**from_json(job.contents)["fit"]).doubts if job.contents else []
    return {"job": job.id, "search_text": search_text(job.label, job.tags), "doubts": doubts or None}
