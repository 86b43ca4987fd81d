"""The database's tables. Times are seconds since the epoch, which both databases add and compare alike."""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    literal_column,
    true,
)

metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    }
)
Document = JSON(none_as_null=True)
# Ids give order and cursors, so they sort by their bytes. Danish, for one, puts "aa" after "f".
_Id = Text().with_variant(Text(collation="C"), "postgresql")


def _required(name: str, type_: Any, **options: Any) -> Column[Any]:
    return Column(name, type_, nullable=False, **options)


def _id() -> Column[str]:
    return Column("id", _Id, primary_key=True)


def _project(**options: Any) -> Column[str]:
    return Column("project_id", _Id, ForeignKey("projects.id"), nullable=False, **options)


def _job(**options: Any) -> Column[str]:
    return Column("job_id", _Id, ForeignKey("jobs.id", ondelete="CASCADE"), **options)


def _batch(**options: Any) -> Column[str]:
    return Column("batch_id", _Id, ForeignKey("batches.id", ondelete="CASCADE"), **options)


def _labelled() -> list[Column[Any]]:
    """What jobs and batches have in common."""
    return [
        _id(),
        _project(),
        Column("label", Text),
        _required("tags", Document),
        Column("webhook_url", Text),
        Column("base_url", Text),
        Column("finished_at", Double),
    ]


projects = Table(
    "projects",
    metadata,
    _id(),
    _required("name", Text, unique=True),
    _required("webhook_secret", Text),
    _required("token_secret", Text),
)

keys = Table(
    "keys",
    metadata,
    _id(),
    _project(),
    _required("sha256", Text, unique=True),
    _required("read_only", Boolean),
    Column("revoked_at", Double),
)

sign_ins = Table(
    "sign_ins",
    metadata,
    Column("sha256", Text, primary_key=True),
    Column("key_id", _Id, ForeignKey("keys.id"), nullable=False),
    _required("expires_at", Double),
)

uploads = Table(
    "uploads",
    metadata,
    _id(),
    _project(),
    _required("name", Text),
    _required("size", BigInteger),
    _required("sha256", Text),
    # Otherwise the file goes with the last job that uses it.
    _required("keep", Boolean, server_default=true()),
    Index(None, "project_id", "id"),
    Index(None, "keep", "id"),
)

batches = Table("batches", metadata, *_labelled(), _required("unfinished", Integer))

jobs = Table(
    "jobs",
    metadata,
    *_labelled(),
    Column("batch_id", _Id, ForeignKey("batches.id")),
    _required("kind", Text),
    _required("status", Text),
    _required("lane", Text),
    _required("seconds", Double),
    _required("turn", Double),
    _required("attempts", Integer),
    Column("worker", Text),
    Column("claim", Text),
    # When a running job's lease ends, or the earliest that a queued job may start.
    _required("due_at", Double),
    Column("progress", Document),
    Column("error", Document),
    Column("started_at", Double),
    _required("files", Document, server_default="{}"),
    Column("search_text", LargeBinary),
    # Null where there are none.
    Column("doubts", Document),
    Column("rerun_of", Text),
    Index(None, "project_id", "id"),
    Index(None, "project_id", "status", "id"),
    Index(None, "project_id", "kind", "id"),
)

# A planner uses a partial index only if the query spells out the same constant.
QUEUED = jobs.c.status == literal_column("'queued'")
RUNNING = jobs.c.status == literal_column("'running'")


def _partial(name: str, condition: Any, *columns: Column[Any]) -> None:
    Index(name, *columns, sqlite_where=condition, postgresql_where=condition)


_partial("ix_jobs_queue", QUEUED, jobs.c.lane, jobs.c.turn, jobs.c.id)
_partial("ix_jobs_project_queue", QUEUED, jobs.c.project_id, jobs.c.lane, jobs.c.turn)
_partial("ix_jobs_running", RUNNING, jobs.c.claim)
_partial("ix_jobs_batch", jobs.c.batch_id.is_not(None), jobs.c.batch_id, jobs.c.id)
_partial("ix_jobs_label", jobs.c.label.is_not(None), jobs.c.project_id, jobs.c.label, jobs.c.id)

# Whatever may be large is kept out of the job's own row, which is rewritten and listed often.
requests = Table(
    "requests", metadata, _job(primary_key=True), _required("body", LargeBinary), Column("model", LargeBinary)
)

results = Table(
    "results",
    metadata,
    _job(primary_key=True),
    _required("contents", LargeBinary),
    Column("history", LargeBinary),
)

live_histories = Table("live_histories", metadata, _job(primary_key=True), _required("history", LargeBinary))

job_tags = Table(
    "job_tags",
    metadata,
    _job(primary_key=True),
    Column("name", Text, primary_key=True),
    _required("value", Text),
    Index(None, "name", "value", "job_id"),
)

job_uploads = Table(
    "job_uploads",
    metadata,
    _job(primary_key=True),
    Column("upload_id", _Id, ForeignKey("uploads.id"), primary_key=True, index=True),
)

idempotency_keys = Table(
    "idempotency_keys",
    metadata,
    _project(primary_key=True),
    Column("key", Text, primary_key=True),
    _required("digest", Text),
    _job(index=True),
    _batch(index=True),
)

workers = Table(
    "workers",
    metadata,
    Column("name", Text, primary_key=True),
    _required("lane", Text),
    _required("cores", Text),
    _required("version", Text),
    _required("warm", Boolean),
    Column("helping", Text),
    _required("alive_until", Double),
)

slices = Table(
    "slices",
    metadata,
    Column("claim", Text, primary_key=True),
    Column("round", Integer, primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("worker", Text),
    _required("stored", Boolean),
)

# The id is the folder in the file store.
saved_parts = Table(
    "saved_parts",
    metadata,
    _id(),
    _job(nullable=False, index=True),
    _required("build", Text),
    _required("sha256", Text),
)

deliveries = Table(
    "deliveries",
    metadata,
    _id(),
    _project(),
    _job(index=True),
    _batch(index=True),
    _required("url", Text),
    _required("payload", Document),
    _required("status", Text),
    _required("attempts", Document),
    Column("due_at", Double, index=True),
    Index(None, "project_id", "id"),
)

# Folders of the file store that no row points to.
orphans = Table(
    "litter", metadata, Column("folder", Text, primary_key=True), _required("due_at", Double, index=True)
)

tallies = Table(
    "tallies",
    metadata,
    Column("kind", Text, primary_key=True),
    Column("status", Text, primary_key=True),
    _required("jobs", BigInteger),
    _required("seconds", Double),
)
