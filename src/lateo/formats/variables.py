"""A column to model: its values, and the distributions that could describe them. Nothing here loads numba."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from lateo.arrays import Bools, Floats, Ints
from lateo.formats.roles import holds_numbers
from lateo.formats.tables.sheet import Sheet
from lateo.formats.values import (
    LARGEST_COUNT,
    Codes,
    read_numbers,
    read_symbols,
    refuse_constant,
    refuse_other_than_counts,
)

CONTINUOUS = "gaussian", "lognormal", "arcsinh"
SCALES = {"lognormal": "log", "arcsinh": "arcsinh"}
"""The types that are Gaussian on another scale, with its name."""
OWN_DENSITIES = "gamma", "von_mises"
"""Continuous too, but each column has a family of its own."""
POSITIVE = "gamma", "lognormal"
RADIANS, DEGREES = 6.3, 360  # a full turn, rounded up
COUNTS = "poisson", "negative_binomial", "zero_inflated_poisson", "zero_inflated_negative_binomial"

# So few values, each in so many rows on average, are a rating or a code.
_FEW_VALUES, _ROWS_PER_VALUE = 7, 5
_TOP_SCORE = 10  # of the longest scale in common use
# Counts reach down to this share of their largest. With more values than this, they are continuous.
_NEAR_ZERO, _MOST_COUNTS = 0.1, 2000
_LUMPY = 0.1  # the share of the rows on one value from which a Gaussian is a poor first guess
# Ratios of the largest value to the least. Under the first a log changes little; under the second, nothing.
_WIDE_RATIO, _NARROW_RATIO = 10, 1.5
# A pile holds this many rows, and this many times as many as any value that it is compared with: the next few
# at an end of the range, and all the others within it.
_FEWEST_IN_PILE, _TOWERING, _NEIGHBOURS = 5, 5, 3
_LEAST_INNER_PILE = 0.05  # of the rows
# Enough rows to see a column's ties, steps and skew.
_ROWS_TO_TELL = 50_000
_IF_NOT_POSITIVE = {
    "gamma": "Fit the column as `gaussian`, with `types`, and perhaps with the transform `arcsinh`.",
    "lognormal": "Write a value under the limit of detection as <0.1, or fit with the transform `arcsinh`.",
}


class Coding(BaseModel):
    """What a fit learnt of a column. With it, new rows are read as the fitted ones were."""

    name: str
    symbols: list[str] = []
    """If it holds words."""
    levels: list[float] = []
    """If it holds numbers that may be categories."""
    missing: list[float | str] = []
    piles: list[float] = []
    """Values that are repeated exactly, far more often than rounding explains."""
    limits: int = 0
    """On how many sides it has cells such as <0.1."""
    low: float = 0
    high: float = 1
    """With `low`, the range of the values outside the piles."""
    step: float = 0
    """What the values were rounded to."""
    cofactor: float = 1
    """What the values are divided by before an arcsinh."""

    @property
    def is_in_degrees(self) -> bool:
        return max(self.high, -self.low) > RADIANS

    @property
    def categories(self) -> list[str]:
        return self.symbols or [f"{level:.15g}" for level in self.levels]


@dataclass(frozen=True)
class Variable:
    coding: Coding
    values: Floats
    """Numbers, or places among the symbols. NaN is missing."""
    sides: NDArray[np.int8] | None
    types: tuple[str, ...]
    """Those that could describe it, the likeliest first."""
    reason: str = ""
    may_be_skewed: bool = False
    """Its type is open, and its values are positive and far enough apart for a log to bend them."""

    def take(self, rows: Ints) -> Self:
        return replace(self, values=self.values[rows], sides=None if self.sides is None else self.sides[rows])

    @property
    def is_inexact(self) -> Bools:
        """Marks the cells that a density does not see: those that are missing, censored or piled."""
        marks = np.isnan(self.values) | np.isin(self.values, self.coding.piles)
        return np.asarray(marks if self.sides is None else marks | (self.sides != 0))

    def codes(self) -> Ints:
        """Each row's category. The code after the last marks a missing one."""
        places = self.values if self.coding.symbols else np.searchsorted(self.coding.levels, self.values)
        return np.fmin(places, len(self.coding.categories)).astype(np.int64)


