"""Counts with extra zeros: each component has its own chance of a zero that is no count (Lambert 1992)."""

from typing import Self

import numpy as np

from lateo.arrays import Bools, Floats, Ints
from lateo.families.compound import Compound
from lateo.families.counts import Counts
from lateo.families.part import Quantity
from lateo.families.proportions import Proportions

_FIRST_SHARE = 0.5  # of a start's zeros, taken to be extra


class ZeroInflated(Compound):
    """After the counts' parameters come each component's chances of an extra zero and of a count."""

    def __init__(self, counts: Counts) -> None:
        self.counts, self._chances = counts, Proportions(counts.components, 2, None)
        super().__init__([counts], self._chances.segments)
        self.places = np.hstack([self.places, np.arange(counts.size, self.size).reshape(-1, 2)])
        self._is_zero = counts.levels == 0

    def prepare(self, parameters: Floats) -> Floats:
        table = self.counts.prepare(parameters[:, : self.counts.size])
        with np.errstate(divide="ignore"):
            extra, counted = np.log(self._split(parameters))
        table[:, :, :-1] = np.logaddexp(table[:, :, :-1] + counted, np.where(self._is_zero, extra, -np.inf))
        return table

    def log_densities(self, terms: Floats, first: int, out: Floats) -> None:
        self.counts.log_densities(terms, first, out)

    def gather(self, terms: Floats, first: int, posteriors: Floats) -> Floats:
        return self.counts.gather(terms, first, posteriors)

    def maximise(self, statistics: Floats, parameters: Floats, fixed: Bools) -> Floats:
        (histograms, totals), size = self._apart(statistics, parameters), self.counts.size
        own = self.counts.maximise(histograms, parameters[:, :size], fixed[:size])
        return np.hstack([own, self._chances.maximise(totals, parameters[:, size:], fixed[size:])])

    def score(self, statistics: Floats, parameters: Floats) -> Floats:
        (histograms, totals), size = self._apart(statistics, parameters), self.counts.size
        own = self.counts.score(histograms, parameters[:, :size])
        return np.hstack([own, self._chances.score(totals, parameters[:, size:])])

    def from_members(self, members: Floats) -> Floats:
        extra = _FIRST_SHARE * members * (self.counts.values == 0)
        chances = (extra.sum(axis=2) + _FIRST_SHARE) / (members.sum(axis=2) + 1)
        own = np.stack([chances, 1 - chances], axis=2).reshape(len(members), -1)
        return np.hstack([self.counts.from_members(members - extra), own])

    def take(self, rows: Ints) -> Self:
        return type(self)(self.counts.take(rows))

    def simulate(self, rng: np.random.Generator, parameters: Floats, labels: Ints) -> Self:
        counts = self.counts.simulate(rng, parameters[: self.counts.size], labels)
        is_counted = rng.random(self.rows) >= parameters[self.places[labels, -2]]
        return type(self)(type(counts)(counts.column, counts.values * is_counted, self.components))

    def quantities(self) -> list[Quantity]:
        places = enumerate(self.places[:, -2].tolist())
        return super().quantities() + [
            Quantity("extra_zeros", place, k, self.counts.column) for k, place in places
        ]

    def cumulative(self, parameters: Floats, labels: Ints) -> Floats:
        extra = parameters[self.places[labels, -2]]
        bounds = extra + (1 - extra) * self.counts.cumulative(parameters[: self.counts.size], labels)
        bounds[0, 0, self.counts.values == 0] = 0
        return np.asarray(bounds)

    def _split(self, parameters: Floats) -> Floats:
        """([extra, counted], vector, component, 1)"""
        return np.moveaxis(parameters[:, self.places[:, -2:, None]], 2, 0)

    def _apart(self, histograms: Floats, parameters: Floats) -> tuple[Floats, Floats]:
        """The histograms without their extra zeros, and each component's numbers of those and of counts."""
        logs = self.prepare(parameters)[:, :, :1]
        with np.errstate(all="ignore"):
            extra = histograms * self._is_zero * np.fmin(self._split(parameters)[0] * np.exp(-logs), 1)
        counted = histograms - extra
        return counted, np.stack([extra.sum(axis=2), counted.sum(axis=2)], axis=2)
