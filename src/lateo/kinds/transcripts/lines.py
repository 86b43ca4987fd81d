"""Text that is not a table: lists of names, and lines that each hold their own number of numbers."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import TextIO

import numpy as np
import polars as pl

from lateo.arrays import Bools, Floats, Ints
from lateo.em.runner import Runner
from lateo.errors import InputError, LimitError
from lateo.records import Notice
from lateo.source import Source
from lateo.tables.cells import clean, quoted
from lateo.tables.delimited import MAX_LINE_CHARACTERS
from lateo.tables.open import fraction_read, open_text

_BLOCK_LINES = 30_000
_SEPARATORS = ' \t,;"'
_ONE_A_LINE = bytes.maketrans(_SEPARATORS.encode(), b"\n" * len(_SEPARATORS))


@dataclass(frozen=True)
class Names:
    """Names, and where they were read."""

    source: Source
    text: pl.Series
    rows: Ints | range

    def __len__(self) -> int:
        return len(self.text)

    def error(self, message: str, index: int) -> InputError:
        return self.source.error(message, int(self.rows[index]))

    def distinct(self) -> "Names":
        if self.text.n_unique() < len(self):
            again = (~self.text.is_first_distinct()).arg_true()[0]
            first = self.rows[(self.text == self.text[again]).arg_true()[0]]
            raise self.error(f"The name {quoted(self.text[again])} is also in row {first}.", again)
        return self

    def positions(self, wanted: pl.Series) -> Ints:
        """Where each of `wanted` is among these distinct names, or -1."""
        if wanted.equals(self.text):
            return np.arange(len(wanted))
        found = wanted.replace_strict(self.text, np.arange(len(self)), default=-1, return_dtype=pl.Int64)
        return found.to_numpy(writable=True)


@dataclass(frozen=True)
class Numbers:
    """Lines of numbers. A line's are `values[first : first + width]`."""

    source: Source
    values: Floats
    first: Ints
    widths: Ints
    rows: Ints

    def __len__(self) -> int:
        return len(self.rows)

    def at(self, position: int | Ints) -> Floats:
        return self.values[self.first + position]

    def runs(self, position: int | Ints, lengths: Ints) -> Floats:
        """`lengths` numbers from each line, end to end."""
        shifts = self.first + position - (lengths.cumsum() - lengths)
        return self.values[np.repeat(shifts, lengths) + np.arange(lengths.sum())]

    def refuse(self, wrong: Bools, message: str, lengths: Ints | None = None) -> None:
        """Raise for the first line that is marked, or, given their `lengths`, that has a marked run."""
        if wrong.any():
            index = wrong.argmax()
            line = index if lengths is None else lengths.cumsum().searchsorted(index, "right")
            raise self.source.error(message, int(self.rows[line]))


class Lines:
    """Reads on through a file, passing over empty lines."""

    def __init__(self, source: Source, stream: TextIO, runner: Runner) -> None:
        self.source = source
        self.row = 0
        """The last line that was read."""
        self._stream = stream
        self._lines = iter(partial(stream.readline, MAX_LINE_CHARACTERS), "")
        self._runner = runner

    def names(self, most: int) -> Names:
        """Up to this many lines, trimmed."""
        texts, rows = [pl.Series(dtype=pl.String)], [np.empty(0, np.int64)]
        while most and (lines := self._take(most)):
            text = clean(pl.Series(lines, dtype=pl.String))
            texts.append(text.drop_nulls())
            rows.append(np.flatnonzero(text.is_not_null().to_numpy()) + self.row - len(lines) + 1)
            most -= len(rows[-1])
        return Names(self.source, pl.concat(texts, rechunk=True), np.concatenate(rows))

    def numbers(self, most: int) -> Iterator[Numbers]:
        """Up to this many lines, a block at a time."""
        while most and (lines := self._take(most)):
            if len(block := self._parse(lines)):
                yield block
            most -= len(block)

    def _take(self, most: int) -> list[str]:
        self._runner.report("reading", int(100 * fraction_read(self._stream)), 100)
        lines = list(islice(self._lines, min(most, _BLOCK_LINES)))
        if max(map(len, lines), default=0) == MAX_LINE_CHARACTERS:
            limit = f"A line is longer than the limit of {MAX_LINE_CHARACTERS:,} characters."
            raise self.source.error(limit, kind=LimitError)
        self.row += len(lines)
        return lines

    def _parse(self, lines: list[str]) -> Numbers:
        """polars reads the numbers as one long column, in which an infinity marks the end of each line."""
        first_row = self.row - len(lines) + 1
        if not lines[-1].endswith("\n"):
            lines[-1] += "\n"
            message = (
                f"{self.source.file_name} stops in the middle of a line. Check that it was not cut short."
            )
            self.source.notices.append(Notice(code="unfinished_line", message=message))
        column = "inf\n".join(["", *lines, ""]).encode(errors="replace").translate(_ONE_A_LINE)
        try:
            frame = pl.read_csv(column, has_header=False, schema={"value": pl.Float64}, quote_char=None)
        except pl.exceptions.PolarsError:
            raise self._not_a_number(lines, first_row) from None
        values = frame.to_series().drop_nulls().to_numpy()
        marks = np.flatnonzero(~np.isfinite(values))
        if len(marks) != len(lines) + 1:
            raise self._not_a_number(lines, first_row)
        widths = np.diff(marks) - 1
        filled = np.flatnonzero(widths)
        return Numbers(self.source, values, marks[filled] + 1, widths[filled], filled + first_row)

    def _not_a_number(self, lines: list[str], first_row: int) -> InputError:
        words = pl.Series(
            "word", [re.findall(f"[^{_SEPARATORS}\n]+", line) for line in lines], pl.List(pl.String)
        )
        numbers = pl.col("word").cast(pl.Float64, strict=False)
        by_row = words.to_frame().with_row_index(offset=first_row).explode("word").drop_nulls()
        row, word = by_row.filter(~numbers.is_finite().fill_null(False)).row(0)
        return self.source.error(f"{quoted(word)} is not a number.", row)


@contextmanager
def open_lines(source: Source, runner: Runner) -> Iterator[Lines]:
    with open_text(source) as stream:
        yield Lines(source, stream, runner)


def outside(values: Floats, count: float) -> Bools:
    """Marks what is not a whole number from 0 up to, but not including, `count`."""
    return np.asarray((values < 0) | (values >= count) | (values != np.floor(values)))
