"""The sites of a VCF or BCF file: their calls and phase sets, or their genotype likelihoods."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

import numpy as np

from lateo.arrays import Floats, Ints
from lateo.formats.genotypes.calls import Locus, distinct_codes, narrowed
from lateo.formats.genotypes.records import Record, open_vcf
from lateo.formats.genotypes.selection import Selection
from lateo.formats.genotypes.typings import SampleError, Typed, Typing, Typings
from lateo.formats.source import Source
from lateo.formats.tables.cells import quoted

_CALL = re.compile(r"[/|]?(\d{1,4}|\.)(?:([/|])(\d{1,4}|\.))?", re.ASCII)
# What each is multiplied by, to give the log to base 10 of a likelihood
_LIKELIHOOD_SCALES = {"PL": -0.1, "GL": 1.0}


class Site(NamedTuple):
    locus: Locus
    cells: Sequence[str]
    """The distinct ones: GT, perhaps with a phase set after a colon; or likelihoods, given a `scale`."""
    by_sample: Ints
    error: SampleError
    scale: float | None = None

    def typings(self) -> Typings:
        def parse(cell: str) -> Typing:
            if not (match := _CALL.fullmatch(cell.partition(":")[0])):
                raise ValueError("is not a haploid or diploid genotype.")
            return [(allele(match[1]), match[3] and allele(match[3]))]

        def allele(number: str) -> str:
            if number != "." and int(number) >= len(self.locus.alleles):
                raise ValueError("has an allele that ALT does not list.")
            return "" if number == "." else self.locus.alleles[int(number)]

        typings = Typings.parsed(self.locus, self.by_sample, list(self.cells), parse, self.error)
        # Phased calls with no phase set are one set, along their chromosome.
        sets = [
            f"{self.locus.chromosome}:{cell.partition(':')[2] or '.'}" if "|" in cell[1:] else ""
            for cell in self.cells
        ]
        return typings.with_phase_sets(sets)

    def likelihoods(self) -> Floats:
        """(cell, genotype), in VCF's order and then each allele alone, for a haploid cell. The best is 1."""
        assert self.scale is not None
        alleles = len(self.locus.alleles)
        pairs = alleles * (alleles + 1) // 2
        logs = np.full((len(self.cells), pairs + alleles), -np.inf)
        for code, cell in enumerate(self.cells):
            if "." in (values := cell.split(",")):
                continue
            try:
                logs[code, slice(pairs) if len(values) == pairs else slice(pairs, None)] = self.scale * (
                    np.array(values, float).reshape(pairs if len(values) == pairs else alleles)
                )
            except ValueError:
                message = f"{quoted(cell)} is not a likelihood for each genotype of REF and ALT."
                raise self.error(message, int((self.by_sample == code).argmax()), 0) from None
        best = logs.max(axis=1, keepdims=True)
        with np.errstate(invalid="ignore"):
            return np.where(np.isfinite(best), 10 ** (logs - best), 0)


def read_vcf(source: Source, selection: Selection, tick: Callable[[], None]) -> Typed:
    found: list[Site] = []
    with open_sites(source, selection, tick, with_phase=True) as (ids, sites):
        for site in sites:
            found.append(site._replace(by_sample=narrowed(site.by_sample)))
            selection.check_size(len(found), len(ids))
    loci = [site.locus for site in found]
    places, names = selection.choose(
        [each.name for each in loci], [each.chromosome for each in loci], [each.position for each in loci]
    )
    chosen = (
        found[at]._replace(locus=replace(loci[at], name=name)) for at, name in zip(places, names, strict=True)
    )
    return Typed(ids, [site.typings() for site in chosen], None, literal=True)


