"""Which columns of a table of counts mean what."""

import math
import re
from dataclasses import dataclass
from itertools import pairwise

import polars as pl

from lateo.formats.genotypes.samples import SEX_NAMES
from lateo.formats.tables.read import Sheet
from lateo.kinds.alleles.naming import Naming
from lateo.kinds.alleles.schema import CountsOptions

PHENOTYPE_NAMES = ("phenotype", "blood_group", "blood_type", "abo", "abo_group", "abo_rh", "genotype")
COUNT_NAMES = ("count", "counts", "n", "observed")
COLUMNS_JUDGED = 50
"""The first of a table's, which show what it holds as well as a genome's thousands would."""
# These mean a count only in a table that is shaped like a summary.
_SUMMARY_COUNT_NAMES = "frequency", "freq", "total", "donors", "people", "patients", "individuals", "samples"
_TOTAL_NAMES = ("total", "n", "sum")
_NAMES_A_SHARE = re.compile(r"%|\b(percent|pct|prop|share|expected)", re.I)
_NEVER_A_COUNT = re.compile(r"(age|year|weight|height|sex|gender)(\b|_)", re.I)
_NAMES_A_PERSON = re.compile(
    r"(.*[\W_])?id|(donor|sample|patient|person|subject|specimen)([\W_]*(id|no\.?))?", re.I
)


@dataclass(frozen=True)
class Wide:
    """A column for each phenotype."""

    phenotypes: list[int]
    population: int | None
    total: int | None


@dataclass(frozen=True)
class Long:
    """A row for each person, or for `count` people."""

    phenotype: int
    population: int | None
    count: int | None
    person: int | None


@dataclass(frozen=True)
class Transposed:
    """A row for each phenotype, and a column for each population."""

    phenotype: int
    populations: list[int]
    total: int | None


def find_layout(sheet: Sheet, naming: Naming, options: CountsOptions) -> Wide | Long | Transposed:
    population, phenotype, count, person = (
        None if name is None else sheet.require(name)
        for name in (options.group_column, options.phenotype_column, options.count_column, options.id_column)
    )
    if population is None:
        population = sheet.find("population")
    sex = sheet.require(options.sex_column) if options.sex_column else sheet.find(*SEX_NAMES)
    others = [
        column for column in range(len(sheet.columns)) if column not in (population, count, person, sex)
    ]
    if phenotype is None and count is None and person is None:
        headed = [column for column in others if naming.recognises(sheet.columns[column])]
        if len(headed) > 1 or (headed and headed == others):
            return _wide(sheet, naming, headed, population)
    if phenotype is None:
        phenotype = _phenotype_column(sheet, naming, others)
        if naming.recognises(sheet.columns[phenotype]):
            raise sheet.error(
                "The table seems to have no header. Add a row of column names.", None, phenotype
            )
    if count is None and person is None:
        if population is None and (transposed := _transposed(sheet, phenotype)):
            return transposed
        count = _count_column(sheet, phenotype, population)
    if count is not None and person is not None:
        raise sheet.error("Give `count_column` for a summary, or `id_column` for one row a person, not both.")
    return Long(phenotype, population, count, person)


def assign_roles(sheet: Sheet, layout: Wide | Long | Transposed, naming: Naming) -> None:
    """Tell a preview, if the table shows phenotypes: columns named `a` and `b` do not."""
    if isinstance(layout, Wide):
        if 2 * len(layout.phenotypes) <= len(naming.names):
            return
        sheet.assign(
            "counts", "It is named after a phenotype, and counts those who have it.", *layout.phenotypes
        )
    elif sheet.source.glance and holds_phenotypes(sheet, naming, layout.phenotype):
        sheet.assign("phenotype", "It holds the phenotypes.", layout.phenotype)
    else:
        return
    if isinstance(layout, Transposed):
        sheet.assign("counts", "It is named after a population, and counts its people.", *layout.populations)
    else:
        sheet.assign("group", "It names each row's population.", layout.population)
    if isinstance(layout, Long):
        sheet.assign("count", "It says how many people each row stands for.", layout.count)
    else:
        sheet.assign("total", "The counts are checked against it.", layout.total)


