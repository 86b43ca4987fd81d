"""Which of a file's loci a request asks for."""

import math
import re
from collections.abc import Iterable, Sequence

from lateo.errors import InputError, LimitError
from lateo.formats.genotypes.options import LIMITS, GenotypeOptions
from lateo.formats.source import FOR_A_GENOME, Source
from lateo.formats.tables.cells import listed, quoted

_REGION = re.compile(r"([^:\s]+)(?::(\d{1,18})(?:(-)(\d{1,18})?)?)?")
PLINK_NUMBERS = {"23": "X", "24": "Y", "26": "MT"}
_BEYOND_HUMAN = 27


def bare_chromosome(name: str | None) -> str:
    """chrM and MT are one chromosome."""
    bare = (name or "").upper().removeprefix("CHR")
    return "MT" if bare == "M" else bare


def is_code(chromosome: str, first: int) -> bool:
    """Whether it is one of PLINK's numbers, from this one up."""
    return chromosome.isdecimal() and len(chromosome) <= 2 and int(chromosome) >= first


def is_numbered_as_human(chromosomes: Iterable[str | None]) -> bool:
    return not any(is_code(bare_chromosome(each), _BEYOND_HUMAN) for each in chromosomes)


def _either_way(chromosome: str) -> str:
    return PLINK_NUMBERS.get(chromosome, chromosome)


class Selection:
    most_calls = LIMITS["calls"]
    remedy = f"Choose them with `loci` or `region`. {FOR_A_GENOME}"

    def __init__(self, options: GenotypeOptions, source: Source, most_loci: int = LIMITS["loci"]) -> None:
        self._options, self._source, self._most_loci = options, source, most_loci
        self._ranks = {name.casefold(): rank for rank, name in enumerate(options.loci or ())}
        if len(self._ranks) < len(options.loci or ()):
            raise InputError("loci: A locus is named twice.", "/options/loci")
        self._seen: set[str | None] = set()
        self._chromosome, self._first, self._last = _parse_region(options.region)

    @property
    def takes_all(self) -> bool:
        return not self._ranks and self._chromosome is None

    def wants(self, name: str, chromosome: str | None, position: int | None) -> bool:
        """Whether `choose` could keep this locus."""
        self._seen.add(chromosome)
        if self._ranks and not self._names_asked(name):
            return False
        return self._chromosome is None or (
            self._first <= (position or 0) <= self._last
            and _either_way(bare_chromosome(chromosome)) == _either_way(self._chromosome)
        )

    def check_size(self, loci: int, samples: int) -> None:
        """For loci whose every call is to be held."""
        self._source.check_limit(samples, LIMITS["samples"], "samples")
        if loci > (most := min(self._most_loci, self.most_calls // samples)):
            message = f"A job of this size may have {most:,} loci. {self.remedy}"
            raise self._source.error(message, kind=LimitError)

    def choose(
        self,
        names: list[str],
        chromosomes: Sequence[str | None] = (),
        positions: Sequence[int | None] = (),
    ) -> tuple[Sequence[int], list[str]]:
        """The places of the wanted loci, in the order asked for, and a name for each that is its own."""
        places: Sequence[int] = range(len(names))
        if not self.takes_all:
            unplaced = [None] * len(names)
            wanted = map(self.wants, names, chromosomes or unplaced, positions or unplaced)
            places = [place for place, is_wanted in enumerate(wanted) if is_wanted]
            exact = [
                at for at in places if chromosomes and bare_chromosome(chromosomes[at]) == self._chromosome
            ]
            # 23 and X are one only in a file that lacks the other, and has no number beyond a human's.
            if self._chromosome is not None and (exact or not is_numbered_as_human(self._seen)):
                places = exact
            places = sorted(places, key=lambda at: self._rank(names[at]))
            names = [names[place] for place in places]
        where = f" in {quoted(self._options.region)}" if self._options.region else ""
        found = {asked for name in names for asked in self._names_asked(name)} if self._ranks else ()
        if absent := [name for name in self._options.loci or () if name.casefold() not in found]:
            raise InputError(f"loci: There is no locus {listed(absent)}{where}.", "/options/loci")
        if not places:
            raise self._source.error(f"There are no loci{where}.")
        return places, _named_apart(names)

    def _names_asked(self, name: str) -> set[str]:
        """A VCF record may have several ids, as in rs1;rs9."""
        return {name.casefold(), *name.casefold().split(";")} & self._ranks.keys()

    def _rank(self, name: str) -> int:
        return min(map(self._ranks.__getitem__, self._names_asked(name)), default=0)


def _parse_region(region: str | None) -> tuple[str | None, int, float]:
    if region is None:
        return None, 0, math.inf
    if not (match := _REGION.fullmatch(region.replace(",", "").strip())):
        raise InputError("region: Write it as 20:1500000-1510000, or as a chromosome.", "/options/region")
    chromosome, start, dash, end = match.groups()
    first = int(start or 0)
    return bare_chromosome(chromosome), first, first if start and not dash else int(end) if end else math.inf


def _named_apart(names: list[str]) -> list[str]:
    if len(set(names)) == len(names):
        return names
    copies: dict[str, int] = {}
    for name in names:
        own = name
        while own in copies:
            copies[name] += 1
            own = f"{name}#{copies[name]}"
        copies[own] = 1
    return list(copies)
