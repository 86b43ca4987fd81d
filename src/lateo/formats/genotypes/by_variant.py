"""A table with a row for each variant and a column for each sample: HapMap's, PLINK's .traw, or a matrix."""

import re
from dataclasses import dataclass, replace

import polars as pl

from lateo.errors import InputError
from lateo.formats.genotypes import columns
from lateo.formats.genotypes.calls import Locus
from lateo.formats.genotypes.options import GenotypeOptions
from lateo.formats.genotypes.selection import Selection
from lateo.formats.genotypes.typings import Typed, Typing, Typings
from lateo.formats.tables.cells import is_whole_number, match_key, quoted
from lateo.formats.tables.sheet import Column, Sheet

VARIANT_NAMES = ("rs#", "rsid", "snp", "snp_id", "snp_name", "marker", "variant", "variant_id", "locus")
_CHROMOSOME_NAMES, _POSITION_NAMES = ("chrom", "chr", "chromosome"), ("pos", "position", "bp")
_OTHER_NAMES = "alleles strand assembly# center protLSID assayLSID panelLSID QCcode (C)M counted alt ref"
_ABOUT_VARIANTS = set(
    map(match_key, [*VARIANT_NAMES, *_CHROMOSOME_NAMES, *_POSITION_NAMES, *_OTHER_NAMES.split()])
)
# HapMap files of plants write a genotype as one of IUPAC's letters.
_IUPAC = {code: (one, other) for code, one, other in ("RAG", "YCT", "SCG", "WAT", "KGT", "MAC")}
_NO_CALL = "N"
_FRACTION = re.compile(r"-?\d*[.,]\d\d+")  # a repeat allele, such as 9.3, has one decimal


def has_variant_rows(sheet: Sheet) -> bool:
    """Whether a column names variants, each once, before any that could be a sample's."""
    first = next((at for at, name in enumerate(sheet.columns) if match_key(name) not in _ABOUT_VARIANTS), 0)
    keys = set(map(match_key, VARIANT_NAMES))
    named = [at for at in range(first) if match_key(sheet.columns[at]) in keys]
    # A lone `snp` before other columns could as well be a locus.
    return (
        bool(named)
        and not any(map(columns.GENOTYPE.fullmatch, sheet.sample(named[0], 5)))
        and (first > 1 or not sheet.is_numeric(named[0]))
    )


@dataclass(eq=False)
class _Turned(Sheet):
    """Its rows are the file's columns, and its errors name the place in the file."""

    ids: list[str] | None = None
    file_rows: list[int] | None = None

    def error(self, message: str, index: int | None = None, column: Column | None = None) -> InputError:
        assert self.ids and self.file_rows and index is not None and isinstance(column, int)
        return self.source.error(message, self.file_rows[column], self.ids[index])


def read_by_variant(sheet: Sheet, options: GenotypeOptions, selection: Selection) -> Typed:
    samples = [at for at, name in enumerate(sheet.columns) if match_key(name) not in _ABOUT_VARIANTS]
    sheet.source.used.update(range(len(sheet.columns)))
    sheet.assign("genotypes", "Each row is a variant, and this column is a sample.", *samples)
    # `require` refuses two samples of one name.
    ids = [sheet.name(sheet.require(sheet.columns[at])) for at in samples]

    def about(*names: str) -> list[str | None]:
        return (
            [None] * sheet.height if (column := sheet.find(*names)) is None else sheet.text(column).to_list()
        )

    chromosomes, positions = about(*_CHROMOSOME_NAMES), list[int | None]()
    for row, text in enumerate(about(*_POSITION_NAMES)):
        if text is not None and not is_whole_number(text):
            raise sheet.error(f"{quoted(text)} is not a position.", row, sheet.find(*_POSITION_NAMES))
        positions.append(None if text is None else int(text))
    variants = sheet.text(sheet.require(*VARIANT_NAMES), missing=False).to_list()
    places, names = selection.choose(variants, chromosomes, positions)
    selection.check_size(len(places), len(ids))
    cells = pl.DataFrame([sheet.text(at).gather(list(places)) for at in samples]).transpose().get_columns()
    rows = [sheet.row(place) for place in places]
    turned = _Turned(replace(sheet.source, used=set()), names, cells, range(len(ids)), is_written=True)
    turned.ids, turned.file_rows = ids, rows

    values = [value for at in samples[:20] for value in sheet.sample(at, 50)]
    are_dosages = options.layout == "dosage" or (
        options.layout == "auto"
        and 2 * sum(bool(columns.DOSAGE.fullmatch(each)) for each in values) > len(values)
    )
    for at in samples[:20] if options.layout == "auto" and not are_dosages else ():
        if 2 * sum(bool(_FRACTION.fullmatch(each)) for each in sheet.sample(at, 50)) > len(
            sheet.sample(at, 50)
        ):
            problem = "This column holds measurements, not genotypes. Round any imputed dosages to 0, 1 or 2."
            raise sheet.error(problem, None, at)
    # PLINK counts one allele and names the other ALT. Elsewhere it is ALT that is counted.
    other, counted = (
        (about("alt"), about("counted"))
        if sheet.find("counted") is not None
        else (about("ref"), about("alt"))
    )
    missing, loci = options.missing or [], []
    for column, (place, name) in enumerate(zip(places, names, strict=True)):
        locus = Locus(name, (), chromosomes[place], positions[place])
        if are_dosages:
            alleles = other[place] or "0", counted[place] or "1"
            loci.append(columns.from_dosages(turned, column, alleles, missing, locus))
        else:
            loci.append(columns.from_genotypes(turned, column, missing, locus))
    if sheet.find("rs#") is None:
        return Typed(ids, loci, None, literal=are_dosages)
    return Typed(ids, list(map(_spelt_out, loci)), None, missing=(_NO_CALL,))


def _spelt_out(typings: Typings) -> Typings:
    def both(typing: Typing) -> Typing:
        ((one, other),) = typing[:1]
        first, second = _IUPAC.get(one, (one, one)) if other is None else (one, other)
        return [(first, second)]

    return replace(typings, distinct=list(map(both, typings.distinct)))
