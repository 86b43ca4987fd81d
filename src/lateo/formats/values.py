"""A modelled column's cells as numbers or symbols, and whether they can be modelled. Nothing loads numba."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lateo.arrays import Floats
from lateo.errors import LimitError
from lateo.formats.measurements import COLLINEAR, Measurements
from lateo.formats.tables.cells import MISSING, NUMBER, as_number, listed, quoted
from lateo.formats.tables.sheet import Sheet

Codes: TypeAlias = Sequence[float | str]
"""What stands for a missing value, besides the usual marks."""

MOST_SYMBOLS, LARGEST_COUNT = 10_000, 10**15
# Squares of values, and their sums, must fit a float.
_LARGEST, _SMALLEST_RANGE = 1e100, 1e-100
# A refusal of collinear columns names those whose loading is above this share of the largest.
_LEAST_LOADING = 1e-4
# "none" is as likely to be a category as to mark a gap.
_NO_SYMBOL = MISSING - {"none"}
_SENTINEL = re.compile(r"-?(9+(\.9+)?|9{2,}8|8{3,})|-1")
_FEWEST_BESIDE_SENTINEL = 10  # values, to show what the column's own range is
_BELOW, _ABOVE = r"^(<=?|≤)\s*", r"^(>=?|≥)\s*"


class Numbers(NamedTuple):
    values: Floats
    """NaN where missing, and the limit where a cell is such as <0.1."""
    sides: NDArray[np.int8] | None
    """−1 for a cell below its limit and 1 for one above, if there are any."""
    missing: list[float | str]
    """The codes that were taken for missing."""


def read_numbers(
    sheet: Sheet, position: int, missing: Codes | None, known: Codes = (), option: str = "missing"
) -> Numbers:
    """Unless the `option` gave `missing`, a sentinel such as −99 is missing too. So are the `known` codes."""
    codes, sides, own = [*(missing or ()), *known], None, sheet
    if not sheet.is_numeric(position):
        text = sheet.text(position)
        text = text.set(
            text.str.to_lowercase().is_in([str(code).lower() for code in codes]).fill_null(False), None
        )
        below, above = (
            text.str.contains(rf"{mark}[-+−.,\d]").fill_null(False).to_numpy() for mark in (_BELOW, _ABOVE)
        )
        sides = above.astype(np.int8) - below if below.any() or above.any() else None
        cells = list(sheet.cells)
        cells[position] = text.zip_with(
            pl.Series(~(below | above)), text.str.replace(f"{_BELOW}|{_ABOVE}", "")
        )
        own = replace(sheet, cells=cells, is_written=True)
    values = own.numbers(position, missing=True)
    for code in codes:
        values[values == as_number(code)] = np.nan
    while missing is None and (sentinel := _sentinel(values)) is not None:
        marked = values == sentinel
        if sides is not None and sides[marked].any():
            break
        message = (
            f"In {quoted(sheet.name(position))}, {sentinel:g} looks like a code. It was taken for missing in "
            f"{np.count_nonzero(marked):,} of the rows (the first is row {sheet.row(int(marked.argmax()))}). "
            f"If it is a value, set `{option}: []`."
        )
        sheet.source.warn("missing_code", message)
        values[marked] = np.nan
        codes.append(sentinel)
    if max(np.fmax.reduce(values), -np.fmin.reduce(values)) > _LARGEST:
        problem = f"The number is over {_LARGEST:g} in size, too large to square."
        sheet.refuse(np.abs(values) > _LARGEST, problem, position)
    return Numbers(values, None if sides is None else sides * (values == values), codes)


def _sentinel(values: Floats) -> float | None:
    """A conventional code at one end, if it lies farther from the other values than they spread.

    A negative run of nines need only be the one negative value. A code of one digit must occur twice.
    """
    for end in np.fmin.reduce(values), np.fmax.reduce(values):
        if not _SENTINEL.fullmatch(f"{end:.15g}"):
            continue
        others = values[(values != end) & (values == values)]
        if len(others) < _FEWEST_BESIDE_SENTINEL or (low := others.min()) == (high := others.max()):
            continue
        apart = max(low - end, end - high) >= high - low or end < -1 < 0 <= low
        # −1, 0 and 1 are a scale of their own.
        if apart and (end, high) != (-1, 1) and (abs(end) > 9 or np.count_nonzero(values == end) > 1):
            return float(end)
    return None


def read_symbols(
    sheet: Sheet, position: int, missing: Codes | None, known: list[str] | None
) -> tuple[Floats, list[str]]:
    """Each row's place among the sorted symbols, or among an earlier job's `known` ones; and the symbols."""
    codes, labels = sheet.groups(position, missing=True)
    gaps = _NO_SYMBOL | {code.lower() if isinstance(code, str) else f"{code:.15g}" for code in missing or ()}
    present = [label for label in labels if label.lower() not in gaps]
    if len(present) > MOST_SYMBOLS:
        message = f"There may be {MOST_SYMBOLS:,} different symbols, not {len(present):,}."
        raise sheet.source.error(message, None, sheet.name(position), LimitError)
    numeric = all(NUMBER.fullmatch(label) and label.isascii() and "," not in label for label in present)
    symbols = known or sorted(present, key=float if numeric else str)
    places, alike = {symbol: place for place, symbol in enumerate(symbols)}, dict[float, str]()
    for label in present:
        if numeric and (twin := alike.setdefault(float(label), label)) != label:
            problem = f"is the same number as {quoted(twin)}. Spell them alike, or rename one."
        elif label not in places:
            problem = "is not among the symbols that the model was fitted to."
        else:
            continue
        raise sheet.error(
            f"{quoted(label)} {problem}", int((codes == labels.index(label)).argmax()), position
        )
    return np.array([*(places.get(label, np.nan) for label in labels), np.nan])[codes], symbols


def refuse_other_than_counts(sheet: Sheet, position: int, values: Floats) -> None:
    if (wrong := (values < 0) | (values > np.floor(values)) | (values > LARGEST_COUNT)).any():
        problem = f"{values[wrong.argmax()]:g} is not a count: a whole number from 0 to {LARGEST_COUNT:.0e}."
        raise sheet.error(problem, int(wrong.argmax()), position)


def refuse_constant(sheet: Sheet, position: int, values: Floats) -> None:
    low, high = np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)
    if low > high:
        raise sheet.error("The column has no values. Leave it out of `columns`.", None, position)
    if high - low <= max(4 * np.spacing(abs(high)), _SMALLEST_RANGE):
        raise sheet.error("The column is constant. Leave it out, with `columns`.", None, position)


def refuse_collinear(sheet: Sheet, data: Measurements) -> None:
    """A full covariance has no maximum if the rows lie in a subspace."""
    d, correlations = data.dimensions, data.covariance
    if data.rows <= d:
        raise sheet.error(f"A full covariance of {d} columns needs more than {d} rows. Use a diagonal one.")
    if len(data.patterns) and np.count_nonzero(complete := data.patterns == 0) > d + 1:
        covariance = np.atleast_2d(np.cov(data.values[:, complete]))
        # A column may be constant within the complete rows alone, which says nothing of the others.
        deviations = np.where(covariance.diagonal() > 0, np.sqrt(covariance.diagonal()), 1)
        correlations = covariance / deviations / deviations[:, None]
        np.fill_diagonal(correlations, 1)
    variances, directions = np.linalg.eigh(correlations)
    if variances[0] < COLLINEAR:
        loadings = np.abs(directions[:, 0])
        *others, last = (
            name
            for name, loading in zip(data.names, loadings, strict=True)
            if loading > _LEAST_LOADING * loadings.max()
        )
        raise sheet.error(
            f"The column is collinear with {listed(others, 10)}: it follows from the rest by a linear "
            "formula, or one extreme row dwarfs all others. Leave one out, with `columns`, or use a diagonal "
            "covariance.",
            None,
            last,
        )
