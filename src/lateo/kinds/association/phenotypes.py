"""The columns that describe the samples: joined to the genotypes by id, and found by their names."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from lateo.arrays import Floats, Ints
from lateo.errors import InputError
from lateo.formats.genotypes.partial import PartialAttributes
from lateo.formats.genotypes.samples import ID_NAMES, SEX_NAMES
from lateo.formats.roles import holds_numbers
from lateo.formats.tables.cells import listed
from lateo.formats.tables.sheet import Sheet
from lateo.formats.values import read_numbers, read_symbols
from lateo.kinds.association.schema import (
    COMPONENT_NAMES,
    POPULATION_NAMES,
    TRAIT_NAMES,
    AssociationOptions,
)

_UNKNOWN = ("unknown", "missing", "?", "-")
_PLINK_MISSING = -9
# What is recorded of most samples, and is seldom the trait that a study is about
_NEVER_THE_TRAIT = (
    *(*ID_NAMES, *SEX_NAMES, *POPULATION_NAMES, *COMPONENT_NAMES),
    *("FID", "PAT", "MAT", "father", "mother", "father_id", "mother_id", "paternal_id", "maternal_id"),
    *("age", "male", "female", "batch", "plate", "site", "centre", "center"),
    *("note", "notes", "comment", "comments", "remark", "remarks"),
)


@dataclass(frozen=True)
class Column:
    sheet: Sheet
    rows: Ints
    """Each genotyped sample's, or `NOBODY`."""
    position: int

    @property
    def name(self) -> str:
        return self.sheet.name(self.position)

    @property
    def place(self) -> tuple[str, int]:
        return self.sheet.source.key, self.position

    @property
    def from_plink(self) -> bool:
        return self.sheet.find("IID") is not None

    @property
    def holds_numbers(self) -> bool:
        return self.sheet.is_numeric(self.position) or holds_numbers(self.sheet, self.position)

    def is_named(self, names: Iterable[str]) -> bool:
        return self.position in map(self.sheet.find, names)

    def assign(self, role: str, reason: str) -> None:
        self.sheet.assign(role, reason, self.position)

    def error(self, message: str, sample: int | None = None) -> InputError:
        return self.sheet.error(message, None if sample is None else int(self.rows[sample]), self.position)

    def numbers(self, missing: list[str] | None) -> Floats:
        """By sample, with NaN where unknown. −9 is PLINK's code for that, unless it could be a value."""
        known = [*_UNKNOWN, *([str(_PLINK_MISSING)] if self.from_plink and missing is None else [])]
        values, sides, _ = read_numbers(self.sheet, self.position, missing, known, "missing_values")
        if sides is not None:
            self.sheet.refuse(
                sides != 0, "A limit is not a value. Replace it, or leave it empty.", self.position
            )
        if missing is None and (values[values < 0] == _PLINK_MISSING).all():
            values[values < 0] = np.nan
        return np.asarray(np.append(values, np.nan)[self.rows])

    def levels(self, missing: list[str] | None) -> tuple[Floats, list[str]]:
        """Each sample's place among the sorted levels that any has, or NaN; and those levels."""
        if self.sheet.is_numeric(self.position):
            codes, labels = self.numbers(missing), None
        else:
            gaps = [*_UNKNOWN, *([str(_PLINK_MISSING)] if missing is None else missing)]
            by_row, labels = read_symbols(self.sheet, self.position, gaps, None)
            codes = np.append(by_row, np.nan)[self.rows]
        present = np.unique(codes[codes == codes])
        places = np.where(codes == codes, present.searchsorted(codes), np.nan)
        return places, [labels[int(code)] if labels else f"{code:.15g}" for code in present]


class Phenotypes(PartialAttributes):
    """A genotyped sample need not be in `samples`, since many are genotyped for other studies."""

    absence = "samples_without_traits"

    def column(self, name: str, option: str) -> Column:
        return Column(*self.find(name, option))

    def named(self, names: Iterable[str]) -> list[Column]:
        """Those of these columns that there are."""
        return [Column(*found) for found in map(self.look_for, names) if found]

    def trait_column(self, options: AssociationOptions) -> Column:
        """The one column with a trait's name, or else the only one that has no other use."""
        if options.trait_column:
            return self.column(options.trait_column, "trait_column")
        others = options.group_column, options.weight_column, options.sex_column, options.id_column
        taken = [*filter(None, others), *(options.covariates or ())]
        named, spare = list[Column](), list[Column]()
        for sheet, rows in self.tables:
            used = {*sheet.source.used, *map(sheet.find, taken)}
            free = [at for at, name in enumerate(sheet.columns) if name and at not in used]
            usual, never = (set(map(sheet.find, names)) for names in (TRAIT_NAMES, _NEVER_THE_TRAIT))
            named = [Column(sheet, rows, at) for at in free if at in usual and _has_values(sheet, at)]
            if named:
                # A table that was given for one column's sake may be meant to replace a pedigree's trait.
                named += spare if len(spare) == 1 else []
                break
            spare += [Column(sheet, rows, at) for at in free if at not in usual | never]
        if len(candidates := named or spare) == 1:
            return candidates[0]
        message = "No column holds a trait. Add one, or give a `samples` table of ids and traits."
        if candidates:
            message = f"Say which column holds the trait: {listed((each.name for each in candidates), 10)}."
        raise InputError(f"trait_column: {message}", "/options/trait_column")


def _has_values(sheet: Sheet, position: int) -> bool:
    """A pedigree has a column for the trait even if it has no trait."""
    return bool({*sheet.sample(position, sheet.height)} - {"0", str(_PLINK_MISSING), "NA"})
