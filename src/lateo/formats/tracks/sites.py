"""B-allele fractions at SNPs: from a VCF's allele depths, GATK's allelic counts, or a table of fractions.

A VCF is read as the table that it is, a column at a time. `genotypes.records` takes a record at a time, which
suits thousands of samples, but not millions of records of two.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from lateo.arrays import Floats, Ints
from lateo.formats.genotypes.htslib import FIXED_COLUMNS, refuse_truncated
from lateo.formats.source import Source
from lateo.formats.tables.cells import quoted
from lateo.formats.tables.read import Sheet, read_batches
from lateo.formats.tracks.chromosomes import Chromosomes
from lateo.formats.tracks.preamble import Preamble, read_preamble
from lateo.formats.tracks.table import (
    MOST_ROWS,
    bases,
    chromosome_codes,
    genome_keys,
    not_negative,
    read_genome_table,
)

BAF = "baf", "b_allele_freq", "b_allele_frequency", "b_allele_fraction"

_CHROM, _POS, _ID, _REF, _ALT, _QUAL, _FILTER, _INFO, _FORMAT, _SAMPLES = range(len(FIXED_COLUMNS) + 1)
# Mutect2 filters out what it finds to be inherited, which is just what is wanted here.
_USABLE = r"^(PASS|\.|((germline|germline_risk|normal_artifact|panel_of_normals);?)+)$"
_COUNTS = ("ref_count",), ("alt_count", "NrefCount")  # as GATK and TITAN name them
_FRACTIONS = "AF", "FA", "VAF", "FREQ"  # as Mutect2, MuTect, DeepVariant and VarScan name them
# Callers count reads a little differently for a fraction, but not by so much at so many SNPs.
_OTHER_FRACTION, _MOST_CONTRADICTED, _FEWEST_COMPARED = 0.1, 0.25, 100
_MOST_READS = 2**32  # as in a VCF
_FEWEST_READS = 8  # with fewer, one heterozygous SNP in fifty shows only one allele


class Sites(NamedTuple):
    """One sample's."""

    key: Ints
    """As `genome_keys` gives them."""
    fraction: Floats
    depth: Floats | None

    def where(self, kept: np.ndarray) -> "Sites":
        return Sites(self.key[kept], self.fraction[kept], None if self.depth is None else self.depth[kept])


class SiteFile(NamedTuple):
    samples: list[str]
    normal: str | None
    """The matched normal, if the file says which it is."""
    read: Callable[[Sequence[str]], list[Sites]]


def open_sites(source: Source, chromosomes: Chromosomes, tick: Callable[[], None]) -> SiteFile:
    preamble = read_preamble(source)
    if preamble.following.upper().startswith("#CHROM\tPOS\tID"):
        samples = preamble.following.split("\t")[_SAMPLES:]
        if not samples:
            raise source.error("The VCF has no samples, and so no allele depths.")
        normal = preamble.value("##normal_sample=(.+)") or next(
            (each for each in samples if each.lower() == "normal"), None
        )
        return SiteFile(samples, normal, lambda names: _from_vcf(source, preamble, chromosomes, names, tick))
    table = read_genome_table(source, BAF)
    sheet, places = table.sheet, table.places_among(chromosomes)
    keys = genome_keys(places, np.nan_to_num(table.start))
    if sheet.find("ref_count") is not None:
        counts = [_reads(sheet, sheet.require(*names)) for names in _COUNTS]
        return SiteFile([table.name], None, lambda _: [_counted(keys, *counts)])
    columns = {sheet.name(at): at for at in table.value_columns(*BAF)}

    def read(names: Sequence[str]) -> list[Sites]:
        found = [Sites(keys, fractions(sheet, columns[name]), None) for name in names]
        return [each.where((keys >= 0) & ~np.isnan(each.fraction)) for each in found]

    return SiteFile(list(columns), None, read)


def fractions(sheet: Sheet, column: int) -> Floats:
    values = sheet.numbers(column, missing=True)
    # Some arrays' fractions stray a little beyond 0 and 1.
    sheet.refuse(np.abs(values - 0.5) > 1, "A B-allele fraction lies between 0 and 1.", column)
    return values.clip(0, 1)


def _reads(sheet: Sheet, column: int) -> Floats:
    values = not_negative(sheet, column)
    sheet.refuse(
        (values > np.floor(values)) | (values > _MOST_READS), "This is not a count of reads.", column
    )
    return values


