"""A worksheet's cells, as the text that a CSV file of it would hold with nothing rounded."""

import re
import zipfile
import zlib
from xml.etree.ElementTree import ParseError

import fastexcel
import numpy as np
import polars as pl

from lateo.formats.glance import Workbook
from lateo.formats.source import Source
from lateo.formats.tables.cells import clean_frame, find_decimal, listed, quoted
from lateo.formats.tables.header import HEAD_ROWS, split_head
from lateo.formats.tables.layout import SAMPLED_ROWS, Request, Row, keep_data
from lateo.formats.tables.notes import TAIL_ROWS, count_notes
from lateo.formats.tables.open import refuse_larger
from lateo.formats.tables.sheet import Sheet
from lateo.formats.tables.workbook_xml import prepared

MAX_WORKBOOK_BYTES = 1 << 30
_NOTES = re.compile(r"read[ _-]?me|notes?|info(rmation)?|about|instructions|metadata|legend|cover", re.I)
# As fastexcel spells one.
_DATE = r"^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(\.\d+)?$"
_FAULTS = (
    fastexcel.FastExcelError,
    zipfile.BadZipFile,
    zlib.error,
    LookupError,
    ParseError,
    RuntimeError,
    EOFError,
    OSError,
)


def read_workbook(request: Request) -> Sheet:
    source = request.source
    refuse_larger(source, min(source.max_bytes, MAX_WORKBOOK_BYTES))
    workbook = source.glance.workbook if source.glance else Workbook()
    try:
        if (frame := workbook.cells) is None:
            frame = workbook.cells = _load(source, workbook)
    except _FAULTS:
        raise source.error(
            "The file is not a readable xlsx workbook. Unpack a zip archive; save xls or ods as xlsx, "
            "with no password."
        ) from None
    names, start = split_head(request, _rows(frame.head(HEAD_ROWS)), range(1, HEAD_ROWS + 1))
    end = frame.height - count_notes(request, names, _rows(frame[start:].tail(TAIL_ROWS)), frame.height)
    body, rows = keep_data(request, names, frame[start:end], np.arange(start + 1, end + 1))
    are_dates = body.select(pl.all().str.contains(_DATE))
    dates = {position: int(rows[each.arg_true()[0]]) for position, each in enumerate(are_dates) if each.any()}
    decimal = find_decimal(_rows(body.head(SAMPLED_ROWS)))
    return Sheet(source, names, body.get_columns(), rows, decimal, is_written=True, dates=dates)


def _load(source: Source, workbook: Workbook) -> pl.DataFrame:
    book = fastexcel.read_excel(prepared(source))
    workbook.sheets = book.sheet_names
    name = workbook.chosen = _choose(source, book)
    texts, floats = (
        book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype).to_polars()
        for dtype in ("string", "float")
    )
    cells = []
    for text, number in zip(texts, floats, strict=True):
        # As text, fastexcel rounds to nine decimals.
        rounded = (text.cast(pl.Float64, strict=False) != number).fill_null(False)
        cells.append(number.cast(pl.String).zip_with(rounded, text))
    return clean_frame(pl.DataFrame(cells))


def _choose(source: Source, book: fastexcel.ExcelReader) -> str:
    names = book.sheet_names
    if source.sheet is not None:
        chosen = [name for name in names if name.casefold() == source.sheet.strip().casefold()]
        problem = f"There is no worksheet {quoted(source.sheet)}."
    elif len(names) == 1:
        return names[0]
    else:
        sheets = (book.load_sheet(name, header_row=None, n_rows=1) for name in names)
        filled = [sheet.name for sheet in sheets if sheet.width and sheet.visible == "visible"] or names[:1]
        chosen = [name for name in filled if not _NOTES.fullmatch(name.strip())] or filled
        if len(chosen) == 1 < len(filled):
            message = f"{source.name}: Read the worksheet {quoted(chosen[0])}; the others seem to be notes."
            source.warn("worksheet", message)
        problem = "The workbook has several worksheets."
    if len(chosen) != 1:
        choices = listed(names, 30)
        raise source.error(f"{problem} Name one as `sheet` (--worksheet on the command line): {choices}.")
    return chosen[0]


def _rows(frame: pl.DataFrame) -> list[Row]:
    return [[cell or "" for cell in row] for row in frame.iter_rows()]
