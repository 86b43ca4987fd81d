"""Text tables, a block of lines at a time.

polars parses a block if every line is one whole row. It pads short rows and cannot say where a fault is,
so any other block goes to the `csv` module, which is slower but exact.
"""

import io
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from importlib.util import find_spec, module_from_spec
from typing import Any, TextIO

import numpy as np
import polars as pl

from lateo.arrays import Ints
from lateo.errors import LimitError
from lateo.formats.glance import Glance
from lateo.formats.tables.cells import MISSING, NUMBER, PADDING, clean_frame, find_decimal, plain_numbers
from lateo.formats.tables.excerpt import outer_columns
from lateo.formats.tables.header import HEAD_ROWS, split_head
from lateo.formats.tables.layout import SAMPLED_ROWS, Request, Row, keep_data
from lateo.formats.tables.notes import TAIL_ROWS, count_notes
from lateo.formats.tables.open import (
    BLOCK_CHARACTERS,
    MAX_LINE_CHARACTERS,
    NOT_UTF8,
    fraction_read,
    read_lines,
    refuse_sparse,
)
from lateo.formats.tables.separator import find_separator
from lateo.formats.tables.sheet import Sheet

# Every block costs some time for each column, so those of a wide table grow to hold more lines.
_BLOCK_LINES, _LARGEST_BLOCK = 2000, 64 << 20
MAX_COLUMNS = 250_000
# The header is looked for in this much text, but in no fewer lines that are filled, and no more in all.
_SNIFFED_CHARACTERS, _LEAST_SNIFFED, _MOST_SNIFFED = 1 << 16, 6, 10_000
# Exports write ="007" to keep Excel from making a number of it.
_EXCEL_TEXT = re.compile(r'(?<![^,;\t\n])(?:="([^"\n]*)"|"=""([^"\n]*)""")(?=[,;\t\n])')


def _own_csv() -> Any:
    """A private copy of `csv`'s C module, since the limit on a cell's length is shared by all its users."""
    spec = find_spec("_csv")
    assert spec and spec.loader
    spec.loader.exec_module(module := module_from_spec(spec))
    module.field_size_limit(MAX_LINE_CHARACTERS)
    return module


csv = _own_csv()


class NotNumbers(Exception):
    """A column that began with numbers holds something else further down."""


