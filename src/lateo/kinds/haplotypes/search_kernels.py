"""Ways to reach higher optima than EM finds from a random start."""

import numpy as np

from lateo.arrays import Floats, Ints
from lateo.jit import kernel
from lateo.kinds.haplotypes.genotypes import ABSENT, UNTYPED, Codes

# One more copy of a haplotype that has n multiplies the likelihood by about n + 0.4, up to a constant.
_OWN_COPY = 0.4


@kernel
def anneal(
    starts: Ints, pairs: Codes, ways: Floats, weights: Floats, size: int, powers: Ints, uniforms: Floats
) -> Floats:
    """Haplotype counts after giving each class one pair, by simulated annealing on the complete likelihood.

    Under EM a genotype's own rare haplotypes hold it where it started. Here it chooses by the others' counts,
    once for each of `powers`, which are inverse temperatures. `uniforms` is (1 + sweep, class).
    """
    counts, odds = np.zeros(size + 1), np.empty(len(ways))
    chosen = np.empty(len(weights), np.int64)
    for each in range(len(chosen)):
        chosen[each] = starts[each] + int(uniforms[0, each] * (starts[each + 1] - starts[each]))
        counts[pairs[chosen[each], 0]] += weights[each]
        counts[pairs[chosen[each], 1]] += weights[each]
    for sweep in range(len(powers)):
        for each in range(len(chosen)):
            first, last = starts[each], starts[each + 1]
            if last - first == 1:
                continue
            counts[pairs[chosen[each], 0]] -= weights[each]
            counts[pairs[chosen[each], 1]] -= weights[each]
            total = 0.0
            for pair in range(first, last):
                h, k = np.uint32(pairs[pair, 0]), np.uint32(pairs[pair, 1])
                chance = raised = ways[pair] * (counts[h] + _OWN_COPY) * (counts[k] + _OWN_COPY)
                for _ in range(powers[sweep] - 1):
                    raised *= chance
                total += raised
                odds[pair] = total
            chosen[each] = first
            for pair in range(first, last - 1):
                chosen[each] += odds[pair] < total * uniforms[sweep + 1, each]
            counts[pairs[chosen[each], 0]] += weights[each]
            counts[pairs[chosen[each], 1]] += weights[each]
    return counts[1:]


@kernel
def partners(
    calls: Codes,
    call_starts: Ints,
    call_pairs: Codes,
    pulls: Floats,
    haplotypes: Codes,
    frequencies: Floats,
    least: float,
    room: int,
) -> tuple[Codes, Floats]:
    """What each haplotype's partner would be in each row of (locus, row) `calls`, and the row's pull on it.

    The pull is `pulls[row]` times the haplotype's frequency. Haplotypes come commonest first, and are tried
    while the pull is at least `least`. Where the row is untyped, the partner repeats the haplotype.
    """
    loci = haplotypes.shape[1]
    found, found_pulls = np.empty((room, loci), np.int32), np.empty(room)
    count = 0
    for row in range(len(pulls)):
        for each in range(len(haplotypes)):
            if pulls[row] * frequencies[each] < least or count == room:
                break
            for locus in range(loci):
                call, allele = calls[locus, row], haplotypes[each, locus]
                partner = allele if call == UNTYPED else ABSENT
                for option in range(call_starts[call], call_starts[call + 1]):
                    if call_pairs[option, 0] == allele:
                        partner = call_pairs[option, 1]
                if partner == ABSENT:
                    break
                found[count, locus] = partner
            else:
                found_pulls[count] = pulls[row] * frequencies[each]
                count += 1
    return found[:count], found_pulls[:count]
