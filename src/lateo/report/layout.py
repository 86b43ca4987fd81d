"""A table's columns as a page sets them out, so that a wide table fits and its rows stay named."""

from itertools import takewhile
from typing import NamedTuple

import polars as pl

from lateo.report.numbers import Column, estimates, formatted

_MOST_ABREAST = 10  # which a laptop's screen and a sheet of paper hold


class Slot(NamedTuple):
    column: Column
    beneath: list[Column]
    """An estimate's standard error and interval, where they have no room beside it."""
    pinned: bool
    """Whether it stays in view while the others scroll."""


def laid_out(table: pl.DataFrame, folded: bool = False) -> list[Slot]:
    columns = {column.name: column for column in formatted(table)}
    errors = estimates(table.columns) if folded or table.width > _MOST_ABREAST else {}
    beneath = {estimate: [columns.pop(name) for name in names] for estimate, names in errors.items()}
    pinned = _naming_column(table)
    return [Slot(column, beneath.get(name, []), name == pinned) for name, column in columns.items()]


def _naming_column(table: pl.DataFrame) -> str:
    """Of those before the measurements, the text that best tells the rows apart, or else the first."""
    leading = takewhile(lambda column: not column.dtype.is_float(), table)
    texts = [each for each in leading if not each.dtype.is_numeric() and each.name != "job_id"]
    return max(texts, key=pl.Series.n_unique).name if texts else table.columns[0]
