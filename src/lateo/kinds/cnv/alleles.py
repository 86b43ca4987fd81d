"""B-allele fractions. Which allele is B is arbitrary, so each is folded to at most a half.

A SNP is held as a cell: a narrow range of fractions or, if its reads are known, their two counts. The cells'
chances are those of a normal fraction or a beta-binomial count, mixed with homozygous SNPs and outliers.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.sparse import csr_array
from scipy.special import gammaln, ndtr

from lateo.arrays import Bools, Floats, Ints
from lateo.kinds.cnv.bins import EVEN
from lateo.kinds.cnv.waves import running_sums

SPREADS = 0.004, 0.2
"""The range of a fraction's standard deviation, beyond that of sampling its reads."""
SHARES = np.linspace(0, 0.5, 201)
"""The minor allele's shares at which a piece's likelihood is tabulated."""
_CELL = 0.005  # well under any array's noise
_MOST_READS = 150  # deeper counts are scaled to this; the spread, not sampling, then limits them
_OUTLIERS = 0.01  # of SNPs, as of bins
_MISREAD = 0.003  # the share of a homozygous SNP's reads that show the other allele
_OFFSET_SD = 0.01  # as for ratios; reads favour the reference allele by about so much
_HOMOZYGOUS_BELOW = 0.15  # five of an array's SDs from 0, and further from a half
# A file has homozygous SNPs if three quarters of its runs of 40 have a fifth. Arrays have some 70%.
_RUN, _MOST_RUNS, _LEAST_HOMOZYGOUS = 40, 0.75, 0.2
_LEAST_MINGLED = 0.05  # and if one follows this share of the even SNPs
_FEWEST_HETEROZYGOUS = 20  # with fewer, their spread cannot be estimated


