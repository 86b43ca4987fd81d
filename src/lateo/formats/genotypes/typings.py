"""Each locus's typings, as a format's reader finds them written."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import TypeAlias

import numpy as np

from lateo.arrays import Ints
from lateo.errors import InputError
from lateo.formats.genotypes.calls import Locus, distinct_codes
from lateo.formats.tables.cells import quoted
from lateo.formats.tables.sheet import Sheet

Typing: TypeAlias = Sequence[tuple[str, str | None]]
"""Alternative genotypes, each two texts. The empty text is unknown, and a haploid call's second is None."""
SampleError: TypeAlias = Callable[[str, int, int], InputError]
"""Makes the error for a message, a sample's index, and 0 or 1 for its first or second allele."""

UNKNOWN: Typing = [("", "")]


@dataclass(frozen=True)
class Typings:
    """One locus, as written."""

    locus: Locus
    distinct: Sequence[Typing]
    by_sample: Ints
    error: SampleError
    phase_sets: Ints | None = None
    """For each typing, 0 or a number that the loci share whose first texts lie on one chromosome."""

    @staticmethod
    def parsed(
        locus: Locus, by_sample: Ints, cells: list[str], parse: Callable[[str], Typing], error: SampleError
    ) -> "Typings":
        """From the distinct cells. `parse` raises a `ValueError` that says what is wrong with one."""
        distinct = []
        for code, cell in enumerate(cells):
            try:
                distinct.append(parse(cell))
            except ValueError as problem:
                raise error(f"{quoted(cell)} {problem}", int((by_sample == code).argmax()), 0) from None
        return Typings(locus, distinct, by_sample, error)

    def with_phase_sets(self, names: Sequence[str]) -> "Typings":
        """`names` are empty where a typing is not phased."""
        if not any(names):
            return self
        numbers = np.array([1 + zlib.crc32(name.encode()) if name else 0 for name in names])
        return replace(self, phase_sets=numbers)

    def rewritten(self, cases: Ints, rewrite: Callable[[Typing, int], Typing]) -> "Typings":
        """With each sample's typing rewritten by its case, a small number."""
        codes, by_sample = distinct_codes(cases * len(self.distinct) + self.by_sample)
        pairs = (divmod(code, len(self.distinct)) for code in codes.tolist())
        distinct = [rewrite(self.distinct[typing], case) for case, typing in pairs]
        phase_sets = None if self.phase_sets is None else self.phase_sets[codes % len(self.distinct)]
        return replace(self, distinct=distinct, by_sample=by_sample, phase_sets=phase_sets)

    @cached_property
    def texts(self) -> list[str]:
        found = dict.fromkeys(chain.from_iterable(chain.from_iterable(self.distinct)))
        return [text for text in found if text is not None]

    def refuse(self, text: str, message: str) -> InputError:
        """An error at the first sample that has this text."""
        has_it = np.array([any(text in pair for pair in typing) for typing in self.distinct])
        sample = int(has_it[self.by_sample].argmax())
        first_allele = self.distinct[self.by_sample[sample]][0][0]
        return self.error(message, sample, 0 if first_allele == text else 1)


@dataclass(frozen=True)
class Typed:
    """What a format's reader returns."""

    ids: list[str]
    loci: Sequence[Typings]
    sheet: Sheet | None
    """The table that has a row for each sample, if there is one."""
    literal: bool = False
    """The format itself says what is missing, and allele names are to be taken as they are."""
    missing: tuple[str, ...] = ()
    """The format's own codes for a missing allele."""
