"""The haplotypes of some loci, fitted without the trait, and how each pair of them enters a regression."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.sparse import csr_array

from lateo.arrays import Floats, Ints
from lateo.em.boundary import settle_boundaries
from lateo.em.fit import Fit
from lateo.em.runner import Runner
from lateo.em.settings import Settings
from lateo.errors import LimitError
from lateo.formats.genotypes.calls import ABSENT, Codes, Genotypes, Locus, distinct_codes
from lateo.kinds.association.schema import LIMITS, AssociationOptions, Inheritance
from lateo.kinds.haplotypes.pairs import TooManyPairs, too_many_pairs, union
from lateo.kinds.haplotypes.solution import Solution, all_starts, cut_down
from lateo.lazy import lazy

# One person's trait is no effect. Homozygotes are guessed less surely, and haplo.score too wants five.
FEWEST_CARRIERS = {"additive": 2, "dominant": 2, "recessive": 5}
ALMOST = 1 - 1e-4
"""EM leaves a count that is exactly at a threshold on either side of it."""
_NONE = -1


@dataclass(frozen=True)
class Phasing:
    genotypes: Genotypes
    """A row for each sample or trio."""
    classes: Ints
    """Each row's merged genotype."""
    solution: Solution
    places: Ints
    """Of the solution's haplotypes in `haplotypes`. It lists one again for each population."""
    haplotypes: Codes
    frequencies: Floats
    """Commonest first."""
    common: int
    """How many have a term of their own. The rest share the next."""
    inheritance: Inheritance
    patterns: Ints
    """(pattern, chromosome): the distinct sets of terms that the solution's pairs have."""
    pattern_of_pair: Ints
    earlier: Sequence[Callable[[], "Phasing"]] = ()
    """Those that fewer starts would have ended with."""

    def names(self, count: int | None = None) -> list[str]:
        return self.genotypes.names(self.haplotypes[:count])

    def coded(self, one: Ints, other: Ints) -> Floats:
        """(pattern, term), for the terms of two chromosomes. A single one counts as two (Clayton 2008)."""
        terms = np.arange(self.common + 1)
        first, second = (
            np.where(a == _NONE, b, a)[:, None] == terms for a, b in ((one, other), (other, one))
        )
        if self.inheritance == "additive":
            return np.asarray(1.0 * first + second)
        return np.asarray(first | second if self.inheritance == "dominant" else first & second, float)

    @lazy
    def chances(self) -> csr_array:
        """(merged genotype, pattern): the posteriors."""
        starts = self.solution.pairs.starts
        shape = len(starts) - 1, len(self.patterns)
        return csr_array((self.solution.posteriors, self.pattern_of_pair, starts), shape)


def phase(
    genotypes: Genotypes, groups: Ints | None, options: AssociationOptions, settings: Settings, runner: Runner
) -> Phasing:
    """`groups` are the rows' populations, which get frequencies of their own."""
    merged, classes = (genotypes if groups is None else _with_groups(genotypes, groups)).merged()
    try:
        *earlier, last = _leaders(all_starts(merged, settings, runner, False), settings)
    except TooManyPairs:
        raise too_many_pairs("set a shorter `window`") from None

    def of(fit: Fit) -> Phasing:
        return _phasing(genotypes, classes, cut_down(settle_boundaries(fit, settings, runner)), options)

    return replace(of(last), earlier=[partial(of, fit) for fit in earlier])


def _leaders(fit: Fit, settings: Settings) -> Iterator[Fit]:
    """With each start that clearly beat the last such one as its best."""
    best = -np.inf
    for restart, ((model, parameters), reached) in enumerate(zip(fit.starts, fit.reached, strict=True)):
        if reached[0] > best + settings.same_optimum:
            best, number = reached[0], np.array([restart])
            yield replace(fit, model=model, parameters=parameters, objective=reached, best_restart=number)


def _phasing(genotypes: Genotypes, classes: Ints, solution: Solution, options: AssociationOptions) -> Phasing:
    haplotypes, frequencies = solution.haplotypes, solution.frequencies
    places = np.arange(len(frequencies))
    if haplotypes.shape[1] > len(genotypes.loci):
        # The last locus is the population.
        haplotypes, places = union(haplotypes[:0, :-1], np.ascontiguousarray(haplotypes[:, :-1]))
        frequencies = np.asarray(np.bincount(places, frequencies), float)
        order = np.argsort(-frequencies.round(7), kind="stable")
        haplotypes, frequencies, places = haplotypes[order], frequencies[order], order.argsort()[places]

    least = max(options.min_frequency, FEWEST_CARRIERS["additive"] / genotypes.chromosomes)
    if (common := int(np.count_nonzero(frequencies >= ALMOST * least))) > LIMITS["haplotype_terms"]:
        message = f"{common:,} haplotypes are this common, and {LIMITS['haplotype_terms']} can have a term."
        raise LimitError(f"min_frequency: {message} Raise it.", "/options/min_frequency")
    terms = np.append(_NONE, np.minimum(places, common))[solution.pairs.members]
    if not genotypes.has_families:
        terms.sort(axis=1)
    digits = (common + 2) ** np.arange(terms.shape[1])
    numbers, of_pair = distinct_codes((terms + 1) @ digits)
    patterns = numbers[:, None] // digits % (common + 2) - 1
    return Phasing(
        genotypes,
        classes,
        solution,
        places,
        haplotypes,
        frequencies,
        common,
        options.inheritance,
        patterns,
        of_pair,
    )


def _with_groups(genotypes: Genotypes, groups: Ints) -> Genotypes:
    """With a last locus at which each is homozygous for its group. Pairs then form only within groups."""
    alleles = np.arange(1, groups.max() + 2, dtype=np.int32)
    pairs = np.column_stack([alleles, alleles, alleles, np.full_like(alleles, ABSENT)]).reshape(-1, 2)
    calls = len(genotypes.call_starts) - 1 + 2 * groups + genotypes.haploid
    return replace(
        genotypes,
        loci=[*genotypes.loci, Locus("population", alleles.astype(str).tolist())],
        calls=np.vstack([genotypes.calls, calls], dtype=np.int32),
        call_starts=np.append(genotypes.call_starts, genotypes.call_starts[-1] + 1 + np.arange(len(pairs))),
        call_pairs=np.vstack([genotypes.call_pairs, pairs]),
        phases=None if genotypes.phases is None else np.pad(genotypes.phases, ((0, 1), (0, 0))),
    )
