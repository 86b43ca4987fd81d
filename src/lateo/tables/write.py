"""Result tables as files, in which users' text stays text when a spreadsheet opens them."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from lateo.errors import InputError, LimitError

if TYPE_CHECKING:
    import polars as pl

FORMATS = {
    "csv": "text/csv; charset=utf-8",
    "tsv": "text/tab-separated-values; charset=utf-8",
    "json": "application/json",
    "parquet": "application/vnd.apache.parquet",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}

# Excel's limits; the header takes one of its 1,048,576 rows.
XLSX_ROWS = 1_048_575
XLSX_COLUMNS = 16_384
XLSX_CELL_CHARACTERS = 32_767

# A sign alone, as for a strand or an Rh type, is not a formula.
_FORMULA = r"^\s*([=@]|[-+][\s\S])|^[\t\r]"


def write_table(frame: "pl.DataFrame", format: str, path: Path) -> None:
    match format:
        case "csv" | "tsv":
            without_formulas(frame).write_csv(path, separator="," if format == "csv" else "\t")
        case "json":
            frame.write_json(path)
        case "parquet":
            frame.write_parquet(path)
        case "xlsx":
            _write_workbook(frame, path)
        case _:
            raise InputError(f"There is no format '{format}'. Choose from {', '.join(FORMATS)}.")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft that takes the place of `path` once it is whole, so that a watcher never reads half a file."""
    draft = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def without_formulas(frame: "pl.DataFrame") -> "pl.DataFrame":
    """With an apostrophe before each text and column name that a spreadsheet would run as a formula."""
    import polars as pl

    guarded = _plain_text(frame).with_columns(pl.col(pl.String).str.replace(f"({_FORMULA})", "'${1}"))
    names = {name: f"'{name}" for name in frame.columns if re.match(_FORMULA, name)}
    return guarded.rename(names) if names else guarded


def _plain_text(frame: "pl.DataFrame") -> "pl.DataFrame":
    import polars as pl

    coded = [name for name, dtype in frame.schema.items() if dtype in (pl.Categorical, pl.Enum)]
    return frame.cast(dict.fromkeys(coded, pl.String)) if coded else frame


def _write_workbook(frame: "pl.DataFrame", path: Path) -> None:
    import polars as pl
    import xlsxwriter

    frame = _plain_text(frame)
    lengths = frame.select(pl.col(pl.String).str.len_chars().max())
    longest: int = max((column.item() or 0 for column in lengths), default=0)
    for size, limit, what in (
        (frame.height, XLSX_ROWS, "rows"),
        (frame.width, XLSX_COLUMNS, "columns"),
        (longest, XLSX_CELL_CHARACTERS, "characters in one cell"),
    ):
        if size > limit:
            raise LimitError(
                f"The table has {size:,} {what}, and xlsx holds {limit:,}. Choose csv or parquet instead."
            )
    with xlsxwriter.Workbook(path, {"constant_memory": True, "nan_inf_to_errors": True}) as book:
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        bold = book.add_format({"bold": True})
        for position, name in enumerate(frame.columns):
            sheet.set_column(position, position, min(max(len(name) + 2, 12), 40))
            sheet.write_string(0, position, name, bold)
        special: dict[object, Callable[..., object]] = {
            pl.String(): sheet.write_string,
            pl.Boolean(): sheet.write_boolean,
        }
        writers = [special.get(dtype, sheet.write_number) for dtype in frame.dtypes]
        for number, row in enumerate(frame.iter_rows(), 1):
            for position, value in enumerate(row):
                if value is not None and value == value:
                    writers[position](number, position, value)
