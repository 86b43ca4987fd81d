"""The one table reader: delimited text, workbooks, Parquet, FCS, inline records and data frames."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from lateo.formats.glance import Glance
from lateo.formats.source import Source
from lateo.formats.tables.cells import as_text
from lateo.formats.tables.delimited import Delimited, NotNumbers
from lateo.formats.tables.excerpt import excerpt
from lateo.formats.tables.frames import INDEX_KEY
from lateo.formats.tables.layout import Request
from lateo.formats.tables.open import check_parquet_size, container, open_text, refuse_sparse
from lateo.formats.tables.sheet import Sheet
from lateo.formats.tables.totals import refuse_unnamed_totals, without_totals

__all__ = ["Sheet", "read_batches", "read_table"]

_BATCH_ROWS = 500_000
# In fewer rows, every other step could be missing by chance.
_LEAST_DOUBLE_SPACED = 10


def read_table(
    source: Source,
    expect: Collection[str] = (),
    header: Sequence[str] | None = None,
    whitespace: bool = False,
    keep_empty_rows: bool = False,
    preamble: int = 0,
) -> Sheet:
    """The whole table, which has at least one row.

    `expect` are names that help to find the header under a title. `header` names the first columns of a
    format that has no header row or, beside `expect`, of a file that shows none of those names. `whitespace`
    splits lines at runs of blanks, whatever else they hold. `keep_empty_rows` is for series, where an empty
    row between others is a missing observation. `preamble` counts lines that a format puts above its table.
    """
    request = Request(source, expect, header, whitespace, keep_empty_rows, preamble)
    sheet = _read_text(request) if _is_text(source) else _joined(request, _typed_sheets(request))
    if not (sheet.height and sheet.columns):
        raise _no_rows(source)
    if source.glance:
        source.glance.table = sheet
    if not request.is_machine_format:
        source.columns = [sheet.name(position) for position in range(len(sheet.columns))]
        if sheet.is_written:
            refuse_unnamed_totals(sheet)
    if keep_empty_rows:
        _refuse_double_spacing(sheet)
    return sheet


def read_batches(
    source: Source,
    expect: Collection[str] = (),
    header: Sequence[str] | None = None,
    whitespace: bool = False,
    preamble: int = 0,
) -> Iterator[Sheet]:
    """As `read_table`, in pieces of bounded size. Each has rows, the same columns, and `fraction_read`."""
    request = Request(source, expect, header, whitespace, preamble=preamble)
    is_empty = True
    for sheet in _text_sheets(request) if _is_text(source) else _typed_sheets(request):
        if sheet.height and sheet.columns:
            if not request.is_machine_format:
                source.columns = sheet.columns
            is_empty = False
            yield without_totals(request, sheet)
    if is_empty:
        raise _no_rows(source)


def _no_rows(source: Source) -> Exception:
    return source.error("The table has no rows of data.")


def _refuse_double_spacing(sheet: Sheet) -> None:
    """Python's `csv` module writes such files on Windows, unless it is told not to."""
    is_long = sheet.is_written and sheet.height >= _LEAST_DOUBLE_SPACED
    if is_long and not any(pl.Series(cells[::2]).count() for cells in sheet.cells):
        message = "Every other row is empty. Delete those rows, or write NA if they are missing steps."
        raise sheet.error(message, 0)


def _is_text(source: Source) -> bool:
    return isinstance(source.content, Path) and container(source.content) in ("plain", "gzip")


def _text_sheets(
    request: Request, parse_numbers: bool = False, glance: Glance | None = None
) -> Iterator[Sheet]:
    with open_text(request.source) as stream:
        yield from Delimited(request, stream, parse_numbers, glance).sheets()


def _read_text(request: Request) -> Sheet:
    def read(parse_numbers: bool = False) -> Sheet:
        return _joined(request, _text_sheets(request, parse_numbers, request.source.glance))

    with suppress(NotNumbers):
        return replace(read(parse_numbers=True), as_written=read)
    return read()


def _typed_sheets(request: Request) -> Iterator[Sheet]:
    source = request.source
    content = source.content
    if isinstance(content, list | dict):
        yield _from_records(source, [content] if isinstance(content, dict) else content)
    elif not isinstance(content, Path):
        yield _from_frame(source, content, 0, content.height)
    elif container(content) == "parquet":
        yield from _from_parquet(source, content)
    elif container(content) == "fcs":
        from lateo.formats.tables.fcs import read_events

        names, events = read_events(source, content)
        yield replace(
            _from_frame(source, events, 0, events.height), columns=[as_text(name) or "" for name in names]
        )
    else:
        from lateo.formats.tables.workbook import read_workbook

        yield read_workbook(request)


def _from_records(source: Source, records: list[dict[str, Any]]) -> Sheet:
    keys = dict.fromkeys(chain.from_iterable(records))
    refuse_sparse(source, len(keys) * len(records), sum(map(len, records)))
    cells = [[record.get(key) for record in records] for key in keys]
    return Sheet(source, [as_text(key) or "" for key in keys], cells, range(1, len(records) + 1))


def _from_frame(source: Source, frame: pl.DataFrame, start: int, total: int) -> Sheet:
    names = [as_text(name) or "" for name in frame.columns]
    end = start + frame.height
    cells = [column.alias(str(position)) for position, column in enumerate(frame)]
    return Sheet(source, names, cells, range(start + 1, end + 1), ".", end / max(total, 1))


def _from_parquet(source: Source, path: Path) -> Iterator[Sheet]:
    check_parquet_size(source)
    try:
        source.index_columns = int(pl.read_parquet_metadata(path).get(INDEX_KEY, 0))
        table = pl.scan_parquet(path, glob=False)
        total = table.select(pl.len()).collect().item()
        for start in range(0, max(total, 1), _BATCH_ROWS):
            yield _from_frame(source, table.slice(start, _BATCH_ROWS).collect(), start, total)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError, ValueError):
        raise source.error("The Parquet file is truncated or damaged. Copy it again.") from None


def _joined(request: Request, batches: Iterator[Sheet]) -> Sheet:
    """One sheet, without totals or the columns that have neither a name nor a value."""
    pieces = [sheet := next(batches)]
    if glance := request.source.glance:
        sheet = excerpt(sheet, glance)
    else:
        pieces += batches
    if len(pieces) > 1:
        cells = pl.concat([pl.DataFrame(piece.cells) for piece in pieces], rechunk=False).get_columns()
        rows = np.concatenate([piece.rows for piece in pieces])
        sheet = replace(sheet, cells=cells, rows=rows, fraction_read=1.0)
    sheet = without_totals(request, sheet)
    if all(sheet.columns):
        return sheet
    kept = [
        position
        for position, (name, cells) in enumerate(zip(sheet.columns, sheet.cells, strict=True))
        if name or isinstance(cells, list) or cells.count()
    ]
    return sheet.narrowed(kept)
