"""The genotypes at two bits each, and the sums over them from which everything else is computed."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from lateo.arrays import Bools, Floats, Ints
from lateo.compiled.simd import ROW
from lateo.em.runner import spread, tick
from lateo.kinds.ancestry import kernels
from lateo.kinds.ancestry.kernels import STRIP, Singles, aligned
from lateo.lazy import lazy

Words: TypeAlias = NDArray[np.uint32]

FLOOR = 1e-5
"""No frequency is nearer to 0 or 1, as in ADMIXTURE."""
COMMON = 0.05
"""The frequency from which an allele is common."""
LOW, HIGH = range(2)
# Genotypes in a call of a kernel: some milliseconds' work, after which the fit may be stopped.
_SLAB = 1 << 22
# Each part of a sum over sites holds its own totals for every person.
_MOST_PARTS = 8
# Blocks of neighbouring sites. With fewer their spread says too little, and more would cut linked runs.
_FEWEST_BLOCKS, _MOST_BLOCKS = 20, 200


@dataclass(frozen=True)
class Terms:
    """What to sum: each column of a basis by the slope, then products of its columns by the second weight."""

    columns: int
    pairs: Sequence[tuple[int, int]] = ()
    for_em: bool = False

    @classmethod
    def newton(cls, columns: int) -> Self:
        return cls(columns, [(row, column) for row in range(columns) for column in range(row + 1)])

    @classmethod
    def em(cls, columns: int) -> Self:
        return cls(columns, [(column, columns) for column in range(columns)], for_em=True)

    @cached_property
    def first_order(self) -> int:
        return self.columns + -self.columns % STRIP

    @cached_property
    def factors(self) -> Ints:
        """A basis is given one more column, of ones."""
        ones = self.columns
        first = [(min(column, ones), ones) for column in range(self.first_order)]
        return np.array([*first, *self.pairs, *[(ones, ones)] * (-len(self.pairs) % STRIP)])

    @cached_property
    def places(self) -> Ints:
        """(column, column): the term of each pair."""
        places = np.zeros((self.columns, self.columns), np.int64)
        for place, (row, column) in enumerate(self.pairs, self.first_order):
            places[row, column] = places[column, row] = place
        return places


@dataclass(frozen=True, eq=False)
class Matrix:
    """Sites and people are padded to whole words with missing calls. Arrays by site have the padding too."""

    tiles: Words
    """(word of sites, word of people, [low, high], site): see `kernels`."""
    people: int

    @property
    def sites(self) -> int:
        return len(self.tiles) * ROW

    @lazy
    def counts(self) -> Ints:
        """([calls, copies of the counted allele, heterozygotes], site)"""
        counted = [allele_counts(*self.tiles[slab].transpose(2, 0, 3, 1)) for slab in self._slabs()]
        return np.concatenate(counted, axis=1).reshape(3, -1)

    @property
    def common_sites(self) -> Ints:
        calls, copies, _ = self.counts
        return np.flatnonzero(np.abs(copies - calls) < (1 - 2 * COMMON) * calls)

    @lazy
    def calls_by_person(self) -> Floats:
        halves = np.full((self.sites, 1), 0.5)
        return np.round(self.log_likelihoods(np.ones((self.people, 1)), halves) / math.log(0.25))

    @cached_property
    def blocks(self) -> list[slice]:
        """Runs of words that are long beside the reach of linkage, and so as good as independent."""
        count = min(len(self.tiles), max(_FEWEST_BLOCKS, min(int(self.sites**0.5 / 2), _MOST_BLOCKS)))
        return _cut(slice(0, len(self.tiles)), count)

    @property
    def has_enough_blocks(self) -> bool:
        return len(self.blocks) >= _FEWEST_BLOCKS

    def without(self, hidden: Bools) -> Self:
        """With no calls in the (piece, person) that are marked. The pieces are equal runs of sites."""
        typed = (self.counts[0] > 0).cumsum()
        pieces = (typed - 1).clip(0) * len(hidden) // typed[-1]
        tiles, padded = self.tiles.copy(), np.pad(hidden, [(0, 0), (0, -self.people % ROW)])
        masks = np.ascontiguousarray(np.packbits(padded, axis=1, bitorder="little")).view("<u4")
        for slab in self._slabs():
            mask = masks[pieces[sites_of(slab)]].reshape(-1, ROW, masks.shape[1]).mT
            tiles[slab, :, LOW] |= mask
            tiles[slab, :, HIGH] &= ~mask
        return replace(self, tiles=tiles)

    def at(self, sites: Ints) -> Self:
        """With these sites in place of the first ones."""
        tiles, sites = np.empty_like(self.tiles), np.append(sites, np.arange(len(sites), self.sites))
        for slab in self._slabs():
            words, places = np.divmod(sites[sites_of(slab)].reshape(-1, ROW), ROW)
            tiles[slab] = self.tiles[words, :, :, places].transpose(0, 2, 3, 1)
        return replace(self, tiles=tiles)

    def resampled(self, rng: np.random.Generator) -> tuple[Self, Ints]:
        """Blocks drawn with replacement, or single sites if those are few; and each site's place in this."""
        if not self.has_enough_blocks:
            sites = rng.integers(self.sites, size=self.sites)
            return self.at(sites), sites
        words = np.r_[*(self.blocks[each] for each in rng.integers(len(self.blocks), size=len(self.blocks)))]
        return replace(self, tiles=self.tiles[words]), (ROW * words[:, None] + np.arange(ROW)).ravel()

    def bits(self, sites: Ints, words: slice) -> NDArray[np.uint8]:
        """([low, high], site, person) for these words of people, with their padding."""
        chosen = self.tiles[sites // ROW, words, :, sites % ROW].transpose(2, 0, 1)
        return np.unpackbits(np.ascontiguousarray(chosen, "<u4").view(np.uint8), axis=2, bitorder="little")

    def log_likelihoods(self, proportions: Floats, frequencies: Floats, words: slice | None = None) -> Floats:
        """By person, over these words of sites or all. Binomial coefficients are left out."""
        own = in_lanes(self._padded(proportions), np.float64)

        def add(slab: slice, totals: Floats) -> None:
            room = aligned(len(totals), np.float64)
            others = np.ascontiguousarray(frequencies[sites_of(slab)])
            kernels.add_log_likelihoods(self._rows(slab), own, others, room, totals)

        return self._over_sites(add, 1, np.float64, words).ravel()[: self.people]

    def by_person(
        self,
        terms: Terms,
        proportions: Floats,
        frequencies: Floats,
        basis: Callable[[slice], Floats],
        words: slice | None = None,
        weights: Floats | None = None,
    ) -> Singles:
        """The sums in lanes, over these words of sites or all. `basis` gives a run of sites' columns."""
        own = in_lanes(self._padded(proportions))

        def add(slab: slice, sums: Singles) -> None:
            others = frequencies[sites_of(slab)].astype(np.float32, order="C")
            columns = _with_ones(basis(sites_of(slab)))
            if weights is not None:
                columns *= np.sqrt(weights[sites_of(slab), None])
            self._add(slab, False, terms, own, others, columns, sums)

        return self._over_sites(add, len(terms.factors), np.float32, words)

    def by_site(
        self,
        terms: Terms,
        proportions: Floats,
        frequencies: Floats,
        basis: Floats,
        finish: Callable[[Singles, Floats], Floats],
        out: Floats,
    ) -> None:
        """Set `out` to `finish(sums in lanes, frequencies)`, a run of sites at a time, to spare memory."""
        others, columns = self._padded(proportions).astype(np.float32), _with_ones(self._padded(basis))
        slabs = self._slabs()

        def summed(index: int) -> None:
            tick()
            own = frequencies[sites_of(slabs[index])]
            sums = aligned(len(own) // ROW * len(terms.factors))
            self._add(slabs[index], True, terms, in_lanes(own), others, columns, sums)
            out[sites_of(slabs[index])] = finish(sums, own)

        spread(summed, len(slabs))

    def _add(
        self,
        slab: slice,
        by_site: bool,
        terms: Terms,
        own: Singles,
        others: Singles,
        basis: Singles,
        sums: Singles,
    ) -> None:
        room = kernels.scratch(len(terms.factors))
        kernels.add_sums(
            self._rows(slab),
            by_site,
            terms.for_em,
            own,
            others,
            basis,
            terms.factors,
            terms.first_order,
            room,
            sums,
        )

    def _over_sites(
        self, add: Callable[[slice, Any], None], terms: int, dtype: Any, words: slice | None
    ) -> NDArray[Any]:
        slabs = self._slabs(words)
        parts = _cut(slice(0, len(slabs)), min(len(slabs), _MOST_PARTS))

        def summed(index: int) -> NDArray[Any]:
            totals = aligned(self.tiles.shape[1] * terms, dtype)
            for slab in slabs[parts[index]]:
                tick()
                add(slab, totals)
            return totals

        first, *rest = spread(summed, len(parts))
        for totals in rest:
            first += totals
        return first

    def _slabs(self, words: slice | None = None) -> list[slice]:
        words = words or slice(0, len(self.tiles))
        count = -(-(words.stop - words.start) * self.tiles.shape[1] * ROW**2 // _SLAB)
        # Equal parts keep the threads equally busy.
        count += -count % (_MOST_PARTS if count > _MOST_PARTS else min(count, 2))
        return _cut(words, min(count, words.stop - words.start))

    def _rows(self, slab: slice) -> Words:
        return self.tiles[slab].reshape(-1, ROW)

    def _padded(self, by_person: Floats) -> Floats:
        return np.concatenate([by_person, by_person[[0] * (-self.people % ROW)]])


def allele_counts(low: Words, high: Words) -> Ints:
    """[calls, copies of the counted allele, heterozygotes], summed over the last axis."""
    missing, one, none = (
        np.bitwise_count(bits).sum(axis=-1, dtype=np.int64) for bits in (low & ~high, high & ~low, low & high)
    )
    calls = ROW * low.shape[-1] - missing
    return np.array([calls, 2 * (calls - none) - one, one])


def sites_of(words: slice) -> slice:
    return slice(words.start * ROW, words.stop * ROW)


def in_lanes(values: Floats, dtype: Any = np.float32) -> NDArray[Any]:
    """(own, quantity) as (word × quantity, lane). The last word is filled with zeros."""
    words, count = -(-len(values) // ROW), values.shape[1]
    if len(values) % ROW:
        values = np.concatenate([values, np.zeros((-len(values) % ROW, count))])
    lanes = aligned(words * count, dtype)
    lanes.reshape(words, count, ROW)[:] = values.reshape(words, ROW, count).mT
    return lanes


def from_lanes(lanes: Singles, count: int) -> Floats:
    """(own, quantity), for so many own ones."""
    by_word = lanes.reshape(-(-count // ROW), -1, ROW)
    return by_word.mT.astype(np.float64, order="C").reshape(-1, by_word.shape[1])[:count]


def _with_ones(basis: Floats) -> Singles:
    columns = np.ones((len(basis), basis.shape[1] + 1), np.float32)
    columns[:, :-1] = basis
    return columns


def _cut(whole: slice, count: int) -> list[slice]:
    edges = whole.start + np.arange(count + 1) * (whole.stop - whole.start) // count
    return [slice(*each) for each in pairwise(edges.tolist())]
