"""Results as they are stored: small tables in the database, large ones in the file store as Parquet."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain, groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, Literal, NotRequired, TypedDict

import numpy as np
from pydantic import TypeAdapter
from pydantic_core import from_json, to_json
from sqlalchemy import bindparam, select

from lateo.columns import Column, Table, row_count, to_frame, to_lists, to_records
from lateo.kinds.kind import Outcome
from lateo.records import PREVIEW_ROWS, Doubt, FitSummary, History, Notice, Provenance
from lateo.request.wire import JobResult, TablePreview
from lateo.result import LazyHistory, LazyTables, Result
from lateo_store import orphans
from lateo_store.errors import NotFound
from lateo_store.schema import live_histories, results
from lateo_store.store import Store

if TYPE_CHECKING:
    import polars as pl

HISTORIES = TypeAdapter(list[History])
_FORMAT = 1
# A value of hundreds of megabytes stalls every other writer, so nothing large goes in a row.
_ROW_BYTES = 1 << 20
ROW_GROUP = 1 << 16
_HISTORY = select(results.c.history).where(results.c.job_id == bindparam("job"))
_LIVE_HISTORY = select(live_histories.c.history).where(live_histories.c.job_id == bindparam("job"))

Section = Literal["tables", "artifacts"]


class Entry(TypedDict):
    row_count: int
    head: dict[str, list[Any]]
    types: list[str | None]
    file: NotRequired[str]
    """Present if `head` is not the whole table."""


@dataclass(frozen=True)
class Packed:
    contents: bytes
    history: bytes | None
    folder: str | None
    doubts: Sequence[Doubt] = ()


def job_folder(job_id: str) -> str:
    return f"jobs/{job_id}"


def pack(store: Store, job_id: str, attempt_id: str, outcome: Outcome, provenance: Provenance) -> Packed:
    """Write what is large to the file store, and give the rest, for the finishing transaction."""
    writers: dict[str, Callable[[Path], object]] = {}

    def entry(table: Table, rows_shown: int) -> Entry:
        rows = row_count(table)
        whole = rows <= PREVIEW_ROWS
        head = to_lists(table, None if whole else rows_shown)
        packed = Entry(row_count=rows, head=head, types=[_type_name(column) for column in table.values()])
        if not whole:
            packed["file"] = f"{len(writers)}.parquet"
            writers[packed["file"]] = partial(_write_parquet, table)
        return packed

    folder = f"{job_folder(job_id)}/{attempt_id}"
    contents = {
        "format": _FORMAT,
        "folder": folder,
        "fit": outcome.fit,
        "warnings": outcome.warnings,
        "provenance": provenance,
        "tables": {name: entry(table, PREVIEW_ROWS) for name, table in outcome.tables.items()},
        "artifacts": {name: entry(table, 0) for name, table in outcome.artifacts.items()},
    }
    history = HISTORIES.dump_json(outcome.history)
    if history_filed := len(history) > _ROW_BYTES:
        writers["history.json"] = lambda path: path.write_bytes(history)
    if writers:
        _write_files(store, folder, writers)
    return Packed(
        to_json(contents), None if history_filed else history, folder if writers else None, outcome.fit.doubts
    )


def _write_files(store: Store, folder: str, writers: Mapping[str, Callable[[Path], object]]) -> None:
    def write(name: str) -> None:
        with store.files.draft() as path:
            writers[name](path)
            store.files.put(f"{folder}/{name}", path)

    orphans.announce(store, folder)
    # Threads, so that one file is encoded while another waits for the disk.
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(write, writers))


def _write_parquet(table: Table, path: Path) -> None:
    from polars.exceptions import ComputeError

    try:
        to_frame(table).write_parquet(path, compression="lz4", statistics=False, row_group_size=ROW_GROUP)
    except ComputeError as error:
        # This is how polars reports a full disk, for which a job should wait rather than fail.
        if "IO error" in str(error):
            raise OSError(path) from error
        raise


def _type_name(column: Column) -> str | None:
    """What restores a column that is empty or all unknown: NumPy's letter for its type, or polars' name."""
    if isinstance(column, np.ndarray):
        return column.dtype.char if column.dtype.kind in "fiub" else None
    if isinstance(column, list) or not (column.dtype.is_numeric() or str(column.dtype) == "Boolean"):
        return None
    return str(column.dtype)


@cache
def _polars_name(type_name: str | None) -> str | None:
    return type_name and str(to_frame({"empty": _restore([], type_name)}).dtypes[0])


def _restore(values: list[Any], type_name: str | None) -> Column:
    import polars as pl

    if type_name is None:
        return values
    if len(type_name) > 1:
        return pl.Series(values, dtype=getattr(pl, type_name))
    return np.array(values, dtype=type_name)


def _joined(entries: Sequence[Entry]) -> "pl.DataFrame":
    """Whole small tables of one layout, end to end."""
    columns = zip(entries[0]["head"], entries[0]["types"], strict=True)
    return to_frame(
        {
            name: _restore([value for entry in entries for value in entry["head"][name]], type_name)
            for name, type_name in columns
        }
    )


class StoredResult:
    """A succeeded job's result. Nothing large is read until it is asked for."""

    def __init__(self, store: Store, job_id: str, kind: str, label: str | None, contents: bytes) -> None:
        self.job_id = job_id
        self.kind = kind
        self.label = label
        self._store = store
        self._contents = from_json(contents)

    def entries(self, section: Section = "tables") -> dict[str, Entry]:
        entries: dict[str, Entry] = self._contents[section]
        return entries

    def summary(self) -> JobResult:
        tables = {
            name: TablePreview(
                row_count=entry["row_count"],
                columns=list(entry["head"]),
                types=[_polars_name(name) for name in entry["types"]],
                rows=to_records(dict(entry["head"])),
                url=f"/v1/jobs/{self.job_id}/tables/{name}",
            )
            for name, entry in self.entries().items()
        }
        return JobResult.model_validate(
            self._contents | {"tables": tables, "artifacts": list(self.entries("artifacts"))}
        )

    def frame(self, name: str, section: Section = "tables") -> "pl.DataFrame":
        entry = self._entry(name, section)
        if "file" in entry:
            return self.scan(name, section).collect()
        return _joined([entry])

    def scan(self, name: str, section: Section = "tables") -> "pl.LazyFrame":
        """A table to slice, sort or thin without loading it all."""
        import polars as pl

        entry = self._entry(name, section)
        if "file" in entry:
            # polars holds the file open, so the scan outlives a local copy, and even the job.
            with self._open(entry["file"]) as file:
                return pl.scan_parquet(file)
        return self.frame(name, section).lazy()

    def history_json(self) -> bytes:
        row = self._store.database.row(_HISTORY, {"job": self.job_id})
        if row is None:
            raise NotFound(f"job {self.job_id}")
        if row.history is not None:
            return bytes(row.history)
        with self._open("history.json") as file:
            return file.read()

    def result(self) -> Result:
        return Result(
            self.kind,
            FitSummary(**self._contents["fit"]),
            LazyTables(self.entries(), self.frame, self.scan),
            [Notice(**each) for each in self._contents["warnings"]],
            Provenance(**self._contents["provenance"]),
            LazyHistory(lambda: HISTORIES.validate_json(self.history_json())),
            LazyTables(self.entries("artifacts"), partial(self.frame, section="artifacts")),
            self.label,
            self.job_id,
        )

    def _entry(self, name: str, section: Section) -> Entry:
        if name not in (entries := self.entries(section)):
            raise NotFound(f"'{name}' among this job's {section} ({', '.join(entries) or 'it has none'})")
        return entries[name]

    def _open(self, file: str) -> BinaryIO:
        return self._store.files.open(f"{self._contents['folder']}/{file}")


def frames_of(stored: Iterable[StoredResult], name: str) -> Iterator[tuple[str, str | None, "pl.DataFrame"]]:
    """The id, label and table of each job that has this table.

    Making a frame costs far more than its few rows do, so a run of small tables is cut from one frame.
    """

    def layout(result: StoredResult) -> object:
        entry = result.entries()[name]
        if "file" in entry:
            return result.job_id
        columns = zip(entry["head"].items(), entry["types"], strict=True)
        return [(column, type_name or set(map(type, values))) for (column, values), type_name in columns]

    for _, alike in groupby((result for result in stored if name in result.entries()), layout):
        first = next(alike)
        run = [(result.job_id, result.label, result.entries()[name]) for result in chain([first], alike)]
        frame = first.frame(name) if len(run) == 1 else _joined([entry for _, _, entry in run])
        start = 0
        for job_id, label, entry in run:
            yield job_id, label, frame.slice(start, entry["row_count"])
            start += entry["row_count"]


def live_history_json(store: Store, job_id: str) -> bytes:
    """What a job that has no result has reported of its starts."""
    row = store.database.row(_LIVE_HISTORY, {"job": job_id})
    return b"[]" if row is None else bytes(row.history)
