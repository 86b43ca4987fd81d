"""Where the table is in a file made for people: under its title, and above its totals and footnotes."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import polars as pl

from lateo.arrays import Ints
from lateo.records import Notice
from lateo.source import Source
from lateo.tables.cells import MISSING, NUMBER, name_key, quoted

Row: TypeAlias = list[str]
"""Trimmed cells."""

HEAD_ROWS = 100
TAIL_ROWS = 20
_TOTAL = r"(?i)^(grand[ _-]?|sub[ _-]?)?totals?:?$"
_SUMMARY = re.compile(
    r"((grand|sub)[ _-]?)?totals?(:| .*)?|(sum|summe|gesamt|totaal|totale|mean|average|合计|合計|итого):?",
    re.I,
)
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

    def notify(self, code: str, message: str) -> None:
        notice = Notice(code=code, message=f"{self.source.file_name or self.source.key}: {message}")
        if notice not in self.source.notices:
            self.source.notices.append(notice)

    def skipped(self, what: str, rows: dict[int, Row]) -> None:
        shown = [
            f"row {number} ({quoted(' '.join(filter(None, row)))})"
            for number, row in sorted(rows.items())
            if any(row)
        ]
        if shown:
            more = f" and {len(shown) - _ROWS_SHOWN} more" if len(shown) > _ROWS_SHOWN else ""
            self.notify("skipped_rows", f"Skipped as {what}: {', '.join(shown[:_ROWS_SHOWN])}{more}.")


def split_head(request: Request, rows: list[Row], numbers: Sequence[int]) -> tuple[list[str], int]:
    """The names of the columns, and the index of the first of `rows` that is below the header."""
    filled = [index for index, row in enumerate(rows) if any(row)]
    if not filled:
        raise request.source.error("The file is empty.")
    if request.header is not None:
        start = next((index for index in filled if not rows[index][0].startswith("#")), filled[-1] + 1)
        request.skipped("a comment", dict(zip(numbers, rows[:start], strict=False)))
        width = max((len(row) for row in rows[start : start + 1]), default=0)
        unnamed = [f"column {position + 1}" for position in range(len(request.header), width)]
        return [*request.header, *unnamed], start
    at = _find_header(rows, filled, {name_key(name) for name in request.expect})
    names = rows[at]
    if all(NUMBER.fullmatch(name) for name in names if name) and not _counts_columns(names):
        raise request.source.error(
            "The table starts with numbers. Add a first row that names the columns.", numbers[at]
        )
    request.skipped("a title above the table", dict(zip(numbers, rows[:at], strict=False)))
    return names, at + 1


def count_footer(request: Request, names: list[str], tail: list[Row], last_row: int) -> int:
    """How many of the file's last rows are totals, footnotes or empty."""
    start = len(tail)
    while start and _is_footer(tail[start - 1], start > 1 and not any(tail[start - 2]), _count(names)):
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
        suspects = first.str.contains(f"{_TOTAL}|^{pl.escape_regex(names[position])}$").arg_true()
        repeats = {}
        for index, cells in zip(suspects, frame[suspects].iter_rows(), strict=True):
            row, number = [str(cell or "") for cell in cells], int(rows[index])
            if list(map(name_key, row)) == list(map(name_key, names)):
                if _count(names) == 1:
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


def _count(row: Row) -> int:
    return len(row) - row.count("")


def _counts_columns(names: Row) -> bool:
    """pandas names columns 0, 1, 2 … when they have no names."""
    named = [name for name in names if name]
    return len(named) > 1 and named == [str(position) for position in range(len(named))] and not names[0]


def _is_footer(row: Row, after_gap: bool, width: int) -> bool:
    cells = [cell for cell in row if cell]
    if not cells or _NOTE_MARK.match(cells[0]):
        return True
    words = [cell for cell in cells if not NUMBER.fullmatch(cell)]
    if words and _SUMMARY.fullmatch(words[0]):
        return True
    return width > 1 and len(cells) == 1 and row[:1] == words and (after_gap or bool(_PROSE.search(row[0])))


def _find_header(rows: list[Row], filled: list[int], expected: set[str]) -> int:
    """The first row that is not a lone title, unless a later one has a better claim."""
    width = sorted(_count(rows[index]) for index in filled)[len(filled) * 3 // 4]

    def is_title(row: Row) -> bool:
        lone = _count(row) == 1 and (width > 2 or (width == 2 and bool(row[0])))
        return lone or row[0].startswith(("```", "##", "sep=")) or (row[0].startswith("# ") and len(row) == 1)

    def matches(index: int) -> int:
        return len(expected.intersection(map(name_key, rows[index][:200])))

    def below(index: int, position: int) -> list[str]:
        cells = (row[position] for row in rows[index + 1 : index + 30] if position < len(row))
        return [cell for cell in cells if cell.lower() not in MISSING]

    def heads_numbers(index: int, least: int = 1) -> bool:
        return any(
            name.lower() not in MISSING
            and not NUMBER.fullmatch(name)
            and len(cells := below(index, position)[:3]) >= least
            and all(map(NUMBER.fullmatch, cells))
            for position, name in enumerate(rows[index][:20])
        )

    def could_be_names(index: int) -> bool:
        return not any(
            name and (NUMBER.fullmatch(name) or name in below(index, position))
            for position, name in enumerate(rows[index][:20])
        )

    candidates = [index for index in filled if not is_title(rows[index])] or filled
    best = candidates[0]
    for index in candidates[1:30]:
        if _count(rows[best]) >= width and heads_numbers(best, least=2) and could_be_names(best):
            break
        extra = _count(rows[index]) - _count(rows[best])
        if extra < 0 or not could_be_names(index):
            continue
        after_gap = not any(rows[index - 1])
        if not after_gap and any(_count(row) >= _count(rows[index]) for row in rows[best + 1 : index]):
            continue
        remark = rows[best][0].startswith("#") or rows[best][0].endswith(":")
        looks_like_title = extra > 0 or remark or (width == 1 and bool(_PROSE.search(rows[best][0])))
        gain = matches(index) - matches(best)
        clues = looks_like_title + after_gap + heads_numbers(index) + max(min(gain, 2), -2)
        if clues + (len(rows[best]) <= 2 < len(rows[index]) - 1) >= 2:
            best = index
    return best
