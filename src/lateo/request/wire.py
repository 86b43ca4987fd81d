"""The documents that the service and its clients exchange."""

from collections.abc import Sequence
from datetime import datetime
from functools import cache
from http import HTTPStatus
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import BaseModel, BeforeValidator, Field, create_model

from lateo.errors import InputError, LimitError
from lateo.kinds import get_kind
from lateo.kinds.schema import AnyInput, Schema
from lateo.records import PREVIEW_ROWS, Doubt, FitSummary, History, Notice, Progress, Provenance

DEFAULT_DATA_DIR = Path("lateo-data")
KEY_FILE = "api-key"
"""Where in the data folder `lateo serve` saves the key that it makes."""
GLANCED_ROWS = 10
"""Of an input, in a preview."""
MAX_BATCH_JOBS = 10_000
_KEPT_CHARACTERS = 1000

Status: TypeAlias = Literal["queued", "running", "succeeded", "failed", "cancelled"]
ENDED: frozenset[Status] = frozenset({"succeeded", "failed", "cancelled"})

# PostgreSQL's text cannot hold NUL.
Text: TypeAlias = Annotated[str, Field(max_length=200, pattern=r"^[^\x00]*$")]
TagName: TypeAlias = Annotated[str, Field(min_length=1, max_length=100, pattern=r"^[^\x00:=]*$")]


class Finding(BaseModel):
    """One thing that is wrong, and where."""

    pointer: str | None = Field(None, description="A JSON pointer into the request")
    message: str
    row: int | None = Field(None, description="The line, spreadsheet row or record, counting from 1")
    column: str | None = None


class Problem(BaseModel):
    """An RFC 9457 problem document: a refused request, or the reason that a job failed."""

    type: str = "about:blank"
    title: str
    status: int
    detail: str
    code: str = Field(description="A stable name for the situation, such as `invalid_input` or `time_limit`")
    errors: list[Finding] = []

    @classmethod
    def of(cls, status: int, code: str, detail: str) -> Self:
        return cls(title=HTTPStatus(status).phrase, status=status, detail=detail, code=code)

    @classmethod
    def of_input(cls, errors: Sequence[InputError]) -> Self:
        first = errors[0]
        problem = cls.of(
            422, "limit" if isinstance(first, LimitError) else "invalid_input", _clipped(first.message)
        )
        problem.errors = [
            Finding(
                pointer=each.pointer and _clipped(each.pointer),
                message=_clipped(each.message),
                row=each.row,
                column=each.column and _clipped(each.column),
            )
            for each in errors
        ]
        return problem


def _clipped(text: str) -> str:
    """A message may quote a cell of any length. The place is at its start, and the advice at its end."""
    if len(text) <= 2 * _KEPT_CHARACTERS:
        return text
    return f"{text[:_KEPT_CHARACTERS]}…{text[-_KEPT_CHARACTERS:]}"


class Upload(BaseModel):
    """A stored file, which a job names as `{"file": id}`."""

    id: str
    name: str
    size: int
    sha256: str


class StoredFile(Upload):
    created_at: datetime
    keep: bool = Field(description="If not, it is erased with the last job that uses it")
    jobs: list[str] = Field(description="The ids of the jobs that use it, oldest first")


class FileList(BaseModel):
    files: list[StoredFile] = Field(description="Newest first")
    next_cursor: str | None = Field(description="Pass as `cursor` for the next page; null on the last")


class Labelled(Schema):
    label: Text | None = Field(None, description="Your name for it, such as a sample id")
    tags: dict[TagName, Text] = Field({}, max_length=50, description="Your own fields, to search by")
    webhook_url: str | None = Field(
        None, max_length=2000, description="Called when it ends. The operator must have listed its host"
    )


class JobRequest(Labelled):
    """What to estimate, and from what. `request_model` narrows this to one kind."""

    kind: str
    input: Any
    options: Any = Field(default_factory=dict)
    rerun_of: str | None = Field(
        None, pattern="^[0-9a-f]{32}$", description="The id of a job that this one repeats, with any changes"
    )


@cache
def request_model(kind: str) -> type[JobRequest]:
    chosen = get_kind(kind)
    return create_model(
        f"{kind.title().replace('_', '')}Request",
        __base__=JobRequest,
        __doc__=chosen.description,
        kind=(Literal[kind], ...),  # type: ignore[arg-type]
        input=(chosen.input, ...),
        options=(chosen.options, Field(default_factory=dict, validate_default=True)),
    )


class BatchRequest(Labelled):
    """Jobs that are all accepted, or none."""

    jobs: list[Any] = Field(min_length=1, max_length=MAX_BATCH_JOBS)


def _named(input: Any) -> Any:
    is_alone = isinstance(input, list) or (isinstance(input, dict) and isinstance(input.get("file"), str))
    if isinstance(input, dict) and "model_from" in input:
        raise ValueError("`model_from` is an option")
    return {"input": input} if is_alone else input


