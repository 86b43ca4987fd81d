"""Better phases for samples that carry a haplotype of their own.

The fitted frequencies judge such a sample in a circle: its haplotype has a frequency only because the
sample was given it. The likelihood is highest with the commonest haplotype that fits, however odd its
partner. So here the sample is judged by the other samples' counts, and a new partner by how easily it is
a mosaic of common haplotypes (Li and Stephens 2003, Genetics 165:2213).
"""

from typing import NamedTuple

import numpy as np

from lateo.arrays import Bools, Floats, Ints
from lateo.formats.genotypes.calls import UNTYPED, Codes, distinct_codes
from lateo.kinds.haplotypes.pairs import Pairs, partners_in, union
from lateo.kinds.haplotypes.patterns import has_many_alleles
from lateo.kinds.haplotypes.search_kernels import mosaic_chances
from lateo.kinds.haplotypes.solution import Solution

# A haplotype with fewer expected copies may be one sample's own, as a sample has two.
_OWN_COPIES = 2.5
# The mosaics are made of the commonest haplotypes, which have at least this many copies. Each costs time.
_TEMPLATE_COPIES, _MOST_TEMPLATES = 5, 32
# A mosaic's chance of a mutation at a locus, relative to that of a switch; and the most that the latter is.
_MUTATIONS_A_SWITCH, _MOST_SWITCHING = 0.1, 0.5
# With many alleles, a few templates say little of a new haplotype, and its alleles' frequencies say more.
# On simulated HLA data, mosaics alone made more errors than no smoothing did.
_UNLINKED_SHARE = 0.95
# A haplotype that no other sample has keeps this frequency, so that no sample is left without a pair.
_LEAST_FREQUENCY = 1e-12


class Smoothed(NamedTuple):
    rows: Ints
    """The merged genotypes that were phased afresh."""
    haplotypes: Codes
    """The fitted ones, and then new ones."""
    pairs: Pairs
    """Those rows' pairs, each with its chance as `ways`."""


def smoothed(solution: Solution) -> Smoothed | None:
    """None if there is nothing to smooth, or nothing to learn from."""
    frequencies, chromosomes = solution.frequencies, solution.genotypes.chromosomes
    if solution.genotypes.has_families:
        return None
    rare = frequencies * chromosomes < _OWN_COPIES
    has_own = np.append(False, rare)[solution.pairs.likeliest(frequencies)].any(axis=1)
    if solution.listed_shares is not None:
        # Sets of alleles would fit too many new partners.
        options = np.diff(solution.genotypes.call_starts)
        has_own &= ((options > 0) & (options <= 2))[solution.genotypes.calls].all(axis=0)
    doubtful = np.flatnonzero(has_own & ~solution.genotypes.haploid)
    if not len(doubtful) or frequencies[0] * chromosomes < _TEMPLATE_COPIES:
        return None
    genotypes, fitted = solution.genotypes.take(doubtful), solution.pairs.of_classes(doubtful)
    owners, held = fitted.owners[:, None], fitted.members - 1
    shares = fitted.chances(frequencies)[0] * genotypes.weights[fitted.owners] / chromosomes
    cells, places = distinct_codes((owners * len(frequencies) + held).ravel())
    own = np.bincount(places, shares.repeat(2))

    def among_others(rows: Ints, haplotypes: Ints | Codes) -> Floats:
        wanted = rows * len(frequencies) + haplotypes
        at = cells[:-1].searchsorted(wanted)
        others: Floats = frequencies[haplotypes] - np.where(cells[at] == wanted, own[at], 0)
        return others.clip(min=_LEAST_FREQUENCY)

    found, rows, carried = partners_in(
        genotypes, np.ones(len(doubtful)), solution.haplotypes, frequencies, 0.0
    )
    untyped = np.ascontiguousarray(genotypes.calls.T[rows] == UNTYPED)
    new = 2 * among_others(rows, carried) * _as_new(found, untyped, solution, rare)
    old = fitted.ways * among_others(owners, held).prod(axis=1)
    haplotypes, partners = union(solution.haplotypes, found)
    members = np.vstack([fitted.members, np.column_stack([carried, partners]).astype(np.int32) + 1])
    pairs = added_up(
        fitted.depth, np.append(fitted.owners, rows), members, np.append(old, new), len(doubtful)
    )
    return Smoothed(doubtful, haplotypes, pairs)


def smoothed_frequencies(solution: Solution, better: Smoothed) -> Floats:
    """What the fitted haplotypes are left with, once those rows have their new phases."""
    weights, size = solution.genotypes.weights, len(solution.frequencies)
    copies = (
        better.pairs.chances(np.ones(len(better.haplotypes)))[0] * weights[better.rows][better.pairs.owners]
    )
    lost = solution.pairs.counts(solution.copies * np.isin(solution.pairs.owners, better.rows), size)
    change = better.pairs.counts(copies, size)[:size] - lost
    return np.asarray(solution.frequencies + change / solution.genotypes.chromosomes).clip(0, 1)


def added_up(depth: int, owners: Ints, members: Codes, chances: Floats, classes: int) -> Pairs:
    """Each class's distinct pairs. The chances of one that is listed several times are added."""
    entries = np.column_stack([owners.astype(np.int32), np.minimum(*members.T), np.maximum(*members.T)])
    distinct, places = union(entries[:0], entries)
    order = distinct[:, 0].argsort(kind="stable")
    starts = np.append(0, np.bincount(distinct[:, 0], minlength=classes).cumsum())
    return Pairs(depth, starts, distinct[order, 1:], np.asarray(np.bincount(places, chances)[order], float))


def _as_new(haplotypes: Codes, untyped: Bools, solution: Solution, rare: Bools) -> Floats:
    """The chance that the next chromosome is each of these, and new. Fills in their untyped alleles."""
    frequencies = solution.frequencies
    count = min((frequencies * solution.genotypes.chromosomes >= _TEMPLATE_COPIES).sum(), _MOST_TEMPLATES)
    templates, shares = np.ascontiguousarray(solution.haplotypes[:count].T), frequencies[:count]
    switch = min(frequencies[count:].sum() / len(templates), _MOST_SWITCHING)
    model = templates, shares / shares.sum(), switch, switch * _MUTATIONS_A_SWITCH
    seen = solution.haplotypes[~rare]
    unseen = 1 - mosaic_chances(seen, np.zeros(seen.shape, np.bool_), *model).sum()
    chances = mosaic_chances(haplotypes, untyped, *model) / max(unseen, switch)
    if has_many_alleles(solution.genotypes):
        chances += _UNLINKED_SHARE * (_as_unlinked(haplotypes, untyped, solution) - chances)
    # After Good and Turing, new haplotypes together are about as common as those that were hardly seen.
    return np.asarray(chances * frequencies[rare].sum())


def _as_unlinked(haplotypes: Codes, untyped: Bools, solution: Solution) -> Floats:
    chances = np.ones(len(haplotypes))
    for place, locus in enumerate(solution.genotypes.loci):
        shares = np.bincount(solution.haplotypes[:, place], solution.frequencies, len(locus.alleles) + 1)
        chances *= np.where(untyped[:, place], 1, shares[haplotypes[:, place]])
    return chances
