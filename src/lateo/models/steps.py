"""What lies between one row of a series and the next: a gap in time, and covariates."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from lateo.arrays import Floats, Ints


class Steps(NamedTuple):
    """The distinct kinds of step, in order of their gaps."""

    gaps: NDArray[Any]
    """Whole numbers of steps, or times."""
    covariates: Floats
    """(covariate, kind)"""
    rows: Ints
    """How many rows come after each."""

    @classmethod
    def of(cls, gaps: NDArray[Any], covariates: Floats) -> tuple[Self, Ints]:
        """From each row's own; and each row's kind."""
        kinds = np.zeros(len(gaps), np.int64)
        for column in gaps, *covariates:
            if column.min() < column.max():
                levels, codes = np.unique(column, return_inverse=True)
                kinds = (
                    np.unique(kinds * len(levels) + codes, return_inverse=True)[1] if kinds.any() else codes
                )
        rows = np.bincount(kinds)
        examples = np.empty(len(rows), np.int64)
        examples[kinds] = np.arange(len(kinds))
        return cls(gaps[examples], covariates.take(examples, axis=1), rows), kinds

    @property
    def usual_gap(self) -> float:
        return float(self.gaps[np.searchsorted(self.rows.cumsum(), self.rows.sum() / 2)])

    def spanned(self, across: Callable[[Floats, Any], Floats], matrices: Floats) -> Floats:
        """What `across`, a power or an exponential, makes of (vector, from, to, kind) matrices over the gaps.

        The last axis may be shared.
        """
        return across(self._stacked(matrices), self.gaps)[:, 0]

    def slopes(self, across: Callable[[Floats, Any], Floats], matrices: Floats, pairs: Floats) -> Floats:
        """The derivative of Σ pairs × log spanned, by each entry of `matrices`.

        Times that entry, it is the expected number of such moves within the gaps (Hobolth and Jensen 2011).
        """
        chances = self.spanned(across, matrices)
        weights = np.divide(pairs, chances, out=np.zeros_like(chances), where=chances > 0)
        return across(self._stacked(matrices.swapaxes(1, 2), weights), self.gaps)[:, 1]

    def _stacked(self, *orders: Floats) -> Floats:
        vectors, states = orders[0].shape[:2]
        stacked = np.empty((vectors, len(orders), states, states, len(self.gaps)))
        for order, matrices in enumerate(orders):
            stacked[:, order] = matrices
        return stacked


def kind_last(by_kind: Floats) -> Floats:
    """From (vector, kind, from, to), as a chain has them."""
    return by_kind.transpose(0, 2, 3, 1)


def normalised(matrices: Floats) -> Floats:
    """From (vector, from, to, kind) to a chain's order, with rows that sum to 1 in spite of rounding."""
    return np.asarray(matrices / matrices.sum(axis=2, keepdims=True)).transpose(0, 3, 1, 2)
