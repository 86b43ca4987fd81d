"""A table that has been read, from which a kind takes columns as text, categories or numbers."""

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from lateo.arrays import Bools, Floats, Ints
from lateo.errors import InputError
from lateo.formats.source import Source
from lateo.formats.tables.cells import (
    MAYBE_THOUSANDS,
    DecimalMark,
    as_text,
    clean,
    listed,
    match_key,
    may_be_number,
    plain_numbers,
    quoted,
    respell,
    ungroup,
)

Column: TypeAlias = int | str
"""A position, or a name that `require` finds."""

_EMPTY = "The cell is empty."
# Below this many rows, a dictionary numbers the labels sooner than polars starts a query.
_FEW_ROWS = 4000
_NUMBER_TYPES = frozenset({int, float, type(None)})


@dataclass(eq=False)
class Sheet:
    source: Source
    columns: list[str]
    """The names as written, trimmed. They may repeat or be blank."""
    cells: "Sequence[pl.Series | list[Any]]"
    """Series never bear the user's names, since polars would take `*` or `^a$` for a pattern."""
    rows: "Ints | range"
    """Each row's number as the user sees it."""
    decimal: DecimalMark = "."
    fraction_read: float = 1.0
    is_written: bool = False
    """Whether it is from a text file or a workbook, whose cells were trimmed as they were read."""
    as_written: "Callable[[], Sheet] | None" = None
    """Reads the file again as text, for when the spelling of a column that was parsed as numbers matters."""
    dates: dict[int, int] = field(default_factory=dict)
    """For each column of a workbook that holds dates, the row of the first."""

    @property
    def height(self) -> int:
        return len(self.rows)

    def row(self, index: int) -> int:
        return int(self.rows[index])

    def head(self, height: int) -> "Sheet":
        dates = {position: row for position, row in self.dates.items() if row in self.rows[:height]}
        return replace(
            self, cells=[each[:height] for each in self.cells], rows=self.rows[:height], dates=dates
        )

    def narrowed(self, kept: Sequence[int]) -> "Sheet":
        """Only the columns at these positions."""
        return replace(
            self,
            columns=[self.columns[position] for position in kept],
            cells=[self.cells[position] for position in kept],
            dates={new: self.dates[old] for new, old in enumerate(kept) if old in self.dates},
        )

    def name(self, column: Column) -> str:
        """What messages call the column."""
        position = self._position(column)
        return self.columns[position] or f"column {position + 1}"

    def error(self, message: str, index: int | None = None, column: Column | None = None) -> InputError:
        """An error that names the file, the row at `index` and the column."""
        name = column if column is None or isinstance(column, str) else self.name(column)
        return self.source.error(message, None if index is None else self.row(index), name)

    def refuse(self, wrong: Bools, message: str, column: Column | None = None) -> None:
        """Raise an error at the first row that is `wrong`, if any is."""
        if wrong.any():
            raise self.error(message, int(wrong.argmax()), column)

    def find(self, *names: str) -> int | None:
        """The position of the first of `names` that the table has, whatever its case and word separators."""
        for name in names:
            alike = self._positions.get(match_key(name), [])
            matches = [position for position in alike if self.columns[position] == name] or alike
            if len(matches) > 1:
                places = f"Columns {matches[0] + 1} and {matches[1] + 1}"
                raise self.error(f"{places} are both named {quoted(name)}. Rename or delete one.", None, name)
            if matches:
                return matches[0]
        return None

    def require(self, *names: str) -> int:
        if (position := self.find(*names)) is not None:
            return position
        wanted = " or ".join(map(quoted, names[:3]))
        raise self.error(f"There is no column {wanted}. The columns are {listed(self.columns, 30)}.")

    def use(self, column: Column) -> int:
        """Count the column as used, and give its position."""
        position = self._position(column)
        self.source.used.add(position)
        return position

    def assign(self, role: str, reason: str, *positions: int | None) -> None:
        """Tell a preview what these columns were taken for. It shows that the reader knows the layout."""
        if glance := self.source.glance:
            glance.table = self
            glance.roles |= {position: (role, reason) for position in positions if position is not None}

    def first_rows(self, height: int) -> list[tuple[str | None, ...]]:
        """As text, without using any column."""
        columns = (cells[:height] for cells in self._written.cells)
        texts = (map(as_text, cells if isinstance(cells, list) else cells.to_list()) for cells in columns)
        return list(zip(*texts, strict=True))

    def text(self, column: Column, missing: bool = True) -> pl.Series:
        """Trimmed, and null where empty. Without `missing`, an empty cell is refused."""
        text = self._text(self.use(column))
        if not missing and text.has_nulls():
            self.refuse(text.is_null().to_numpy(), _EMPTY, column)
        return text

    def sample(self, column: Column, rows: int = 1000) -> list[str]:
        """The distinct values in the first rows, to tell what a column is without using it."""
        cells = self.cells[self._position(column)][:rows]
        texts = map(as_text, cells if isinstance(cells, list) else cells.to_list())
        return [text for text in dict.fromkeys(texts) if text is not None]

    def categories(self, column: Column, missing: bool = True) -> tuple[Ints, list[str]]:
        """Each row's code, or -1 if it is empty, and the labels in order of first appearance."""
        codes, labels = self.glance(self.use(column))
        if not missing:
            self.refuse(codes < 0, _EMPTY, column)
        return codes, labels

    def glance(self, column: Column) -> tuple[Ints, list[str]]:
        """As `categories`, to tell what a column is without using it."""
        position = self._position(column)
        cells = self.cells[position]
        if isinstance(cells, list):
            return number_labels([as_text(cell) for cell in cells])
        if len(cells) < _FEW_ROWS:
            return number_labels(self._text(position).to_list())
        if self.is_written or not (cells.dtype.is_integer() or cells.dtype == pl.String):
            codes, distinct = _number_values(self._text(position))
            return codes, distinct.to_list()
        # Only the distinct values need cleaning, after which some may turn out the same.
        codes, distinct = _number_values(cells)
        merged, labels = number_labels(clean(distinct).to_list())
        return np.append(merged, -1)[codes], labels

    def groups(self, column: Column, missing: bool = False) -> tuple[Ints, list[str]]:
        """As `categories`, for typed names: each has one spelling. `missing` allows empty cells."""
        codes, labels = self.categories(column, missing)
        first: dict[str, str] = {}
        for code, label in enumerate(labels):
            key = " ".join(unicodedata.normalize("NFKC", label).casefold().rstrip(".").split())
            if first.setdefault(key, label) is not label:
                problem = (
                    f"{quoted(label)} is nearly {quoted(first[key])}. Spell them alike, or further apart."
                )
                raise self.error(problem, int((codes == code).argmax()), column)
        return codes, labels

    def numbers(self, column: Column, missing: bool = False) -> Floats:
        """Finite numbers, in a new array. With `missing`, cells that are empty or marked NA become NaN."""
        position = self.use(column)
        values = self._numbers(position)
        if (wrong := np.isinf(values) if missing else ~np.isfinite(values)).any():
            index = int(wrong.argmax())
            problem = "A number is missing." if np.isnan(values[index]) else "The number is not finite."
            raise self.error(problem, index, position)
        return values

    def is_numeric(self, column: Column) -> bool:
        """Whether the column holds numbers, and nothing else but missing cells. It does not count as used."""
        position = self._position(column)
        if (native := self._native_numbers(position)) is not None:
            return not np.isnan(native).all()
        if position in self.dates or not all(map(may_be_number, self.sample(position, 10))):
            return False
        text = self._text(position)
        parsed = self._plain_numbers(text)
        if parsed.null_count() > text.null_count():
            # Numbers that are ambiguous still count, so that `numbers` gets to say so.
            parsed = plain_numbers(respell(text).str.replace_all(r"(\d)[.,]", "${1}"))
        return parsed.null_count() == text.null_count() and not np.isnan(parsed.to_numpy()).all()

    @cached_property
    def _positions(self) -> dict[str, list[int]]:
        positions = defaultdict(list)
        for position, name in enumerate(self.columns):
            positions[match_key(name)].append(position)
        return positions

    @cached_property
    def _written(self) -> "Sheet":
        return self.as_written() if self.as_written else self

    def _position(self, column: Column) -> int:
        return self.require(column) if isinstance(column, str) else int(column)

    def _text(self, position: int) -> pl.Series:
        if position in self.dates:
            raise self.source.error(
                "The spreadsheet has turned this cell into a date or time. Format the column as text and "
                "enter its values again.",
                self.dates[position],
                self.name(position),
            )
        cells = self.cells[position]
        if isinstance(cells, list):
            return pl.Series(str(position), [as_text(cell) for cell in cells], pl.String)
        if cells.dtype.is_float() and self.as_written:
            return self._written._text(position)
        if self.is_written:
            return cells
        if cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Binary, pl.Duration):
            raise self.error(f"The column holds {cells.dtype}, not text or numbers.", None, position)
        return clean(cells).alias(str(position))

    def _native_numbers(self, position: int) -> Floats | None:
        cells = self.cells[position]
        if not isinstance(cells, list):
            return cells.cast(pl.Float64).to_numpy(writable=True) if cells.dtype.is_numeric() else None
        try:
            return np.array(cells, np.float64) if _NUMBER_TYPES.issuperset(map(type, cells)) else None
        except OverflowError:
            return None

    def _plain_numbers(self, text: pl.Series) -> pl.Series:
        return plain_numbers(text.str.replace(",", ".", literal=True) if self.decimal == "," else text)

    def _numbers(self, position: int) -> Floats:
        if (native := self._native_numbers(position)) is not None:
            return native
        text = self._text(position)
        has_other_mark = self.decimal != "." and text.str.contains(".", literal=True).any()
        values = self._plain_numbers(text)
        if has_other_mark or values.null_count() > text.null_count():
            values = self._local_numbers(text, position)
        return values.to_numpy(writable=True)

    def _local_numbers(self, written: pl.Series, position: int) -> pl.Series:
        """Numbers that may have decimal commas. A mark that could separate thousands needs evidence."""
        text = ungroup(respell(written))
        values = plain_numbers(text.str.replace(",", ".", literal=True))

        def refuse(cells: pl.Series, problem: str) -> InputError:
            index = cells.arg_true()[0]
            return self.error(f"{quoted(written[index])} {problem}", index, position)

        if (unread := values.is_null() & text.is_not_null()).any():
            grouped = text.filter(unread).head(1).str.contains(r"^[-+]?\d+([.,']\d+)+$").item()
            advice = " Write it without thousands separators." if grouped else ""
            raise refuse(unread, f"is not a number.{advice}")
        marked = {mark: text.str.contains(mark, literal=True) & values.is_not_nan() for mark in ".,"}
        doubtful = text.str.contains(MAYBE_THOUSANDS)
        for mark, cells in marked.items():
            if mark != self.decimal and cells.any() and doubtful.filter(cells).all():
                raise refuse(
                    cells,
                    f"is ambiguous: '{mark}' could mark decimals or thousands. Write it without thousands "
                    "separators, or with another number of decimals.",
                )
        if marked["."].any() and marked[","].any():
            rarer = min(marked.values(), key=pl.Series.sum)
            raise refuse(rarer, "has another decimal mark than other numbers in its column.")
        return values


def _number_values(cells: pl.Series) -> tuple[Ints, pl.Series]:
    distinct = cells.unique(maintain_order=True).drop_nulls()
    if len(distinct) == len(cells):
        return np.arange(len(cells)), distinct
    if cells.dtype == pl.String:
        codes = cells.cast(pl.Enum(distinct)).to_physical()
    else:
        codes = cells.replace_strict(distinct, np.arange(len(distinct)), default=None)
    return codes.cast(pl.Int64).fill_null(-1).to_numpy(writable=True), distinct


def number_labels(texts: Sequence[str | None]) -> tuple[Ints, list[str]]:
    """Each text's code, or -1 for None, and the labels in order of first appearance."""
    numbers: dict[str | None, int] = defaultdict(count().__next__, {None: -1})
    codes = np.fromiter(map(numbers.__getitem__, texts), np.int64, len(texts))
    return codes, [label for label in numbers if label is not None]