def _wide(sheet: Sheet, naming: Naming, headed: list[int], population: int | None) -> Wide:
    rest = [column for column in range(len(sheet.columns)) if column not in (*headed, population)]
    if absent := set(naming.names) - {naming.phenotype(sheet.columns[column]) for column in headed}:
        for column in filter(sheet.is_numeric, rest):
            message = f"This is not a phenotype, and there is no column for {min(absent)}. {naming.advice}"
            raise sheet.error(message, None, column)
    totals = [column for column in rest if sheet.columns[column].lower() in _TOTAL_NAMES]
    if population is None:
        rest = [column for column in rest if column not in totals]
        # Numbers after the phenotypes are more likely other counts than names.
        labels = [column for column in rest if not sheet.is_numeric(column)]
        labels = labels or [column for column in rest if column < headed[0]]
        labels = [column for column in labels if column != sheet.find(*SEX_NAMES)] or labels
        if len(labels) > 1 and sheet.height > 1:
            names = ", ".join(map(sheet.name, labels))
            raise sheet.error(f"Say with `group_column` which column names each row's population: {names}.")
        population = labels[0] if len(labels) == 1 else None
    return Wide(headed, population, totals[-1] if totals else None)


def _transposed(sheet: Sheet, phenotype: int) -> Transposed | None:
    """If each phenotype has one row, and several columns of numbers have names that mean nothing else."""
    others = [column for column in range(len(sheet.columns)) if column != phenotype]
    total = sheet.find("total", "sum")
    numeric = [column for column in others if column != total and sheet.is_numeric(column)]
    if len(numeric) < 2 or len(sheet.sample(phenotype, sheet.height)) < sheet.height:
        return None
    meanings = _NAMES_A_SHARE.search, _NEVER_A_COUNT.match, _NAMES_A_PERSON.fullmatch
    if sheet.find(*COUNT_NAMES, *_SUMMARY_COUNT_NAMES) not in (None, total) or any(
        means(sheet.columns[column]) for column in others for means in meanings
    ):
        return None
    # Text that differs in every row may name people.
    if any(len(sheet.sample(column)) == sheet.height for column in {*others} - {*numeric, total}):
        return None
    # Percentages in another language: the shares of the column before, rounded.
    for counts, shares in pairwise(sheet.numbers(column) for column in numeric):
        if counts.any() and (abs(shares * counts.sum() - 100 * counts) < counts.sum()).all():
            return None
    return Transposed(phenotype, numeric, total)


def holds_phenotypes(sheet: Sheet, naming: Naming, column: int) -> bool:
    labels = sheet.sample(column)
    known = [label for label in labels if naming.recognises(label)]
    return 2 * len(known) >= len(labels) and not all(label.isdigit() for label in known)


def _phenotype_column(sheet: Sheet, naming: Naming, candidates: list[int]) -> int:
    likely = [column for column in candidates if holds_phenotypes(sheet, naming, column)]
    named = sorted({*candidates}.intersection(map(sheet.find, PHENOTYPE_NAMES)))
    found = [column for column in likely if column in named] or likely or named
    if not found and len(candidates) == 1:
        found = list(candidates)
    if len(found) == 1:
        return found[0]
    problem = "Several columns could hold the phenotype" if found else "No column seems to hold phenotypes"
    names = ", ".join(sheet.name(column) for column in found or candidates[:30])
    raise sheet.error(f"{problem}: {names}. Name one with `phenotype_column`. {naming.advice}")


def _count_column(sheet: Sheet, phenotype: int, population: int | None) -> int | None:
    """The column of counts, if there is one. A summary whose counts have an unknown name is refused."""
    columns = range(len(sheet.columns))
    rest = [column for column in columns if column not in (phenotype, population)]
    if (named := sheet.find(*COUNT_NAMES)) in rest:
        return named
    people = [column for column in rest if _NAMES_A_PERSON.fullmatch(sheet.columns[column])]
    candidates = [
        column
        for column in rest
        if column not in people
        and not _NEVER_A_COUNT.match(sheet.columns[column])
        and sheet.is_numeric(column)
    ]
    if not candidates:
        return None
    codes = {column: sheet.glance(column)[0] for column in columns if column not in sheet.dates}
    distinct = {column: int(each.max()) + 1 for column, each in codes.items()}
    identified = any(2 * distinct.get(column, 0) > sheet.height for column in people)
    for candidate in sorted(candidates, key=lambda column: -distinct[column]):
        # A summary never has two rows for one combination of the columns that it groups by. With an id on
        # each row, it is a summary only if it also has most of those combinations.
        keys = [
            each
            for each in codes
            if each != candidate and (each == phenotype or distinct[each] < sheet.height)
        ]
        sparse = math.prod(distinct[each] for each in keys) > 2 * sheet.height
        repeats = pl.DataFrame([codes[each] for each in keys], orient="col").n_unique() < sheet.height
        if (identified and sparse) or repeats:
            continue
        if not identified and candidates == [candidate] and candidate == sheet.find(*_SUMMARY_COUNT_NAMES):
            return candidate
        raise sheet.error(
            "This column may hold counts. If so, name it with `count_column`; if each row is one person, "
            "name the column that identifies them with `id_column`, or remove this one. If each column of "
            "numbers is a population, keep only those and the phenotypes.",
            None,
            candidate,
        )
    return None
