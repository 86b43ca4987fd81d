"""Result tables as files, in which users' text stays text when a spreadsheet opens them."""

import io
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, TypeVar

from lateo.errors import InputError, LimitError

if TYPE_CHECKING:
    import polars as pl

Frame = TypeVar("Frame", "pl.DataFrame", "pl.LazyFrame")

FORMATS = {
    "csv": "text/csv; charset=utf-8",
    "tsv": "text/tab-separated-values; charset=utf-8",
    "json": "application/json",
    "parquet": "application/vnd.apache.parquet",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}
SEPARATORS = {"csv": ",", "tsv": "\t"}

# Excel's limits; the header takes one of its 1,048,576 rows.
XLSX_ROWS = 1_048_575
XLSX_COLUMNS = 16_384
XLSX_CELL_CHARACTERS = 32_767

# A sign alone, as for a strand or an Rh type, is not a formula. A spreadsheet may drop leading quotes; and
# guarding what looks guarded already lets a program undo the guard.
_FORMULA = r"""^[\s'"]*([=@]|[-+][\s\S])|^'*[\t\r]"""


def write_table(frame: "pl.DataFrame | pl.LazyFrame", format: str, path: Path) -> None:
    """A lazy frame streams to any format but xlsx."""
    match format:
        case "csv" | "tsv":
            write_delimited(frame, format, path)
        case "json":
            _write_json(frame.lazy(), path)
        case "parquet":
            frame.lazy().sink_parquet(path)
        case "xlsx":
            from lateo.formats.tables.xlsx import write_workbook

            _check_fits_workbook(frame.lazy())
            write_workbook(frame.lazy().collect(), path)
        case _:
            raise InputError(f"There is no format '{format}'. Choose from {', '.join(FORMATS)}.")


def write_delimited(
    frame: "pl.DataFrame | pl.LazyFrame", format: str, file: Path | BinaryIO, header: bool = True
) -> None:
    without_formulas(frame.lazy()).sink_csv(file, separator=SEPARATORS[format], include_header=header)


def read_written(path: Path, format: str, schema: Mapping[str, Any]) -> "pl.DataFrame":
    """A table that `write_table` wrote, given the types of its columns."""
    import polars as pl

    if format == "parquet":
        return pl.read_parquet(path, glob=False)
    if format == "json":
        return pl.read_json(path, schema=schema)
    if format == "xlsx":
        # Left to guess the type of an empty column, fastexcel logs a warning.
        types = {
            at: "boolean" if type == pl.Boolean else "float" if type.is_numeric() else "string"
            for at, type in enumerate(schema.values())
        }
        cells = pl.read_excel(
            path,
            read_options={"dtypes": types},
            drop_empty_rows=False,
            drop_empty_cols=False,
            raise_if_empty=False,
        )
        return cells.cast(pl.Schema(schema))
    cells = pl.read_csv(path, separator=SEPARATORS[format], infer_schema=False, glob=False)
    bare = pl.all().str.strip_prefix("'")
    cells = cells.select(pl.when(bare.str.contains(_FORMULA)).then(bare).otherwise(pl.all()))
    cells = cells.rename({as_spreadsheet_text(name): name for name in schema}, strict=False)
    truths = [cells[name] == "true" for name, type in schema.items() if type == pl.Boolean]
    return cells.with_columns(truths).cast(pl.Schema(schema))


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft that takes the place of `path` once it is whole, so that a watcher never reads half a file."""
    draft = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def as_spreadsheet_text(text: str) -> str:
    """With an apostrophe before it, if a spreadsheet would run it as a formula."""
    return f"'{text}" if re.match(_FORMULA, text) else text


def without_formulas(frame: Frame) -> Frame:
    """With each text and column name `as_spreadsheet_text`."""
    import polars as pl

    text = pl.col(pl.String, pl.Categorical, pl.Enum).cast(pl.String)
    guarded = frame.with_columns(pl.when(~text.str.contains(_FORMULA)).then(text).otherwise("'" + text))
    return guarded.rename(as_spreadsheet_text)


def _write_json(frame: "pl.LazyFrame", path: Path) -> None:
    with path.open("wb") as file:
        file.write(b"[")
        for number, block in enumerate(block for block in frame.collect_batches() if block.height):
            block.write_json(text := io.BytesIO())
            file.writelines([b"," if number else b"", text.getbuffer()[1:-1]])
        file.write(b"]")


def _check_fits_workbook(frame: "pl.LazyFrame") -> None:
    import polars as pl

    names = frame.collect_schema().names()
    lengths = pl.col(pl.String, pl.Categorical, pl.Enum).cast(pl.String).str.len_chars().max()
    rows, longest = (
        frame.select(rows=pl.len(), longest=pl.max_horizontal(pl.lit(0), lengths)).collect().row(0)
    )
    for size, limit, what in (
        (rows, XLSX_ROWS, "rows"),
        (len(names), XLSX_COLUMNS, "columns"),
        (max(longest, *map(len, names)), XLSX_CELL_CHARACTERS, "characters in one cell"),
    ):
        if size > limit:
            raise LimitError(
                f"The table has {size:,} {what}, and xlsx holds {limit:,}. Choose csv or parquet instead."
            )