def read_variable(
    sheet: Sheet,
    position: int,
    given: str | None,
    missing: Codes | None,
    plain: bool,
    weights: Floats | None = None,
) -> Variable:
    """`given` is the user's type. In a `plain` table, numbers are Gaussian unless they are binary."""
    name, is_numeric = sheet.name(position), sheet.is_numeric(position)
    if not is_numeric and (given == "categorical" or (given is None and not holds_numbers(sheet, position))):
        values, symbols = read_symbols(sheet, position, missing, None)
        refuse_constant(sheet, position, values)
        coding = Coding(name=name, symbols=symbols, missing=list(missing or ()))
        return Variable(coding, values, None, ("categorical",), "It holds words.")
    values, sides, codes = read_numbers(sheet, position, missing)
    refuse_constant(sheet, position, values)
    every = -(-len(values) // _ROWS_TO_TELL)
    levels, repeats = _histogram(values[::every], None if weights is None else weights[::every])
    if every > 1 and (given == "categorical" or len(levels) <= _MOST_COUNTS):
        levels, repeats = _histogram(values, weights)
    piles = [] if plain or given in ("gaussian", "von_mises") else _piles(levels, repeats)
    rest = values[~np.isin(values, piles)] if piles else values
    coding = Coding(
        name=name,
        missing=codes,
        piles=piles,
        limits=0 if sides is None else len(np.unique(sides[sides != 0])),
        low=np.nanmin(rest),
        high=np.nanmax(rest),
        step=np.diff(levels).min(),
    )
    types, reason = ((given,), "Its type was given.") if given else _types(coding, levels, repeats, plain)
    if "categorical" in types:
        sheet.source.check_limit(len(levels), _MOST_COUNTS, f"categories in '{name}'")
        coding.levels = levels.tolist()
    is_open = not (given or plain) and "gaussian" in types
    may_be_skewed = is_open and 0 < _NARROW_RATIO * coding.low <= coding.high
    return _checked(sheet, position, Variable(coding, values, sides, types, reason, bool(may_be_skewed)))


def read_like(sheet: Sheet, position: int, coding: Coding, kind: str, missing: Codes | None) -> Variable:
    """New rows of a column that was fitted as the type `kind`."""
    if coding.symbols:
        values = read_symbols(sheet, position, [*coding.missing, *(missing or ())], coding.symbols)[0]
        return Variable(coding, values, None, (kind,))
    values, sides, _ = read_numbers(sheet, position, missing or (), coding.missing)
    if kind == "categorical":
        unseen = ~np.isin(values, coding.levels) & (values == values)
        sheet.refuse(unseen, "The value is not among those that the model was fitted to.", position)
    return _checked(sheet, position, Variable(coding, values, sides, (kind,)))


def piled_together(variables: list[Variable]) -> bool:
    """Whether every column has one pile, and the same rows are in them all."""
    if any(len(each.coding.piles) != 1 for each in variables):
        return False
    first, *others = (each.values == each.coding.piles[0] for each in variables)
    return all(np.array_equal(first, each) for each in others)


def refuse_other_than_angles(sheet: Sheet, position: int, values: Floats, coding: Coding) -> None:
    turn, unit = (DEGREES, "360 degrees") if coding.is_in_degrees else (RADIANS, "2π radians")
    sheet.refuse(np.abs(values) > turn, f"An angle must be within {unit} of 0.", position)


def _checked(sheet: Sheet, position: int, variable: Variable) -> Variable:
    kind, values = variable.types[0], variable.values
    if kind in COUNTS:
        refuse_other_than_counts(sheet, position, values)
    if kind not in CONTINUOUS and variable.sides is not None:
        sheet.refuse(variable.sides != 0, f"A `{kind}` column cannot hold a limit such as <1.", position)
    if kind == "von_mises":
        refuse_other_than_angles(sheet, position, values, variable.coding)
    if kind in POSITIVE:
        problem = f"A `{kind}` value must be positive. {_IF_NOT_POSITIVE[kind]}"
        sheet.refuse((values <= 0) & ~np.isin(values, variable.coding.piles), problem, position)
    return variable


def _histogram(values: Floats, weights: Floats | None) -> tuple[Floats, Floats]:
    seen = values == values
    levels, repeats = np.unique(values[seen], return_counts=True)
    if weights is not None:
        repeats = np.bincount(np.searchsorted(levels, values[seen]), weights[seen])
    return levels, repeats.astype(np.float64)


def _piles(levels: Floats, repeats: Floats) -> list[float]:
    if len(levels) <= _FEW_VALUES:
        return []
    rivals = np.full(len(levels), np.partition(repeats[1:-1], -2)[-2])
    rivals[0], rivals[-1] = repeats[1:][:_NEIGHBOURS].max(), repeats[:-1][-_NEIGHBOURS:].max()
    piled = repeats >= np.maximum(_TOWERING * rivals, _FEWEST_IN_PILE)
    piled[1:-1] &= repeats[1:-1] >= max(_LEAST_INNER_PILE * repeats.sum(), 2 * _FEWEST_IN_PILE)
    return list(map(float, levels[piled]))


def _types(coding: Coding, levels: Floats, repeats: Floats, plain: bool) -> tuple[tuple[str, ...], str]:
    is_exact, rows = not coding.limits, repeats.sum()
    is_few = is_exact and len(levels) <= min(_FEW_VALUES, rows / _ROWS_PER_VALUE)
    if is_few and len(levels) == 2:
        return ("categorical",), "It holds two values."
    if plain:
        return ("gaussian",), "It holds numbers."
    is_whole = (
        is_exact and len(levels) <= _MOST_COUNTS and levels[-1] <= LARGEST_COUNT and not (levels % 1).any()
    )
    if is_few and not (is_whole and levels[0] == 0):
        return ("categorical",), "It holds few values."
    free = ~np.isin(levels, coding.piles)
    mean = np.average(levels[free], weights=repeats[free])
    is_skewed = repeats[free & (levels < mean)].sum() > repeats[free].sum() / 2
    continuous = CONTINUOUS[: 1 + bool(is_skewed and 0 < _WIDE_RATIO * coding.low <= coding.high)]
    if not (is_whole and 0 <= levels[0] <= max(1, _NEAR_ZERO * levels[-1])):
        shape = " that span tenfold, with a skew" if len(continuous) > 1 else ""
        return continuous, f"It holds numbers{shape}."
    counts = COUNTS if levels[0] == 0 else COUNTS[:2]
    reason = "It holds whole numbers that reach down to near 0."
    if levels[0] == 1 and levels[-1] <= _TOP_SCORE <= rows / _ROWS_PER_VALUE:
        return ("categorical", *counts), "It holds whole numbers from 1 to at most 10, as scores do."
    if len(levels) <= _FEW_VALUES:
        return (*counts, "categorical"), reason
    return (*counts, *continuous) if repeats.max() > _LUMPY * rows else (*continuous, *counts), reason
