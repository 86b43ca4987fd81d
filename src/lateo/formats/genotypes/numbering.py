"""From each locus's typings, as written, to numbered alleles and calls."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from lateo.arrays import Floats, Ints
from lateo.errors import LimitError
from lateo.formats.genotypes import hla
from lateo.formats.genotypes.blanks import Candidates, settle_blanks
from lateo.formats.genotypes.calls import ABSENT, Allowed, Locus, distinct_codes
from lateo.formats.genotypes.names import Naming
from lateo.formats.genotypes.options import LIMITS, GenotypeOptions
from lateo.formats.genotypes.ploidy import with_copies
from lateo.formats.genotypes.typings import SampleError, Typed, Typings
from lateo.formats.source import Source
from lateo.formats.tables.cells import listed, natural_order

# The pairs are listed in Python, so this bounds the time and memory that long lists of alleles take.
_MOST_ALLELE_PAIRS = 10_000_000
# Subtypes that are seen less often than both of these would name many copies that may be others.
_FEW_COPIES, _FEW_SHARE = 20, 0.1


@dataclass(frozen=True)
class Calls:
    """One locus."""

    locus: Locus
    distinct: Sequence[Allowed]
    by_sample: Ints
    error: SampleError
    phase_sets: Ints | None
    """For each call: 0, or its phase set's number, negative if the lower allele is written first."""

    @property
    def is_typed(self) -> bool:
        return any(compress(self.distinct, np.bincount(self.by_sample)))

    def counted(self, strata: Ints, count: int, weights: Floats | None = None) -> Floats:
        """(stratum, call)"""
        cells = strata * len(self.distinct) + self.by_sample
        return np.bincount(cells, weights, count * len(self.distinct)).reshape(count, -1).astype(float)

    def with_copies(self, copies: Ints) -> "Calls":
        """`copies` is by sample."""
        codes, by_sample = distinct_codes(copies * len(self.distinct) + self.by_sample)
        counts, calls = np.divmod(codes, len(self.distinct))
        distinct = [with_copies(self.distinct[call], own) for own, call in zip(counts, calls, strict=True)]
        phase_sets = None if self.phase_sets is None else self.phase_sets[calls] * (counts == 2)
        return Calls(self.locus, distinct, by_sample, self.error, phase_sets)


def number_calls(typed: Typed, options: GenotypeOptions, source: Source, codes: Source | None) -> list[Calls]:
    naming = Naming.of({text for each in typed.loci for text in each.texts}, typed.missing, options, codes)
    read = naming.verbatim if typed.literal else naming.candidates
    loci = typed.loci
    candidates = [read(each.texts, each.locus.name, each.refuse) for each in loci]
    if not typed.literal:
        _refine(loci, candidates, source)
        if not typed.missing:
            loci = settle_blanks(loci, candidates, options)
    numbered, room = [], _MOST_ALLELE_PAIRS
    for typings, alleles in zip(loci, candidates, strict=True):
        names, numbers = _number_alleles(alleles, typings)
        distinct = allowed_pairs(typings, numbers, len(names), room)
        room -= sum(len(call) for call in distinct if len(call) > 1)
        locus = replace(typings.locus, alleles=names)
        phase_sets = _signed_phase_sets(typings, numbers)
        numbered.append(Calls(locus, distinct, typings.by_sample, typings.error, phase_sets))
    if merged := [allele for each in numbered for allele in each.locus.alleles if "/" in allele]:
        message = f"Alleles that no typing tells apart are estimated as groups: {listed(merged)}."
        source.warn("alleles_merged", message)
    return numbered


