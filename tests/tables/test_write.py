import csv
import json

import openpyxl
import polars as pl
import pytest

from lateo.errors import LimitError
from lateo.tables.write import XLSX_ROWS, write_table

RISKY = ["=1+1", "+A1", "-/-", "-5", "@SUM(A1)", " =1", "\tx"]
HARMLESS = ["007", "-", "a=b", 'two, "words"\nand a line', "{=1}", "https://example.org", "<r>&</r>"]
IDS = RISKY + HARMLESS
FRAME = pl.DataFrame({"=id": IDS, "x": [-1.5e-12] * len(IDS)})


@pytest.mark.parametrize(("format", "separator"), [("csv", ","), ("tsv", "\t")])
@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
def test_text_formats_guard_formulas_and_leave_numbers(tmp_path, format, separator, dtype):
    write_table(FRAME.cast({"=id": dtype}), format, tmp_path / "out")
    with (tmp_path / "out").open(newline="") as file:
        header, *rows = csv.reader(file, delimiter=separator)
    assert header == ["'=id", "x"]
    assert [row[0] for row in rows] == [f"'{text}" for text in RISKY] + HARMLESS
    assert {float(row[1]) for row in rows} == {-1.5e-12}


def test_typed_formats_leave_ids_untouched(tmp_path):
    for format in ("json", "parquet", "xlsx"):
        write_table(FRAME, format, tmp_path / f"out.{format}")
    assert json.loads((tmp_path / "out.json").read_text()) == FRAME.to_dicts()
    assert pl.read_parquet(tmp_path / "out.parquet").equals(FRAME)
    header, *rows = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert [cell.value for cell in header] == FRAME.columns
    assert [(text.value, number.value) for text, number in rows] == FRAME.rows()
    assert {(text.data_type, number.data_type) for text, number in rows} == {("s", "n")}


@pytest.mark.parametrize("column", [range(XLSX_ROWS + 1), ["a" * 40_000]], ids=["rows", "cell"])
def test_a_table_too_large_for_xlsx_is_refused(tmp_path, column):
    with pytest.raises(LimitError, match="csv or parquet"):
        write_table(pl.DataFrame({"x": column}), "xlsx", tmp_path / "out")
    assert not (tmp_path / "out").exists()
