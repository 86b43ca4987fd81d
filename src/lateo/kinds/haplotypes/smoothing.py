"""Better phases for samples that carry a haplotype of their own.

The fitted frequencies judge such a sample in a circle: its haplotype has a frequency only because the
sample was given it. The likelihood is highest with the commonest haplotype that fits, however odd its
partner. So here the sample is judged by the other samples' counts, and a new partner by how easily it is
a mosaic of common haplotypes (Li and Stephens 2003, Genetics 165:2213).
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from lateo.arrays import Bools, Floats, Ints
from lateo.kinds.haplotypes.genotypes import UNTYPED, Codes
from lateo.kinds.haplotypes.pairs import Pairs, partners_in, union
from lateo.kinds.haplotypes.search_kernels import mosaic_chances
from lateo.kinds.haplotypes.solution import Solution

_OWN_COPIES, _TEMPLATE_COPIES, _MOST_TEMPLATES = 2.5, 5, 32
_MUTATIONS_A_SWITCH = 0.1
_LEAST_FREQUENCY = 1e-12


class Phasing(NamedTuple):
    haplotypes: Codes
    pairs: Pairs
    posteriors: Floats


def smoothed(solution: Solution, least: float) -> Phasing | None:
    """New haplotypes follow the fitted ones. None if there is nothing to smooth, or nothing to learn from."""
    genotypes, pairs, frequencies = solution.genotypes, solution.pairs, solution.frequencies
    copies = frequencies * genotypes.chromosomes
    rare = copies < _OWN_COPIES
    doubtful = np.append(False, rare)[pairs.likeliest(frequencies)].any(axis=1) & ~genotypes.haploid
    if not doubtful.any() or copies[0] < _TEMPLATE_COPIES:
        return None
    shares = solution.copies.repeat(2) / genotypes.chromosomes
    own = csr_array((shares, pairs.members.flatten(), 2 * pairs.starts), (len(doubtful), 1 + len(copies)))
    own.sum_duplicates()

    def among_others(rows: Ints, haplotypes: Ints | Codes) -> Floats:
        return np.asarray(np.maximum(frequencies[haplotypes - 1] - own[rows, haplotypes], _LEAST_FREQUENCY))

    found, rows, known = partners_in(
        genotypes, doubtful.astype(float), solution.haplotypes, frequencies, 1e-300
    )
    untyped = np.ascontiguousarray(genotypes.calls.T[rows] == UNTYPED)
    new = 2 * among_others(rows, known + 1) * _as_new(found, untyped, solution, rare)
    haplotypes, places = union(solution.haplotypes, found)

    old, again = solution.posteriors.copy(), np.flatnonzero(doubtful[pairs.owners])
    one, other = (among_others(pairs.owners[again], side) for side in pairs.members[again].T)
    old[again] = pairs.ways[again] * one * other

    members = np.vstack([pairs.members, np.column_stack([known, places]).astype(np.int32) + 1])
    shape = len(doubtful), (len(haplotypes) + 1) ** 2
    both = members.max(axis=1) + members.min(axis=1) * np.int64(len(haplotypes) + 1)
    # Building the matrix adds up the two ways in which a pair can arise.
    joint = csr_array((np.append(old, new), (np.append(pairs.owners, rows), both)), shape)
    members = np.column_stack(np.divmod(joint.indices, len(haplotypes) + 1)[::-1]).astype(np.int32)
    merged = Pairs(pairs.depth, joint.indptr.astype(np.int64), members, joint.data)
    posteriors = joint.data / joint.sum(axis=1)[merged.owners]
    # Most new haplotypes are too unlikely ever to be listed, and so are not worth naming.
    needed = np.arange(1 + len(haplotypes)) <= len(frequencies)
    needed[members[posteriors >= min(least, 1e-3)]] = True
    numbers = (needed.cumsum() - 1).astype(np.int32)
    likely = needed[members].all(axis=1)
    starts = np.append(0, likely.cumsum())[merged.starts]
    listed = Pairs(pairs.depth, starts, numbers[members[likely]], joint.data[likely])
    return Phasing(haplotypes[needed[1:]], listed, posteriors[likely])


def _as_new(haplotypes: Codes, untyped: Bools, solution: Solution, rare: Bools) -> Floats:
    """The chance that the next chromosome is each of these as a mosaic. Fills in their untyped alleles."""
    frequencies = solution.frequencies
    count = min((frequencies * solution.genotypes.chromosomes >= _TEMPLATE_COPIES).sum(), _MOST_TEMPLATES)
    templates, shares = np.ascontiguousarray(solution.haplotypes[:count].T), frequencies[:count]
    switch = min(frequencies[count:].sum() / len(templates), 0.5)
    model = templates, shares / shares.sum(), switch, switch * _MUTATIONS_A_SWITCH
    seen = solution.haplotypes[~rare]
    unseen = 1 - mosaic_chances(seen, np.zeros(seen.shape, np.bool_), *model).sum()
    # After Good and Turing, new haplotypes together are about as common as those that were hardly seen.
    return np.asarray(
        mosaic_chances(haplotypes, untyped, *model) * frequencies[rare].sum() / max(unseen, switch)
    )
