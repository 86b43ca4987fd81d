"""Student's t emissions, by the scale mixture of Lange, Little and Taylor (1989, JASA 84:881)."""

from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import digamma, stdtr

from lateo.arrays import Bools, Floats, Ints
from lateo.families import univariate_kernels as kernels
from lateo.families.floors import FEWEST_ROWS, UNVISITED
from lateo.families.gamma import solve_shape
from lateo.families.univariate import Univariate, deal
from lateo.formats.measurements import Measurements

# From Cauchy's distribution to one that no data tell from a Gaussian; starts lie between, on a log scale.
LEAST_FREEDOM, FIRST_FREEDOM, MOST_FREEDOM = 1.0, 6.0, 100.0
# A component this much narrower than the data is sound only if so many distinct values bear it.
_THIN, _SUPPORT = 1e-2, 10
_COLLAPSED = 1e-12  # a scale that is lost in the rounding of the data
# For starts, in units of the data's spread: where far values are drawn in to, and the narrowest component.
_FARTHEST, _NARROWEST = 6, 1e-3


class Student(Univariate):
    named = ("mean", "real"), ("scale", "positive"), ("degrees_of_freedom", "positive")

    def __init__(self, data: Measurements, components: int) -> None:
        """`data` is one column, scaled by a measure of spread that outliers do not set."""
        super().__init__(data.names[0], components)
        self.data, self.rows = data, data.rows
        self.seconds_per_row = 5e-9 * components

    @property
    def values(self) -> Floats:
        return self.data.values.reshape(-1)

    def prepare(self, parameters: Floats) -> Floats:
        return np.ascontiguousarray(parameters).reshape(len(parameters), 3, -1)

    def log_densities(self, terms: Floats, first: int, out: Floats) -> None:
        kernels.student_log_densities(self.values[first:], terms, out)

    def gather(self, terms: Floats, first: int, posteriors: Floats) -> Floats:
        sums = kernels.student_gather(self.values[first:], terms, posteriors)
        # From here on the last sum is that of E[ln u].
        freedom = terms[:, 2]
        shift = digamma((freedom + 1) / 2) - np.log(freedom / 2)
        sums[:, kernels.LOG] = sums[:, kernels.COUNT] * shift - sums[:, kernels.LOG]
        return sums

    def maximise(self, statistics: Floats, parameters: Floats, fixed: Bools) -> Floats:
        count, weight, value, _, _, logs = statistics.swapaxes(0, 1)
        with np.errstate(all="ignore"):
            location = np.where(fixed[: self.components], self.by_name(parameters)[0], value / weight)
            scale = np.sqrt(_scatter(statistics, location) / count)
            freedom = solve_freedom((weight - logs) / count - 1)
        updated = np.hstack([location, np.where(scale > _COLLAPSED, scale, np.nan), freedom])
        return np.where(np.tile(count < UNVISITED, 3), parameters, updated)

    def score(self, statistics: Floats, parameters: Floats) -> Floats:
        count, weight, value, _, _, logs = statistics.swapaxes(0, 1)
        location, scale, freedom = self.by_name(parameters)
        return np.hstack(
            [
                (value - weight * location) / scale**2,
                (_scatter(statistics, location) / scale**2 - count) / scale,
                (count * (np.log(freedom / 2) + 1 - digamma(freedom / 2)) + logs - weight) / 2,
            ]
        )

    def start(self, rng: np.random.Generator, restart: int) -> tuple[Floats, Floats]:
        # Far values are drawn in, or each would be given a component of its own.
        values = self.values if restart % 3 == 2 else self.values.clip(-_FARTHEST, _FARTHEST)
        rows, members = deal(values, self.components, rng, restart)
        return members.sum(axis=1) / members.sum(), _from_groups(values[rows], members)

    @property
    def points(self) -> Floats:
        """The SD of a Gaussian is 1.5 times the spread that these values are scaled by."""
        return np.asarray(np.nan_to_num(self.data.values.clip(-_FARTHEST, _FARTHEST)) / 1.5)

    def from_members(self, members: Floats) -> Floats:
        values, members = np.nan_to_num(self.values), members * (self.values == self.values)
        shares = members / members.sum(axis=2, keepdims=True)
        locations = shares @ values
        squares = (values - locations[..., None]) ** 2
        variances = np.maximum(np.vecdot(shares, squares), _NARROWEST**2)
        freedom = starting_freedom(np.vecdot(shares, (squares / variances[..., None]) ** 2) / 3)
        return np.hstack([locations, np.sqrt(variances * (1 - 2 / freedom)), freedom])

    def take(self, rows: Ints) -> Self:
        return type(self)(self.data.take(rows), self.components)

    def simulate(self, rng: np.random.Generator, parameters: Floats, labels: Ints) -> Self:
        location, scale, freedom = parameters.reshape(3, -1)[:, labels]
        drawn = location + scale * rng.standard_t(freedom)
        values = np.where(np.isnan(self.data.values), np.nan, drawn)
        return type(self)(replace(self.data, values=values), self.components)

    def cumulative(self, parameters: Floats, labels: Ints) -> Floats:
        location, scale, freedom = parameters.reshape(3, -1)[:, labels]
        return np.array([stdtr(freedom, (self.data.values - location) / scale)] * 2)

    def can_collapse(self, fixed: Bools) -> bool:
        return not fixed[self.places[:, 1]].all()

    def collapsed(self, parameters: Floats, counts: Floats) -> Bools:
        locations, scales, _ = self.by_name(parameters)
        marks = np.asarray((counts < FEWEST_ROWS).any(axis=1) & (self.components > 1))
        for vector, k in zip(*np.nonzero(scales < _THIN), strict=True):
            inside = self.values[np.abs(self.values - locations[vector, k]) < 3 * scales[vector, k]]
            marks[vector] |= len(np.unique(inside)) < _SUPPORT
        return marks

    def at_limit(self, parameters: Floats) -> Bools:
        return np.isin(parameters, (LEAST_FREEDOM, MOST_FREEDOM)) & (
            np.arange(self.size) >= 2 * self.components
        )

    def log_jacobian(self, row_weights: Floats | None = None) -> float:
        return self.data.log_jacobian(row_weights)

    @cached_property
    def units(self) -> tuple[Floats, Floats]:
        centre, scale = self.data.centre[0], self.data.scale[0]
        offset, factor = np.repeat([[centre, 0, 0], [scale, scale, 1]], self.components, axis=1)
        return offset, factor


