"""Genotypes whose alleles are known only to lie in sets, as in a registry's HLA typings.

A *pattern* has a set of alleles at each locus, and its frequency is the total of the haplotypes that fit it.
A genotype is a few pairs of patterns, where its pairs of haplotypes could be millions.
"""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from lateo.arrays import Bools, Floats, Ints
from lateo.formats.genotypes.calls import UNTYPED, Codes, Genotypes
from lateo.kinds.haplotypes import pattern_kernels as kernels
from lateo.kinds.haplotypes.pairs import Pairs, ragged_take, too_many_pairs, union
from lateo.kinds.haplotypes.schema import LIMITS

_MOST_ALLELES_OF_A_SNP = 4
# Listing pairs finds slightly better optima, and is quick while gaps and lists multiply them to no more than
# this. Lists have a lower bound, since every allele in them would be made a haplotype.
_FEW_PAIRS, _FEW_FROM_LISTS, _PAIRS_A_ROW, _MOST_COUNTED_A_ROW = 100_000, 1000, 2, 10_000
_PATTERN_PAIRS_A_PAIR = 4  # they are held once, and not at each of several stages
# Pairs of haplotypes are spelt out down to the first of these posteriors that leaves few enough.
_FLOORS = 1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 1e-1, 1.0


def has_many_alleles(genotypes: Genotypes) -> bool:
    """Whether these are haplotypes of several loci, not all of them SNPs."""
    sizes = [len(locus.alleles) for locus in genotypes.loci]
    return len(sizes) > 1 and max(sizes) > _MOST_ALLELES_OF_A_SNP


def suits_patterns(genotypes: Genotypes) -> bool:
    if not has_many_alleles(genotypes):
        return False
    if genotypes.has_families or genotypes.phases is not None or genotypes.haploid.any():
        return False
    by_call, rows = np.log((np.diff(genotypes.call_starts) / 2).clip(1)), len(genotypes.weights)
    lists = sum(by_call[calls] for calls in genotypes.calls)
    gaps = 2 * np.log([len(locus.alleles) for locus in genotypes.loci]) @ (genotypes.calls == UNTYPED)
    from_lists, in_all = (
        np.exp(np.minimum(each, np.log(_MOST_COUNTED_A_ROW))).sum() for each in (lists, lists + gaps)
    )
    return bool(max(from_lists - _FEW_FROM_LISTS, in_all - _FEW_PAIRS) > _PAIRS_A_ROW * rows)


@dataclass(frozen=True)
class AlleleSets:
    """One locus's calls as ordered pairs of sets, which within a call are the same or disjoint."""

    calls: Ints
    """By row."""
    starts: Ints
    pairs: Codes
    holds: Bools
    """(set, allele). The first sets are each allele alone."""

    @staticmethod
    def of(genotypes: Genotypes, locus: int) -> "AlleleSets":
        width = len(genotypes.loci[locus].alleles) + 1
        numbers: dict[tuple[int, ...], int] = {(allele,): allele for allele in range(width)}
        used, calls = np.unique(genotypes.calls[locus], return_inverse=True)
        options = []
        for call in used.tolist():
            ordered = genotypes.call_pairs[
                genotypes.call_starts[call] : genotypes.call_starts[call + 1]
            ].tolist()
            if call == UNTYPED:
                ordered = [[numbers.setdefault(tuple(range(1, width)), len(numbers))] * 2]
            elif len(ordered) > 2:
                ordered = _in_sets(ordered, numbers)
            options.append(ordered)
        holds = np.zeros((len(numbers), width), np.bool_)
        for alleles, number in numbers.items():
            holds[number, alleles] = True
        pairs = np.array([pair for listed in options for pair in listed], np.int32)
        return AlleleSets(calls, np.cumsum([0, *map(len, options)]), pairs, holds)


def _in_sets(ordered: list[list[int]], numbers: dict[tuple[int, ...], int]) -> list[list[int]]:
    """Alleles that a call pairs with the same others make a set."""
    partners, alike = defaultdict(set), defaultdict(list)
    for one, other in ordered:
        partners[one].add(other)
    for allele in sorted(partners):
        alike[frozenset(partners[allele])].append(allele)
    sets = [(numbers.setdefault(tuple(own), len(numbers)), own[0], others) for others, own in alike.items()]
    return [[one, other] for one, _, others in sets for other, first, _ in sets if first in others]


