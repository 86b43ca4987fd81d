"""Which rows form a sequence, in what order, and how many steps apart. Nothing here loads numba."""

from dataclasses import dataclass, field
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lateo.arrays import Bools, Floats, Ints
from lateo.formats.roles import Part
from lateo.formats.times import Times


class Pace(NamedTuple):
    """What the options, or an earlier fit, say of a step."""

    step: float | str | None
    is_continuous: bool | None = None


@dataclass(frozen=True)
class Timeline:
    """Rows are in the chain's order, which keeps each sequence together."""

    order: Ints | None
    """Each row's place in the table, unless that is the same."""
    starts: Bools
    sequences: list[int] = field(default_factory=list)
    """The positions of the columns that together name a sequence."""
    time: int | None = None
    step: float | str | None = None
    """As the option `time_step`."""
    gaps: NDArray[Any] | None = None
    """How many steps lead to each row, unless that is always one. A sequence's first row has 1."""
    is_continuous: bool = False
    """The gaps need not be whole numbers."""
    times: Times | None = None
    """In the table's order."""
    parts: dict[int, Part] = field(default_factory=dict)
    labels: dict[str, pl.Series] = field(default_factory=dict)
    """The `sequence` and `time` of the table's rows, where it has them."""

    @property
    def follows(self) -> Bools:
        """Marks the rows that come one step after the row above."""
        return ~self.starts if self.gaps is None else np.asarray(~self.starts & (self.gaps == 1))

    @property
    def ends(self) -> Ints:
        """Each sequence's last row."""
        return np.flatnonzero(np.append(self.starts[1:], True))

    def in_table(self, rows: Ints) -> Ints:
        return rows if self.order is None else self.order[rows]

    def arranged(self, values: Floats) -> Floats:
        """The last axis, from the table's order into the chain's."""
        return values if self.order is None else values.take(self.order, axis=-1)

    def changes(self, values: Floats) -> Floats:
        """From each row to the next of its sequence."""
        return np.asarray(np.diff(self.arranged(values))[~self.starts[1:]])


def joined(columns: list[pl.Series], separator: str) -> pl.Series:
    return reduce(lambda one, other: one + separator + other, columns)
