"""The loops that run over every call of a genome-wide file."""

import numpy as np
from numpy.typing import NDArray

from lateo.arrays import Bools, Floats, Ints
from lateo.compiled.jit import inline_kernel, kernel

_TAB, _COLON = b"\t:"
_USUAL_WIDTH = 4  # of a cell such as 0/1, with its tab
_LOW_BITS = np.uint64(0x5555555555555555)
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # spreads a key's bits over its highest ones (Knuth)


@kernel
def distinct_cells(text: NDArray[np.uint8], is_wanted: Bools, count: int) -> tuple[Ints, Ints]:
    """Of `count` cells that tabs separate: each one's code, and the [start, end] of each code's first cell.

    Colons separate a cell's values. It is known by a hash of the wanted ones, and of any beyond those. That
    has 64 bits, so is exact for a genotype's few letters. With too many cells or too few, there are no spans.
    """
    bits = 2 + int(np.log2(count))
    slots, keys = np.full(1 << bits, -1, np.int32), np.empty(count, np.uint64)
    codes, spans = np.empty(count, np.int64), np.empty((count, 2), np.int64)
    is_even = len(is_wanted) == 1 and len(text) == _USUAL_WIDTH * count - 1
    for cell in range(1, count if is_even else 0):
        is_even &= text[np.uint64(_USUAL_WIDTH * cell - 1)] == _TAB
    distinct, end = 0, np.uint64(0)
    for cell in range(count):
        first = end
        if is_even:
            key = np.uint64(text[end] | text[end + np.uint64(1)] << 8 | text[end + np.uint64(2)] << 16)
            end += np.uint64(_USUAL_WIDTH - 1)
        else:
            key, end = _hashed(text, is_wanted, end)
        slot = key * _GOLDEN >> np.uint64(64 - bits)
        while slots[slot] >= 0 and keys[np.uint32(slots[slot])] != key:
            slot = (slot + np.uint64(1)) & np.uint64(len(slots) - 1)
        if slots[slot] < 0:
            slots[slot], keys[distinct] = distinct, key
            spans[distinct, 0], spans[distinct, 1] = first, end
            distinct += 1
        codes[cell] = slots[slot]
        end += np.uint64(1)
    return codes, spans[: distinct if end == len(text) + 1 else 0]


@inline_kernel
def _hashed(text: NDArray[np.uint8], is_wanted: Bools, at: np.uint64) -> tuple[np.uint64, np.uint64]:
    """The hash of the cell that starts here, and where it ends."""
    key, value, is_kept = np.uint64(0), 0, is_wanted[0]
    while at < len(text) and text[at] != _TAB:
        if text[at] == _COLON:
            value += 1
            is_kept = value >= len(is_wanted) or is_wanted[value]
        if is_kept:
            key = key * np.uint64(257) + np.uint64(text[at] + 1)
        at += np.uint64(1)
    return key, at


@kernel
def add_calls(by_sample: Ints, columns: Ints, strata: Ints, weights: Floats, counts: Floats) -> None:
    """Add each sample's weight to (stratum, column of its call)."""
    for sample in range(len(by_sample)):
        counts[np.uint64(strata[sample]), np.uint64(columns[np.uint64(by_sample[sample])])] += weights[sample]


@inline_kernel
def _ones(word: np.uint64) -> np.uint64:
    """LLVM knows this for a population count, and uses the processor's own."""
    word -= (word >> np.uint64(1)) & _LOW_BITS
    word = (word & np.uint64(0x3333333333333333)) + ((word >> np.uint64(2)) & np.uint64(0x3333333333333333))
    word = (word + (word >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return np.uint64(word * np.uint64(0x0101010101010101) >> np.uint64(56))


@kernel
def count_packed(
    rows: NDArray[np.uint8], masks: NDArray[np.uint64], strata: Ints, weights: Floats, counts: Floats
) -> None:
    """Add to (variant, stratum, copies of the first allele), from a BED file's (variant, byte).

    A sample's two bits are 00 for two copies, 10 for one, 11 for none and 01 for no call. Each mask has the
    low bits of the samples of one stratum and weight.
    """
    words = np.zeros(masks.shape[1], np.uint64)
    letters = words.view(np.uint8)
    for variant, own in enumerate(rows):
        for each in range(len(own)):
            letters[each] = own[each]
        for kind in range(len(masks)):
            none = one = two = np.uint64(0)
            for word in range(len(words)):
                low, mask = words[word], masks[kind, word]
                high = low >> np.uint64(1)
                none += _ones(high & low & mask)
                one += _ones(high & ~low & mask)
                two += _ones(~(high | low) & mask)
            counts[variant, strata[kind], 0] += weights[kind] * none
            counts[variant, strata[kind], 1] += weights[kind] * one
            counts[variant, strata[kind], 2] += weights[kind] * two