class Delimited:
    """With `parse_numbers`, columns that begin with decimal fractions are never held as text.

    With `glance`, only the first sheet may be asked for.
    """

    def __init__(
        self, request: Request, stream: TextIO, parse_numbers: bool = False, glance: Glance | None = None
    ) -> None:
        self._request = request
        self._stream = stream
        for _ in range(request.preamble):
            stream.readline(MAX_LINE_CHARACTERS)
        self._blocks = self._read_blocks()
        first = next(self._blocks, "").removeprefix("\ufeff")
        lines = _first_lines(first)
        # In UTF-16, every other byte of plain letters is 0.
        if lines and lines[0].count("\0") > len(lines[0]) // 3:
            raise request.source.error(NOT_UTF8)
        self._separator = " " if request.whitespace else find_separator(lines, request.expect)
        self.names, skipped, body = self._read_head(lines)
        self._line = request.preamble + skipped + 1
        self._first = first[sum(map(len, lines[:skipped])) :]
        if glance and len(kept := outer_columns(self.names, glance)) < len(self.names) and self._narrow(kept):
            body, glance.is_whole = [[row[at] for at in kept] for row in body], False

        has_bare_commas = self._separator == "," and '"' not in first[:_SNIFFED_CHARACTERS]
        is_plain = request.whitespace or has_bare_commas
        self._decimal = "." if is_plain else find_decimal(body, self._separator == ";")
        self._texts = dict.fromkeys(map(str, range(len(self.names))), pl.String)
        worth_it = parse_numbers and self._decimal == "." and len(first) > _SNIFFED_CHARACTERS
        columns = enumerate(zip(*body, strict=True)) if worth_it else ()
        self._floats = {str(position): pl.Float64 for position, cells in columns if _are_fractions(cells)}

    def sheets(self) -> Iterator[Sheet]:
        """At least one, though it may have no rows."""
        block: str | None = self._first
        self._first = ""
        while block is not None:
            following = next(self._blocks, None)
            if following is None:
                block = self._without_notes(block)
            elif len(block) < _LARGEST_BLOCK + MAX_LINE_CHARACTERS and self._ends_in_quotes(block):
                block += following
                continue
            frame, rows = self._parse(block)
            cells = frame.get_columns()
            # The stream runs a block ahead, so it may have ended already.
            read = 1.0 if following is None else min(fraction_read(self._stream), 0.99)
            yield Sheet(self._request.source, self.names, cells, rows, self._decimal, read, is_written=True)
            block = following

    def _read_head(self, lines: list[str]) -> tuple[list[str], int, list[Row]]:
        """The columns' names, the number of lines above the data, and some whole rows of data."""
        records = list(self._records(lines, 1, strict=False))
        head, starts = [row for _, row in records], [number for number, _ in records]
        # R's header for one column would pass for a title.
        if list(map(len, head[:2])) == [1, 2] and lines[1].startswith('"1"'):
            head[0].insert(0, "")
        names, start = split_head(self._request, head, [each + self._request.preamble for each in starts])
        if len(names) > MAX_COLUMNS:
            raise self._request.source.error(f"A table may have {MAX_COLUMNS:,} columns.", kind=LimitError)
        skipped = starts[start] - 1 if start < len(starts) else len(lines)
        body = [row for row in head[start : start + SAMPLED_ROWS] if any(row)]
        # Between commas, one cell too many is as likely to be a decimal comma, unless it is quoted as R does.
        may_be_named = self._separator != "," or all(line[0] == '"' for line in lines[skipped:][:2])
        if not self._request.is_machine_format and may_be_named and _has_row_names(names, body):
            names = ["", *names]
        return names, skipped, [row for row in body if len(row) == len(names)]

    def _narrow(self, kept: list[int]) -> bool:
        """Cut the first block to these columns, since each costs time to parse. Every line must be a row."""
        rows = [line.split(self._separator) for line in self._first.split("\n")[:-1]]
        if is_regular := all(len(row) == len(self.names) for row in rows):
            self._first = "".join(self._separator.join([row[at] for at in kept]) + "\n" for row in rows)
            self.names = [self.names[at] for at in kept]
        return is_regular

    def _read_blocks(self) -> Iterator[str]:
        """Whole lines. A short last block joins the one before, so that it holds any notes whole."""
        read = partial(read_lines, self._request.source, self._stream)
        block = read(size := BLOCK_CHARACTERS)
        if (
            len(block) >= size
            and not self._request.source.glance
            and (lines := block.count("\n") + 1) < _BLOCK_LINES
        ):
            size = min(size * _BLOCK_LINES // lines, _LARGEST_BLOCK)
            block += read(size - BLOCK_CHARACTERS)
        while block:
            following = read(size)
            if len(following) < size:
                block, following = block + following, ""
            block = block if block.endswith("\n") else block + "\n"
            # Python finds one character far sooner than two.
            if "=" in block and '="' in block:
                block = _EXCEL_TEXT.sub(r'"\1\2"', block)
            yield _single_spaced(block) if self._request.whitespace else block
            block = following

    def _ends_in_quotes(self, block: str) -> bool:
        if self._request.whitespace or '"' not in block:
            return False
        # A quote opens a cell only at its start, as in the `csv` module.
        cells = re.finditer(f'(?<![^{self._separator}\\n]) *+"(?:[^"]|"")*+("?)', block)
        return block.count('"') % 2 == 1 and any(not cell[1] for cell in cells)

    def _without_notes(self, block: str) -> str:
        block = block.rstrip(" \n")
        if not block or self._request.is_machine_format:
            return block and block + "\n"
        lines = block.rsplit("\n", TAIL_ROWS)[-TAIL_ROWS:]
        # The lines of a quoted cell are not rows, and in a series "" is a missing observation.
        kept = [
            index
            for index, line in enumerate(lines)
            if line.count('"') % 2 or (line == '""' and self._request.keep_empty_rows)
        ]
        lines = lines[kept[-1] + 1 :] if kept else lines
        tail = [row for line in lines for _, row in self._records([line], 0, strict=False)]
        notes = count_notes(self._request, self.names, tail, self._line + block.count("\n"))
        block += "\n"
        return block[: len(block) - sum(len(line) + 1 for line in lines[len(lines) - notes :])]

    def _parse(self, block: str) -> tuple[pl.DataFrame, Ints]:
        data = block.encode(errors="replace")
        lines = int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))
        rows = np.arange(self._line, self._line + lines)
        frame = self._parse_regular(data, lines, self._texts | self._floats) if self._floats else None
        if frame is None:
            frame = self._parse_regular(data, lines, self._texts)
        if frame is None:
            frame, rows = self._parse_exactly(block)
        self._line += lines
        if self._needs_cleaning(block):
            frame = clean_frame(frame, block.isascii())
        frame, rows = keep_data(self._request, self.names, frame, rows)
        return self._with_floats(frame), rows

    def _needs_cleaning(self, block: str) -> bool:
        """Whether any cell may have padding or accents, or be an empty pair of quotes."""
        marks = [*"\t\v\f\0\x1a".replace(self._separator, ""), '""']
        if " " in block:
            edges = f'{self._separator}\n"'
            marks += [pair for edge in edges if edge in block for pair in (f" {edge}", f"{edge} ")]
        return (
            not block.isascii()
            or block[:1] == " "
            or any(mark[0] in block and mark in block for mark in marks)
        )

    def _parse_regular(
        self, data: bytes, lines: int, schema: Mapping[str, type[pl.DataType]]
    ) -> pl.DataFrame | None:
        separator = self._separator.encode()
        quotes = not self._request.whitespace and b'"' in data
        padded = b"  " in data if separator == b" " else quotes and separator + b' "' in data
        # Short lines under a wide header would be padded to many times their size.
        if padded or lines * len(schema) > 4 * len(data):
            return None
        try:
            # A header of our own also keeps polars from taking the first bytes for a compressed stream.
            frame = pl.read_csv(
                self._separator.join(schema).encode() + b"\n" + data,
                separator=self._separator,
                quote_char='"' if quotes else None,
                schema=schema,
            )
        except pl.exceptions.PolarsError:
            return None
        if frame.height != lines:
            return None
        if frame.to_series(-1).has_nulls():
            bare = b"".join(data.split(b'"')[::2]) if quotes else data
            empty = len(re.findall(rb"\n(?=\n)", b"\n" + data))
            if bare.count(separator) != (lines - empty) * (frame.width - 1):
                return None
        return frame

    def _parse_exactly(self, block: str) -> tuple[pl.DataFrame, Ints]:
        width = len(self.names)
        named = max((position + 1 for position, name in enumerate(self.names) if name), default=width)
        numbers, rows = [], []
        for number, row in self._records(io.StringIO(block), self._line):
            if any(row[width:]) or (len(row) < named and any(row)):
                raise self._request.source.error(self._ragged(row), number, self._column_at_fault(row))
            if any(row) or self._request.keep_empty_rows:
                numbers.append(number)
                rows.append([cell or None for cell in row[:width]] + [None] * (width - len(row)))
                refuse_sparse(self._request.source, len(rows) * width, len(block))
        return pl.DataFrame(rows, self._texts, orient="row"), np.array(numbers, np.int64)

    def _ragged(self, row: Row) -> str:
        cells = "1 cell" if len(row) == 1 else f"{len(row)} cells"
        counts = f"This row has {cells}, but the table has {len(self.names)}."
        if len(row) > len(self.names) and self._separator == ",":
            return f"{counts} A cell that holds a comma needs quotes around it."
        return counts

    def _column_at_fault(self, row: Row) -> str | None:
        return self.names[len(row)] or None if len(row) < len(self.names) else None

    def _with_floats(self, frame: pl.DataFrame) -> pl.DataFrame:
        texts = [column for name in self._floats if (column := frame[name]).dtype == pl.String]
        floats = [plain_numbers(text) for text in texts]
        if any(parsed.null_count() > text.null_count() for parsed, text in zip(floats, texts, strict=True)):
            raise NotNumbers
        return frame.with_columns(floats) if floats else frame

    def _records(self, lines: Iterable[str], number: int, strict: bool = True) -> Iterator[tuple[int, Row]]:
        """Each row with the number of the line that it starts on."""
        quote = None if self._request.whitespace else '"'
        exhausted = False

        def feed() -> Iterator[str]:
            nonlocal exhausted
            yield from lines
            exhausted = True

        reader = csv.reader(feed(), delimiter=self._separator, quotechar=quote, skipinitialspace=True)
        start = number
        try:
            for row in reader:
                # Only an open quote makes the reader look past a row's last line.
                if strict and exhausted:
                    raise csv.Error
                yield start, [cell.strip(PADDING) for cell in row]
                start = number + reader.line_num
        except csv.Error:
            raise self._request.source.error("A quote opens in this row and never closes.", start) from None


