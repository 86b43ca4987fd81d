"""PLINK's PED with MAP, or with Haploview's list of markers, and BED with BIM and FAM."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lateo.arrays import Ints
from lateo.formats.genotypes import columns
from lateo.formats.genotypes.calls import Locus, distinct_codes, narrowed
from lateo.formats.genotypes.samples import sample_ids
from lateo.formats.genotypes.selection import Selection
from lateo.formats.genotypes.typings import UNKNOWN, Typed, Typings
from lateo.formats.source import Source
from lateo.formats.tables.open import file_of
from lateo.formats.tables.read import Sheet, read_table

BED_SIGNATURE = b"\x6c\x1b"
_BED_HEADER = BED_SIGNATURE + b"\x01"  # of a file with one variant after another
NO_CALL = "0"

_PEDIGREE = ("FID", "IID", "PAT", "MAT", "SEX", "PHENOTYPE")
_VARIANT = ("chromosome", "locus")
_VARIANTS_CHECKED = 200  # among which any sample has more than one genotype


@dataclass(frozen=True)
class Variants:
    """The chosen loci of a MAP or BIM file."""

    in_file: int
    places: Ints
    names: pl.Series
    chromosomes: pl.Series
    positions: Ints
    alleles: Sequence[pl.Series]
    """A BIM file's second and first, which PLINK 2 takes for REF and ALT."""

    def loci(self) -> list[Locus]:
        described = zip(self.names, self.chromosomes, self.positions.tolist(), *self.alleles, strict=True)
        return [Locus(name, alleles, chromosome, at) for name, chromosome, at, *alleles in described]


def read_ped(source: Source, map_file: Source, selection: Selection) -> Typed:
    variants, sheet = _variants(map_file, (2, 3, 4), selection), _read_pedigree(source)
    width, spare = divmod(len(sheet.columns) - len(_PEDIGREE), variants.in_file)
    if spare or width not in (1, 2):
        expected = len(_PEDIGREE) + 2 * variants.in_file
        raise sheet.error(
            f"This row has {len(sheet.columns):,} cells, but the MAP file's {variants.in_file:,} loci need "
            f"{expected:,}.",
            0,
            len(sheet.columns) - 1,
        )
    selection.check_size(len(variants.names), sheet.height)
    loci = []
    for locus, index in zip(variants.loci(), variants.places.tolist(), strict=True):
        first = len(_PEDIGREE) + width * index
        if width == 2:
            loci.append(columns.from_alleles(sheet, [first, first + 1], locus))
        else:
            loci.append(columns.from_genotypes(sheet, first, [NO_CALL], locus))
    return Typed(sample_ids(sheet, 1), loci, sheet, missing=(NO_CALL,))


def open_bed(source: Source, bim: Source, fam: Source, selection: Selection) -> tuple[Path, Sheet, Variants]:
    sheet = _read_pedigree(fam)
    # GEMMA adds a column for each further trait.
    if len(sheet.columns) < len(_PEDIGREE):
        raise sheet.error(f"A FAM file has {len(_PEDIGREE)} columns.", 0)
    variants, path = _variants(bim, (6,), selection), file_of(source)
    if not _is_whole(path, sheet.height, variants.in_file):
        raise source.error(
            f"This is not the BED file of {sheet.height:,} samples and {variants.in_file:,} variants that "
            "the FAM and BIM files describe. Write all three again with PLINK's --make-bed."
        )
    return path, sheet, variants


def _is_whole(path: Path, samples: int, variants: int) -> bool:
    """Each variant has four samples to a byte. Calls in the bits that are left over have lost their rows."""
    width = math.ceil(samples / 4)
    with path.open("rb") as file:
        if (
            file.read(len(_BED_HEADER)) != _BED_HEADER
            or path.stat().st_size != len(_BED_HEADER) + variants * width
        ):
            return False
        last_bytes = file.read(min(variants, _VARIANTS_CHECKED) * width)[width - 1 :: width]
    return len({byte >> 2 * (samples % 4 or 4) for byte in last_bytes}) == 1


def bed_rows(path: Path, places: Ints, samples: int, together: int) -> Iterator[NDArray[np.uint8]]:
    """(variant, byte) for the variants at these places, so many together."""
    width = math.ceil(samples / 4)
    with path.open("rb") as file:
        for some in np.split(places, range(together, len(places), together)):
            rows, done = np.empty((len(some), width), np.uint8), 0
            for run in np.split(some, np.flatnonzero(np.diff(some) != 1) + 1):
                file.seek(len(_BED_HEADER) + run[0] * width)
                file.readinto(rows[done : (done := done + len(run))].data)
            yield rows


def read_bed(source: Source, bim: Source, fam: Source, selection: Selection) -> Typed:
    import bed_reader

    path, sheet, variants = open_bed(source, bim, fam, selection)
    selection.check_size(len(variants.names), sheet.height)
    with bed_reader.open_bed(path, iid_count=sheet.height, sid_count=variants.in_file, num_threads=1) as bed:
        copies = bed.read(np.s_[:, variants.places], dtype="int8")
    loci = [_from_copies(sheet, *each) for each in zip(variants.loci(), copies.T, strict=True)]
    return Typed(sample_ids(sheet, 1), loci, sheet, literal=True, missing=(NO_CALL,))


def _from_copies(sheet: Sheet, locus: Locus, copies: NDArray[np.int8]) -> Typings:
    """Copies of the BIM file's first allele, negative where there is no call."""
    forms = [*columns.dosage_typings(*locus.alleles), UNKNOWN]
    codes, by_sample = distinct_codes(np.where(copies < 0, len(forms) - 1, copies).astype(np.int64))
    distinct = [forms[code] for code in codes]
    return Typings(locus, distinct, narrowed(by_sample), lambda text, row, _: sheet.error(text, row))


def _read_pedigree(source: Source) -> Sheet:
    sheet = read_table(source, header=_PEDIGREE, whitespace=True)
    if [cell.lower() for cell in sheet.sample("SEX", 1)] in (["sex"], ["gender"]):
        raise sheet.error("This row names the columns, which PLINK's files do not. Delete it.", 0)
    return sheet


def _variants(source: Source, widths: tuple[int, ...], selection: Selection) -> Variants:
    sheet = read_table(source, header=_VARIANT, whitespace=True)
    if (width := len(sheet.columns)) not in widths:
        raise sheet.error(f"This row has {width} cells, but should have {widths[-1]}.", 0)
    positions = sheet.numbers(min(width, 4) - 1).clip(-1, 2**53).astype(np.int64)
    # Haploview lists a name and a position.
    names = sheet.text(0 if width == 2 else 1, missing=False)
    codes, labels = (np.zeros(sheet.height, int), ["0"]) if width == 2 else sheet.categories(0, missing=False)
    labels = [label.strip('"').removesuffix(".0") for label in labels]
    for place in (names == ".").arg_true():
        names[place] = f"{labels[codes[place]]}:{positions[place]}"
    chromosomes = pl.Series([None if label == "0" else label for label in labels], dtype=pl.String).gather(
        codes
    )
    # A negative position is PLINK's mark for a locus to leave out.
    places = np.flatnonzero(positions >= 0)
    names = names.gather(places)
    if not (selection.takes_all and 0 < names.n_unique() == len(places)):
        chosen, own = selection.choose(
            names.to_list(), chromosomes.gather(places).to_list(), positions[places].tolist()
        )
        places, names = places[chosen], pl.Series(own)
    alleles = [sheet.text(column, missing=False).gather(places) for column in reversed(range(4, width))]
    return Variants(sheet.height, places, names, chromosomes.gather(places), positions[places], alleles)
