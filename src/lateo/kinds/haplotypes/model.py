"""Haplotype frequencies under Hardy–Weinberg proportions (Excoffier and Slatkin 1995)."""

from functools import cached_property
from typing import Any

import numpy as np

from lateo.arrays import Floats, Ints
from lateo.em.model import VectorModel
from lateo.em.segments import Segment
from lateo.formats.genotypes.calls import Codes, Genotypes
from lateo.kinds.haplotypes.kernels import count_haplotypes, passes, shares_of
from lateo.kinds.haplotypes.pairs import Pairs, pairs_among
from lateo.kinds.haplotypes.search_kernels import anneal

SECONDS_PER_TERM = 4e-9
VANISHING = 1e-6
"""In copies of a haplotype. Dropping one this rare costs less log-likelihood than that."""
# Inverse temperatures: a free draw, and then ever closer to each genotype's likeliest pair
_COOLING = np.repeat([1, 2, 3, 4, 8], [1, 4, 4, 2, 1])
_PAIRS_WORTH_KEEPING = 50_000  # about a megabyte for each start
# With more, many passes in one call would keep a cancelled job waiting.
_MOST_PAIRS_UNWATCHED = 500_000


class Counting(VectorModel[Floats]):
    """Gene counting over listed pairs. Each data set is a run of classes; `sizes` says how long."""

    def __init__(self, pairs: Pairs, weights: Floats, size: int, sizes: Ints | None = None) -> None:
        self.pairs, self.weights = pairs, weights
        self.firsts = np.array([0, len(weights)]) if sizes is None else np.append(0, sizes.cumsum())
        self.datasets = len(self.firsts) - 1
        self.segments = [Segment("simplex", size)]
        self.observations = float(np.add.reduceat(weights, self.firsts[:-1]).max())
        self.terms = (len(pairs) + 3 * len(weights)) / self.datasets + size
        """A step's work, in pairs."""
        self.seconds_per_step = SECONDS_PER_TERM * self.terms
        if len(pairs) > _MOST_PAIRS_UNWATCHED:
            self.compiled_passes = None  # type: ignore[assignment]

    def start(self, rng: np.random.Generator, restart: int) -> Floats:
        # Annealing moves equal genotypes together. Where there are many, that could always miss an optimum.
        if restart % 3 == 2 and self.observations > 2 * len(self.weights):
            shares = rng.exponential(size=self.size)
        else:
            uniforms = rng.random((1 + len(_COOLING), len(self.weights)))
            counts = anneal(*self.pairs.arrays, self.weights, self.size, _COOLING, uniforms)
            shares = counts + self.weights.min() * rng.uniform(0.1, 0.3, self.size)
        return np.asarray(shares / shares.sum())

    def expect(self, parameters: Floats, datasets: Ints) -> tuple[Floats, Floats]:
        frequencies = np.ascontiguousarray(parameters)
        return count_haplotypes(*self.pairs.arrays, self.weights, self.firsts, frequencies, datasets)

    def maximise(self, statistics: Floats, parameters: Floats) -> Floats:
        return shares_of(statistics)

    def compiled_passes(self, count: int, progress: Any) -> tuple[Ints, Floats]:
        return passes((*self.pairs.arrays, self.weights, self.firsts), count, progress)

    def score(self, statistics: Floats, parameters: Floats) -> Floats:
        return statistics / np.where(parameters > 0, parameters, np.nan)

    def resample(self, rng: np.random.Generator, parameters: Floats) -> "Counting":
        draws = max(1, round(total := self.weights.sum()))
        return self.with_weights(rng.multinomial(draws, self.weights / total) * (total / draws))

    def with_weights(self, weights: Floats) -> "Counting":
        return Counting(self.pairs, weights, self.size)

    def reopened(self, parameters: Floats) -> Floats:
        return self.normalised(np.maximum(parameters, 0.01 / self.observations))


class Haplotypes(Counting):
    """With every pair of some (haplotype, locus) alleles, so that the log-likelihood is exact."""

    def __init__(self, genotypes: Genotypes, haplotypes: Codes, pairs: Pairs | None = None) -> None:
        self.genotypes, self.haplotypes = genotypes, haplotypes
        super().__init__(self.pairs if pairs is None else pairs, genotypes.weights, len(haplotypes))

    @cached_property
    def pairs(self) -> Pairs:  # type: ignore[override]
        return pairs_among(self.genotypes, self.haplotypes)

    def forget_pairs(self) -> None:
        """Every start's last model is kept, but only the best one's pairs are needed again."""
        if len(self.pairs) > _PAIRS_WORTH_KEEPING:
            del self.pairs
