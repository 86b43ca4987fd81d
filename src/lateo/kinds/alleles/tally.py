"""People by population and phenotype, from a mapping or from a table as a lab exports it."""

from dataclasses import dataclass, replace

import numpy as np

from lateo.arrays import Floats, Ints
from lateo.formats.genotypes.samples import EVERYONE, FEMALE, MALE, SEX_NAMES, UNKNOWN_SEX, sex_of
from lateo.formats.source import Source
from lateo.formats.tables.cells import quoted
from lateo.formats.tables.read import Sheet
from lateo.kinds.alleles.layout import Long, Transposed, Wide, assign_roles, find_layout
from lateo.kinds.alleles.naming import Naming
from lateo.kinds.alleles.schema import MAX_COUNT, CountsOptions

NOT_WHOLE = "A count must be a whole number of people, from 0 to 10¹². Percentages would give wrong errors."
_UNEQUAL = (
    "The counts do not add up to this. If they are percentages, give counts instead; if it includes "
    "people who were not typed, remove the column."
)


@dataclass(frozen=True)
class Tally:
    """Entries that each add `amounts` people to a population and a phenotype. The arrays broadcast."""

    populations: list[str]
    phenotypes: list[str]
    population: Ints
    phenotype: Ints
    amounts: Floats
    sex: Ints | None = None
    """If it is given, and could matter."""
    sexes_may_be_swapped: bool = False
    is_hemizygous: bool = False
    """Every male is written with one allele, and no female is."""

    def with_sexes_pooled(self) -> "Tally":
        """Populations that are only the two sexes, as one."""
        if not all(map(sex_of, self.populations)) or any(map(str.isdigit, self.populations)):
            return self
        return replace(self, populations=[EVERYONE], population=self.population * 0)


def from_mapping(source: Source, counts: dict[str, float], naming: Naming, options: CountsOptions) -> Tally:
    if options.group_column or options.phenotype_column or options.count_column or options.id_column:
        raise source.error(
            "Counts given by name have no columns. Give a table, or leave out the column options."
        )
    phenotypes, naming = [], naming.among([label.strip() for label in counts])
    for label, count in counts.items():
        phenotype = naming.phenotype(label.strip())
        if phenotype is None or count % 1:
            error = source.error(
                NOT_WHOLE if phenotype else f"This is not a phenotype. {naming.advice}", None, label
            )
            error.pointer = f"{error.pointer}/{label.replace('~', '~0').replace('/', '~1')}"
            raise error
        phenotypes.append(phenotype)
    amounts = np.array(list(counts.values()), float)
    return Tally([EVERYONE], phenotypes, np.zeros(1, np.int64), np.arange(len(counts)), amounts)


def from_table(sheet: Sheet, naming: Naming, options: CountsOptions) -> Tally:
    assign_roles(sheet, layout := find_layout(sheet, naming, options), naming)
    match layout:
        case Wide():
            tally, rows = _from_wide(sheet, layout, naming), np.arange(sheet.height)[:, None]
        case Long():
            tally, rows = _from_long(sheet, layout, naming)
        case Transposed():
            codes, phenotypes = _phenotypes(sheet, layout.phenotype, naming)
            # `require` refuses two populations of one name.
            names = [sheet.name(sheet.require(sheet.columns[column])) for column in layout.populations]
            amounts = _columns_of_people(sheet, layout.populations, layout.total)
            tally = Tally(names, phenotypes, np.arange(len(names)), codes[:, None], amounts)
            rows = np.arange(sheet.height)[:, None]
    if options.inheritance == "autosomal" or (naming.is_autosomal and options.inheritance is None):
        return tally
    tally = _with_sexes(tally, sheet, rows, options)
    if isinstance(layout, Long) and tally.sex is not None and not tally.sexes_may_be_swapped:
        codes, labels = sheet.glance(layout.phenotype)
        is_single = np.array(list(map(naming.is_one_allele, labels)))[codes[rows]]
        if is_single.any() and not is_single.all() and (tally.sex == np.where(is_single, MALE, FEMALE)).all():
            sheet.use(sheet.require(options.sex_column) if options.sex_column else sheet.require(*SEX_NAMES))
            return replace(tally, is_hemizygous=True)
    return tally


