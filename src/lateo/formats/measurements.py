"""Numeric columns on a standard scale, so that no fit depends on the user's units."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from lateo.arrays import Floats, Ints

NOTHING_OBSERVED = -1
COLLINEAR = 1e-9
"""Columns are, if their correlations have an eigenvalue under this."""
_ROWS_FOR_MEDIAN = _ROWS_FIRST_TRIED = 1001
_ROWS_AT_ONCE = 16_384


@dataclass(frozen=True)
class Measurements:
    names: list[str]
    values: Floats
    """(column, row), C-contiguous: (the user's value − centre) / scale, or NaN where the cell is missing."""
    centre: Floats
    scale: Floats
    mean: Floats
    covariance: Floats
    """With `mean`, the moments of `values` in the data that set the scale."""
    steps: Floats | None = None
    """By column: what the values were rounded to, where a density must not be narrower than that."""
    log_slopes: Floats | None = None
    """By row, if the values were transformed: what that adds to the log density of the user's own."""
    given: int = 0
    """So many of the first columns are predictors, which are never missing and are no observations."""

    @classmethod
    def of(cls, names: list[str], values: Floats, weights: Floats | None = None) -> Self:
        """Standardises (column, row) `values` in place. Every column needs two different values."""
        # The median, because an outlier would drag the mean away and so round off every other value.
        centre = np.array([_rough_median(column) for column in values])
        values -= centre[:, None]
        mean, covariance = _moments(values, weights)
        scale = np.sqrt(covariance.diagonal())
        values /= scale[:, None]
        return cls(names, values, centre, scale, mean / scale, covariance / scale / scale[:, None])

    @property
    def dimensions(self) -> int:
        return len(self.names)

    @property
    def rows(self) -> int:
        return int(self.values.shape[1])

    @cached_property
    def patterns(self) -> Ints:
        """A number for each row's set of missing cells, 0 for the empty set. Empty if no cell is missing."""
        missing = np.isnan(self.values[self.given :])
        incomplete = np.flatnonzero(missing.any(axis=0))
        if not len(incomplete):
            return incomplete
        bits = np.ascontiguousarray(np.packbits(missing[:, incomplete], axis=0).T)
        patterns = np.zeros(self.rows, np.int64)
        patterns[incomplete] = 1 + np.unique(bits.view(f"V{bits.shape[1]}")[:, 0], return_inverse=True)[1]
        patterns[missing.all(axis=0)] = NOTHING_OBSERVED
        return patterns

    @cached_property
    def on_one_scale(self) -> Self:
        """With the columns in proportion to the user's, as some covariance structures need."""
        if (self.scale == self.scale[0]).all():
            return self
        common = np.full(self.dimensions, np.sqrt(np.mean(self.scale**2)))
        ratio = self.scale / common
        values, covariance = self.values * ratio[:, None], self.covariance * ratio * ratio[:, None]
        return replace(self, values=values, scale=common, mean=self.mean * ratio, covariance=covariance)

    @cached_property
    def is_collinear(self) -> bool:
        deviations = np.sqrt(self.covariance.diagonal())
        return bool(np.linalg.eigvalsh(self.covariance / deviations / deviations[:, None])[0] < COLLINEAR)

    def take(self, rows: Ints) -> Self:
        log_slopes = None if self.log_slopes is None else self.log_slopes[rows]
        return replace(self, values=self.values.take(rows, axis=1), log_slopes=log_slopes)

    def of_other(self, values: Floats) -> Self:
        """Other (column, row) values in the user's units, which are overwritten, on this scale."""
        values -= self.centre[:, None]
        values /= self.scale[:, None]
        return replace(self, values=values)

    def farthest(self) -> tuple[int, int, float]:
        """The column, row and distance in SDs of the cell that lies farthest from its column's centre."""
        reach = np.fmax(np.fmax.reduce(self.values, 1, initial=0), -np.fmin.reduce(self.values, 1, initial=0))
        column = int(reach.argmax())
        return column, int((np.abs(self.values[column]) == reach[column]).argmax()), float(reach[column])

    def to_user_densities(self, logs: Floats) -> None:
        """Turn each row's log density, in place, into one in the user's units."""
        if self.log_slopes is not None:
            logs += self.log_slopes
        if len(self.patterns):
            for column, scale in zip(self.values, self.scale, strict=True):
                logs[column == column] -= np.log(scale)
        else:
            logs -= np.log(self.scale).sum()

    def log_jacobian(self, weights: Floats | None = None) -> float:
        """What turns a log density of all the values into one in the user's units."""
        if weights is None:
            cells = (
                self.rows - np.isnan(self.values).sum(axis=1) if len(self.patterns) else np.array(self.rows)
            )
        else:
            cells = np.array([weights[~np.isnan(column)].sum() for column in self.values])
        slopes = (
            0 if self.log_slopes is None else np.sum(self.log_slopes * (1 if weights is None else weights))
        )
        return float(slopes - (cells * np.log(self.scale)).sum())


def distinct_rows(values: Floats | list[Floats], enough: int) -> int:
    """How many (column, row) `values` differ. Counting may stop once there are `enough`."""
    early = values[0][:_ROWS_FIRST_TRIED]
    if len(set(early[early == early].tolist())) >= enough:
        return enough
    return pl.DataFrame(list(values)).n_unique()


def _rough_median(column: Floats) -> float:
    sample = column[:: max(1, len(column) // _ROWS_FOR_MEDIAN)]
    sample = sample[sample == sample]
    return float(np.sort(sample)[len(sample) // 2] if len(sample) else np.nanmedian(column))


def _moments(values: Floats, weights: Floats | None) -> tuple[Floats, Floats]:
    """Each column's own mean and variance. Missing cells shrink the correlations, which keeps them valid."""
    size = len(values)
    counts, sums, products = np.zeros(size), np.zeros(size), np.zeros((size, size))
    pieces = []
    for first in range(0, values.shape[1], _ROWS_AT_ONCE):
        block = values[:, first : first + _ROWS_AT_ONCE]
        weight = np.ones(block.shape[1]) if weights is None else weights[first : first + _ROWS_AT_ONCE]
        missing = np.isnan(block)
        gaps = missing.any()
        counts += ~missing @ weight if gaps else weight.sum()
        sums += (np.where(missing, 0, block) if gaps else block) @ weight
        pieces.append((block, gaps, None if weights is None else np.sqrt(weight)))
    mean = sums / counts
    for block, gaps, root in pieces:
        residuals = block - mean[:, None]
        if gaps:
            np.nan_to_num(residuals, copy=False)
        if root is not None:
            residuals *= root
        products += residuals @ residuals.T
    return mean, products / np.sqrt(counts * counts[:, None])
