"""What a command prints and writes once its jobs have ended, wherever they ran."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import typer

from lateo.errors import InputError
from lateo.kinds import get_kind
from lateo.present.display import text_table
from lateo.records import PlainResult
from lateo.result import check_exports
from lateo.saved import RESULT_FILE, STATE, artifact_path, listing, write_details, write_document, write_frame
from lateo_cli.terminal import Code, say

Document = Mapping[str, Any]
"""A job as the service describes it."""

_REMARKS_SHOWN = 20


@dataclass(frozen=True)
class Output:
    folder: Path | None = None
    format: str = "csv"
    tables: Sequence[str] = field(default_factory=list)
    exports: Sequence[str] = field(default_factory=list)
    as_json: bool = False
    report: bool = False

    def prepare(self, kind: str, inputs: Iterable[Path | None] = ()) -> None:
        """Refuse now what would otherwise fail, or do harm, after a long job."""
        known = get_kind(kind).tables
        for name in (name for name in self.tables if name not in known):
            raise InputError(f"{kind} has no table '{name}'. It has {', '.join(known)}.")
        check_exports(kind, self.exports)
        if self.folder is None:
            if self.tables or self.exports or self.report or self.format != "csv":
                raise InputError("Say where the files go, with --out DIR.")
            return
        tables = [f"{name}.{self.format}" for name in (*(self.tables or known), "jobs")]
        written = [self.folder / name for name in (*tables, *self.exports, RESULT_FILE)]
        targets = [path for path in (*written, artifact_path(self.folder, STATE)) if path.exists()]
        for path in {path for path in inputs if path and path.exists()}:
            if any(map(path.samefile, targets)):
                raise InputError(f"A result would replace the input {path}. Choose another folder for --out.")
        self.folder.mkdir(parents=True, exist_ok=True)

    def table_paths(self, available: Iterable[str]) -> Iterator[tuple[str, Path]]:
        if self.folder is not None:
            available = list(available)
            for name in self.tables or available:
                if name in available:
                    yield name, self.folder / f"{name}.{self.format}"
                else:
                    say(f"This result has no table '{name}'.")

    def export_paths(self) -> list[tuple[str, Path]]:
        return [(name, self.folder / name) for name in self.exports] if self.folder else []

    def report_paths(self, number: int | None = None) -> list[Path]:
        """Where a job's report goes, if one was asked for. `number` is its place in a batch."""
        name = "report.html" if number is None else f"report-{number}.html"
        return [self.folder / name] if self.report and self.folder else []

    def write_details(self, result: PlainResult) -> Document:
        """Write what `lateo.load` needs beside the tables, and list the files for the job's document."""
        if self.folder is None:
            return {}
        is_whole = not self.tables
        artifacts = write_details(result, self.folder, is_whole)
        tables = (name for name in result.tables if is_whole or name in self.tables)
        return listing(self.format, tables, artifacts, history=is_whole)

    def conclude(self, document: Document, summary: Callable[[], str]) -> None:
        """Write `result.json`, last of all the files, and print."""
        if self.folder is not None:
            write_document(document, self.folder)
        print(json.dumps(document, indent=2) if self.as_json else summary())
        if self.folder is not None and not self.as_json:
            print(f"Written to {self.folder}")

    def conclude_batch(self, id: str | None, jobs: Sequence[Document], link: str = "") -> None:
        """As `conclude`, with the table `jobs`. The command fails unless every job succeeded."""
        rows = [
            {"job_id": job["id"], "label": job["label"], "status": job["status"]}
            | {"error": job["error"] and job["error"]["detail"]}
            | {f"tag.{name}": value for name, value in job["tags"].items()}
            | {"warnings": " ".join(warning["message"] for warning in job["warnings"]) or None}
            for job in jobs
        ]
        if self.folder is not None:
            import polars as pl

            frame = pl.DataFrame(rows, infer_schema_length=None).cast(pl.String)
            frame = frame.select(pl.exclude("warnings"), "warnings")
            write_frame(frame, self.format, self.folder / f"jobs.{self.format}")
        counts = Counter(job["status"] for job in jobs)
        failures = [row for row in rows if row["status"] != "succeeded"]
        remarks = [(row, row["error"] or row["status"]) for row in failures]
        remarks += [(row, f"Warning: {row['warnings']}") for row in rows if row["warnings"]]
        for row, remark in remarks[:_REMARKS_SHOWN]:
            say(f"{row['label'] or row['job_id']}: {remark}")
        if (more := len(remarks) - _REMARKS_SHOWN) > 0:
            say(f"{more:,} more jobs failed or have warnings. With --out, the table `jobs` lists them.")
        self.conclude(
            {"id": id, "counts": counts, "jobs": jobs},
            lambda: f"{text_table(['status', 'jobs'], list(counts.items()))}\n{link}".rstrip(),
        )
        if failures:
            raise typer.Exit(Code.FAILED)