def _with_sexes(tally: Tally, sheet: Sheet, rows: Ints, options: CountsOptions) -> Tally:
    """From their column, or from populations that are named male and female."""
    column = sheet.require(options.sex_column) if options.sex_column else sheet.find(*SEX_NAMES)
    if column is None:
        if tally.with_sexes_pooled() is tally:
            return tally
        return replace(tally, sex=np.array(list(map(sex_of, tally.populations)))[tally.population])
    codes, labels = sheet.glance(column)
    sexes = np.array([*map(sex_of, labels), UNKNOWN_SEX])
    if options.inheritance == "x_linked":
        message = "Write each sex as M or F, or as 1 for male and 2 for female."
        sheet.refuse(sexes[codes] == UNKNOWN_SEX, message, sheet.use(column))
    elif len(labels) == 2 and not sexes[:2].all():
        return replace(
            tally, sex=np.array([MALE, FEMALE, UNKNOWN_SEX])[codes[rows]], sexes_may_be_swapped=True
        )
    return replace(tally, sex=sexes[codes[rows]])


def _from_wide(sheet: Sheet, layout: Wide, naming: Naming) -> Tally:
    if layout.population is None and sheet.height > 1:
        population, names = np.arange(sheet.height), [str(row + 1) for row in range(sheet.height)]
    else:
        population, names = _populations(sheet, layout.population)
    if len(names) < sheet.height:
        message = f"Rows with the same population were added up: {sheet.height:,} rows make {len(names):,}."
        sheet.source.warn("rows_added", message)
    phenotypes, naming = [], naming.among([sheet.columns[column] for column in layout.phenotypes])
    for column in layout.phenotypes:
        if (name := naming.phenotype(sheet.columns[column])) is None:
            raise sheet.error(f"This is not a phenotype. {naming.advice}", None, column)
        phenotypes.append(name)
    amounts = _columns_of_people(sheet, layout.phenotypes, layout.total)
    return Tally(names, phenotypes, population[:, None], np.arange(len(phenotypes)), amounts)


def _from_long(sheet: Sheet, layout: Long, naming: Naming) -> tuple[Tally, Ints]:
    """And the rows that count."""
    codes, phenotypes = _phenotypes(sheet, layout.phenotype, naming)
    population, names = _populations(sheet, layout.population)
    amounts = np.ones(sheet.height) if layout.count is None else _people(sheet, layout.count)
    if layout.person is not None:
        rows = _first_rows(sheet, layout, np.array(phenotypes)[codes], population)
        kept, population = np.unique(population[rows], return_inverse=True)
        return Tally([names[each] for each in kept], phenotypes, population, codes[rows], amounts[rows]), rows
    return Tally(names, phenotypes, population, codes, amounts), np.arange(sheet.height)


def _first_rows(sheet: Sheet, layout: Long, phenotypes: np.ndarray, population: Ints) -> Ints:
    """The row at which each person first appears, provided that their other rows agree with it."""
    assert layout.person is not None
    person, _ = sheet.categories(layout.person, missing=False)
    first = np.unique(person, return_index=True)[1]
    if (conflicts := phenotypes != phenotypes[first[person]]).any():
        index = int(conflicts.argmax())
        earlier = first[person[index]]
        message = (
            f"This person is {phenotypes[index]} here but {phenotypes[earlier]} in row {sheet.row(earlier)}."
        )
        raise sheet.error(f"{message} Their types conflict; correct one of them.", index, layout.phenotype)
    if repeats := sheet.height - len(first):
        message = f"{repeats:,} of the rows repeat an id. Each person was counted once."
        if moved := len(np.unique(person[population != population[first[person]]])):
            message += f" The {moved:,} who appear in several populations count in their first."
        sheet.source.warn("repeated_ids", message)
    return first


def _phenotypes(sheet: Sheet, column: int, naming: Naming) -> tuple[Ints, list[str]]:
    codes, labels = sheet.categories(column, missing=False)
    phenotypes, naming = [], naming.among(labels)
    for code, label in enumerate(labels):
        if (name := naming.phenotype(label)) is None:
            message = f"{quoted(label)} is not a phenotype. {naming.advice}"
            raise sheet.error(message, int((codes == code).argmax()), column)
        phenotypes.append(name)
    return codes, phenotypes


def _populations(sheet: Sheet, column: int | None) -> tuple[Ints, list[str]]:
    if column is None:
        return np.zeros(sheet.height, np.int64), [EVERYONE]
    return sheet.groups(column)


def _columns_of_people(sheet: Sheet, columns: list[int], total: int | None) -> Floats:
    amounts = np.column_stack([_people(sheet, column) for column in columns])
    if total is not None:
        sheet.refuse(np.abs(sheet.numbers(total, missing=True) - amounts.sum(axis=1)) > 0, _UNEQUAL, total)
    return amounts


def _people(sheet: Sheet, column: int) -> Floats:
    counts = sheet.numbers(column)
    sheet.refuse((counts < 0) | (counts > MAX_COUNT) | (counts % 1 != 0), NOT_WHOLE, column)
    return counts
