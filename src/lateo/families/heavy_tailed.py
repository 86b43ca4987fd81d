"""Student's t in any number of columns (Peel and McLachlan 2000), with one number of degrees of freedom.

A row is Gaussian with its precision multiplied by a hidden gamma variable u. Dividing the scatter by the
sum of u, as the Gaussian's M-step then does, is the quicker EM of Kent, Tyler and Vardi (1994).
"""

from dataclasses import replace
from typing import Self, TypeAlias

import numpy as np
from scipy.special import digamma, fdtrc, gammaln, stdtr

from lateo.arrays import Bools, Floats, Ints
from lateo.em.segments import Segment
from lateo.families import gaussian_kernels as kernels
from lateo.families.compound import Compound, bundle
from lateo.families.floors import UNVISITED
from lateo.families.gaussian import Gaussian
from lateo.families.part import Quantity
from lateo.families.student import LEAST_FREEDOM, MOST_FREEDOM, solve_freedom, starting_freedom

Terms: TypeAlias = tuple[kernels.Terms, Floats]
"""The Gaussian's, and the degrees of freedom as (vector, 1, 1)."""


class HeavyTailed(Compound):
    def __init__(self, gaussian: Gaussian) -> None:
        super().__init__([gaussian], [Segment("positive", 1)])
        self.gaussian = gaussian
        self.seconds_per_row = 2 * gaussian.seconds_per_row + 1e-8 * self.components

    def prepare(self, parameters: Floats) -> Terms:
        return self.gaussian.prepare(parameters[:, :-1]), parameters[:, -1:, None]

    def log_densities(self, terms: Terms, first: int, out: Floats) -> None:
        peaks, halves = self.gaussian.distances(terms[0], first, out), terms[1] / 2
        cells, every = self._cells(first, out), np.arange(self.gaussian.data.dimensions + 1) / 2
        constants = gammaln(halves + every) - gammaln(halves) - every * np.log(halves)
        out /= terms[1]
        with np.errstate(invalid="ignore"):
            np.log1p(out, out=out)
        out *= -(halves + cells / 2)
        out += peaks + constants[:, :, cells]

    def gather(self, terms: Terms, first: int, posteriors: Floats) -> Floats:
        """The Gaussian's statistics with each row weighted by u, then the counts and the sums of ln u."""
        self.gaussian.distances(terms[0], first, rates := np.empty_like(posteriors))
        freedom, cells = terms[1], self._cells(first, posteriors)
        if not cells.all():
            posteriors = posteriors * (cells > 0)
        rates += freedom
        sums = self.gaussian.gather(terms[0], first, posteriors, (freedom + cells) / rates)
        shifts = digamma((freedom + np.arange(self.gaussian.data.dimensions + 1)) / 2) + np.log(2)
        with np.errstate(invalid="ignore"):
            logs = np.subtract(shifts[:, :, cells], np.log(rates, out=rates), out=rates)
        return bundle(sums, posteriors.sum(axis=2), np.vecdot(posteriors, logs))

    def maximise(self, statistics: Floats, parameters: Floats, fixed: Bools) -> Floats:
        sums, counts, logs = statistics
        scaled, total = sums[:, :, kernels.COUNT, 0], counts.sum(axis=1, keepdims=True)
        # The scale of u passes into each component's volume, or into the one that they share.
        is_shared = self.gaussian.covariance.structure.mclust[0] == "E"
        with np.errstate(all="ignore"):
            means = scaled.sum(axis=1, keepdims=True) / total if is_shared else scaled / counts
            excess = np.where(counts > UNVISITED, counts * np.log(means) - logs, 0).sum(axis=1, keepdims=True)
            freedom = solve_freedom(excess / total)
        return np.hstack([self.gaussian.maximise(sums, parameters[:, :-1], fixed[:-1]), freedom])

    def score(self, statistics: Floats, parameters: Floats) -> Floats:
        (sums, counts, logs), own, halves = statistics, parameters[:, :-1], parameters[:, -1:] / 2
        scaled, covariance = sums[:, :, kernels.COUNT, 0], self.gaussian.covariance
        # The determinant counts once for a row, whatever its u.
        by_entry = (scaled - counts)[:, :, None, None] / 2 * covariance.factorise(own).precisions
        by_freedom = (counts * (np.log(halves) + 1 - digamma(halves)) + logs - scaled).sum(axis=1) / 2
        return np.column_stack(
            [self.gaussian.score(sums, own) + covariance.gradient(by_entry, own), by_freedom]
        )

    def from_members(self, members: Floats) -> Floats:
        """The kurtosis is Mardia's (1970)."""
        gaussian, own = self.gaussian, self.gaussian.from_members(members)
        gaussian.distances(gaussian.prepare(own), 0, squares := np.empty(members.shape))
        expected = members.sum(axis=1) @ (gaussian.cells * (gaussian.cells + 2))
        freedom = starting_freedom((members * squares**2).sum(axis=(1, 2)) / expected)[:, None]
        own[:, np.unique(gaussian.covariance.entries)] *= 1 - 2 / freedom
        return np.hstack([own, freedom])

    def take(self, rows: Ints) -> Self:
        return type(self)(self.gaussian.take(rows))

    def simulate(self, rng: np.random.Generator, parameters: Floats, labels: Ints) -> Self:
        gaussian, own, freedom = self.gaussian, parameters[:-1], parameters[-1]
        values = gaussian.noise(rng, own, labels) / np.sqrt(rng.chisquare(freedom, self.rows) / freedom)
        values += gaussian.means(own, labels)
        return type(self)(gaussian.on(replace(gaussian.data, values=values)))

    def at_limit(self, parameters: Floats) -> Bools:
        return np.append(super().at_limit(parameters)[:-1], parameters[-1] in (LEAST_FREEDOM, MOST_FREEDOM))

    def quantities(self) -> list[Quantity]:
        """A t's covariance is its scale matrix times ν / (ν − 2)."""
        return [
            *(
                each._replace(parameter=each.parameter.replace("covariance", "scale_matrix"))
                for each in super().quantities()
            ),
            *(Quantity("degrees_of_freedom", self.size - 1, k) for k in range(self.components)),
        ]

    def cumulative(self, parameters: Floats, labels: Ints) -> Floats:
        return np.array([stdtr(parameters[-1], self.gaussian.standardised(parameters[:-1], labels))] * 2)

    def tail_probability(self, parameters: Floats, labels: Ints) -> Floats:
        cells, squares = (
            np.maximum(self.gaussian.cells, 1),
            self.gaussian.labelled_distances(parameters[:-1], labels),
        )
        return np.asarray(fdtrc(cells, parameters[-1], squares / cells))

    def _cells(self, first: int, by_row: Floats) -> Ints:
        """How many each of these rows has a value in; one number, if none is missing."""
        data = self.gaussian.data
        return (
            self.gaussian.cells[first : first + by_row.shape[2]]
            if len(data.patterns)
            else np.array([data.dimensions])
        )
