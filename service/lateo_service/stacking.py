"""Several jobs' tables as one, in memory that does not grow with their length."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path

import polars as pl

from lateo.errors import LimitError
from lateo.formats.tables.write import XLSX_ROWS
from lateo.result import stack
from lateo_store.errors import NotFound
from lateo_store.results import StoredResult, frames_of

_BLOCK_CELLS = 1 << 20
# The leading columns' names depend on those of every table, so they are given last.
_OWNER = ("\0job_id", "\0label")


def stacked(results: Iterable[StoredResult], name: str, folder: Path, for_workbook: bool) -> pl.LazyFrame:
    """As `stack` gives them. The table reads from files that are written to `folder`."""
    having = (result for result in results if name in result.entries())
    parts: list[pl.LazyFrame] = []
    for part in _parts(_within_a_worksheet(having, name) if for_workbook else having, name):
        if parts and isinstance(part, pl.DataFrame):
            part.write_parquet(path := folder / f"{len(parts)}.parquet", compression="lz4", statistics=False)
            part = pl.scan_parquet(path, glob=False)
        parts.append(part.lazy())
    if not parts:
        raise NotFound(f"table '{name}' in these jobs' results")
    table = pl.concat(parts, how="diagonal_relaxed")
    no_rows = pl.DataFrame(schema=table.collect_schema()).drop(_OWNER)
    return table.rename(dict(zip(_OWNER, stack([(None, None, no_rows)]).columns, strict=False)))


def _parts(results: Iterable[StoredResult], name: str) -> Iterator[pl.DataFrame | pl.LazyFrame]:
    """A large table by itself and unread; small ones in blocks."""

    def is_large(result: StoredResult) -> bool:
        entry = result.entries()[name]
        return entry["row_count"] * len(entry["head"]) > _BLOCK_CELLS

    for large, run in groupby(results, is_large):
        if large:
            for result in run:
                owner = zip(_OWNER, (result.job_id, result.label), strict=True)
                leading = (pl.lit(value, pl.String).alias(column) for column, value in owner)
                yield result.scan(name).select(*leading, pl.all())
        else:
            for block in _blocks(frames_of(run, name)):
                yield block.rename(dict(zip(block.columns, _OWNER, strict=False)))


def _blocks(tables: Iterable[tuple[str, str | None, pl.DataFrame]]) -> Iterator[pl.DataFrame]:
    block, cells = [], 0
    for job_id, label, frame in tables:
        block.append((job_id, label, frame))
        if (cells := cells + frame.height * frame.width) >= _BLOCK_CELLS:
            yield stack(block)
            block, cells = [], 0
    if block:
        yield stack(block)


def _within_a_worksheet(results: Iterable[StoredResult], name: str) -> Iterator[StoredResult]:
    """Refuses at once what the writer would refuse only after every table had been read."""
    rows = 0
    for result in results:
        if (rows := rows + result.entries()[name]["row_count"]) > XLSX_ROWS:
            raise LimitError(
                f"The table has more rows than xlsx holds ({XLSX_ROWS:,}). Choose csv or parquet instead."
            )
        yield result