def _first_lines(block: str) -> list[str]:
    """Enough lines to find the header in, after any empty ones: fewer if they are long."""
    lines: list[str] = []
    end = filled = 0
    while end < len(block) and len(lines) < _MOST_SNIFFED:
        if filled >= (HEAD_ROWS if end < _SNIFFED_CHARACTERS else _LEAST_SNIFFED):
            break
        start, end = end, block.index("\n", end) + 1
        lines.append(block[start:end])
        if not lines[-1].isspace():
            filled += 1
    return lines


def _are_fractions(cells: tuple[str, ...]) -> bool:
    present = [cell for cell in cells if cell.lower() not in MISSING] if "." in "".join(cells) else []
    return any("." in cell for cell in present) and all(map(NUMBER.fullmatch, present))


def _has_row_names(names: Row, body: list[Row]) -> bool:
    """R's `write.table` gives the first column no cell in the header."""
    one_more = all(len(row) == len(names) + 1 for row in body)
    return one_more and any(row[-1] for row in body) and len({row[0] for row in body}) == len(body) > 1


def _single_spaced(block: str) -> str:
    block = block.replace("\t", " ")
    while "  " in block:
        block = block.replace("  ", " ")
    return block.replace(" \n", "\n").replace("\n ", "\n").removeprefix(" ")
