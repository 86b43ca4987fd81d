"""Genotypes as numbers, whatever format they came in.

A locus numbers its alleles from 1. Allele 0 is what a haploid sample has in place of a second chromosome.
A *call* is all that a sample's typing says about one locus: the pairs of alleles that it allows.
A row may also be a family, whose calls allow four alleles at a time: one for each *slot*.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from lateo.arrays import Bools, Floats, Ints

Codes: TypeAlias = NDArray[np.int32]
Allowed: TypeAlias = tuple[tuple[int, int], ...]
"""A sample's call: sorted pairs, each with its higher allele first. It is empty if the sample is untyped."""

ABSENT = 0
ANY = -1
"""In a family's call, the allele of a chromosome that nobody typed."""
UNTYPED = 0
HAPLOID, DIPLOID = 0b01, 0b11
JOINER = "~"
# Of the lightest row: what an allele that no call shows is counted as, so that it can still be inferred.
_UNSEEN_SHARE = 1e-3
# Counting codes beats sorting them while they are below this multiple of their number.
_COUNTABLE = 20


@dataclass(frozen=True)
class Locus:
    name: str
    alleles: Sequence[str]
    chromosome: str | None = None
    position: int | None = None
    reference: str | None = None


def catalogued(calls: Iterable[Allowed]) -> tuple[dict[Allowed, int], Ints, Codes]:
    """Each distinct call's number, where each one's pairs start, and those pairs, both ways round.

    Call 0, `UNTYPED`, lists no pairs and allows any. Sorted numbers make the fit the same whatever the format
    and the order of the rows.
    """
    distinct = sorted({(), *calls})
    pairs = np.fromiter(chain.from_iterable(chain.from_iterable(distinct)), np.int32).reshape(-1, 2)
    orders = np.where((pairs[:, 0] != pairs[:, 1]) & (pairs[:, 1] != ABSENT), 2, 1)
    places = np.append(0, orders.cumsum())
    ordered = pairs.repeat(orders, axis=0)
    ordered[places[:-1][orders == 2]] = pairs[orders == 2, ::-1]
    numbers = {call: number for number, call in enumerate(distinct)}
    return numbers, places[np.cumsum([0, *map(len, distinct)])], ordered


@dataclass(frozen=True)
class Genotypes:
    loci: Sequence[Locus]
    calls: Codes
    """(locus, row)"""
    slots: NDArray[np.uint8]
    """A bit for each of a row's chromosomes, such as `HAPLOID` or `DIPLOID`."""
    weights: Floats
    call_starts: Ints
    call_pairs: Codes
    phases: Codes | None = None
    """(locus, row): 0, or the number of a heterozygous call's phase set. Within a set, the higher alleles of
    calls of one sign lie on one chromosome."""
    is_merged: bool = False

    def take(self, rows: Ints) -> "Genotypes":
        calls, slots, weights = self.calls.take(rows, axis=1), self.slots[rows], self.weights[rows]
        phases = None if self.phases is None else self.phases.take(rows, axis=1)
        return Genotypes(self.loci, calls, slots, weights, self.call_starts, self.call_pairs, phases)

    def at(self, loci: Ints) -> "Genotypes":
        chosen = [self.loci[each] for each in loci.tolist()]
        phases = None if self.phases is None else self.phases[loci]
        return replace(self, loci=chosen, calls=self.calls[loci], phases=phases, is_merged=False)

    def merged(self) -> tuple["Genotypes", Ints]:
        """The distinct rows, sorted so that those that begin alike are together, and where each row went."""
        places, bound = self.slots.astype(np.int64), 1 << 8
        for typings in self._typings():
            # Each locus is one more digit of a row's number. Ranks replace numbers that would overflow.
            if bound * (base := int(typings.max()) + 1) >= 1 << 63:
                places, bound = distinct_codes(places)[1], len(places)
            places, bound = places * base + typings, bound * base
        distinct, places = distinct_codes(places)
        examples = np.empty_like(distinct)
        examples[places] = np.arange(len(places))
        weights = np.asarray(np.bincount(places, self.weights), float)
        return replace(self.take(examples), weights=weights, is_merged=True), places

    def _typings(self) -> Ints | Codes:
        """(locus, row): a number for each call with its phase."""
        if self.phases is None:
            return self.calls
        sets: Ints = 2 * np.abs(self.phases, dtype=int) + (self.phases < 0)
        return self.calls + len(self.call_starts) * sets

    @cached_property
    def forks(self) -> Codes:
        """The first locus at which each merged row differs from the one before; -1 if it shares nothing."""
        forks = np.full(len(self.weights), -1, np.int32)
        if self.is_merged:
            typings = self._typings()
            differs = typings[:, 1:] != typings[:, :-1]
            forks[1:] = np.where(self.slots[1:] == self.slots[:-1], differs.argmax(axis=0), -1)
        return forks

    @property
    def has_families(self) -> bool:
        return bool(self.call_pairs.shape[1] > 2)

    @cached_property
    def haploid(self) -> Bools:
        return np.asarray(self.slots == HAPLOID)

    @cached_property
    def filled(self) -> Bools:
        """(row, slot)"""
        return np.asarray(self.slots[:, None] >> np.arange(self.call_pairs.shape[1]) & 1 > 0)

    @cached_property
    def orders(self) -> Ints:
        """(locus, place): the rows, sorted by their call at each locus."""
        return self.calls.astype(np.min_scalar_type(len(self.call_starts))).argsort(kind="stable")

    @cached_property
    def typed(self) -> Bools:
        """Marks the rows with a call at some locus. The others add exactly 0 to the log-likelihood."""
        return np.asarray(self.calls.any(axis=0))

    @cached_property
    def chromosomes(self) -> float:
        return float(self.weights @ np.bitwise_count(self.slots))

    @property
    def one_copy(self) -> float:
        """The frequency of one chromosome of the lightest row."""
        return float(self.weights.min()) / self.chromosomes

    def names(self, haplotypes: Codes) -> list[str]:
        """Of (haplotype, locus) alleles."""
        spelt = [
            np.array(["", *locus.alleles], object)[alleles].tolist()
            for locus, alleles in zip(self.loci, haplotypes.T, strict=True)
        ]
        return list(map(JOINER.join, zip(*spelt, strict=True)))

    def rough_frequencies(self, locus: int) -> Floats:
        """Of allele 0 and the locus's own, with each call shared evenly among its pairs. None is quite 0."""
        options = np.diff(self.call_starts)
        shares = np.bincount(self.calls[locus], self.weights, len(options)) / np.maximum(options, 1)
        width = len(self.loci[locus].alleles) + 1
        # Pairs are listed both ways round, so their first alleles will do.
        sides = self.call_pairs.T.clip(ABSENT) if self.has_families else self.call_pairs.T[:1]
        counts = sum(np.bincount(side, shares.repeat(options), width)[:width] for side in sides)
        counts = np.append(0, np.asarray(counts)[1:] + _UNSEEN_SHARE * self.weights.min())
        return np.asarray(counts / counts.sum())


def narrowed(codes: NDArray[Any]) -> NDArray[Any]:
    """Non-negative codes in the fewest bytes, to be kept for many loci. Sums of them need a wider type."""
    return codes.astype(np.min_scalar_type(codes.max()))


def distinct_codes(codes: Ints) -> tuple[Ints, Ints]:
    """The values among these non-negative codes, and which each one is."""
    if codes.max() > _COUNTABLE * len(codes):
        return np.unique(codes, return_inverse=True)
    present = np.bincount(codes) > 0
    return np.flatnonzero(present), (present.cumsum() - 1)[codes]
