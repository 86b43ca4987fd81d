"""GL strings (Milius et al. 2013; version 1.1, Mack et al. 2023), whose alleles name their own genes."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection
from functools import partial
from itertools import pairwise, product

import numpy as np

from lateo.arrays import Ints
from lateo.formats.genotypes import hla
from lateo.formats.genotypes.calls import Locus, distinct_codes
from lateo.formats.genotypes.names import is_missing
from lateo.formats.genotypes.typings import UNKNOWN, Typing, Typings
from lateo.formats.tables.cells import quoted
from lateo.formats.tables.sheet import Sheet, number_labels

GL_GENOTYPE = re.compile(r"(?!(?<=[\d.])[eE]\+\d+$)\w\s*\+\s*\w")
_CODE_PREFIX = re.compile(r"^\w+#[^#]*#")  # of a GL String Code, as in hla#3.40.0#
_GENE = re.compile(r"([\w-]+)\*")
# A chromosome has at most one of DRB3, DRB4 and DRB5, so laboratories treat them as one locus.
_SECOND_DRB = "DRB345"
_PHASED = "~"  # ends the name of a phase set, before a part whose copies are in the chromosomes' order


def parse_locus(text: str) -> Typing:
    """`|` and `?` separate alternative genotypes, `+` copies, and `/` candidates."""
    genotypes = [genotype.split("+") for genotype in re.split(r"[|?]", _CODE_PREFIX.sub("", text))]
    if any(len(copies) > 2 for copies in genotypes):
        raise ValueError("has more than two copies of a gene.")
    return [(copies[0].strip(), copies[1].strip() if len(copies) == 2 else "") for copies in genotypes]


def loci_named_in(cell: str) -> set[str]:
    return set(map(_locus, _GENE.findall(cell)))


def _locus(gene: str) -> str:
    return _SECOND_DRB if hla.second_drb_genes(gene) else hla.gene_of(gene)


def readers(
    sheet: Sheet, columns: list[int], missing: Collection[str]
) -> list[tuple[str, Callable[[Locus], Typings]]]:
    """Each locus that these columns hold between them, in any order, and how to read it."""
    by_row = np.zeros(sheet.height, np.int64)
    cells = [sheet.categories(column) for column in columns]
    for codes, labels in cells:
        by_row = distinct_codes(by_row * (len(labels) + 1) + codes + 1)[1]
    firsts = np.unique(by_row, return_index=True)[1].tolist()
    parts: dict[str, dict[int, str]] = defaultdict(dict)
    orders: set[tuple[str, str]] = set()
    for code, row in sorted(enumerate(firsts), key=lambda each: each[1]):
        own: dict[str, str] = {}
        for column, (codes, labels) in zip(columns, cells, strict=True):
            if codes[row] < 0 or is_missing(cell := labels[codes[row]]) or cell in missing:
                continue
            try:
                for locus, part in _parts(cell):
                    parts[locus][code] = own[locus] = _joined(locus, own.get(locus), part)
            except ValueError as problem:
                raise sheet.error(f"{quoted(cell)} {problem}", row, column) from None
        orders.update(pairwise(own))
    # Rows that disagree about the order leave that of the names.
    names = sorted(parts) if any(pair[::-1] in orders for pair in orders) else parts
    return [(name, partial(_typings, sheet, columns[0], by_row, parts[name])) for name in names]


def _parts(cell: str) -> list[tuple[str, str]]:
    """Each locus that the string names, with what it says of it."""
    parts = []
    for block in _CODE_PREFIX.sub("", cell).split("^"):
        copies = [copy.split("~") for copy in block.split("+")]
        if "~" in block and (re.search("[|?]", block) or any(len(a) != len(b) for a, b in pairwise(copies))):
            raise ValueError(
                "has a phase that is in doubt. Write each locus's genotype apart, joined by '^'."
            )
        # A phase set takes its name from its first gene.
        mark = hla.gene_of(block) + _PHASED if "~" in block else ""
        for part in map("+".join, zip(*copies, strict=True)):
            if len(loci := loci_named_in(part)) != 1:
                raise ValueError("must name one gene in each part, as in A*01:01+A*02:01^B*…")
            parts.append((loci.pop(), mark + part))
    return parts


def _joined(locus: str, earlier: str | None, part: str) -> str:
    """DRB3, DRB4 and DRB5 may each have a part."""
    if earlier is None:
        return part
    if locus != _SECOND_DRB or _PHASED in earlier + part:
        raise ValueError(f"has a second part for {quoted(locus)}. Write each locus once.")
    joined = []
    for one, other in product(parse_locus(earlier), parse_locus(part)):
        copies = [each for each in (*one, *other) if each and not hla.MEANS_NO_GENE.fullmatch(each)]
        # Two genes leave no room for a second copy of either, though each may be written twice.
        joined.append(dict.fromkeys(copies) if len(copies) > 2 else copies or [hla.NO_GENE] * 2)
    return "|".join(map("+".join, joined))


def _typings(sheet: Sheet, column: int, by_row: Ints, parts: dict[int, str], locus: Locus) -> Typings:
    codes, distinct = number_labels([parts.get(code, "") for code in range(by_row.max() + 1)])
    written = [each.rpartition(_PHASED) for each in distinct]
    typings = Typings.parsed(
        locus,
        codes[by_row],
        [part for _, _, part in written],
        lambda cell: parse_locus(cell) if cell else UNKNOWN,
        lambda text, row, _: sheet.error(text, row, column),
    )
    return typings.with_phase_sets([block for block, _, _ in written])
