"""Rows that are not data in a file made for people: totals, footnotes, empty rows and repeated headers."""

import math
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import polars as pl

from lateo.arrays import Ints
from lateo.source import Source
from lateo.tables.cells import NUMBER, name_key, quoted
from lateo.tables.sheet import Sheet

Row: TypeAlias = list[str]
"""Trimmed cells."""

TAIL_ROWS = 20
_TOTAL = r"(?i)^(grand[ _-]?|sub[ _-]?)?totals?:?$"
_TOTAL_BELOW = re.compile(
    r"((grand|sub)[ _-]?)?totals?(:.*| \(.*)?|gesamt|totaal|totale|合计|合計|итого", re.I
)
_SUMMARY = re.compile(r"(total .*|sum|summe|mean|average):?", re.I)
_POOLED = re.compile(r"(all|overall|combined|pooled|both)\b.*", re.I)
_NOTE_MARK = re.compile(r"[#†‡©]\s|```|\*+\s?[^\W\d]{2}|\(\d+ \w+.*\)$")
_PROSE = re.compile(r"[^\W\d]{2}: |\S+ \S+ \S")
_ROWS_SHOWN = 3


@dataclass(frozen=True)
class Request:
    """What a kind knows of the table that it asks for."""

    source: Source
    expect: Collection[str] = ()
    header: Sequence[str] | None = None
    whitespace: bool = False
    keep_empty_rows: bool = False

    def skipped(self, what: str, rows: dict[int, Row]) -> None:
        shown = [
            f"row {number} ({quoted(' '.join(filter(None, row)))})"
            for number, row in sorted(rows.items())
            if any(row)
        ]
        if shown:
            more = f" and {len(shown) - _ROWS_SHOWN} more" if len(shown) > _ROWS_SHOWN else ""
            message = f"{self.source.name}: Skipped as {what}: {', '.join(shown[:_ROWS_SHOWN])}{more}."
            self.source.warn("skipped_rows", message)


def count_footer(request: Request, names: list[str], tail: list[Row], last_row: int) -> int:
    """How many of the file's last rows are totals, footnotes or empty."""
    start = len(tail)
    while start and _is_footer(tail, start - 1, filled_cells(names)):
        start -= 1
    first_row = last_row - len(tail) + 1
    request.skipped("a total or note below the table", dict(enumerate(tail[start:], first_row + start)))
    return len(tail) - start


def keep_data(
    request: Request, names: list[str], frame: pl.DataFrame, rows: Ints
) -> tuple[pl.DataFrame, Ints]:
    """Without empty rows and repeats of the header. `frame` has trimmed cells, null where empty."""
    keep = np.ones(frame.height, np.bool_)
    if not request.keep_empty_rows and all(frame.null_count().row(0)):
        keep &= frame.select(pl.any_horizontal(pl.all().is_not_null())).to_series().to_numpy()
    position = next((position for position, name in enumerate(names) if name), 0)
    first = frame.to_series(position)
    if request.header is None and first.dtype == pl.String:
        suspects = (first.str.contains(_TOTAL) | (first == names[position])).arg_true()
        repeats = {}
        for index, cells in zip(suspects, frame[suspects].iter_rows(), strict=True):
            row, number = [str(cell or "") for cell in cells], int(rows[index])
            if list(map(name_key, row)) == list(map(name_key, names)):
                if filled_cells(names) == 1:
                    raise request.source.error(
                        f"This row repeats the first, {quoted(names[position])}. The first row must name the "
                        "column, and only the first.",
                        number,
                    )
                repeats[number], keep[index] = row, False
            elif re.match(_TOTAL, row[position]):
                raise request.source.error("This row looks like a total. Delete or rename it.", number)
        request.skipped("a repeat of the header", repeats)
    return (frame, rows) if keep.all() else (frame.filter(keep), rows[keep])


def refuse_sum_row(sheet: Sheet) -> None:
    """A last row that holds the sum of each column, with no label or one such as "All"."""
    sums, labelled = [], False
    for column in map(pl.Series, sheet.cells) if sheet.height >= 3 else ():
        last = column[-1]
        if isinstance(last, str) and _POOLED.fullmatch(last):
            labelled = True
        elif last is not None:
            if (total := _ending_sum(column)) is None:
                return
            sums.append(total)
    # Small whole numbers in a short table equal such sums by chance too often.
    telling = sum(map(bool, sums)) > 1 or any(abs(total) > 50 or total % 1 for total in sums)
    if telling and (labelled or sheet.height >= 5):
        raise sheet.error("This row is the sum of the rows above it. Delete it.", sheet.height - 1)


def _ending_sum(column: pl.Series) -> float | None:
    """The column's last value, if it is the sum of the others."""
    if column.dtype == pl.String:
        # A long column's total has several digits, which spares most columns their conversion.
        if not NUMBER.fullmatch(column[-1]) or (len(column[-1]) == 1 and len(column) > 1000):
            return None
        column = column.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    last: float | None = column[-1]
    return (
        last if last is not None and math.isclose(column[:-1].fill_nan(0).sum(), last, rel_tol=1e-6) else None
    )


def filled_cells(row: Row) -> int:
    return len(row) - row.count("")


def _is_footer(tail: list[Row], index: int, width: int) -> bool:
    row = tail[index]
    cells = [cell for cell in row if cell]
    if not cells or _NOTE_MARK.match(cells[0]):
        return True
    words = [cell for cell in cells if not NUMBER.fullmatch(cell)]
    if not words or any(words[0] in earlier for earlier in tail[:index]):
        return False
    if _TOTAL_BELOW.fullmatch(words[0]) or (len(words) == 1 < len(cells) and _SUMMARY.fullmatch(row[0])):
        return True
    after_gap = index > 0 and not any(tail[index - 1])
    return width > 1 and cells == row[:1] and (after_gap or bool(_PROSE.search(row[0])))
