"""The samples of a request, whatever format their genotypes came in."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import compress
from pathlib import Path
from typing import Literal

import numpy as np

from lateo.arrays import Ints
from lateo.errors import InputError
from lateo.formats.genotypes.calls import ABSENT, DIPLOID, HAPLOID, Codes, Genotypes, catalogued
from lateo.formats.genotypes.htslib import BCF_SIGNATURE
from lateo.formats.genotypes.numbering import Calls, number_calls
from lateo.formats.genotypes.options import GenotypeOptions
from lateo.formats.genotypes.plink import BED_SIGNATURE, read_bed, read_ped
from lateo.formats.genotypes.ploidy import copies_by_sex, may_be_haploid
from lateo.formats.genotypes.samples import Attributes
from lateo.formats.genotypes.selection import Selection
from lateo.formats.genotypes.table import open_genotype_table, read_genotype_table
from lateo.formats.genotypes.typings import Typed
from lateo.formats.genotypes.vcf import read_vcf
from lateo.formats.genotypes.zygosity import Zygosity
from lateo.formats.source import FOR_A_GENOME, Source, Sources
from lateo.formats.tables.cells import listed, quoted
from lateo.formats.tables.open import container, open_bytes
from lateo.formats.tables.sheet import Sheet

_VCF_START = re.compile(rb"\W*(##fileformat=vcf|#chrom\tpos)", re.I)


@dataclass(frozen=True)
class Samples:
    ids: list[str]
    genotypes: Genotypes
    """A row for each sample. One that does not count towards the frequencies has weight 0."""
    populations: list[str]
    groups: Ints
    """Each sample's place in `populations`."""
    parents: Ints
    """([father, mother], sample): places, or `NOBODY`."""


def read_genotypes(
    source: Source, sources: Sources, options: GenotypeOptions, tick: Callable[[], None]
) -> Samples:
    """Linked loci. `sources` may hold a `map`, `bim`, `fam`, `samples` and `codes`. `tick` may cancel."""
    typed = read_typings(source, sources, options, Selection(options, source), tick)
    attributes = Attributes(typed.ids, typed.sheet, sources.get("samples"), options)
    genotypes = side_by_side(typed_loci(typed, attributes, options, source, sources.get("codes")), source)
    populations, groups = attributes.groups()
    weights = np.where(genotypes.typed, attributes.counted(source), 0.0)
    if not (sizes := np.bincount(groups, weights)).all():
        raise source.error(f"No typed sample counts towards the group {quoted(populations[sizes.argmin()])}.")
    if not genotypes.typed.all():
        message = (
            "Some samples are typed at no locus, so they say nothing of the frequencies: "
            f"{listed(compress(typed.ids, ~genotypes.typed))}."
        )
        source.warn("untyped_samples", message)
    return Samples(typed.ids, replace(genotypes, weights=weights), populations, groups, attributes.kinship[0])


def read_typings(
    source: Source,
    sources: Sources,
    options: GenotypeOptions,
    selection: Selection,
    tick: Callable[[], None],
    sheet: Sheet | None = None,
) -> Typed:
    """`sheet` is the source, if it is a table that has been read already."""
    match checked_format(source, sources, options):
        case "table":
            return read_genotype_table(sheet or open_genotype_table(source), options, selection)
        case "VCF":
            return read_vcf(source, selection, tick)
        case "PED":
            return read_ped(source, sources["map"], selection)
        case "BED":
            return read_bed(source, sources["bim"], sources["fam"], selection)


def checked_format(
    source: Source, sources: Sources, options: GenotypeOptions
) -> Literal["table", "VCF", "PED", "BED"]:
    name = format_of(source, sources)
    if source.glance:
        source.glance.has_own_format = name != "table"
    companions = {"BED": ("bim", "fam"), "PED": ("map",)}.get(name, ())
    for key in ("map", "bim", "fam"):
        if (key in sources) != (key in companions):
            problem = "does not go with" if key in sources else "is needed beside"
            raise InputError(f"{key}: A {key.upper()} file {problem} a {name} file.", f"/input/{key}")
    if name != "table" and options.layout != "auto":
        raise InputError(f"layout: A {name} file has a layout of its own.", "/options/layout")
    return name


def format_of(source: Source, sources: Sources) -> Literal["table", "VCF", "PED", "BED"]:
    if not isinstance(source.content, Path) or container(source.content) not in ("plain", "gzip"):
        return "table"
    with open_bytes(source) as stream:
        head = stream.read(200)
    if head.startswith(BED_SIGNATURE):
        return "BED"
    if head.startswith(BCF_SIGNATURE) or _VCF_START.match(head.replace(b"\0", b"")):
        return "VCF"
    return (
        "PED"
        if "map" in sources or (source.file_name or "").lower().endswith((".ped", ".ped.gz"))
        else "table"
    )


