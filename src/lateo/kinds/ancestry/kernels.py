"""The loops over every genotype, and the Newton steps that follow from their sums.

A tile is 32 sites by 32 people, as two rows of words: each site's low bits of PLINK's code, and its high
bits. A bit is set where that one of a person's two alleles is not the counted one; a low bit alone is no
call.

Sites and people are alike to these kernels. Those whose sums are wanted are the `own` ones, which lie in
lanes, as (word × quantity, lane). They are summed over the `others`, which are (other, quantity).
"""

import math
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from lateo.arrays import Floats, Ints
from lateo.compiled.jit import kernel, vector_kernel
from lateo.compiled.logarithm import log
from lateo.compiled.simd import ROW, any_below, bit_column, if_bit, if_less, load_row, store

Singles: TypeAlias = NDArray[np.float32]

STRIP = 5
"""Sums that are taken at once. They fill the registers that are left, and hide an addition's latency."""
_CHUNK = 4 * ROW  # others, whose weights stay in the first-level cache
# A tile's 32 probabilities, each as low as 1e-10, are multiplied onto this and so cannot underflow.
_HEADROOM = 2.0**100
_LOG_HEADROOM = math.log(_HEADROOM)
# A Newton step is solved until a sweep adds this share of its gain.
_SOLVED, _MOST_SWEEPS = 1e-4, 100
# While no observed allele loses more than 68% of its chance, −log(1 − u) ≤ u + u², and a Newton step gains.
_SAFE_LOSS = 0.65
_TINY = 1e-20


@kernel
def _four_chances(own: Any, word: int, others: Any, first: Any) -> Any:
    """The counted allele's chance, for a word of own ones with each of four others."""
    count = others.shape[1]
    row = load_row(own, word * count, 0)
    a, b = row * others[first, 0], row * others[first + 1, 0]
    c, d = row * others[first + 2, 0], row * others[first + 3, 0]
    for k in range(np.uint64(1), np.uint64(count)):
        row = load_row(own, word * count + k, 0)
        a, b = a + row * others[first, k], b + row * others[first + 1, k]
        c, d = c + row * others[first + 2, k], d + row * others[first + 3, k]
    return a, b, c, d


@kernel
def _alleles(chance: Any, low: int, high: int) -> Any:
    """The chances of the two observed alleles, negative for one that is not the counted allele."""
    return if_bit(low, chance - 1.0, chance), if_bit(high, chance - 1.0, chance)


@kernel
def _probability(chance: Any, low: int, high: int) -> Any:
    one, other = _alleles(chance, low, high)
    return if_bit(low & ~high, 1.0, one * other)