class PreviewRequest(JobRequest):
    """A job's request, with `kind` optional."""

    kind: str | None = Field(None, description="The kind to describe. Default: the likeliest")  # type: ignore[assignment]
    input: Annotated[dict[str, AnyInput], Field(min_length=1, max_length=20), BeforeValidator(_named)] = (
        Field(
            description="As in a job. One under a name that a kind lacks is tried as that kind's main input, "
            'and so is `{"file": id}` alone',
        )
    )
    options: dict[str, Any] = Field(default_factory=dict)


class ColumnRole(BaseModel):
    column: str
    role: str | None = Field(description="What it was taken for; null if the reader stopped before it knew")
    reason: str | None
    value: str = Field(description="What an option calls it: its name, or its locus")


class RoleOption(BaseModel):
    role: str
    option: str = Field(description="Set it to a column's `value` to give the column this role")
    many: bool = Field(description="Whether the option is a list of every column with the role")


class Preview(BaseModel):
    """How an input would be read."""

    kinds: list[str] = Field(description="The kinds that suit it, likeliest first")
    inputs: dict[str, str] = Field(description="For each of those and for `kind`, the input that it would be")
    kind: str | None = Field(description="The kind that the rest describes: the request's, or the likeliest")
    sheets: list[str] = Field(description="A workbook's worksheets")
    sheet: str | None = Field(description="The one that was read")
    columns: list[ColumnRole] = Field(description="Empty unless it is a table")
    roles: list[RoleOption] = Field(description="The roles that options can give")
    rows: list[list[str | None]] = Field(
        description=f"The first {GLANCED_ROWS} rows' cells, or of any other text its lines, one cell each"
    )
    whole: bool = Field(description="False if it is so large that only its first part was read")
    warnings: list[Notice]
    problem: Problem | None = Field(description="Why the job would be refused as it stands")


class TablePreview(BaseModel):
    row_count: int
    columns: list[str]
    types: list[str | None] = Field(
        [], description="Each column's type, as polars names it. Null leaves it to the rows, as for text"
    )
    rows: list[dict[str, Any]] = Field(description=f"The first {PREVIEW_ROWS} records")
    url: str = Field(description="The path of the whole table")


class JobResult(BaseModel):
    fit: FitSummary
    tables: dict[str, TablePreview]
    warnings: list[Notice]
    provenance: Provenance
    artifacts: list[str] = Field([], description="What else is kept, for exports, figures and `model_from`")


class JobSummary(BaseModel):
    """A job without its result."""

    id: str
    kind: str
    status: Status
    label: str | None
    tags: dict[str, str]
    batch_id: str | None
    files: dict[str, str] = Field({}, description="The id of each input that is a file, by the input's name")
    rerun_of: str | None = Field(None, description="As in the request. That job may have been deleted since")
    doubts: list[Doubt] = Field(
        [], description="Why a succeeded job's numbers should not be quoted as they are"
    )
    attempts: int = Field(description="More than 1 if a worker was lost on the way")
    progress: Progress
    error: Problem | None
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None


class Job(JobSummary):
    result: JobResult | None


class JobList(BaseModel):
    jobs: list[JobSummary] = Field(description="Newest first")
    next_cursor: str | None = Field(description="Pass as `cursor` for the next page; null on the last")


class JobHistory(BaseModel):
    restarts: list[History]


class Batch(BaseModel):
    id: str
    status: Literal["running", "ended"]
    label: str | None
    tags: dict[str, str]
    counts: dict[str, int] = Field(description="The number of jobs in each status that occurs")
    job_ids: list[str] = Field(description="In the order of the request")
    created_at: datetime
    finished_at: datetime | None


class Links(BaseModel):
    """URLs that need no key until they expire."""

    expires_at: datetime
    job: str
    events: str
    history: str
    report: str
    tables: dict[str, str]
    exports: dict[str, str]


class KindDescription(BaseModel):
    name: str
    title: str
    description: str
    input_schema: dict[str, Any]
    options_schema: dict[str, Any]
    tables: dict[str, str]
    exports: dict[str, str]
    limits: dict[str, int]
    example: dict[str, Any] = Field(description="A request that works as it stands")


class KindList(BaseModel):
    kinds: list[KindDescription]
    limits: dict[str, int | float] = Field(description="This service's limits, for every kind")


class WebhookSecret(BaseModel):
    secret: str


class DeliveryAttempt(BaseModel):
    at: datetime
    status_code: int | None
    error: str | None


class Delivery(BaseModel):
    id: str = Field(description="The `webhook-id` header, the same on every attempt")
    url: str
    status: Literal["pending", "delivered", "failed"]
    payload: dict[str, Any]
    attempts: list[DeliveryAttempt]
    next_attempt_at: datetime | None


class DeliveryList(BaseModel):
    deliveries: list[Delivery] = Field(description="Newest first")
    next_cursor: str | None
