"""From PLINK's two-bit codes, site after site, to a `Matrix`."""

import numpy as np
from numpy.typing import NDArray

from lateo.arrays import Bools
from lateo.compiled.simd import ROW
from lateo.kinds.ancestry.matrix import HIGH, LOW, Matrix, Words

CODES = np.array([0b11, 0b10, 0b00, 0b01], np.uint8)
"""For 0, 1 and 2 copies of the counted allele, and for no call."""
_EVERY_BIT = np.uint32(0xFFFFFFFF)
# Moves a word's even bits to its lower half (Warren, Hacker's Delight, section 7-2).
_GATHERING = [
    (1, 0x3333333333333333),
    (2, 0x0F0F0F0F0F0F0F0F),
    (4, 0x00FF00FF00FF00FF),
    (8, 0x0000FFFF0000FFFF),
    (16, 0x00000000FFFFFFFF),
]


def planes_of_bed(rows: NDArray[np.uint8], people: int) -> Words:
    """([low, high], site, word of people) from (site, byte)."""
    padded = np.zeros((len(rows), -(-people // ROW) * 8), np.uint8)
    padded[:, : rows.shape[1]] = rows
    planes = np.empty((2, len(rows), padded.shape[1] // 8), np.uint32)
    for plane in LOW, HIGH:
        bits = padded.view("<u8") >> plane & 0x5555555555555555
        for shift, mask in _GATHERING:
            bits |= bits >> shift
            bits &= mask
        planes[plane] = bits
    return _with_padding(planes, people)


def planes_of_codes(codes: NDArray[np.uint8]) -> Words:
    """([low, high], site, word of people) from (site, person)."""
    padded = np.pad(codes, [(0, 0), (0, -codes.shape[1] % ROW)])
    planes = np.packbits([padded & 1, padded >> 1], axis=2, bitorder="little").view("<u4")
    return _with_padding(planes, codes.shape[1])


def tiled(pieces: list[Words], is_used: Bools, people: int) -> Matrix:
    """Of the sites that are used. The list is emptied on the way, to free its memory."""
    words = -(-int(is_used.sum()) // ROW)
    tiles = np.empty((words, -(-people // ROW), 2, ROW), np.uint32)
    padding = np.zeros((2, ROW - 1, tiles.shape[1]), np.uint32)
    padding[LOW] = _EVERY_BIT
    pieces.append(padding)
    pieces.reverse()
    done, waiting, is_used = 0, padding[:, :0], np.append(is_used, [True] * (ROW - 1))
    while pieces:
        piece = pieces.pop()
        kept, is_used = np.split(is_used, [piece.shape[1]])
        waiting = np.concatenate([waiting, piece[:, kept]], axis=1)
        whole = waiting.shape[1] // ROW
        by_word = waiting[:, : whole * ROW].reshape(2, whole, ROW, tiles.shape[1])
        tiles[done : done + whole] = by_word.transpose(1, 3, 0, 2)
        done, waiting = done + whole, waiting[:, whole * ROW :]
    return Matrix(tiles, people)


def _with_padding(planes: Words, people: int) -> Words:
    """The people who fill the last word have no calls."""
    if people % ROW:
        spare = _EVERY_BIT << np.uint32(people % ROW)
        planes[LOW, :, -1] |= spare
        planes[HIGH, :, -1] &= ~spare
    return planes
