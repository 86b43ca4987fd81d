"""A table's cells as a reader wants them: aligned, and as precise as the errors deserve."""

import math
from collections.abc import Sequence
from itertools import pairwise
from statistics import median
from typing import Any, NamedTuple

import polars as pl

from lateo.present.prose.words import short_id

# Their differences matter, however large they are.
_OBJECTIVES = ("log_likelihood", "objective", "elbo", "bic", "bicc", "icl")
_PROBABILITIES = ("probability", "posterior")
_DIGITS = 4
_MOST_DECIMALS = 6


class Cell(NamedTuple):
    text: str
    exact: str | None = None
    """Every digit, where `text` is rounded."""


class Column(NamedTuple):
    name: str
    position: int
    numeric: bool
    cells: list[Cell | None]


def estimates(names: Sequence[str]) -> dict[str, list[str]]:
    """Each column that comes just before a standard error, with the names of that and of any interval."""
    found = {}
    for estimate, error in pairwise(names):
        if error in ("se", f"{estimate}_se"):
            own = (error.removesuffix("se") + part for part in ("se", "ci_low", "ci_high"))
            found[estimate] = [name for name in own if name in names]
    return found


def formatted(table: pl.DataFrame) -> list[Column]:
    values = {column.name: column.to_list() for column in table}
    decimals = {
        column.name: _decimals(column.name, values[column.name])
        for column in table
        if column.dtype.is_float()
    }
    for estimate, names in estimates(table.columns).items():
        if names[0] in decimals and (errors := _magnitudes(values[names[0]])):
            shared = max(decimals.get(estimate, 0), 1 - math.floor(math.log10(median(errors))))
            decimals |= {name: shared for name in (estimate, *names) if name in decimals}
    return [
        Column(
            column.name,
            position,
            column.dtype.is_numeric(),
            [_cell(value, decimals.get(column.name, 0), column.name) for value in values[column.name]],
        )
        for position, column in enumerate(table)
    ]


def _magnitudes(values: list[float | None]) -> list[float]:
    return [abs(value) for value in values if value and math.isfinite(value)]


def _decimals(name: str, values: list[float | None]) -> int:
    if name.endswith(_OBJECTIVES):
        return 3
    if name.startswith(_PROBABILITIES):
        return _DIGITS
    sizes = _magnitudes(values)
    if all(size.is_integer() for size in sizes):
        return 0
    return min(max(_DIGITS - 1 - math.floor(math.log10(median(sizes))), 1), _MOST_DECIMALS)


def _cell(value: Any, decimals: int, name: str) -> Cell | None:
    match value:
        case None:
            return None
        case str() if name == "job_id":
            return Cell(short_id(value), value)
        case bool():
            return Cell("yes" if value else "no")
        case int():
            return Cell(
                f"{value:,}".replace("-", "−") if abs(value) >= 10_000 else str(value).replace("-", "−")
            )
        case float() if name.startswith(_PROBABILITIES) and 1 - 10.0**-decimals < value < 1:
            return Cell(f">0.{'9' * decimals}", repr(value))
        case float():
            fits = value == 0 or (10.0 ** (1 - decimals) if decimals else 1) <= abs(value) < 1e15
            text = f"{value + 0.0:,.{decimals}f}" if fits and decimals < 16 else f"{value:#.2g}"
            return Cell(text.replace("-", "−"), repr(value))
    return Cell(str(value))
