"""Listing haplotype pairs, one locus at a time.

Rows of merged genotypes that agree at the loci so far form one class, and share one list of pairs:
`pairs[starts[c]:starts[c + 1]]`. `ways` counts the orders of each pair, times any sampling weight.
Haplotypes count from 1, and haplotype 0 is a haploid sample's absent chromosome. `children[h, a]` is the
haplotype that allele `a` makes of haplotype `h`, or -1. Among families a "pair" has four members,
and each order of them is listed.

The innermost loops write a pair first, and then add a comparison's result to the count. An `if` there could
not be predicted.
"""

import numpy as np

from lateo.arrays import Bools, Floats, Ints
from lateo.compiled.jit import kernel
from lateo.formats.genotypes.calls import ANY, UNTYPED, Codes


@kernel
def sprout(
    calls: Codes,
    forks: Codes,
    locus: int,
    call_starts: Ints,
    call_pairs: Codes,
    starts: Ints,
    pairs: Codes,
    children: Codes,
    commonest: int,
) -> tuple[Ints, Ints]:
    """Number the children that the calls ask for, and return each one's parent and allele.

    An untyped row asks for none. Where only such rows carry a haplotype, any allele fits as well as another,
    so one child is enough. That spares a row the square of the number of alleles.
    """
    parent = -1
    for row in range(len(calls)):
        if forks[row] < locus:
            parent += 1
        if forks[row] <= locus:
            for option in range(call_starts[calls[row]], call_starts[calls[row] + 1]):
                for side in range(pairs.shape[1]):
                    wanted = call_pairs[option, side]
                    if wanted != ANY:
                        for pair in range(starts[parent], starts[parent + 1]):
                            children[np.uint32(pairs[pair, side]), np.uint32(wanted)] = 0
    room = len(children)
    for child in children.flat:
        room += child == 0
    parents, alleles = np.empty(room, np.int64), np.empty(room, np.int64)
    count = 0
    for haplotype in range(1, len(children)):
        childless = True
        for allele in range(1, children.shape[1]):
            childless &= children[haplotype, allele] < 0
        for allele in range(1, children.shape[1]):
            if children[haplotype, allele] == 0 or (childless and allele == commonest):
                parents[count], alleles[count] = haplotype - 1, allele
                count += 1
                children[haplotype, allele] = count
    return parents[:count], alleles[:count]


@kernel
def extend(
    calls: Codes,
    forks: Codes,
    locus: int,
    call_starts: Ints,
    call_pairs: Codes,
    starts: Ints,
    pairs: Codes,
    ways: Floats,
    children: Codes,
    limit: int,
) -> tuple[Ints, Codes, Floats, bool]:
    """The pairs of children that each class's call allows, and whether they fit within `limit`."""
    width = children.shape[1]
    parent, classes, room = -1, 0, 0
    for row in range(len(calls)):
        if forks[row] < locus:
            parent += 1
        if forks[row] <= locus:
            options = call_starts[calls[row] + 1] - call_starts[calls[row]]
            room += (starts[parent + 1] - starts[parent]) * (options if options else (width - 1) ** 2)
            classes += 1
    room = min(room, limit)
    new_starts = np.zeros(classes + 1, np.int64)
    new_pairs, new_ways = np.empty((room + 1, 2), np.int32), np.empty(room + 1)

    parent, classes, count = -1, 0, 0
    for row in range(len(calls)):
        if forks[row] < locus:
            parent += 1
        if forks[row] > locus:
            continue
        first, last = starts[parent], starts[parent + 1]
        for option in range(call_starts[calls[row]], call_starts[calls[row] + 1]):
            a, b = np.uint32(call_pairs[option, 0]), np.uint32(call_pairs[option, 1])
            for pair in range(np.uint64(first), np.uint64(last)):
                h, k = np.uint32(pairs[pair, 0]), np.uint32(pairs[pair, 1])
                left, right = children[h, a], children[k, b]
                at = np.uint64(count)
                new_pairs[at, 0], new_pairs[at, 1] = left, right
                new_ways[at] = ways[pair] * (2.0 if (h == k) & (a != b) else 1.0)
                count += ((left | right) >= 0) & ((h != k) | (a <= b))
                if count > room:
                    return new_starts, new_pairs, new_ways, False
        if calls[row] == UNTYPED:
            for untyped in range(first, last):
                one, other = pairs[untyped, 0], pairs[untyped, 1]
                for x in range(width):
                    if children[one, x] < 0:
                        continue
                    for y in range(x if one == other else 0, width):
                        new_pairs[count, 0], new_pairs[count, 1] = children[one, x], children[other, y]
                        new_ways[count] = ways[untyped] * (2.0 if one == other and x != y else 1.0)
                        count += children[other, y] >= 0
                        if count > room:
                            return new_starts, new_pairs, new_ways, False
        classes += 1
        new_starts[classes] = count
    return new_starts, new_pairs[:count], new_ways[:count], True


