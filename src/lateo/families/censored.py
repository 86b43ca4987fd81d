"""Gaussian columns in which some cells are known only to lie below or above a limit."""

from dataclasses import replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from lateo.arrays import Bools, Floats, Ints
from lateo.families.censored_kernels import censored_rows
from lateo.families.compound import Compound
from lateo.families.gaussian import Gaussian
from lateo.families.gaussian_kernels import Terms

_NO_SUMS = np.empty((0, 0, 0, 0))


class Censored(Compound):
    def __init__(self, at_limits: Gaussian, sides: NDArray[np.int8]) -> None:
        """`sides` is −1 for a cell below the value that `at_limits` holds, and 1 for one above it."""
        data = at_limits.data
        self.gaussian = at_limits.on(replace(data, values=np.where(sides, np.nan, data.values)))
        super().__init__([self.gaussian])
        self._at_limits, self._sides, self._is_censored = at_limits, sides, np.asarray(sides.any(axis=0))
        # Measured, for a censored cell and a component.
        self.seconds_per_row += 2e-7 * self.components * np.count_nonzero(sides) / self.rows

    def prepare(self, parameters: Floats) -> Terms:
        return self.gaussian.prepare(parameters)

    def log_densities(self, terms: Terms, first: int, out: Floats) -> None:
        self.gaussian.log_densities(terms, first, out)
        self._add(terms, first, out, _NO_SUMS)

    def gather(self, terms: Terms, first: int, posteriors: Floats) -> Floats:
        sums = self.gaussian.gather(
            terms, first, posteriors * ~self._is_censored[first:][: posteriors.shape[2]]
        )
        self._add(terms, first, posteriors, sums)
        return sums

    def maximise(self, statistics: Floats, parameters: Floats, fixed: Bools) -> Floats:
        return self.gaussian.maximise(statistics, parameters, fixed)

    def score(self, statistics: Floats, parameters: Floats) -> Floats:
        return self.gaussian.score(statistics, parameters)

    @property
    def points(self) -> Floats:
        return self._at_limits.points

    def from_members(self, members: Floats) -> Floats:
        return self._at_limits.from_members(members)

    def take(self, rows: Ints) -> Self:
        return type(self)(self._at_limits.take(rows), self._sides.take(rows, axis=1))

    def cumulative(self, parameters: Floats, labels: Ints) -> Floats:
        below, up_to = self._at_limits.cumulative(parameters, labels)
        return np.array([np.where(self._sides < 0, 0, below), np.where(self._sides > 0, 1, up_to)])

    def tail_probability(self, parameters: Floats, labels: Ints) -> Floats:
        return np.minimum(
            self.gaussian.tail_probability(parameters, labels), super().tail_probability(parameters, labels)
        )

    def _add(self, terms: Terms, first: int, joint: Floats, sums: Floats) -> None:
        rows = first + np.flatnonzero(self._is_censored[first:][: joint.shape[2]])
        patterns = self.gaussian.table.patterns
        censored_rows(
            self.gaussian.table.values,
            patterns,
            self._at_limits.data.values,
            self._sides,
            rows[patterns[rows].argsort(kind="stable")],
            first,
            terms,
            joint,
            sums,
        )
