"""Ways to reach higher optima than EM finds from a random start."""

import numpy as np

from lateo.arrays import Bools, Floats, Ints
from lateo.jit import kernel, vector_kernel
from lateo.kinds.haplotypes.genotypes import UNTYPED, Codes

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
) -> tuple[Codes, Ints]:
    """The partners that haplotypes would need in the rows of `calls`, and each one's row and haplotype.

    Haplotypes come commonest first, and are tried while their frequency times `pulls[row]` is at least
    `least`. Where the row is untyped, the partner repeats the haplotype.
    """
    size, loci = haplotypes.shape
    # A set of bits for each allele marks the haplotypes that have it, so a row tests 64 at a time.
    firsts = np.zeros(loci + 1, np.int64)
    for locus in range(loci):
        widest = 0
        for each in range(size):
            widest = max(widest, haplotypes[each, locus])
        firsts[locus + 1] = firsts[locus] + widest + 1
    words = (size + 63) // 64
    having = np.zeros((firsts[loci], words), np.int64)
    for each in range(size):
        for locus in range(loci):
            having[firsts[locus] + haplotypes[each, locus], each >> 6] |= 1 << (each & 63)

    found, sources = np.empty((room, loci), np.int32), np.empty((room, 2), np.int64)
    fitting, allowed = np.empty(words, np.int64), np.zeros(words, np.int64)
    count = 0
    for row in range(len(pulls)):
        tried = 0
        while tried < words and pulls[row] * frequencies[64 * tried] >= least:
            fitting[tried] = -1
            tried += 1
        for locus in range(loci if tried else 0):
            if calls[locus, row] == UNTYPED:
                continue
            for option in range(call_starts[calls[locus, row]], call_starts[calls[locus, row] + 1]):
                allele = firsts[locus] + call_pairs[option, 0]
                for word in range(tried if allele < firsts[locus + 1] else 0):
                    allowed[word] |= having[allele, word]
            for word in range(tried):
                fitting[word] &= allowed[word]
                allowed[word] = 0
        for word in range(tried):
            for each in range(64 * word, min(64 * word + 64, size) if fitting[word] else 0):
                if (
                    fitting[word] >> (each & 63) & 1
                    and pulls[row] * frequencies[each] >= least
                    and count < room
                ):
                    for locus in range(loci):
                        found[count, locus] = allele = haplotypes[each, locus]
                        for option in range(
                            call_starts[calls[locus, row]], call_starts[calls[locus, row] + 1]
                        ):
                            if call_pairs[option, 0] == allele:
                                found[count, locus] = call_pairs[option, 1]
                    sources[count, 0], sources[count, 1] = row, each
                    count += 1
    return found[:count], sources[:count]


@vector_kernel
def mosaic_chances(
    haplotypes: Codes, untyped: Bools, templates: Codes, shares: Floats, switch: float, mutation: float
) -> Floats:
    """The chance of each haplotype as an imperfect mosaic of (locus, template) alleles, by the forward rule.

    `untyped` alleles are summed over, and set in place to that of the likeliest template so far.
    """
    chances, copying = np.ones(len(haplotypes)), np.empty(len(shares))
    for each in range(len(haplotypes)):
        for template in range(len(shares)):
            copying[template] = shares[template]
        for locus in range(len(templates)):
            if untyped[each, locus]:
                haplotypes[each, locus] = templates[locus, copying.argmax()]
            allele, unlike = haplotypes[each, locus], 1.0 if untyped[each, locus] else mutation
            total = 0.0
            for template in range(len(shares)):
                copying[template] *= 1.0 if templates[locus, template] == allele else unlike
                total += copying[template]
            chances[each] *= total
            for template in range(len(shares)):
                copying[template] = (1 - switch) / total * copying[template] + switch * shares[template]
    return chances