def typed_loci(
    typed: Typed, attributes: Attributes, options: GenotypeOptions, source: Source, codes: Source | None
) -> list[Calls]:
    """The calls at each locus that has any, with as many alleles as a sample has chromosomes there."""
    loci = _with_ploidy(number_calls(typed, options, source, codes), attributes, options, source)
    has_calls = [each.is_typed for each in loci]
    warn_of_untyped([each.locus.name for each in loci], has_calls, source)
    return list(compress(loci, has_calls))


def refuse_genotype_file(source: Source) -> None:
    """For the kinds that take any table."""
    if (name := format_of(source, {})) != "table":
        raise source.error(f"This is a {name} file of genotypes, not a table of measurements. {FOR_A_GENOME}")


def warn_of_untyped(names: Sequence[str], has_calls: Sequence[bool], source: Source) -> None:
    if not any(has_calls):
        raise source.error(f"No sample is typed at {listed(names)}.")
    if not all(has_calls):
        untyped = (name for name, is_typed in zip(names, has_calls, strict=True) if not is_typed)
        source.warn("untyped_loci", f"Loci at which no sample is typed were left out: {listed(untyped)}.")


def _with_ploidy(
    loci: list[Calls], attributes: Attributes, options: GenotypeOptions, source: Source
) -> list[Calls]:
    sexes = attributes.sexes(use=False)
    is_doubtful = cache(lambda chromosome: may_be_haploid(chromosome, options, sexes))
    doubtful = np.array([is_doubtful(each.locus.chromosome) for each in loci])
    if not (places := np.flatnonzero(doubtful).tolist()):
        return loci
    seen = Zygosity.joined(Zygosity.of(each.distinct, each.counted(sexes, 3)[None]) for each in loci)
    names, chromosomes = [loci[at].locus.name for at in places], [loci[at].locus.chromosome for at in places]
    by_sex = copies_by_sex(
        names, chromosomes, seen.take(doubtful), [seen.take(~doubtful)], sexes, options, source
    )
    for place, copies in zip(places, by_sex, strict=True):
        if (copies < 2).any():
            loci[place] = loci[place].with_copies(copies[attributes.sexes()])
    return loci


def side_by_side(loci: list[Calls], source: Source) -> Genotypes:
    numbers, call_starts, call_pairs = catalogued(call for each in loci for call in each.distinct)
    calls = np.empty((len(loci), len(loci[0].by_sample)), np.int32)
    for index, each in enumerate(loci):
        calls[index] = np.array([numbers[call] for call in each.distinct], np.int32)[each.by_sample]
    slots = np.full(calls.shape[1], DIPLOID, np.uint8)
    if (is_haploid := np.append(False, call_pairs[call_starts[1:-1], 1] == ABSENT)).any():
        slots[_haploid_samples(loci, calls, is_haploid)] = HAPLOID
        count = np.count_nonzero(slots == HAPLOID)
        message = f"Samples with haploid calls count as one chromosome each. There are {count:,}."
        source.warn("haploid_samples", message)
    if len(chromosomes := dict.fromkeys(each.locus.chromosome for each in loci if each.locus.chromosome)) > 1:
        message = f"The loci are on several chromosomes ({listed(chromosomes)}). Set `region` to choose one."
        source.warn("several_chromosomes", message)
    described, weights = [each.locus for each in loci], np.ones(len(slots))
    return Genotypes(described, calls, slots, weights, call_starts, call_pairs, _phases(loci))


def _haploid_samples(loci: list[Calls], calls: Codes, is_haploid: np.ndarray) -> Ints:
    first_calls = calls[(calls > 0).argmax(axis=0), np.arange(calls.shape[1])]
    if (clash := (calls > 0) & (is_haploid[calls] != is_haploid[first_calls])).any():
        locus, sample = np.argwhere(clash)[0].tolist()
        raise loci[locus].error(
            f"This sample has {'one allele' if is_haploid[calls[locus, sample]] else 'two alleles'} here, "
            "but not at an earlier locus. One allele means one chromosome: write a homozygote's twice, and "
            "fit haploid and diploid regions apart.",
            sample,
            0,
        )
    return np.flatnonzero(is_haploid[first_calls])


def _phases(loci: list[Calls]) -> Codes | None:
    """Each set of two calls or more is numbered by its first locus, and starts positive."""
    if all(each.phase_sets is None for each in loci):
        return None
    unphased = np.zeros(len(loci[0].by_sample), np.int64)
    written = np.array(
        [unphased if each.phase_sets is None else each.phase_sets[each.by_sample] for each in loci]
    )
    locus, sample = np.nonzero(written)
    sets = written[locus, sample]
    keys = np.abs(sets) * len(unphased) + sample
    _, firsts, places, sizes = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
    phases = np.zeros(written.shape, np.int32)
    phases[locus, sample] = ((1 + locus[firsts]) * np.sign(sets[firsts]) * (sizes > 1))[places] * np.sign(
        sets
    )
    return phases if phases.any() else None
