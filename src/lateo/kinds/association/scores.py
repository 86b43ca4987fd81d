"""Score tests of the common haplotypes, and what permutations make of them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from lateo.arrays import Floats, Ints
from lateo.lazy import lazy

# Of the largest variance, as in haplo.score. A contrast with less is one that the others imply.
_LEAST_VARIANCE = 1e-5
# Where phase is very doubtful, chance can bring Louis's variance to 0 or below, and any score to infinity.
# With 10% of weakly linked calls missing, a 5% test of counts rejected 9–13% with no floor, 5% with it.
_LEAST_SHARE = 0.8
_TIED = 1e-4  # permutations are summed in single precision


@dataclass(frozen=True)
class Scores:
    haplotypes: Ints
    """Those that can be tested."""
    totals: Floats
    plain: Floats
    """The covariance of the totals, given the genotypes."""
    observed: Floats
    """That with Louis's term for the doubt about phase, whose mean is 0."""
    shuffled: Callable[[Floats], Floats]
    """(haplotype, permutation) totals, from a design's `shuffles`."""

    @staticmethod
    def of(
        totals: Floats, plain: Floats, doubt: Floats, shuffled: Callable[[Floats], Floats], testable: Ints
    ) -> "Scores":
        both = np.ix_(testable, testable)
        return Scores(
            testable,
            totals[testable],
            plain[both],
            (plain + doubt)[both],
            lambda each: shuffled(each)[testable],
        )

    @lazy
    def _whitener(self) -> Floats:
        variances, axes = np.linalg.eigh(self.plain)
        kept = variances > _LEAST_VARIANCE * variances.max(initial=0)
        return np.asarray((axes[:, kept] / np.sqrt(variances[kept])).T)

    @property
    def df(self) -> int:
        return len(self._whitener)

    @lazy
    def statistic(self) -> float:
        """χ², for all haplotypes together."""
        shares, axes = np.linalg.eigh(self._whitener @ self.observed @ self._whitener.T)
        return float(((self._whitener @ self.totals @ axes) ** 2 / shares.clip(_LEAST_SHARE)).sum())

    @property
    def p_value(self) -> float:
        return float(chdtrc(self.df, self.statistic)) if self.df else np.nan

    @lazy
    def z(self) -> Floats:
        """For each haplotype against all others."""
        return self.totals / np.sqrt(
            np.maximum(self.observed.diagonal(), _LEAST_SHARE * self.plain.diagonal())
        )

    def surprises(self, totals: Floats) -> tuple[Floats, Floats]:
        """What permutations rank, for each column of totals: the global −log p, and each haplotype's χ²."""
        p_values = chdtrc(max(self.df, 1), ((self._whitener @ totals) ** 2).sum(axis=0))
        return -np.log(p_values.clip(1e-300)), totals**2 / self.plain.diagonal()[:, None]

    def extremes(self, shuffles: Floats) -> "Extremes":
        together, each = self.surprises(self.shuffled(shuffles))
        return Extremes(together, each.max(axis=0, initial=0))


class Extremes(NamedTuple):
    """By permutation, the largest of `Scores.surprises` in any window (Westfall and Young 1993)."""

    together: Floats
    single: Floats


def adjusted(surprises: Floats, extremes: Floats) -> Floats:
    """p-values that allow for all the tests. Counting the data as a permutation keeps them valid."""
    if not len(extremes):
        return np.full(len(surprises), np.nan)
    below = np.sort(extremes).searchsorted(surprises * (1 - _TIED) - _TIED)
    return np.asarray((len(extremes) + 1 - below) / (len(extremes) + 1))
