"""Jobs that run on a service."""

import json
import re
from collections.abc import Sequence
from typing import Any

import typer

from lateo.client import Client, ServiceError, StillRunning
from lateo.client.connection import as_error
from lateo.errors import InputError
from lateo.kinds import get_kind
from lateo.request.wire import Batch, Job, JobSummary
from lateo_cli.output import Output
from lateo_cli.request import Request
from lateo_cli.terminal import Code, progress_bar, say


def start(client: Client, request: Request, rows: Sequence[Request] | None, key: str | None) -> Job | Batch:
    """Submit the request, or a batch of `rows` under its label."""
    about: dict[str, Any] = {"label": request.label, "tags": request.tags, "webhook_url": request.webhook_url}
    with progress_bar() as progress:
        about |= {"idempotency_key": key, "progress": progress}
        if rows is None:
            return client.submit(
                request.kind, request.inputs(), rerun_of=request.rerun_of, **about, **request.options
            )
        jobs = [
            {
                "kind": row.kind,
                "input": row.inputs(),
                "options": row.options,
                "label": row.label,
                "tags": row.tags,
                "rerun_of": row.rerun_of,
            }
            for row in rows
        ]
        try:
            return client.submit_batch(jobs, **about)
        except InputError as error:
            message = re.sub(r"^jobs\[(\d+)\]", lambda place: str(rows[int(place[1])].label), error.message)
            raise InputError(message, error.pointer, error.row, error.column) from None


def finish(client: Client, work: Job | Batch, timeout: float | None) -> Job | Batch:
    try:
        with progress_bar() as progress:
            return client.wait(work, timeout, progress)
    except (KeyboardInterrupt, StillRunning, ServiceError):
        say(f"It goes on. `lateo jobs download {work.id}` waits for it, and `lateo jobs cancel` stops it.")
        raise


def find(client: Client, id: str) -> Job | Batch:
    """The job or the batch with this id."""
    try:
        return client.job(id)
    except ServiceError as error:
        if not _is_absent(error):
            raise
        try:
            return client.batch(id)
        except ServiceError:
            raise error from None


def jobs_of(client: Client, batch: Batch) -> list[JobSummary]:
    found = {job.id: job for job in client.jobs(batch=batch.id, limit=1000)}
    return [found[id] for id in batch.job_ids if id in found]


def deliver(client: Client, work: Job | Batch, output: Output) -> None:
    """Fetch and print what an ended job or batch has given."""
    if isinstance(work, Job):
        _deliver_job(client, work, output)
    else:
        _deliver_batch(client, work, output)


def _deliver_job(client: Client, job: Job, output: Output) -> None:
    if job.result is None:
        say(f"Job {job.id} failed: {job.error.detail}" if job.error else f"Job {job.id} was cancelled.")
        if output.as_json:
            print(job.model_dump_json(indent=2))
        is_input = job.error is not None and isinstance(as_error(job.error), InputError)
        raise typer.Exit(Code.BAD_INPUT if is_input else Code.FAILED)
    for name, path in output.table_paths(job.result.tables):
        client.download(job, f"tables/{name}", path, format=output.format)
    for name, path in output.export_paths():
        client.download(job, f"exports/{name}", path)
    for path in output.report_paths():
        client.download(job, "report", path)
    document = json.loads(job.model_dump_json()) | output.write_details(client.result(job))
    output.conclude(document, lambda: f"{client.summary(job)}\nJob: {client.url}/jobs/{job.id}")


def _deliver_batch(client: Client, batch: Batch, output: Output) -> None:
    jobs = jobs_of(client, batch)
    kinds = dict.fromkeys(job.kind for job in jobs if job.status == "succeeded")
    for name, path in output.table_paths(
        dict.fromkeys(name for kind in kinds for name in get_kind(kind).tables)
    ):
        try:
            client.download(batch, f"tables/{name}", path, format=output.format, partial=True)
        except ServiceError as error:
            # Some tables exist only with some options.
            if not _is_absent(error):
                raise
    for name, path in output.export_paths() if kinds else []:
        client.download(batch, f"exports/{name}", path, partial=True)
    for number, job in enumerate(jobs, 1):
        for path in output.report_paths(number) if job.status == "succeeded" else []:
            client.download(job, "report", path)
    warnings = client.warnings(batch) if kinds else {}
    documents = [
        job.model_dump(mode="json") | {"warnings": [each.model_dump() for each in warnings.get(job.id, [])]}
        for job in jobs
    ]
    output.conclude_batch(batch.id, documents, f"Batch: {client.url}/?batch={batch.id}")


def _is_absent(error: ServiceError) -> bool:
    return error.problem is not None and error.problem.status == 404
