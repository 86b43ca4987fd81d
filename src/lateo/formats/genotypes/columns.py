"""One locus's typings from a table's columns: two alleles, one genotype, a GL string or a dosage."""

import re
from collections.abc import Callable
from dataclasses import replace

from lateo.arrays import Ints
from lateo.formats.genotypes.calls import Locus, distinct_codes, narrowed
from lateo.formats.genotypes.gl_strings import GL_GENOTYPE, parse_locus
from lateo.formats.genotypes.names import is_missing
from lateo.formats.genotypes.typings import UNKNOWN, Typing, Typings
from lateo.formats.tables.sheet import Sheet

GENOTYPE = re.compile(r"[^/|]+[/|][^/|]+|[ACGTDI]{1,2}|[ACGT] [ACGT]|[AB]{2}|[MN]{2}|([a-z])\1", re.I)
DOSAGE = re.compile(r"[012]([.,]0*)?(e[-+]?0+)?", re.I)
_SEPARATOR = re.compile(r"\s*[/|]\s*|\s+")


def from_alleles(sheet: Sheet, columns: list[int], locus: Locus) -> Typings:
    """With two columns a locus, a slash separates the candidates for one allele."""
    (first, left), (second, right) = (_cells(sheet, column) for column in columns)
    combined, by_sample = distinct_codes(first * len(right) + second)
    distinct = [[(left[code // len(right)], right[code % len(right)])] for code in combined.tolist()]
    return Typings(
        locus, distinct, narrowed(by_sample), lambda text, row, side: sheet.error(text, row, columns[side])
    )


def from_genotypes(sheet: Sheet, column: int, missing: list[str], locus: Locus) -> Typings:
    """With one column a locus, a slash separates the two alleles, unless the cells are GL strings."""
    codes, cells = _cells(sheet, column)
    gl_strings = any(map(GL_GENOTYPE.search, cells))
    separated = any(_SEPARATOR.search(cell) for cell in cells if not is_missing(cell))

    def parse(cell: str) -> Typing:
        if gl_strings:
            return parse_locus(cell)
        if len(cell) == 2 and cell.strip("/|") == cell and not (separated and cell.isdigit()):
            return [(cell[0], cell[1])]
        if len(alleles := _SEPARATOR.split(cell)) > 2:
            raise ValueError(
                "has more than two alleles. In one column, write an ambiguous typing as a GL string, as in "
                "02:01/02:02+03:01."
            )
        return [(alleles[0], alleles[1] if len(alleles) == 2 else None)]

    return _parsed(sheet, locus, column, codes, cells, parse, missing)


def from_dosages(
    sheet: Sheet, column: int, alleles: tuple[str, str], missing: list[str], locus: Locus
) -> Typings:
    """The cells count copies of the second of `alleles`."""

    def parse(cell: str) -> Typing:
        if not DOSAGE.fullmatch(cell):
            raise ValueError(
                "is not 0, 1 or 2. Round imputed dosages, or add a code for no call to `missing`."
            )
        return dosage_typings(*alleles)[int(cell[0])]

    return _parsed(sheet, replace(locus, alleles=alleles), column, *_cells(sheet, column), parse, missing)


def dosage_typings(other: str, counted: str) -> list[Typing]:
    """For 0, 1 and 2 copies of the counted allele."""
    return [[(other, other)], [(other, counted)], [(counted, counted)]]


def _cells(sheet: Sheet, column: int) -> tuple[Ints, list[str]]:
    codes, labels = sheet.categories(column)
    return codes + 1, ["", *labels]


def _parsed(
    sheet: Sheet,
    locus: Locus,
    column: int,
    codes: Ints,
    cells: list[str],
    parse: Callable[[str], Typing],
    missing: list[str],
) -> Typings:
    def parse_known(cell: str) -> Typing:
        return UNKNOWN if is_missing(cell) or cell in missing else parse(cell)

    return Typings.parsed(
        locus, narrowed(codes), cells, parse_known, lambda text, row, _: sheet.error(text, row, column)
    )
