"""Result tables as files, in which users' text stays text when a spreadsheet opens them."""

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

_FORMULA = r"^\s*[-=+@]|^[\t\r]"
# A sign alone, as on a strand, and a signed number are not formulas.
_HARMLESS = r"^(-|\+|-(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?)$"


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


def without_formulas(frame: "pl.DataFrame") -> "pl.DataFrame":
    """With an apostrophe before each text and column name that a spreadsheet would run as a formula."""
    import polars as pl

    def guarded(frame: pl.DataFrame) -> pl.DataFrame:
        text = pl.col(pl.String)
        risky = text.str.contains(_FORMULA) & ~text.str.contains(_HARMLESS)
        return frame.with_columns(pl.when(risky).then(text.str.replace("^", "'")).otherwise(text))

    names = guarded(pl.DataFrame({"name": frame.columns}, {"name": pl.String})).to_series()
    return guarded(_plain_text(frame)).rename(dict(zip(frame.columns, names, strict=True)))


def _plain_text(frame: "pl.DataFrame") -> "pl.DataFrame":
    import polars as pl

    coded = [name for name, dtype in frame.schema.items() if dtype in (pl.Categorical, pl.Enum)]
    return frame.cast(dict.fromkeys(coded, pl.String)) if coded else frame


def _write_workbook(frame: "pl.DataFrame", path: Path) -> None:
    import polars as pl
    import xlsxwriter

    frame = _plain_text(frame)
    longest = max(
        (column.str.len_chars().max() or 0 for column in frame.select(pl.col(pl.String))), default=0
    )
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
        writers = []
        for position, (name, dtype) in enumerate(frame.schema.items()):
            sheet.set_column(position, position, min(max(len(name) + 2, 12), 40))
            sheet.write_string(0, position, name, bold)
            writers.append(
                sheet.write_number
                if dtype.is_numeric()
                else sheet.write_boolean
                if dtype == pl.Boolean
                else sheet.write_string
            )
        for number, row in enumerate(frame.iter_rows(), 1):
            for position, value in enumerate(row):
                if value is not None and value == value:
                    writers[position](number, position, value)