@kernel
def extend_families(
    calls: Codes,
    forks: Codes,
    locus: int,
    call_starts: Ints,
    call_pairs: Codes,
    starts: Ints,
    pairs: Codes,
    ways: Floats,
    children: Codes,
    limit: int,
) -> tuple[Ints, Codes, Floats, bool]:
    """As `extend`, for four slots. One that may have `ANY` allele takes each child that there is."""
    new_starts = np.zeros(np.count_nonzero(forks <= locus) + 1, np.int64)
    new_pairs, new_ways = np.empty((limit + 1, 4), np.int32), np.empty(limit + 1)
    choices, sizes = np.empty((4, children.shape[1]), np.int32), np.empty(4, np.int64)
    parent, classes, count = -1, 0, 0
    for row in range(len(calls)):
        if forks[row] < locus:
            parent += 1
        if forks[row] > locus:
            continue
        first = call_starts[calls[row]]
        for option in range(first, max(call_starts[calls[row] + 1], first + 1)):
            for pair in range(starts[parent], starts[parent + 1]):
                for side in range(4):
                    wanted = ANY if calls[row] == UNTYPED else call_pairs[option, side]
                    sizes[side] = 0
                    for allele in range(max(wanted, 0), children.shape[1] if wanted == ANY else wanted + 1):
                        choices[side, sizes[side]] = child = children[pairs[pair, side], allele]
                        sizes[side] += child >= 0
                for choice in range(sizes[0] * sizes[1] * sizes[2] * sizes[3]):
                    if count == limit:
                        return new_starts, new_pairs, new_ways, False
                    rest = choice
                    for side in range(4):
                        new_pairs[count, side] = choices[side, rest % sizes[side]]
                        rest //= sizes[side]
                    new_ways[count] = ways[pair]
                    count += 1
        classes += 1
        new_starts[classes] = count
    return new_starts, new_pairs[:count].copy(), new_ways[:count].copy(), True


@kernel
def in_phase(phases: Codes, rows: Ints, haplotypes: Codes, pairs: Codes, first_locus: int) -> Bools:
    """Whether each of `rows` allows its pair of (haplotype, locus) alleles, from `first_locus` on."""
    allowed = np.ones(len(rows), np.bool_)
    for each, row in enumerate(rows):
        one, other = pairs[each, 0] - 1, pairs[each, 1] - 1
        for locus in range(first_locus, haplotypes.shape[1]):
            earlier, own = locus - 1, phases[locus, row]
            while own and earlier >= 0 and abs(phases[earlier, row]) != abs(own):
                earlier -= 1
            if own and earlier >= 0:
                was_higher = haplotypes[one, earlier] > haplotypes[other, earlier]
                alike = was_higher == (haplotypes[one, locus] > haplotypes[other, locus])
                allowed[each] &= alike == (phases[earlier, row] == own)
    return allowed


@kernel
def thin(
    starts: Ints, pairs: Codes, ways: Floats, padded: Floats, least: float, most: int, uniforms: Floats
) -> tuple[Ints, Codes, Floats]:
    """Drop the pairs under `least` times their class's best, and sample classes of more than `most` pairs.

    Sampling keeps the likely pairs, and reweights a systematic sample of the others so that every sum stays
    unbiased (Fearnhead and Clifford 2003, JRSS B 65:887). `padded` is 1 and then the frequencies.
    """
    new_starts = np.zeros(len(starts), np.int64)
    new_pairs, new_ways, chances = np.empty_like(pairs), np.empty_like(ways), np.empty_like(ways)
    count = 0
    for each in range(len(starts) - 1):
        first, last = starts[each], starts[each + 1]
        best = 0.0
        for pair in range(first, last):
            chances[pair] = ways[pair] * padded[pairs[pair, 0]] * padded[pairs[pair, 1]]
            for side in range(2, pairs.shape[1]):
                chances[pair] *= padded[pairs[pair, side]]
            best = max(best, chances[pair])
        threshold, position = 0.0, 0.0
        if last - first > most:
            threshold, position = np.inf, uniforms[each]
            while True:
                kept, rest = 0, 0.0
                for pair in range(first, last):
                    kept += 1 if chances[pair] > threshold else 0
                    rest += 0.0 if chances[pair] > threshold else chances[pair]
                if kept >= most or rest / (most - kept) >= threshold:
                    break
                threshold = rest / (most - kept)
        for pair in range(first, last):
            weight = 1.0 if chances[pair] > least * best else 0.0
            if weight and chances[pair] < threshold:
                position += chances[pair] / threshold
                weight = threshold / chances[pair] if position >= 1 else 0.0
                position %= 1
            for side in range(pairs.shape[1]):
                new_pairs[count, side] = pairs[pair, side]
            new_ways[count] = ways[pair] * weight
            count += weight > 0
        new_starts[each + 1] = count
    return new_starts, new_pairs[:count], new_ways[:count]


@kernel
def renumber(pairs: Codes, haplotypes: int) -> Ints:
    """Number, in place, only the haplotypes that some pair holds. Returns their old places, from 0."""
    numbers, members = np.zeros(haplotypes + 1, np.int32), pairs.reshape(-1)
    for member in members:
        numbers[np.uint32(member)] = 1
    numbers[0] = 0
    kept = np.empty(haplotypes, np.int64)
    count = 0
    for haplotype in range(haplotypes):
        if numbers[haplotype + 1]:
            kept[count] = haplotype
            count += 1
            numbers[haplotype + 1] = count
    for each in range(len(members)):
        members[each] = numbers[np.uint32(members[each])]
    return kept[:count]


@kernel
def branch(prefixes: Ints, alleles: Codes, frequencies: Floats, children: Codes) -> Floats:
    """Fill `children` with one level of a trie of known haplotypes, and move `prefixes` down to it.

    Returns 1, for the absent chromosome, and then the total frequency under each child.
    """
    padded = np.zeros(len(prefixes) + 1)
    padded[0] = 1
    count = 0
    for each in range(len(prefixes)):
        if children[prefixes[each], alleles[each]] < 0:
            count += 1
            children[prefixes[each], alleles[each]] = count
        prefixes[each] = children[prefixes[each], alleles[each]]
        padded[prefixes[each]] += frequencies[each]
    return padded[: count + 1]