def _refine(loci: Sequence[Typings], by_locus: Sequence[Candidates], source: Source) -> None:
    """Let a name with fewer fields stand for any of its subtypes in the file, or take in a few stray ones."""
    opened, kept = list[str](), list[str]()
    for typings, candidates in zip(loci, by_locus, strict=True):
        if not (finer := hla.subtypes(frozenset().union(*candidates.values()))):
            continue
        copies = _copies_by_name(typings, candidates)
        meanings: dict[str, frozenset[str]] = {}
        for name in sorted(finer, key=lambda name: (name.count(":"), name)):
            below = [each for each in copies if each.startswith(f"{name}:")]
            if name not in meanings and sum(map(copies.__getitem__, below)) < min(
                _FEW_COPIES, _FEW_SHARE * copies[name]
            ):
                meanings |= dict.fromkeys([name, *below], frozenset({name}))
                kept.append(name)
        finer = hla.subtypes(frozenset().union(*(meanings.get(name, {name}) for name in copies)))
        opened += sorted(finer)
        for text, names in candidates.items():
            candidates[text] = frozenset().union(
                *(meanings.get(name) or finer.get(name, {name}) for name in names)
            )
    if opened:
        message = (
            f"Names with fewer fields than others stand for any of their subtypes here: {listed(opened)}."
        )
        source.warn("mixed_resolution", message)
    if kept:
        message = (
            f"Too few typings have more fields to divide some alleles, so they were cut: {listed(kept)}."
        )
        source.warn("fields_cut", message)


def _copies_by_name(typings: Typings, candidates: Candidates) -> dict[str, float]:
    copies = dict.fromkeys(frozenset().union(*candidates.values()), 0.0)
    for typing, people in zip(typings.distinct, np.bincount(typings.by_sample).tolist(), strict=False):
        for names in (candidates[text] for text in typing[0] if text):
            for name in names:
                copies[name] += people / len(names)
    return copies


def _number_alleles(
    candidates: Candidates, typings: Typings
) -> tuple[list[str], dict[str | None, list[int]]]:
    """The locus's alleles, and each text's. Those that are only ever listed together become one."""
    lists_with = defaultdict(list)
    for index, names in enumerate(set(candidates.values())):
        for name in names:
            lists_with[name].append(index)
    groups = defaultdict(list)
    for name in sorted(lists_with, key=natural_order):
        groups[tuple(lists_with[name])].append(name)
    if len(groups) > LIMITS["alleles"]:
        raise _too_large(typings, f"A locus may have {LIMITS['alleles']:,} alleles.")
    numbers = {name: number for number, group in enumerate(groups.values(), 1) for name in group}
    by_text: dict[str | None, list[int]] = {None: [ABSENT]}
    by_text.update((text, list({numbers[name] for name in names})) for text, names in candidates.items())
    return ["/".join(group) for group in groups.values()], by_text


def allowed_pairs(
    typings: Typings, numbers: dict[str | None, list[int]], alleles: int, room: int = _MOST_ALLELE_PAIRS
) -> list[Allowed]:
    """For each distinct typing. `numbers` has the alleles that each text allows."""
    anything = list(range(1, alleles + 1))
    calls = []
    for typing in typings.distinct:
        pairs: set[tuple[int, int]] = set()
        for one, other in typing:
            left, right = numbers[one], numbers[other]
            if not left and (other is None or not right):
                pairs.clear()
                break
            left, right = left or anything, right or anything
            if (room := room - len(left) * len(right)) < 0:
                message = f"The typings allow over {_MOST_ALLELE_PAIRS:,} genotypes."
                raise _too_large(typings, f"{message} Cut the names with `fields`.")
            for a in left:
                for b in right:
                    pairs.add((a, b) if a > b else (b, a))
        calls.append(tuple(sorted(pairs)))
    return calls


def _signed_phase_sets(typings: Typings, numbers: dict[str | None, list[int]]) -> Ints | None:
    """Only a call of two different, known alleles has a phase."""
    if typings.phase_sets is None:
        return None

    def sign(one: str, other: str | None) -> int:
        left, right = numbers[one], numbers[other] if other else []
        return int(np.sign(left[0] - right[0])) if len(left) == len(right) == 1 else 0

    signs = np.array([sign(*typing[0]) for typing in typings.distinct])
    return np.asarray(typings.phase_sets * signs)


def _too_large(typings: Typings, message: str) -> LimitError:
    error = typings.error(message, 0, 0)
    return LimitError(error.message, error.pointer, error.row, error.column)
