"""Poisson and negative binomial emissions."""

from abc import abstractmethod
from typing import Self

import numpy as np
from scipy.special import betaincc, gammaincc

from lateo.arrays import Bools, Floats, Ints
from lateo.families import count_kernels as kernels
from lateo.families.floors import UNVISITED
from lateo.families.univariate import Tabulated, Univariate, deal

# An expected total, or a relative excess over Poisson variance, that no data could tell from zero.
_NEGLIGIBLE = 1e-4


class Counts(Univariate, Tabulated):
    def __init__(self, column: str, values: Floats, components: int) -> None:
        """`values` are whole numbers, and NaN where missing."""
        self.values, self.levels = values, np.unique(values[~np.isnan(values)])
        Univariate.__init__(self, column, components)
        Tabulated.__init__(self, np.searchsorted(self.levels, values), len(self.levels), components)
        self._log_peaks = kernels.log_peaks(self.levels)

    @abstractmethod
    def from_moments(self, means: Floats, variances: Floats) -> Floats:
        """Parameters, from arrays whose last axis is the components."""

    @abstractmethod
    def up_to(self, values: Floats, by_row: Floats) -> Floats:
        """The distribution function, for each column of (name, row) parameters."""

    @abstractmethod
    def draw(self, rng: np.random.Generator, by_row: Floats) -> Ints:
        """A count for each column of (name, row) parameters."""

    def start(self, rng: np.random.Generator, restart: int) -> tuple[Floats, Floats]:
        rows, members = deal(np.sqrt(self.values), self.components, rng, restart)
        return members.sum(axis=1) / members.sum(), self._from_groups(self.values[rows], members)

    @property
    def points(self) -> Floats:
        """Square roots even out the variances of counts."""
        roots = np.sqrt(self.values)
        return np.asarray(np.nan_to_num((roots - np.nanmean(roots)) / (np.nanstd(roots) or 1))[None])

    def from_members(self, members: Floats) -> Floats:
        return self._from_groups(self.levels, self.gather(members, 0, members))

    def cumulative(self, parameters: Floats, labels: Ints) -> Floats:
        by_row = parameters.reshape(-1, self.components)[:, labels]
        below = np.where(self.values == 0, 0, self.up_to(self.values - 1, by_row))
        return np.array([below, self.up_to(self.values, by_row)])[:, None]

    def take(self, rows: Ints) -> Self:
        return type(self)(self.column, self.values[rows], self.components)

    def simulate(self, rng: np.random.Generator, parameters: Floats, labels: Ints) -> Self:
        drawn = self.draw(rng, parameters.reshape(-1, self.components)[:, labels])
        return type(self)(self.column, np.where(np.isnan(self.values), np.nan, drawn), self.components)

    def _from_groups(self, values: Floats, members: Floats) -> Floats:
        # A tenth of a count keeps a group of zeros positive.
        counts = members.sum(axis=-1) + UNVISITED
        means = (members @ values + 0.1) / counts
        return self.from_moments(means, (members * (values - means[..., None]) ** 2).sum(axis=-1) / counts)

    def _means(self, histograms: Floats, parameters: Floats, fixed: Bools) -> Floats:
        counts, old = histograms.sum(axis=2), self.by_name(parameters)[0]
        means = (histograms * self.levels).sum(axis=2) / np.maximum(counts, UNVISITED)
        kept = fixed[: self.components] | (counts < UNVISITED)
        return np.asarray(np.where(kept, old, np.maximum(means, UNVISITED)))

    def _excess(self, histograms: Floats, means: Floats) -> Floats:
        return np.asarray(np.sum(histograms * (self.levels - means[:, :, None]), axis=2))


class Poisson(Counts):
    named = (("rate", "positive"),)

    def log_table(self, parameters: Floats) -> Floats:
        return self._log_peaks + kernels.poisson_below_peaks(self.levels, np.ascontiguousarray(parameters))

    def maximise(self, statistics: Floats, parameters: Floats, fixed: Bools) -> Floats:
        return self._means(statistics, parameters, fixed)

    def score(self, statistics: Floats, parameters: Floats) -> Floats:
        return self._excess(statistics, parameters) / parameters

    def from_moments(self, means: Floats, variances: Floats) -> Floats:
        return means

    def up_to(self, values: Floats, by_row: Floats) -> Floats:
        return np.asarray(gammaincc(values + 1, by_row[0]))

    def draw(self, rng: np.random.Generator, by_row: Floats) -> Ints:
        return np.asarray(rng.poisson(by_row[0]))

    def at_limit(self, parameters: Floats) -> Bools:
        return parameters * self.rows < _NEGLIGIBLE


class NegativeBinomial(Counts):
    """With variance mean + dispersion × mean²."""

    named = ("mean", "positive"), ("dispersion", "positive")

    def log_table(self, parameters: Floats) -> Floats:
        return self._log_peaks + kernels.negative_binomial_below_peaks(self.levels, *self._apart(parameters))

    def maximise(self, statistics: Floats, parameters: Floats, fixed: Bools) -> Floats:
        """The means' maximum does not depend on the dispersions."""
        means, dispersions = self._means(statistics, parameters, fixed), self._apart(parameters)[1]
        kernels.raise_dispersions(self.levels, np.ascontiguousarray(statistics), means, dispersions)
        return np.hstack([means, dispersions])

    def score(self, statistics: Floats, parameters: Floats) -> Floats:
        means, dispersions = self._apart(parameters)
        by_mean = self._excess(statistics, means) / (means * (1 + dispersions * means))
        by_log = kernels.log_slopes(self.levels, np.ascontiguousarray(statistics), means, dispersions)
        return np.hstack([by_mean, by_log / dispersions])

    def from_moments(self, means: Floats, variances: Floats) -> Floats:
        return np.concatenate([means, np.maximum(variances - means, means / 2) / means**2], axis=-1)

    def up_to(self, values: Floats, by_row: Floats) -> Floats:
        means, dispersions = by_row
        return np.asarray(
            betaincc(values + 1, 1 / dispersions, means * dispersions / (1 + means * dispersions))
        )

    def draw(self, rng: np.random.Generator, by_row: Floats) -> Ints:
        means, dispersions = by_row
        return np.asarray(rng.poisson(rng.gamma(1 / dispersions, means * dispersions)))

    def at_limit(self, parameters: Floats) -> Bools:
        means, dispersions = parameters.reshape(2, -1)
        zero = means * self.rows < _NEGLIGIBLE
        return np.concatenate([zero, zero | (means * dispersions < _NEGLIGIBLE)])

    def _apart(self, parameters: Floats) -> Floats:
        """A copy, with the means and the dispersions each contiguous."""
        return self.by_name(parameters).copy()