@dataclass(frozen=True)
class Patterns:
    """Each row's pairs of patterns at the loci so far, and each pattern's haplotypes."""

    pairs: Pairs
    starts: Ints
    members: Codes
    haplotypes: int

    @staticmethod
    def root(rows: int) -> "Patterns":
        pairs = Pairs(0, np.arange(rows + 1), np.ones((rows, 2), np.int32), np.ones(rows))
        return Patterns(pairs, np.arange(2), np.zeros(1, np.int32), 1)

    @cached_property
    def matrix(self) -> csr_array:
        """(pattern, haplotype)"""
        shape = len(self.starts) - 1, self.haplotypes
        return csr_array((np.ones(len(self.members)), self.members, self.starts), shape)

    @cached_property
    def _owners(self) -> Ints:
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))

    def branched(self, sets: AlleleSets) -> tuple[Pairs, Codes, Ints]:
        """The pairs with one more locus, their (parent, set) patterns, and the pair that each came from."""
        calls = sets.calls[self.pairs.owners]
        if np.diff(sets.starts)[calls].sum() > _PATTERN_PAIRS_A_PAIR * LIMITS["pairs"]:
            raise too_many_pairs(None)
        starts, options = ragged_take(sets.starts, calls)
        origins = np.repeat(np.arange(len(calls)), np.diff(starts))
        parents, own = self.pairs.members[origins], sets.pairs[options]
        is_twin = parents[:, 0] == parents[:, 1]
        kept = np.flatnonzero(~is_twin | (own[:, 0] <= own[:, 1]))
        origins, parents, own = origins[kept], parents[kept], own[kept]
        ways = self.pairs.ways[origins] * (1 + (is_twin[kept] & (own[:, 0] != own[:, 1])))
        sides = np.column_stack([parents.ravel() - 1, own.ravel()])
        patterns, numbers = union(sides[:0], sides)
        members = (numbers + 1).astype(np.int32).reshape(-1, 2)
        return (
            Pairs(self.pairs.depth + 1, origins.searchsorted(self.pairs.starts), members, ways),
            patterns,
            origins,
        )

    def filled(self, pairs: Pairs, patterns: Codes, sets: AlleleSets, children: Codes) -> "Patterns":
        """`children` are the new (parent, allele) haplotypes, sorted."""
        firsts = children[:, 0].searchsorted(np.arange(self.haplotypes + 1))
        alleles = np.ascontiguousarray(children[:, 1])
        return Patterns(
            pairs,
            *kernels.join(self.starts, self.members, patterns, sets.holds, firsts, alleles),
            len(children),
        )

    def trimmed(self, frequencies: Floats, least: float) -> "Patterns":
        """Without pairs under `least` times their row's best, nor any that has an empty pattern."""
        pairs, kept = self.pairs.trimmed(self.matrix @ frequencies, least)
        starts, picks = ragged_take(self.starts, kept)
        return Patterns(pairs, starts, self.members[picks], self.haplotypes)

    def commonest_first(self, frequencies: Floats) -> "Patterns":
        ranks = (-frequencies).argsort(kind="stable").argsort()
        return replace(
            self, members=self.members[(self._owners * self.haplotypes + ranks[self.members]).argsort()]
        )

    def among(self, kept: Bools) -> "Patterns":
        """With only these haplotypes, numbered afresh."""
        stays = kept[self.members]
        members = (kept.cumsum() - 1).astype(np.int32)[self.members[stays]]
        return Patterns(self.pairs, np.append(0, stays.cumsum())[self.starts], members, int(kept.sum()))

    def spelt_out(self, frequencies: Floats) -> tuple[Pairs, Floats]:
        """The likely pairs of haplotypes, and the share of each row's likelihood that they make up."""
        own = self.trimmed(frequencies, 0.0).commonest_first(frequencies)
        owners, likelihoods = own.pairs.owners, own.pairs.chances(own.matrix @ frequencies)[1]
        tops = np.append(0, frequencies[own.members[own.starts[:-1]]])[own.pairs.members]
        best = np.zeros(len(likelihoods))
        np.maximum.at(best, owners, 2 * tops[:, 0] * tops[:, 1])
        given = *own.pairs.arrays[:3], own.starts, own.members, frequencies
        for floor in _FLOORS:
            floors = np.minimum(floor * likelihoods, best).clip(np.finfo(float).tiny)
            if (count := kernels.spell_out(*given, floors, 0)[0][-1]) <= LIMITS["pairs"]:
                break
        pairs = Pairs(own.pairs.depth, *kernels.spell_out(*given, floors, count))
        return pairs, pairs.chances(frequencies)[1] / likelihoods.clip(np.finfo(float).tiny)


def patterns_among(loci: list[AlleleSets], haplotypes: Codes) -> Patterns:
    """Every pair of patterns that these distinct (haplotype, locus) alleles can fill."""
    found, prefixes = Patterns.root(len(loci[0].calls)), np.zeros(len(haplotypes), np.int32)
    for sets, alleles in zip(loci, haplotypes.T, strict=True):
        children, prefixes = sorted_children(np.column_stack([prefixes, alleles]))
        found = found.filled(*found.branched(sets)[:2], sets, children).trimmed(np.ones(len(children)), 0.0)
    return replace(found, members=prefixes.argsort().astype(np.int32)[found.members])


def sorted_children(children: Codes) -> tuple[Codes, Codes]:
    """The distinct (parent, allele) rows, sorted, and where each row went."""
    keys, places = np.unique(children[:, 0].astype(np.int64) << 32 | children[:, 1], return_inverse=True)
    return np.column_stack([keys >> 32, keys & 0xFFFFFFFF]).astype(np.int32), places.astype(np.int32)
