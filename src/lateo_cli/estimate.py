"""The commands that run a job: `fit` in this process, and `submit` through a service."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from lateo_cli.terminal import reporting

PANEL = "Estimate"
_OUTPUT, _SERVICE = "Output", "Service"

KindName = Annotated[
    str,
    typer.Argument(metavar="KIND", help="A kind that `lateo kinds` lists, or a request in a .json file."),
]
FirstInput = Annotated[str | None, typer.Argument(metavar="FILE", help="The data: the kind's first input.")]
Inputs = Annotated[
    list[str] | None,
    typer.Option("--input", "-i", metavar="NAME=PATH", help="Any of the kind's inputs."),
]
Options = Annotated[
    list[str] | None,
    typer.Option("--option", "-o", metavar="K=V", help="A word, a list a,b or 1-4, JSON or @FILE.json."),
]
Sheet = Annotated[Path | None, typer.Option(metavar="FILE", help="A table of jobs, one a row.")]
Encoding = Annotated[str | None, typer.Option(help="The files' text encoding, if it is not UTF-8.")]
Worksheet = Annotated[str | None, typer.Option(help="The worksheet to read, if a workbook has several.")]
Label = Annotated[str | None, typer.Option(help="Your name for the job, such as a sample id.")]
Tags = Annotated[list[str] | None, typer.Option("--tag", metavar="K=V", help="A field of your own.")]
Out = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="Write each table to DIR/TABLE.csv.", rich_help_panel=_OUTPUT),
]
Format = Annotated[
    Literal["csv", "tsv", "json", "parquet", "xlsx"],
    typer.Option(metavar="TYPE", help="csv, tsv, json, parquet or xlsx.", rich_help_panel=_OUTPUT),
]
Tables = Annotated[
    list[str] | None,
    typer.Option("--table", metavar="NAME", help="Write this table, not all.", rich_help_panel=_OUTPUT),
]
Exports = Annotated[
    list[str] | None,
    typer.Option("--export", metavar="NAME", help="Also write this export.", rich_help_panel=_OUTPUT),
]
Report = Annotated[bool, typer.Option("--report", help="Also write report.html.", rich_help_panel=_OUTPUT)]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, not a summary.", rich_help_panel=_OUTPUT)]
Url = Annotated[
    str | None,
    typer.Option(
        help="The service; otherwise LATEO_URL, or this machine. The key is LATEO_API_KEY.",
        rich_help_panel=_SERVICE,
    ),
]
Timeout = Annotated[
    float | None,
    typer.Option(min=0, metavar="SECONDS", help="Stop waiting after this long.", rich_help_panel=_SERVICE),
]

_EXAMPLES = """Examples:

lateo {0} abo donors.csv -o group_column=region --out results

lateo {0} mixture cells.xlsx -o components=1-4 --json

lateo {0} cnv --sheet samples.csv --export calls.seg --out results

Exit codes: 0 done, 1 a job failed, 2 bad input or usage, 3 no service or refused, 4 timed out."""

app = typer.Typer()


@app.command(rich_help_panel=PANEL, epilog=_EXAMPLES.format("fit"))
def fit(
    kind: KindName,
    file: FirstInput = None,
    inputs: Inputs = None,
    options: Options = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    worksheet: Worksheet = None,
    label: Label = None,
    tags: Tags = None,
    threads: Annotated[int | None, typer.Option(min=1, help="The default is every core.")] = None,
    out: Out = None,
    format: Format = "csv",
    tables: Tables = None,
    exports: Exports = None,
    report: Report = False,
    as_json: Json = False,
) -> None:
    """Estimate in this process, with no service."""
    with reporting(as_json):
        from lateo_cli import local
        from lateo_cli.output import Output
        from lateo_cli.request import read_request, read_sheet

        request = read_request(
            kind, [file, *(inputs or [])], options or [], label, tags or [], encoding, worksheet
        )
        requests = read_sheet(sheet, request) if sheet else [request]
        output = Output(out, format, tables or [], exports or [], as_json, report)
        output.prepare(request.kind, [sheet, *(path for each in requests for path in each.paths())])
        if sheet:
            local.run_batch(requests, threads, output)
        else:
            local.run_job(request, threads, output)


@app.command(rich_help_panel=PANEL, epilog=_EXAMPLES.format("submit"))
def submit(
    kind: KindName,
    file: FirstInput = None,
    inputs: Inputs = None,
    options: Options = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    worksheet: Worksheet = None,
    label: Label = None,
    tags: Tags = None,
    out: Out = None,
    format: Format = "csv",
    tables: Tables = None,
    exports: Exports = None,
    report: Report = False,
    as_json: Json = False,
    url: Url = None,
    wait: Annotated[
        bool, typer.Option(help="--no-wait prints the id and ends.", rich_help_panel=_SERVICE)
    ] = True,
    timeout: Timeout = None,
    webhook_url: Annotated[
        str | None, typer.Option(help="Called at the end.", rich_help_panel=_SERVICE)
    ] = None,
    rerun_of: Annotated[
        str | None,
        typer.Option(metavar="ID", help="The job that this one repeats.", rich_help_panel=_SERVICE),
    ] = None,
    idempotency_key: Annotated[
        str | None, typer.Option(help="A repeat with this key joins the first job.", rich_help_panel=_SERVICE)
    ] = None,
) -> None:
    """Upload the input, run a job on the service, wait, and fetch its tables."""
    if out and not wait:
        raise typer.BadParameter("There is nothing to write with --no-wait.", param_hint="--out")
    with reporting(as_json):
        from lateo.client import Client
        from lateo_cli import remote
        from lateo_cli.output import Output
        from lateo_cli.request import read_request, read_sheet

        request = read_request(
            kind, [file, *(inputs or [])], options or [], label, tags or [], encoding, worksheet
        )
        request.webhook_url = webhook_url or request.webhook_url
        request.rerun_of = rerun_of or request.rerun_of
        rows = read_sheet(sheet, request) if sheet else None
        output = Output(out, format, tables or [], exports or [], as_json, report)
        output.prepare(request.kind, [sheet, *(path for each in rows or [request] for path in each.paths())])
        client = Client(url)
        work = remote.start(client, request, rows, idempotency_key)
        if wait:
            remote.deliver(client, remote.finish(client, work, timeout), output)
        else:
            print(work.model_dump_json(indent=2) if as_json else work.id)


@app.command(rich_help_panel=PANEL)
def preview(
    file: Annotated[str, typer.Argument(metavar="FILE", help="The data.")],
    kind: Annotated[str | None, typer.Option(help="Read it as this kind, not as the likeliest.")] = None,
    inputs: Inputs = None,
    options: Options = None,
    encoding: Encoding = None,
    worksheet: Worksheet = None,
    as_json: Json = False,
) -> None:
    """Show which kinds suit a file and how it would be read. Nothing is fitted."""
    with reporting(as_json):
        from lateo_cli.preview import show_preview

        show_preview(file, kind, inputs or [], options or [], encoding, worksheet, as_json)


@app.command(rich_help_panel=PANEL)
def kinds(kind: Annotated[str | None, typer.Argument(help="Describe this kind in full.")] = None) -> None:
    """List the kinds of job, or one kind's inputs, options, tables and exports."""
    with reporting():
        from lateo_cli.catalogue import describe_kind, list_kinds

        print(describe_kind(kind) if kind else list_kinds())
