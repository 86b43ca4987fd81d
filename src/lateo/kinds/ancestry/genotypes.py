"""A file of any format as packed genotypes, with the sites that the model cannot use set aside."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lateo.arrays import Ints
from lateo.em.runner import tick
from lateo.formats.genotypes.calls import ABSENT, Locus
from lateo.formats.genotypes.numbering import Calls, number_calls
from lateo.formats.genotypes.plink import bed_rows, open_bed
from lateo.formats.genotypes.read import checked_format, read_typings
from lateo.formats.genotypes.samples import UNKNOWN_SEX, sample_ids
from lateo.formats.genotypes.selection import Selection, bare_chromosome, is_code
from lateo.formats.genotypes.vcf import Site, open_sites
from lateo.formats.genotypes.zygosity import FIRST_CODE, Zygosity, decoded
from lateo.formats.source import Source, Sources
from lateo.formats.tables.sheet import Sheet
from lateo.kinds.ancestry.matrix import Words, allele_counts
from lateo.kinds.ancestry.packing import CODES, planes_of_bed, planes_of_codes
from lateo.kinds.ancestry.schema import LIMITS, AncestryOptions

_PIECE_CALLS = 1 << 20  # which stay in cache while they are packed
_NO_CALL = 3
_SEX_CHROMOSOMES = {"X", "Y", "XY", "PAR1", "PAR2", "Z", "W", "MT"}
_SITE_COLUMNS = ["locus", "chromosome", "allele", "other_allele"]
_SITE_SCHEMA = {**dict.fromkeys(_SITE_COLUMNS, str), "position": int, "multiallelic": bool, "haploid": bool}


@dataclass(frozen=True)
class Genotypes:
    ids: list[str]
    sheet: Sheet | None
    """The table that has a row for each sample, if there is one."""
    sites: pl.DataFrame
    """`locus`, `chromosome`, `position`, the counted `allele`, `other_allele`, and any `reason` against."""
    pieces: list[Words]
    """Runs of those sites, as ([low, high], site, word of people)."""


class _Coded(NamedTuple):
    """One site."""

    locus: Locus
    """With the counted allele second."""
    codes: NDArray[np.uint8]
    """PLINK's, by person."""
    has_haploid_calls: bool