def _from_groups(values: Floats, members: Floats) -> Floats:
    counts = members.sum(axis=-1)
    locations = members @ values / counts
    scales = (members * np.abs(values - locations[..., None])).sum(axis=-1) / counts
    freedom = np.full(counts.shape, FIRST_FREEDOM)
    return np.concatenate([locations, np.maximum(scales, _NARROWEST), freedom], axis=-1)


def _scatter(statistics: Floats, location: Floats) -> Floats:
    """The weighted sum of squares about `location`."""
    _, weight, value, residual, square, _ = statistics.swapaxes(0, 1)
    scatter: Floats = square - residual**2 / weight + weight * (value / weight - location) ** 2
    return scatter


def starting_freedom(kurtosis: Floats) -> Floats:
    """From the rows' kurtosis over a Gaussian's, which is (ν − 2) / (ν − 4), if they have tails to speak of.

    EM moves large degrees of freedom so slowly that a climb from the usual start would be given up.
    """
    with np.errstate(divide="ignore"):
        freedom = 4 + 2 / (kurtosis - 1)
    return np.where((freedom > FIRST_FREEDOM) & (freedom < MOST_FREEDOM), freedom, FIRST_FREEDOM)


def solve_freedom(excess: Floats) -> Floats:
    """The ν in range at which ln(ν/2) − ψ(ν/2) = `excess`."""
    return np.clip(2 * solve_shape(excess), LEAST_FREEDOM, MOST_FREEDOM)
