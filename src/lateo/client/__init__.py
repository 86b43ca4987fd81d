"""`lateo.fit` through a service: upload, submit, wait and fetch."""

import io
import math
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from string import punctuation
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, Self, TypeVar, overload
from urllib.parse import quote

from pydantic import TypeAdapter
from pydantic_core import to_json

from lateo.client.connection import Connection, ServiceError, as_error
from lateo.errors import Cancelled, InputError, LateoError
from lateo.formats.source import Source
from lateo.formats.tables.frames import INDEX_KEY
from lateo.formats.tables.write import FORMATS, replacing
from lateo.kinds import get_kind
from lateo.present.progress import Watcher, watching
from lateo.records import History, Notice, Progress
from lateo.request.inputs import any_inputs, any_sources, input_sources, main_index, named_inputs, plain
from lateo.request.wire import (
    ENDED,
    Batch,
    FileList,
    Job,
    JobHistory,
    JobList,
    JobSummary,
    Preview,
    StoredFile,
    Upload,
    WebhookSecret,
)
from lateo.result import LazyHistory, LazyTables, Result, opened

if TYPE_CHECKING:
    import polars as pl

__all__ = ["Client", "ServiceError", "StillRunning"]

AnyJob = JobSummary | Result | str
Page = TypeVar("Page", FileList, JobList)

_UPLOAD_BLOCK = 1 << 20
_HOLD_SECONDS = 25
_PAGE = 200


class StillRunning(LateoError, TimeoutError):
    """The wait ended before the job did. The job goes on."""