def read_genotypes(sources: Sources, options: AncestryOptions) -> Genotypes:
    source, reading = sources["genotypes"], options.for_reading()
    selection = Selection(reading, source, LIMITS["loci"])
    selection.remedy = "Give a larger matrix as a BED, VCF or BCF file."
    sheet = None
    match checked_format(source, sources, reading):
        case "BED":
            path, sheet, variants = open_bed(source, sources["bim"], sources["fam"], selection)
            ids = sample_ids(sheet, 1)
            _check_size(len(ids), len(variants.names), source)
            described = [variants.names, variants.chromosomes, *variants.alleles[::-1]]
            sites = pl.DataFrame(dict(zip(_SITE_COLUMNS, described, strict=True)))
            sites = sites.with_columns(position=variants.positions, multiallelic=False, haploid=False)
            pieces = []
            for rows in bed_rows(path, variants.places, len(ids), max(1, _PIECE_CALLS // len(ids))):
                pieces.append(planes_of_bed(rows, len(ids)))
                tick()
        case "VCF":
            with open_sites(source, selection, tick) as (ids, found):
                sites, pieces = _gathered(map(_vcf_coder(), found), len(ids), source)
            sites = sites.with_columns(locus=_named(sites, selection))
        case _:
            typed = read_typings(source, sources, reading, selection, tick)
            ids, sheet = typed.ids, typed.sheet
            written = (each.locus.alleles for each in typed.loci)
            coded = map(_coded_calls, number_calls(typed, reading, source, None), written)
            sites, pieces = _gathered(coded, len(ids), source)
    return Genotypes(ids, sheet, _with_reasons(sites, pieces, options, source), pieces)


def _check_size(people: int, sites: int, source: Source) -> None:
    source.check_limit(people, LIMITS["samples"], "samples")
    advice = "Thin the sites first, as with PLINK's --indep-pairwise."
    source.check_limit(sites, min(LIMITS["loci"], LIMITS["calls"] // people), "sites or more", advice)


def _vcf_coder() -> Callable[[Site], _Coded]:
    known: dict[Hashable, tuple[NDArray[np.uint8], bool]] = {}

    def coded(site: Site) -> _Coded:
        if (key := (len(site.locus.alleles), *site.cells)) not in known:
            calls = [typing[0] for typing in site.typings().distinct]
            copies = [
                _NO_CALL
                if "" in call
                else sum(each != site.locus.alleles[0] for each in (call[0], call[1] or call[0]))
                for call in calls
            ]
            known[key] = CODES[copies], any(one and other is None for one, other in calls)
        codes, has_haploid_calls = known[key]
        return _Coded(site.locus, codes[site.by_sample], has_haploid_calls)

    return coded


def _coded_calls(calls: Calls, written: Sequence[str]) -> _Coded:
    """`written` are the alleles as the file gives them, if it does."""
    seen = calls.locus.alleles
    alleles = written or seen
    counted = [False, *(name in alleles[1:] for name in seen)]
    pairs = [call[0] if len(call) == 1 else None for call in calls.distinct]
    copies = [counted[pair[0]] + counted[pair[1] or pair[0]] if pair else _NO_CALL for pair in pairs]
    locus = replace(calls.locus, alleles=alleles)
    return _Coded(locus, CODES[copies][calls.by_sample], any(pair[1] == ABSENT for pair in pairs if pair))


def _gathered(coded: Iterable[_Coded], people: int, source: Source) -> tuple[pl.DataFrame, list[Words]]:
    frames, pieces, count, waiting = [pl.DataFrame(schema=_SITE_SCHEMA)], [], 0, iter(coded)
    while run := list(islice(waiting, max(1, _PIECE_CALLS // people))):
        _check_size(people, count := count + len(run), source)
        pieces.append(planes_of_codes(np.array([each.codes for each in run])))
        rows = []
        for locus, _, is_haploid in run:
            other, counted, third = [*locus.alleles, None, None, None][:3]
            rows.append(
                (locus.name, locus.chromosome, counted, other, locus.position, bool(third), is_haploid)
            )
        frames.append(pl.DataFrame(rows, _SITE_SCHEMA, orient="row"))
        tick()
    return pl.concat(frames), pieces


def _named(sites: pl.DataFrame, selection: Selection) -> pl.Series:
    """A name of its own for each site that the selection keeps, and null for any other."""
    places, names = selection.choose(*(sites[each].to_list() for each in ("locus", "chromosome", "position")))
    order = np.argsort(places)
    return sites["locus"].clear(sites.height).scatter(np.array(places)[order], pl.Series(names).gather(order))


def _with_reasons(
    sites: pl.DataFrame, pieces: list[Words], options: AncestryOptions, source: Source
) -> pl.DataFrame:
    calls, copies, _ = counts = np.concatenate([allele_counts(*piece) for piece in pieces], axis=1)
    # New people are compared with the model's alleles, so they need not vary among themselves.
    is_monomorphic = ((copies == 0) | (copies == 2 * calls)) & (options.model_from is None)
    sites = sites.with_columns(
        reason=pl.when(pl.col("locus").is_null())
        .then(pl.lit("not_chosen"))
        .when(pl.col("chromosome").is_in(_sex_chromosomes(sites, counts, options, source)))
        .then(pl.lit("sex_chromosome"))
        .when("multiallelic")
        .then(pl.lit("multiallelic"))
        .when(pl.Series(calls == 0))
        .then(pl.lit("untyped"))
        .when(pl.Series(is_monomorphic))
        .then(pl.lit("monomorphic"))
    )
    if haploid := sites.filter(pl.col("reason").is_null())["haploid"].sum():
        source.warn("haploid_calls", f"Calls of one allele count as homozygous. {haploid:,} sites have some.")
    return sites.drop("multiallelic", "haploid")


def _sex_chromosomes(
    sites: pl.DataFrame, counts: Ints, options: AncestryOptions, source: Source
) -> list[str]:
    """As the file writes them. `counts` are `allele_counts`."""
    chromosomes = sites["chromosome"].fill_null("")
    bare = {name: bare_chromosome(name) for name in chromosomes.unique()}
    if options.sex_chromosomes is not None:
        return [name for name in bare if bare[name] in map(bare_chromosome, options.sex_chromosomes)]
    unwanted = [name for name in bare if bare[name] in _SEX_CHROMOSOMES]
    if numbers := [name for name in bare if is_code(bare[name], FIRST_CODE)]:
        calls, copies, heterozygotes = counts * ~sites["multiallelic"].to_numpy()
        seen = Zygosity(
            *(each[:, None] for each in (calls, heterozygotes, copies * (1 - copies / (2 * calls).clip(1))))
        )
        doubtful = chromosomes.is_in(unwanted + numbers).to_numpy()
        # Nobody's sex is used.
        own = Zygosity(*(each * (np.arange(3) == UNKNOWN_SEX) for each in seen.take(doubtful)))
        meanings = decoded(
            list(map(bare.__getitem__, chromosomes.filter(doubtful))), own, [seen.take(~doubtful)], source
        )
        unwanted += [name for name in numbers if bare[name] in meanings]
    return unwanted