@contextmanager
def open_sites(
    source: Source,
    selection: Selection,
    tick: Callable[[], None],
    with_phase: bool = False,
    with_likelihoods: bool = False,
) -> Iterator[tuple[list[str], Iterator[Site]]]:
    """The samples' ids, and the wanted sites, each whole even if the file splits it over several records.

    `with_likelihoods` stand in for the calls of a record that has none.
    """

    def sites(records: Iterator[Record]) -> Iterator[Site]:
        failed = 0
        for _, group in groupby(records, lambda each: (each.chromosome, each.position, each.alleles[0])):
            tick()
            parts = []
            for record in group:
                parts.append(_site(record, with_phase, with_likelihoods))
                failed += record.filters.upper() not in ("PASS", ".", "")
            yield from parts if len(parts) == 1 else _rejoined(parts)
        if failed:
            message = f"Records that failed a FILTER were used all the same. There are {failed:,}."
            source.warn("filtered_records", message)

    with open_vcf(source, ("GT", "PS", *_LIKELIHOOD_SCALES), selection.wants) as (ids, records):
        yield ids, sites(records)


def _site(record: Record, with_phase: bool, with_likelihoods: bool) -> Site:
    locus = Locus(record.name, record.alleles, record.chromosome, record.position, record.alleles[0])
    likelihoods = "PL" if "PL" in record.keys else "GL" if "GL" in record.keys else None
    if "GT" in record.keys:
        cells, by_sample = record.cells("GT", "PS") if with_phase else record.cells("GT")
        has_choice = with_likelihoods and likelihoods
        if not has_choice or any(cell.partition(":")[0].strip("./|") for cell in cells):
            return Site(locus, cells, by_sample, record.error)
    if not likelihoods:
        message = "The record has no genotypes: FORMAT has no GT, PL or GL."
        raise record.source.error(message, record.row, "FORMAT")
    if not with_likelihoods:
        message = "The record has only likelihoods. Call genotypes first, or use `alleles`, which needs none."
        raise record.source.error(message, record.row, "FORMAT")
    site = Site(locus, *record.cells(likelihoods), record.error, _LIKELIHOOD_SCALES[likelihoods])
    return (
        site if site.likelihoods().any() else Site(locus, ["."], np.zeros_like(site.by_sample), record.error)
    )


def _rejoined(parts: list[Site]) -> list[Site]:
    """Records of one position and REF as one site, unless some sample then has too many alleles."""
    first = parts[0]
    alleles = [first.locus.alleles[0], *(allele for part in parts for allele in part.locus.alleles[1:])]
    if len(set(alleles)) < len(alleles) or any(part.scale is not None for part in parts):
        return parts
    by_sample = np.zeros_like(first.by_sample)
    for part in parts:
        by_sample = distinct_codes(by_sample * len(part.cells) + part.by_sample)[1]
    typings, cells = [part.typings() for part in parts], []
    for sample in np.unique(by_sample, return_index=True)[1].tolist():
        calls = [each.distinct[each.by_sample[sample]][0] for each in typings]
        if (slots := _one_call(calls, alleles[0])) is None:
            return parts
        # The phase is that of the records in which the sample has an ALT.
        carried = [
            part.cells[part.by_sample[sample]]
            for part, call in zip(parts, calls, strict=True)
            if {*call} - {alleles[0], "", None}
        ]
        sets = {cell.partition(":")[2] if "|" in cell[1:] else None for cell in carried}
        phase_set = sets.pop() if len(sets) == 1 else None
        numbers = (str(alleles.index(allele)) if allele else "." for allele in slots)
        cells.append("/".join(numbers) if phase_set is None else f"{'|'.join(numbers)}:{phase_set}")
    name = ";".join(dict.fromkeys(name for part in parts for name in part.locus.name.split(";")))
    return [Site(replace(first.locus, name=name, alleles=alleles), cells, by_sample, first.error)]


def _one_call(calls: list[tuple[str, str | None]], reference: str) -> list[str] | None:
    """A record that was split off writes the other records' alleles as REF, or as unknown."""
    slots = [reference] * max(2 - (other is None) for _, other in calls)
    for call in calls:
        for side, allele in enumerate(call):
            if allele and allele != reference:
                if reference not in slots:
                    return None
                slots[side if slots[side] == reference else 1 - side] = allele
    unknown = max(
        call.count("") - sum(allele not in (reference, *call) for allele in slots) for call in calls
    )
    for _ in range(min(unknown, slots.count(reference))):
        slots[slots.index(reference)] = ""
    return slots