@vector_kernel
def add_log_likelihoods(
    tiles: NDArray[np.uint32], proportions: Floats, frequencies: Floats, products: Floats, totals: Floats
) -> None:
    """Add to each person's total. `products` is room for (word of people, lane)."""
    words = len(products)
    for site_word in range(len(frequencies) // ROW):
        for word in range(words):
            tile = 2 * (site_word * words + word)
            product = if_bit(0, load_row(products, word, 0), _HEADROOM)
            for at in range(0, ROW, 4):
                a, b, c, d = _four_chances(proportions, word, frequencies, site_word * ROW + at)
                product = product * _probability(a, tiles[tile, at], tiles[tile + 1, at])
                product = product * _probability(b, tiles[tile, at + 1], tiles[tile + 1, at + 1])
                product = product * _probability(c, tiles[tile, at + 2], tiles[tile + 1, at + 2])
                product = product * _probability(d, tiles[tile, at + 3], tiles[tile + 1, at + 3])
            store(products, word, 0, product)
        for word in range(words):
            for lane in range(ROW):
                totals[word, lane] += log(abs(products[word, lane])) - _LOG_HEADROOM


@kernel
def _weigh(chance: Any, low: int, high: int, for_em: bool, weights: Singles, at: int) -> None:
    """The log-likelihood's slope in the chance; then minus its second derivative, or copies over chance."""
    one, other = _alleles(chance, low, high)
    inverse = if_bit(low & ~high, 0.0, 1.0 / (one * other))
    slope = (one + other) * inverse
    store(weights, at, 0, slope)
    if for_em:
        store(weights, _CHUNK + at, 0, (if_bit(low, 0.0, other) + if_bit(high, 0.0, one)) * inverse)
    else:
        store(weights, _CHUNK + at, 0, slope * slope - 2.0 * inverse)


@kernel
def add_sums(
    tiles: NDArray[np.uint32],
    by_site: bool,
    for_em: bool,
    own: Singles,
    others: Singles,
    basis: Singles,
    factors: Ints,
    first_order: int,
    room: tuple[Singles, Singles, Singles],
    sums: Singles,
) -> None:
    """Add to (word × term, lane) each term times a genotype's weight, summed over the others.

    A term is the product of the two columns of `basis` that `factors` names. The `first_order` first terms
    take the slope for their weight, and the rest `_weigh`'s second.
    """
    chances, weights, terms = room
    words, width = len(own) // others.shape[1], len(factors)
    own_stride, other_stride = (len(others) // ROW, 1) if by_site else (1, words)
    for first in range(0, len(others), _CHUNK):
        size = min(_CHUNK, len(others) - first)
        for term in range(width):
            left, right = np.uint64(factors[term, 0]), np.uint64(factors[term, 1])
            for at in range(np.uint64(size)):
                terms[at, term] = basis[np.uint64(first + at), left] * basis[np.uint64(first + at), right]
        for word in range(words):
            for at in range(0, size, 4):
                a, b, c, d = _four_chances(own, word, others, np.uint32(first + at))
                store(chances, at, 0, a)
                store(chances, at + 1, 0, b)
                store(chances, at + 2, 0, c)
                store(chances, at + 3, 0, d)
            for at in range(0, size, ROW):
                tile = np.uint32(2 * (word * own_stride + (first + at) // ROW * other_stride))
                for bit in range(ROW):
                    if by_site:
                        low, high = bit_column(tiles, tile, 0, bit), bit_column(tiles, tile + 1, 0, bit)
                    else:
                        low, high = tiles[tile, bit], tiles[tile + 1, bit]
                    _weigh(load_row(chances, at + bit, 0), low, high, for_em, weights, at + bit)
            for strip in range(width // STRIP):
                lead = np.uint32(strip * STRIP)
                row, which = word * width + lead, 0 if lead < first_order else _CHUNK
                a, b, c = load_row(sums, row, 0), load_row(sums, row + 1, 0), load_row(sums, row + 2, 0)
                d, e = load_row(sums, row + 3, 0), load_row(sums, row + 4, 0)
                for at in range(size):
                    weight = load_row(weights, which + at, 0)
                    a, b = a + weight * terms[at, lead], b + weight * terms[at, lead + 1]
                    c, d = c + weight * terms[at, lead + 2], d + weight * terms[at, lead + 3]
                    e += weight * terms[at, lead + 4]
                store(sums, row, 0, a)
                store(sums, row + 1, 0, b)
                store(sums, row + 2, 0, c)
                store(sums, row + 3, 0, d)
                store(sums, row + 4, 0, e)


@kernel
def _larger(a: Any, b: Any) -> Any:
    return if_less(a, b, b, a)


@kernel
def _smaller(a: Any, b: Any) -> Any:
    return if_less(a, b, a, b)


@kernel
def newton_steps(
    sums: Singles, places: Ints, own: Singles, floor: float, on_simplex: bool, room: Singles, steps: Singles
) -> None:
    """Each lane's step to the top of its quadratic, within bounds, shortened as far as makes a gain certain.

    `places[k, l]` is the term that holds that curvature. The quadratic is climbed one coordinate at a time,
    or on a simplex one pair at a time, which needs no branch and so takes all lanes at once.
    """
    count = len(places)
    words = len(own) // count
    width = len(sums) // words
    for word in range(words):
        top, first = word * width, word * count
        zero = load_row(steps, first, 0)
        for k in range(count):
            store(room, k, 0, load_row(sums, top + k, 0))
        gain = zero
        for _ in range(_MOST_SWEEPS):
            added = zero
            for k in range(count):
                for partner in range(0 if on_simplex else k, k + (not on_simplex)):
                    taken = 1.0 if on_simplex else 0.0
                    slope = load_row(room, k, 0) - taken * load_row(room, partner, 0)
                    bend = load_row(sums, top + places[k, k], 0) + taken * (
                        load_row(sums, top + places[partner, partner], 0)
                        - 2.0 * load_row(sums, top + places[k, partner], 0)
                    )
                    now = load_row(own, first + k, 0) + load_row(steps, first + k, 0)
                    most = load_row(own, first + partner, 0) + load_row(steps, first + partner, 0)
                    move = slope / _larger(bend, zero + _TINY)
                    move = _larger(_smaller(move, most if on_simplex else (1 - floor) - now), floor - now)
                    store(steps, first + k, 0, load_row(steps, first + k, 0) + move)
                    store(steps, first + partner, 0, load_row(steps, first + partner, 0) - taken * move)
                    added += move * (slope - 0.5 * move * bend)
                    for each in range(count):
                        pull = load_row(sums, top + places[each, k], 0)
                        pull = pull - taken * load_row(sums, top + places[each, partner], 0)
                        store(room, each, 0, load_row(room, each, 0) - move * pull)
            gain += added
            if not any_below(_SOLVED * gain + 1e-12, added):
                break

        rise = bend = loss = zero + _TINY
        for k in range(count):
            step, slope = load_row(steps, first + k, 0), load_row(sums, top + k, 0)
            rise += step * slope
            bend += step * (slope - load_row(room, k, 0))
            now = load_row(own, first + k, 0)
            loss = _larger(loss, (0.0 - step) / (now + _TINY))
            if not on_simplex:
                loss = _larger(loss, step / (1.0 - now))
        # An allele's loss is at most the largest parameter's, and at most the root of the step's curvature.
        length = if_less(bend, _SAFE_LOSS**2, 1.0, _smaller(_SAFE_LOSS / loss, zero + 1.0))
        length = if_less(rise, length * bend, _larger(rise, zero) / _larger(bend, zero + _TINY), length)
        for k in range(count):
            store(steps, first + k, 0, load_row(steps, first + k, 0) * length)


def scratch(terms: int) -> tuple[Singles, Singles, Singles]:
    """The `room` of `add_sums`."""
    return aligned(_CHUNK), aligned(2 * _CHUNK), np.empty((_CHUNK, terms), np.float32)


def aligned(rows: int, dtype: Any = np.float32) -> NDArray[Any]:
    """(row, lane) zeros that begin at a cache line. A vector that straddles two takes twice as long."""
    memory = np.zeros(rows * ROW * np.dtype(dtype).itemsize + 64, np.uint8)
    return np.ndarray((rows, ROW), dtype, memory, -memory.ctypes.data % 64)
