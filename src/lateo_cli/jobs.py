"""The commands that look after jobs on a service. Each takes a batch's id as well as a job's."""

import json
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from lateo_cli.estimate import Exports, Format, Json, Report, Tables, Timeout, Url
from lateo_cli.terminal import reporting

if TYPE_CHECKING:
    from lateo.request.wire import JobSummary

Id = Annotated[str, typer.Argument(help="A job's id, or a batch's.")]

app = typer.Typer(help="List, show, cancel, download and delete jobs on the service.", no_args_is_help=True)


@app.command("list", epilog="Example: lateo jobs list --status failed --tag lims_id=S-17")
def list_(
    status: Annotated[
        Literal["queued", "running", "succeeded", "failed", "cancelled"] | None,
        typer.Option(metavar="NAME", help="queued, running, succeeded, failed or cancelled."),
    ] = None,
    kind: Annotated[str | None, typer.Option(help="A kind that `lateo kinds` lists.")] = None,
    tag: Annotated[list[str] | None, typer.Option(metavar="K=V", help="Only jobs with this tag.")] = None,
    search: Annotated[str | None, typer.Option(help="Words from the label, the tags or the id.")] = None,
    doubtful: Annotated[
        bool, typer.Option("--doubtful", help="Only fits that did not converge, or failed their checks.")
    ] = False,
    limit: Annotated[int, typer.Option(min=1, help="The most to list.")] = 20,
    as_json: Json = False,
    url: Url = None,
) -> None:
    """List jobs, newest first."""
    with reporting(as_json):
        from lateo.client import Client
        from lateo.kinds import get_kind
        from lateo_cli.request import pairs

        filters = {"kind": kind and get_kind(kind).name, "tag": pairs(tag or [], "--tag"), "search": search}
        found = Client(url).jobs(status=status, doubtful=doubtful or None, **filters, limit=min(limit, 1000))
        _print_jobs(list(islice(found, limit)), as_json)


@app.command()
def show(id: Id, as_json: Json = False, url: Url = None) -> None:
    """Show how a job stands, and its answer if it has one."""
    with reporting(as_json):
        from lateo.client import Client
        from lateo.present.display import printable
        from lateo.request.wire import Batch
        from lateo_cli import remote

        work = remote.find(client := Client(url), id)
        if as_json:
            print(work.model_dump_json(indent=2))
        elif isinstance(work, Batch):
            _print_jobs(remote.jobs_of(client, work))
        else:
            _print_jobs([work])
            if work.rerun_of:
                print(f"Rerun of job {work.rerun_of}")
            for name, file_id in work.files.items():
                print(f"Input {name}: file {file_id}")
            if work.result or work.error:
                print(f"\n{printable(work.error.detail) if work.error else client.summary(work)}")


@app.command()
def cancel(id: Id, as_json: Json = False, url: Url = None) -> None:
    """Stop a job. One that has ended stays as it is."""
    with reporting(as_json):
        from lateo.client import Client
        from lateo_cli import remote

        client = Client(url)
        client.cancel(remote.find(client, id))
        work = remote.find(client, id)
        print(work.model_dump_json(indent=2) if as_json else work.status)


@app.command(epilog="Example: lateo jobs download ID --out results --format xlsx --report")
def download(
    id: Id,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where the files go.", show_default="./ID")
    ] = None,
    format: Format = "csv",
    tables: Tables = None,
    exports: Exports = None,
    report: Report = False,
    as_json: Json = False,
    timeout: Timeout = None,
    url: Url = None,
) -> None:
    """Wait for a job, then write its tables."""
    with reporting(as_json):
        from lateo.client import Client
        from lateo.request.wire import Batch
        from lateo_cli import remote
        from lateo_cli.output import Output

        work = remote.find(client := Client(url), id)
        output = Output(out or Path(work.id), format, tables or [], exports or [], as_json, report)
        for job in remote.jobs_of(client, work)[:1] if isinstance(work, Batch) else [work]:
            output.prepare(job.kind)
        remote.deliver(client, remote.finish(client, work, timeout), output)


@app.command()
def delete(id: Id, url: Url = None) -> None:
    """Erase a job, its results, and the files that were uploaded for it alone."""
    with reporting():
        from lateo.client import Client
        from lateo_cli import remote

        client = Client(url)
        client.delete(remote.find(client, id))


def _print_jobs(jobs: "list[JobSummary]", as_json: bool = False) -> None:
    from lateo.present.display import text_table

    if as_json:
        print(json.dumps([job.model_dump(mode="json") for job in jobs], indent=2))
        return
    rows = [
        (job.id, job.kind, _status(job), f"{job.created_at.astimezone():%Y-%m-%d %H:%M}", job.label)
        for job in jobs
    ]
    print(text_table(["id", "kind", "status", "created", "label"], rows))


def _status(job: "JobSummary") -> str:
    from lateo.records import DOUBTS

    progress = job.progress
    if job.doubts:
        return f"succeeded, but {' and '.join(DOUBTS[doubt].lower() for doubt in job.doubts)}"
    if job.status != "running" or not progress.activity:
        return job.status
    done = f", {100 * (progress.done or 0) // progress.total}%" if progress.total else ""
    return f"running: {progress.activity}{done}"
