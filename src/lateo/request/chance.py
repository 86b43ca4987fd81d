"""Whether a reader found its layout in a table that holds something else."""

import re
from collections import Counter

from lateo.formats.glance import Glance
from lateo.formats.tables.sheet import Sheet

_COLUMNS_JUDGED = 10  # of a wide table, whose other columns are like its first
_MOST_FRACTIONS = 15  # more than any microsatellite has of alleles such as 9.3
_GENOTYPE = re.compile(r"[ACGT]{2}|[A-Za-z][^/|+]*[/|+][A-Za-z].*")
_LOCUS_NAME = re.compile(r"geno|allele|locus|marker|snp|^rs\d", re.IGNORECASE)


def may_be_chance(glance: Glance, used: set[int], has_slip: bool) -> bool:
    """`used` are the columns that it read, but for ids and traits. With a slip, it may have stopped early."""
    if (table := glance.table) is None:
        return False

    def having(*roles: str) -> list[int]:
        return [position for position, (role, _) in glance.roles.items() if role in roles]

    if any(_is_measured(table, position) for position in having("id", "locus")[:_COLUMNS_JUDGED]):
        return True
    others = {*range(len(table.columns))} - table.source.used - glance.roles.keys()
    typings, widths = having("locus", "phenotype"), Counter(glance.loci.values())
    is_alone = {position: widths[locus] == 1 for position, locus in glance.loci.items()}
    if 0 < len(typings) <= len(others) and all(
        _is_vague(table, at, is_alone.get(at, False)) for at in typings
    ):
        return True
    is_few = len(used) < len(others) and len(used) < sum(map(table.is_numeric, others))
    return is_few and not has_slip and all(map(table.is_numeric, used))


def _is_measured(table: Sheet, position: int) -> bool:
    return sum("." in cell for cell in table.sample(position)) > _MOST_FRACTIONS and table.is_numeric(
        position
    )


def _is_vague(table: Sheet, position: int, is_whole_locus: bool) -> bool:
    """Letters other than bases could be anything, and so could dates, words or 0 and 1 as genotypes."""
    cells = table.sample(position)
    if _LOCUS_NAME.search(table.name(position)):
        return False
    if is_whole_locus:
        return sum(bool(_GENOTYPE.fullmatch(cell)) for cell in cells) <= len(cells) / 2
    return all(len(cell) == 1 and cell.isalpha() for cell in cells) and not {*"ACGT"}.issuperset(cells)
