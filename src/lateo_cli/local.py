"""Jobs that run in this process."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from lateo.errors import LateoError
from lateo.formats.tables.write import replacing
from lateo.kinds import get_kind
from lateo.library import fit
from lateo.present.progress import Watcher
from lateo.records import Progress
from lateo.result import Result, stack
from lateo.saved import document, write_frame
from lateo_cli.output import Output
from lateo_cli.request import Request
from lateo_cli.terminal import describe, progress_bar


def run_job(request: Request, threads: int | None, output: Output) -> None:
    with progress_bar() as progress:
        result = _fit(request, threads, progress)
        for name, path in output.table_paths(result.tables):
            write_frame(result.tables[name], output.format, path)
        _export([result], output)
        _report(result, output.report_paths())
        files = output.write_details(result)
    output.conclude(document(result, request.tags) | dict(files), result.__str__)


def run_batch(requests: Sequence[Request], threads: int | None, output: Output) -> None:
    results, jobs = [], []
    with progress_bar() as progress:
        for done, request in enumerate(requests):
            if progress:
                progress(Progress(activity="jobs", done=done, total=len(requests)))
            try:
                results.append(_fit(request, threads, None))
            except LateoError as error:
                jobs.append(
                    _document(request) | {"status": "failed", "error": describe(error), "warnings": []}
                )
            else:
                jobs.append(
                    _document(request) | {"warnings": [each.model_dump() for each in results[-1].warnings]}
                )
                _report(results[-1], output.report_paths(done + 1))
    for name, path in output.table_paths(dict.fromkeys(name for each in results for name in each.tables)):
        owned = [(None, each.label, each.tables[name]) for each in results if name in each.tables]
        write_frame(stack(owned), output.format, path)
    if results:
        _export(results, output)
    output.conclude_batch(None, jobs)


def _fit(request: Request, threads: int | None, progress: Watcher | None) -> Result:
    result = fit(
        request.kind, request.inputs(), threads=threads, progress=progress or False, **request.options
    )
    return replace(result, label=request.label)


def _export(results: Sequence[Result], output: Output) -> None:
    for name, path in output.export_paths():
        with replacing(path) as draft:
            get_kind(results[0].kind).export(name, results, draft)


def _report(result: Result, paths: Sequence[Path]) -> None:
    for path in paths:
        with replacing(path) as draft:
            result.report(draft)


def _document(request: Request) -> dict[str, Any]:
    about = {"kind": request.kind, "label": request.label, "tags": request.tags}
    return {"id": None, **about, "status": "succeeded", "error": None}