@dataclass(frozen=True)
class Alleles:
    bin: Ints
    """By SNP, ascending: its place among the observed bins."""
    cell: Ints
    fractions: Floats
    """By cell."""
    depths: Ints
    """By cell, ascending; 0 if reads are not known."""
    homozygous: float = 0.0
    """The share of such SNPs."""
    homozygous_spread: float = SPREADS[0]

    @classmethod
    def of(cls, bins: Ints, fraction: Floats, depth: Ints | None) -> Self | None:
        """None if too few SNPs could be heterozygous."""
        folded = np.minimum(fraction, 1 - fraction)
        is_extreme = folded < _HOMOZYGOUS_BELOW
        if np.count_nonzero(~is_extreme) < _FEWEST_HETEROZYGOUS:
            return None
        if depth is None:
            fractions = np.arange(0, 0.5 + _CELL / 2, _CELL)
            alleles = cls(
                bins, np.rint(folded / _CELL).astype(np.int64), fractions, np.zeros(len(fractions), int)
            )
        else:
            distinct, group = np.unique(depth := np.minimum(depth, _MOST_READS), return_inverse=True)
            sizes = distinct // 2 + 1
            cell = (sizes.cumsum() - sizes)[group] + np.minimum(
                np.rint(folded * depth).astype(int), depth // 2
            )
            fractions = np.concatenate([np.arange(reads // 2 + 1) / reads for reads in distinct])
            alleles = cls(bins, cell, fractions, np.repeat(distinct, sizes))
        run = np.arange(len(bins)) // _RUN
        around = (np.bincount(run, is_extreme) / np.bincount(run))[run]
        # A lost allele gives extreme fractions too, so they are counted about the most even ones.
        is_even = folded >= min(EVEN, folded.max())
        is_mingled = is_extreme[1:] @ is_even[:-1].astype(int) > _LEAST_MINGLED * is_even.sum()
        if not is_mingled or np.quantile(around[is_even], 1 - _MOST_RUNS) < _LEAST_HOMOZYGOUS:
            return alleles
        # Runs with many extreme fractions may have lost an allele, which would widen the homozygous ones.
        usual = around <= (share := float(np.median(around[is_even])))
        spread = np.sqrt(2 * np.mean(folded[is_extreme & usual] ** 2)) if depth is None else 0
        return replace(alleles, homozygous=share, homozygous_spread=max(float(spread), SPREADS[0]))

    def log_chances(self, shares: Floats, spread: float) -> Floats:
        """(minor allele's share, cell). A share of NaN says that any is as likely."""
        chances = self._heterozygous(np.nan_to_num(shares), spread)
        chances[np.isnan(shares)] = self._flat
        mixed = (1 - self.homozygous) * chances + self.homozygous * self._homozygous
        return np.log((1 - _OUTLIERS) * mixed + _OUTLIERS * self._flat)

    def likelihoods(self, edges: Ints, spread: float) -> Floats:
        """(piece, share), each relative to the piece's largest."""
        logs = self._counts(edges) @ self.log_chances(SHARES, spread).T
        blur = sum(
            np.exp(-(((SHARES[:, None] - each) / _OFFSET_SD) ** 2) / 2) for each in (SHARES, 1 - SHARES)
        )
        blurred = np.exp(logs - logs.max(axis=1, keepdims=True)) @ (blur / np.sum(blur, axis=0))
        return np.asarray(blurred / blurred.max(axis=1, keepdims=True))

    def odds_of(self, share: float, edges: Ints, spread: float) -> Floats:
        """By piece: how much better this share explains its SNPs than an unknown one does."""
        likelihoods = self.likelihoods(edges, spread)
        return np.asarray(likelihoods[:, np.abs(SHARES - share).argmin()] / likelihoods.mean(axis=1))

    def likeliest_shares(self, edges: Ints, spread: float) -> Floats:
        """By piece; NaN for one without SNPs."""
        has_snps = np.diff(self.bin.searchsorted(edges)) > 0
        return np.where(has_snps, SHARES[self.likelihoods(edges, spread).argmax(axis=1)], np.nan)

    def by_bin(self, bins: int) -> Floats:
        """The mean folded fraction of each bin's heterozygous SNPs, or NaN."""
        count, total = self._sums_by_bin(bins)
        return np.asarray(total / np.where(count > 0, count, np.nan))

    def spread_within(self, edges: Ints) -> float:
        """The likeliest, if each piece has a share of its own."""
        counts = self._counts(edges)

        def misfit(log_spread: float) -> float:
            return -float((counts @ self.log_chances(SHARES[::2], np.exp(log_spread)).T).max(axis=1).sum())

        return float(
            np.exp(
                minimize_scalar(
                    misfit, bounds=(math.log(SPREADS[0]), math.log(SPREADS[1])), options={"xatol": 0.01}
                ).x
            )
        )

    def imbalance(self, bins: int) -> Floats:
        """Running sums of the heterozygous SNPs' folded fractions, by bin, in units of their precision."""
        (count, total), steps = (
            self._sums_by_bin(bins),
            np.diff(self.fractions[self.cell[self._is_heterozygous]]),
        )
        # A difference's median square is 0.91 variances. Folding hides 2/π of an even piece's variance.
        variance = np.median(steps**2) / 0.91 / (1 - 2 / np.pi) if len(steps) else 1
        return running_sums(total / np.maximum(count, 1), count / max(float(variance), _CELL**2))

    def take(self, bins: Ints) -> Self:
        """With only the SNPs of these bins, which become 0, 1, 2…"""
        place = bins.searchsorted(self.bin)
        kept = np.append(bins, -1)[place] == self.bin
        return replace(self, bin=place[kept], cell=self.cell[kept])

    def simulate(self, rng: np.random.Generator, log_chances: Floats, states: Ints) -> Self:
        """New cells for the same SNPs at the same depths, given each bin's state."""
        distinct, group = np.unique(self.depths, return_inverse=True)
        # The chances add up to 1 for each state and depth, so one running sum serves them all.
        drawn = states[self.bin] * len(distinct) + group[self.cell] + rng.random(len(self.bin))
        return replace(self, cell=np.exp(log_chances).cumsum().searchsorted(drawn) % len(self.depths))

    def _sums_by_bin(self, bins: int) -> list[Floats]:
        kept = self._is_heterozygous
        return [
            np.bincount(self.bin[kept], each, bins).astype(float)
            for each in (None, self.fractions[self.cell[kept]])
        ]

    @property
    def _is_heterozygous(self) -> Bools:
        return np.asarray(self.fractions >= _HOMOZYGOUS_BELOW * bool(self.homozygous))[self.cell]

    def _counts(self, edges: Ints) -> csr_array:
        """(piece, cell)"""
        piece = edges.searchsorted(self.bin, "right") - 1
        return csr_array((np.ones(len(piece)), (piece, self.cell)), (len(edges) - 1, len(self.depths)))

    def _heterozygous(self, shares: Floats, spread: float) -> Floats:
        shares = shares[:, None]
        if not self.depths[0]:
            # What would lie below 0 is reported as 0.
            tops = np.minimum(self.fractions + _CELL / 2, 0.5)
            below = ndtr((tops - shares) / spread) + ndtr((tops - 1 + shares) / spread)
            return np.asarray(np.diff(below, prepend=0))
        shares, concentration = _MISREAD + (1 - 2 * _MISREAD) * shares, 1 / (2 * spread) ** 2
        minor = np.rint(self.fractions * self.depths).astype(int)
        major, steps = self.depths - minor, np.arange(self.depths[-1])
        own, other, both = (
            np.pad(np.log(concentration * each + steps).cumsum(axis=1), ((0, 0), (1, 0)))
            for each in (shares, 1 - shares, np.ones((1, 1)))
        )
        common = gammaln(self.depths + 1) - gammaln(minor + 1) - gammaln(major + 1) - both[:, self.depths]
        either = np.exp(common + own[:, minor] + other[:, major]) + np.exp(
            common + own[:, major] + other[:, minor]
        )
        return np.asarray(either / np.where(minor == major, 2, 1))

    @cached_property
    def _homozygous(self) -> Floats:
        return self._heterozygous(np.zeros(1), self.homozygous_spread)

    @cached_property
    def _flat(self) -> Floats:
        return np.asarray(1 / np.bincount(self.depths)[self.depths])
