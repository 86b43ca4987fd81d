"""A worksheet's cells, as the text that a CSV file of it would hold with nothing rounded."""

import fastexcel
import numpy as np
import polars as pl

from lateo.source import Source
from lateo.tables.cells import clean_frame, quoted
from lateo.tables.layout import HEAD_ROWS, TAIL_ROWS, Request, Row, count_footer, keep_data, split_head
from lateo.tables.open import content_size, file_of, too_large
from lateo.tables.sheet import Sheet


def read_workbook(request: Request) -> Sheet:
    source = request.source
    if content_size(file_of(source), source.max_bytes) > source.max_bytes:
        raise too_large(source)
    try:
        frame, is_date = _load(source)
    except fastexcel.FastExcelError:
        raise source.error(
            "The file is not a readable workbook. If it is a zip archive, unpack it; if it has a password, "
            "save it without one."
        ) from None
    names, start = split_head(request, _rows(frame.head(HEAD_ROWS)), range(1, HEAD_ROWS + 1))
    footer = count_footer(request, names, _rows(frame[start:].tail(TAIL_ROWS)), frame.height)
    end = frame.height - footer
    body, rows = keep_data(request, names, frame[start:end], np.arange(start + 1, end + 1))
    dates = {
        position: start + column.arg_true()[0] + 1
        for position, column in enumerate(is_date[start:end])
        if column.any()
    }
    return Sheet(source, names, body.get_columns(), rows, is_clean=True, dates=dates)


def _load(source: Source) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The cells, and which of them are dates."""
    book = fastexcel.read_excel(file_of(source).read_bytes())
    name = _choose(source, book)
    texts, floats = (
        book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype).to_polars()
        for dtype in ("string", "float")
    )
    cells = []
    for text, number in zip(texts, floats, strict=True):
        # As text, fastexcel rounds to nine decimals.
        rounded = (text.cast(pl.Float64, strict=False) != number).fill_null(False)
        cells.append(number.cast(pl.String).zip_with(rounded, text))
    frame = clean_frame(pl.DataFrame(cells))
    return frame, frame.select(pl.all().str.contains(r"^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(\.\d+)?$"))


def _choose(source: Source, book: fastexcel.ExcelReader) -> str:
    names = book.sheet_names
    if source.sheet is not None:
        chosen = [name for name in names if name.casefold() == source.sheet.strip().casefold()]
        problem = f"There is no worksheet {quoted(source.sheet)}."
    elif len(names) == 1:
        return names[0]
    else:
        sheets = (book.load_sheet(name, header_row=None, n_rows=1) for name in names)
        chosen = [sheet.name for sheet in sheets if sheet.width and sheet.visible == "visible"] or names[:1]
        problem = "The workbook has several worksheets."
    if len(chosen) != 1:
        raise source.error(f"{problem} Name one as `sheet`: {', '.join(map(quoted, names[:30]))}.")
    return chosen[0]


def _rows(frame: pl.DataFrame) -> list[Row]:
    return [[cell or "" for cell in row] for row in frame.iter_rows()]