class Client:
    """A lateo service, as one key sees it.

    `url` defaults to LATEO_URL and then to this machine; `key` to LATEO_API_KEY and then to the key that a
    local `lateo serve` saved. An outage or a rate limit is waited out for up to `retry_seconds`.

    >>> Client().fit("abo", {"counts": {"A": 186, "B": 38, "AB": 13, "O": 284}}).tables["frequencies"]
    """

    def __init__(self, url: str | None = None, key: str | None = None, retry_seconds: float = 120) -> None:
        self._connection = Connection(url, key, retry_seconds)
        self.url = self._connection.url
        self._send = self._connection.send

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Client({self.url!r})"

    def close(self) -> None:
        self._connection.close()

    def fit(
        self,
        kind: str,
        input: Any,
        *,
        timeout: float | None = None,
        progress: Watcher | bool | None = None,
        **options: Any,
    ) -> Result:
        """As `lateo.fit`, with the keywords of `submit` too."""
        with watching(progress) as watch:
            job = self.wait(self.submit(kind, input, progress=watch, **options), timeout, watch)
        return replace(self.result(job), index=main_index(get_kind(kind), input))

    def submit(
        self,
        kind: str,
        input: Any,
        *,
        label: str | None = None,
        tags: Mapping[str, str] | None = None,
        webhook_url: str | None = None,
        rerun_of: str | None = None,
        idempotency_key: str | None = None,
        progress: Watcher | None = None,
        **options: Any,
    ) -> Job:
        """Upload the input and start a job. A repeat with the same `idempotency_key` gives the same job."""
        about = {"label": label, "tags": tags or {}, "webhook_url": webhook_url, "rerun_of": rerun_of}
        with self._uploading(may_repeat=bool(idempotency_key)) as uploads:
            request = self._uploaded(
                {"kind": kind, "input": input, "options": options, **about}, uploads, progress
            )
            return Job.model_validate_json(self._post("/v1/jobs", request, idempotency_key))

    def submit_batch(
        self,
        jobs: Sequence[Mapping[str, Any]],
        *,
        idempotency_key: str | None = None,
        progress: Watcher | None = None,
        **about: Any,
    ) -> Batch:
        """Start all the jobs or none. Each has `kind`, `input`, and perhaps `options`, `label` and `tags`.

        The batch itself may have a `label`, `tags` and a `webhook_url`.
        """
        with self._uploading(may_repeat=bool(idempotency_key)) as uploads:
            requests = [self._uploaded(job, uploads, progress) for job in jobs]
            return Batch.model_validate_json(
                self._post("/v1/batches", {"jobs": requests, **about}, idempotency_key)
            )

    def preview(self, input: Any, kind: str | None = None, **options: Any) -> Preview:
        """The kinds that suit an input, and how it would be read. Nothing is fitted or kept."""
        given = any_inputs(input)
        stored = {key: {"file": value.id} for key, value in given.items() if isinstance(value, Upload)}
        uploads: dict[Path, Upload] = {}
        try:
            sources = any_sources({key: value for key, value in given.items() if key not in stored})
            inputs = {key: self._entry(source, uploads, None) for key, source in sources.items()}
            request = {"kind": kind, "input": inputs | stored, "options": _with_job_id(options)}
            return Preview.model_validate_json(self._post("/v1/previews", request, None))
        finally:
            self._discard(uploads.values())

    def upload(self, path: str | PathLike[str], progress: Watcher | None = None, keep: bool = True) -> Upload:
        """Store a file, to give as an input to any number of jobs. If not kept, it goes with the last."""
        file = Path(path).expanduser()
        size = file.stat().st_size

        def blocks() -> Iterator[bytes]:
            with file.open("rb") as stream:
                while block := stream.read(_UPLOAD_BLOCK):
                    yield block
                    if progress:
                        progress(Progress(activity=f"uploading {file.name}", done=stream.tell(), total=size))

        name = file.name.encode(errors="replace").decode()
        headers = {"Content-Length": str(size), "Content-Type": "application/octet-stream"}
        return Upload.model_validate_json(
            self._send("POST", "/v1/files", blocks, params={"name": name, "keep": keep}, headers=headers)
        )

    def file(self, id: str) -> StoredFile:
        """What is known of an upload, and the jobs that use it."""
        return StoredFile.model_validate_json(self._send("GET", f"/v1/files/{quote(id, safe='')}"))

    def files(self) -> Iterator[StoredFile]:
        """Every upload, newest first."""
        return (file for page in self._pages("/v1/files", FileList, {}) for file in page.files)

    def job(self, id: str) -> Job:
        return Job.model_validate_json(self._send("GET", _path(id)))

    def batch(self, id: str) -> Batch:
        return Batch.model_validate_json(self._send("GET", f"/v1/batches/{quote(id, safe='')}"))

    def jobs(self, **filters: Any) -> Iterator[JobSummary]:
        """Newest first. The filters are those of `GET /v1/jobs`, such as `status`, `kind` and `tag`."""
        if isinstance(tags := filters.get("tag"), Mapping):
            filters["tag"] = [f"{name}:{value}" for name, value in tags.items()]
        given = {name: value for name, value in filters.items() if value is not None}
        return (job for page in self._pages("/v1/jobs", JobList, given) for job in page.jobs)

    @overload
    def wait(self, work: Batch, timeout: float | None = None, progress: Watcher | None = None) -> Batch: ...

    @overload
    def wait(self, work: AnyJob, timeout: float | None = None, progress: Watcher | None = None) -> Job: ...

    def wait(
        self, work: AnyJob | Batch, timeout: float | None = None, progress: Watcher | None = None
    ) -> Job | Batch:
        """The job or batch once it has ended, well or not."""
        if not isinstance(work, Job | Batch):
            work = Job.model_validate_json(self._send("GET", _path(work)))
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        while work.status not in (*ENDED, "ended"):
            if progress:
                progress(_progress(work))
            if (left := deadline - time.monotonic()) <= 0:
                raise StillRunning(f"{type(work).__name__} {work.id} has not ended after {timeout:g} s.")
            hold = {"Prefer": f"wait={math.ceil(min(left, 1 if progress else _HOLD_SECONDS))}"}
            asked = time.monotonic()
            work = work.model_validate_json(self._send("GET", _path(work), headers=hold))
            if work.finished_at is None and time.monotonic() - asked < 0.5:
                # Something on the way does not honour `Prefer`.
                time.sleep(0.5)
        return work

    def result(self, job: AnyJob) -> Result:
        """Wait for a job and give its result, or raise why it has none. Tables are fetched on first use."""
        job = self.wait(job)
        if job.result is None:
            raise as_error(job.error) if job.error else Cancelled(f"Job {job.id} was cancelled.")
        summary = job.result
        return Result(
            job.kind,
            summary.fit,
            LazyTables(summary.tables, partial(self.table, job)),
            summary.warnings,
            summary.provenance,
            LazyHistory(partial(self.history, job)),
            LazyTables(summary.artifacts, lambda name: self._frame(_path(job, "artifacts", name))),
            job.label,
            job.id,
        )

    def summary(self, job: AnyJob) -> str:
        """What printing the job's result would show, without fetching its tables."""
        return self._send("GET", _path(job, "summary")).decode()

    def warnings(self, batch: Batch) -> dict[str, list[Notice]]:
        """By job id, for the batch's jobs that have any."""
        return TypeAdapter(dict[str, list[Notice]]).validate_json(self._send("GET", _path(batch, "warnings")))

    def table(self, work: AnyJob | Batch, name: str) -> "pl.DataFrame":
        """A job's table, or the stacked tables of a batch's jobs."""
        return self._frame(_path(work, "tables", name))

    def history(self, job: AnyJob) -> list[History]:
        """How each start has climbed so far."""
        return JobHistory.model_validate_json(self._send("GET", _path(job, "history"))).restarts

    def download(self, work: AnyJob | Batch, what: str, path: str | PathLike[str], **query: Any) -> None:
        """Save `tables/NAME`, `exports/NAME` or `report`. No partial file is ever left.

        A table takes the `format` that its file's name ends in, or else CSV.
        """
        target = Path(path).expanduser()
        if what.startswith("tables/") and (ending := target.suffix[1:].lower()) in FORMATS:
            query.setdefault("format", ending)
        with replacing(target) as draft, draft.open("wb") as file:
            self._send("GET", _path(work, *what.split("/")), into=file, params=query)

    def cancel(self, work: AnyJob | Batch) -> None:
        self._send("POST", _path(work, "cancel"))

    def delete(self, work: AnyJob | Batch | Upload) -> None:
        """Erase a job or a batch, with the files uploaded for it alone; or a file that no job uses."""
        self._send("DELETE", _path(work))

    def webhook_secret(self) -> str:
        return WebhookSecret.model_validate_json(self._send("GET", "/v1/webhooks/secret")).secret

    def _post(self, path: str, request: Mapping[str, Any], idempotency_key: str | None) -> bytes:
        key = quote(idempotency_key or uuid.uuid4().hex, safe=punctuation)
        body = to_json(plain(request))
        headers = {"Idempotency-Key": key, "Content-Type": "application/json"}
        return self._send("POST", path, lambda: body, headers=headers)

    def _pages(self, path: str, model: type[Page], filters: Mapping[str, Any]) -> Iterator[Page]:
        params = {"limit": _PAGE, **filters}
        while True:
            yield (page := model.model_validate_json(self._send("GET", path, params=params)))
            if page.next_cursor is None:
                return
            params["cursor"] = page.next_cursor

    def _frame(self, path: str) -> "pl.DataFrame":
        import polars as pl

        return pl.read_parquet(io.BytesIO(self._send("GET", path, params={"format": "parquet"})))

    @contextmanager
    def _uploading(self, may_repeat: bool) -> Iterator[dict[Path, Upload]]:
        """The files sent for one submission. They are erased now if it is refused or was a repeat.

        After any other failure the service erases them itself, later.
        """
        uploads: dict[Path, Upload] = {}
        try:
            yield uploads
        except (InputError, OSError):
            self._discard(uploads.values())
            raise
        with suppress(ServiceError):
            if may_repeat and uploads and not self.file(next(iter(uploads.values())).id).jobs:
                self._discard(uploads.values())

    def _discard(self, uploads: Iterable[Upload]) -> None:
        with suppress(ServiceError):
            for upload in uploads:
                self.delete(upload)

    def _uploaded(
        self, request: Mapping[str, Any], uploads: dict[Path, Upload], progress: Watcher | None
    ) -> dict[str, Any]:
        """The request as the service takes it. `uploads` holds the files that have been sent already."""
        kind = get_kind(request["kind"])
        given = named_inputs(kind, request["input"])
        stored = {key: {"file": value.id} for key, value in given.items() if isinstance(value, Upload)}
        sources = input_sources(kind, given, stored)
        inputs = {key: self._entry(source, uploads, progress) for key, source in sources.items()}
        return {**request, "input": inputs | stored, "options": _with_job_id(request.get("options", {}))}

    def _entry(self, source: Source, uploads: dict[Path, Upload], progress: Watcher | None) -> Any:
        content = source.content
        if isinstance(content, list | dict):
            return content
        if isinstance(content, Path):
            if content not in uploads:
                uploads[content] = self.upload(content, progress, keep=False)
            return {"file": uploads[content].id, "encoding": source.encoding, "sheet": source.sheet}
        metadata = {INDEX_KEY: str(source.index_columns)}
        with TemporaryDirectory(prefix="lateo-") as folder:
            content.write_parquet(path := Path(folder, source.key), compression="lz4", metadata=metadata)
            uploads[path] = self.upload(path, progress, keep=False)
            return {"file": uploads[path].id}


def _path(item: AnyJob | Batch | Upload, *steps: str) -> str:
    collection = "batches" if isinstance(item, Batch) else "files" if isinstance(item, Upload) else "jobs"
    id = item if isinstance(item, str) else _job_id(item) if isinstance(item, Result) else item.id
    return "/".join(["/v1", collection, *(quote(step, safe="") for step in (id, *steps))])


def _with_job_id(options: Mapping[str, Any]) -> Mapping[str, Any]:
    earlier = options.get("model_from")
    if isinstance(earlier, PathLike) or (isinstance(earlier, str) and Path(earlier).is_dir()):
        earlier = opened(earlier)
    return {**options, "model_from": _job_id(earlier)} if isinstance(earlier, Result) else options


def _job_id(result: Result) -> str:
    if result.job_id is None:
        raise InputError("Give a result that this service made, not one from `lateo.fit`.")
    return result.job_id


def _progress(work: Job | Batch) -> Progress:
    if isinstance(work, Job):
        return work.progress if work.progress.activity else Progress(activity=work.status)
    ended = sum(count for status, count in work.counts.items() if status in ENDED)
    return Progress(activity="jobs", done=ended, total=len(work.job_ids))
