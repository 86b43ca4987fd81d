"""Result tables as plain columns, which cost a tiny job far less than data frames do."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import polars as pl

Column: TypeAlias = "NDArray[Any] | pl.Series | list[Any]"
"""NaN and None both mean unknown. Long text columns belong in a polars series."""
Table: TypeAlias = "dict[str, Column]"

# From this many rows on, text is quicker to handle in polars than as Python objects.
_MANY_ROWS = 2000


def row_count(table: Table) -> int:
    return len(next(iter(table.values())))


def text_column(texts: Sequence[str]) -> Column:
    if len(texts) < _MANY_ROWS:
        return np.array(texts, object)
    import polars as pl

    return pl.Series(texts, dtype=pl.String)


def take(table: Table, rows: NDArray[np.int64]) -> Table:
    """These rows of every column. Repeating rows is how a long table gets its labels."""
    return {name: _take(column, rows) for name, column in table.items()}


def crossed(*tables: Table) -> Table:
    """Every combination of the tables' rows, with the last table's varying fastest."""
    shape = [row_count(table) for table in tables]
    rows = np.unravel_index(np.arange(math.prod(shape)), shape)
    return {
        name: _take(column, rows[axis]) for axis, table in enumerate(tables) for name, column in table.items()
    }


def _take(column: Column, rows: NDArray[np.int64]) -> Column:
    if len(rows) >= _MANY_ROWS and (isinstance(column, list) or column.dtype == object):
        column = _to_series(column)
    return [column[row] for row in rows.tolist()] if isinstance(column, list) else column[rows]


def to_lists(table: Table, limit: int | None = None) -> dict[str, list[Any]]:
    """The first rows of each column as Python values, with None for whatever is unknown."""
    return {name: _to_list(column if limit is None else column[:limit]) for name, column in table.items()}


def to_records(table: Table, limit: int | None = None) -> list[dict[str, Any]]:
    return [dict(zip(table, row, strict=True)) for row in zip(*to_lists(table, limit).values(), strict=True)]


def to_frame(table: Table) -> "pl.DataFrame":
    import polars as pl

    return pl.DataFrame({name: _to_series(column) for name, column in table.items()})


def _to_series(column: Column) -> "pl.Series":
    import polars as pl

    if isinstance(column, np.ndarray) and column.dtype != object:
        return pl.Series(column, nan_to_null=True)
    series = pl.Series(column.tolist() if isinstance(column, np.ndarray) else column)
    if series.dtype == pl.Null:
        return series.cast(pl.String)
    return series.fill_nan(None) if series.dtype == pl.Float64 else series


def _to_list(column: Column) -> list[Any]:
    if isinstance(column, np.ndarray):
        values: list[Any] = column.tolist()
        if column.dtype.kind in "iub":
            return values
    else:
        values = column if isinstance(column, list) else column.to_list()
    return [value if value == value else None for value in values]