def _counted(keys: Ints, reference: Floats, other: Floats) -> Sites:
    depth = reference + other
    return Sites(keys, other / np.maximum(depth, 1), depth).where((keys >= 0) & (depth >= _FEWEST_READS))


def _from_vcf(
    source: Source,
    preamble: Preamble,
    chromosomes: Chromosomes,
    names: Sequence[str],
    tick: Callable[[], None],
) -> list[Sites]:
    """The inherited single-base variants with two alleles, which passed their filters."""
    refuse_truncated(source)
    header, rows = preamble.following.split("\t"), 0
    batches: list[list[Sites]] = []
    for sheet in read_batches(source, header=header, preamble=len(preamble.lines) + 1):
        tick()
        source.check_limit(rows := rows + sheet.height, MOST_ROWS, "variants")
        codes, labels = chromosome_codes(sheet, _CHROM)
        places, position = np.append(chromosomes.places_of(labels), -1)[codes], bases(sheet, _POS)
        # The first MuTect gives no reason for rejecting a variant, but marks those that dbSNP has.
        is_known = (sheet.text(_FILTER) == "REJECT") & sheet.text(_INFO).str.contains("(^|;)DB(;|$)")
        is_used = sheet.text(_FILTER).str.contains(_USABLE) | is_known
        is_used &= sheet.text(_REF).str.contains("^(?i)[ACGT]$")
        is_used &= sheet.text(_ALT).str.contains(r"^(?i)[ACGT](,<(\*|NON_REF)>)?$")
        is_used &= ~sheet.text(_INFO).str.contains("(^|;)SOMATIC(;|$)")
        is_placed = is_used.fill_null(False).to_numpy() & (position > 0)
        keys = genome_keys(np.where(is_placed, places, -1), np.nan_to_num(position - 1))
        batches.append([_of_sample(sheet, header.index(name, _SAMPLES), keys) for name in names])
    found = [Sites(*map(np.concatenate, zip(*own, strict=True))) for own in zip(*batches, strict=True)]
    for name, sites in zip(names, found, strict=True):
        if not len(sites.key):
            raise source.error(
                f"Sample {quoted(name)} has no usable SNP on the bins' chromosomes. One needs allele depths "
                f"(AD) of {_FEWEST_READS} reads or more, and must have passed its filters."
            )
    return found


def _of_sample(sheet: Sheet, column: int, keys: Ints) -> Sites:
    """The two alleles' depths are from AD, or VarScan's RD and AD, or FreeBayes's RO and AO."""
    values, (codes, formats) = sheet.text(column).str.split(":"), sheet.categories(_FORMAT, missing=False)

    def field(*names: str) -> pl.Series:
        """The first that a record has."""
        places = [[key in names for key in [*each.split(":"), *names]].index(True) for each in formats]
        return values.list.get(pl.Series(places).gather(codes), null_on_oob=True)

    both = field("AD").str.split_exact(",", 1).struct.unnest()
    reference, other = both.to_series(0), both.to_series(1)
    if other.has_nulls():
        is_paired = other.is_not_null()
        other = other.fill_null(field("AO")).fill_null(reference)
        reference = reference.zip_with(is_paired, field("RD", "RO"))
    first, second = (
        each.cast(pl.UInt32, strict=False).cast(pl.Float64).to_numpy() for each in (reference, other)
    )
    is_used = (keys >= 0) & (first + second >= _FEWEST_READS)
    _refuse_contradiction(
        sheet, column, second / np.where(is_used, first + second, np.nan), field(*_FRACTIONS)
    )
    return _counted(keys, first, second)


def _refuse_contradiction(sheet: Sheet, column: int, of_depths: Floats, written: pl.Series) -> None:
    numbers = written.str.extract("^([^,%]+)").cast(pl.Float64, strict=False)
    stated = numbers.zip_with(~written.str.ends_with("%"), numbers / 100).to_numpy()
    is_other, compared = np.abs(stated - of_depths) > _OTHER_FRACTION, ~np.isnan(stated + of_depths)
    # A few records, such as the last of a long file, could be so by chance.
    if (share := is_other.sum() / max(compared.sum(), _FEWEST_COMPARED)) > _MOST_CONTRADICTED:
        first = int(is_other.argmax())
        raise sheet.error(
            f"The allele depths give a fraction of {of_depths[first]:.2f}, but the record states "
            f"{stated[first]:.2f}, and {share:.0%} of the SNPs disagree so. If the stated fractions are "
            "right, give them as a table of `chromosome`, `position` and `baf`. If not, delete them.",
            first,
            column,
        )
