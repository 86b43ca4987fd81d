"""What is known of the samples besides their genotypes: ids, groups, weights, sexes and kinship."""

import re
from functools import cached_property

import numpy as np

from lateo.arrays import Bools, Floats, Ints
from lateo.errors import InputError
from lateo.formats.genotypes.names import is_missing
from lateo.formats.genotypes.options import LIMITS, GenotypeOptions
from lateo.formats.source import Source
from lateo.formats.tables.cells import listed, natural_order, quoted
from lateo.formats.tables.read import Sheet, read_table

EVERYONE = "all"
ID_NAMES = ("id", "iid", "sample_id", "sample", "sample_name", "individual", "subject", "donor_id")
SEX_NAMES = ("sex", "gender")
UNKNOWN_SEX, MALE, FEMALE = range(3)
NOBODY = -1
_MALE = re.compile(r"1(\.0)?|m|males?|m[ae]n|boys?|xy|♂", re.I)
_FEMALE = re.compile(r"2(\.0)?|f|w|females?|wom[ae]n|girls?|xx|♀", re.I)
_PARENT_NAMES = ("PAT", "father", "father_id", "paternal_id"), ("MAT", "mother", "mother_id", "maternal_id")
# Far more than there are people, and far less than a float can sum exactly.
_MOST_WEIGHT = 1e12


def find_ids(sheet: Sheet, name: str | None) -> int | None:
    return sheet.require(name) if name else sheet.find(*ID_NAMES)


def sample_ids(sheet: Sheet, column: int | None) -> list[str]:
    """The column's ids, which must all differ, or the samples' places if there is no column."""
    if column is None:
        return [str(place + 1) for place in range(sheet.height)]
    codes, ids = sheet.categories(column)
    if len(ids) == sheet.height:
        return ids
    sheet.refuse(codes < 0, "The sample has no id.", column)
    ids = [ids[code] for code in codes.tolist()]
    if (family := sheet.find("FID")) is not None:
        # In a pedigree, an id need only be unique within its family.
        ids = [f"{prefix}_{name}" for prefix, name in zip(sheet.text(family), ids, strict=True)]
    firsts: dict[str, int] = {}
    for index, name in enumerate(ids):
        if (first := firsts.setdefault(name, index)) != index:
            raise sheet.error(f"The id {quoted(name)} is already in row {sheet.row(first)}.", index, column)
    return ids


def sex_of(label: str) -> int:
    return MALE if _MALE.fullmatch(label) else FEMALE if _FEMALE.fullmatch(label) else UNKNOWN_SEX


def _is_unknown(parent: str) -> bool:
    return parent in ("0", "0.0", "-9") or is_missing(parent)


class Attributes:
    """The columns of the `samples` table, joined by id, and of the genotypes' own table."""

    def __init__(
        self, ids: list[str], sheet: Sheet | None, samples: Source | None, options: GenotypeOptions
    ) -> None:
        self._ids, self._size, self._options = ids, len(ids), options
        self.tables = [(sheet, np.arange(self._size))] if sheet else []
        """Each with every sample's row in it. A subclass may give `NOBODY` for a sample that has none."""
        self._group_column = options.group_column
        if samples is not None:
            self._join(read_table(samples, ID_NAMES), ids)

    def groups(self) -> tuple[list[str], Ints]:
        """The groups' names, sorted, and each sample's group."""
        if self._group_column is None:
            return [EVERYONE], np.zeros(self._size, np.int64)
        sheet, rows, column = self.find(self._group_column, "group_column")
        sheet.assign("group", "Its name shows that it holds each sample's group.", column)
        codes, labels = sheet.groups(column)
        codes = codes[rows]
        used = sorted(np.unique(codes).tolist(), key=lambda code: natural_order(labels[code]))
        sheet.source.check_limit(len(used), LIMITS["populations"], f"groups in {quoted(sheet.name(column))}")
        ranks = np.zeros(len(labels), np.int64)
        ranks[used] = np.arange(len(used))
        return [labels[code] for code in used], ranks[codes]

    def sexes(self, use: bool = True) -> Ints:
        """`use` counts their column as used."""
        if self._options.sex_column:
            sheet, rows, column = self.find(self._options.sex_column, "sex_column")
        elif found := self.look_for(*SEX_NAMES):
            sheet, rows, column = found
        else:
            return np.full(self._size, UNKNOWN_SEX)
        if use:
            sheet.assign("sex", "Its name shows that it holds each sample's sex.", column)
        codes, labels = sheet.categories(column) if use else sheet.glance(column)
        # Outside a pedigree, 0 and 1 could be either way round.
        if {*labels} == {"0", "1"} and sheet.find("FID") is None:
            if self._options.inheritance == "x_linked":
                raise sheet.error("Either of 0 and 1 could be male. Write M and F.", None, column)
            return np.full(self._size, UNKNOWN_SEX)
        return np.array([*map(sex_of, labels), UNKNOWN_SEX]).take(np.append(codes, -1)[rows])

    @cached_property
    def kinship(self) -> tuple[Ints, Bools]:
        """([father, mother], sample) places or `NOBODY`; and who has a parent or an earlier sibling."""
        return self.kinship_among(np.ones(self._size, np.bool_))

    def kinship_among(self, present: Bools) -> tuple[Ints, Bools]:
        """As `kinship`, where only a relative who is `present` makes a sample related."""
        parents, related = np.full((2, self._size), NOBODY), np.zeros(self._size, np.bool_)
        found = [self.look_for(*names) for names in _PARENT_NAMES]
        if not found[0] or not found[1] or found[0][0] is not found[1][0]:
            return parents, related
        sheet, rows, _ = found[0]

        def cells(column: int | None, otherwise: list[str]) -> list[str]:
            return otherwise if column is None else np.array([*sheet.text(column), ""], object)[rows].tolist()

        families, own_ids = cells(sheet.find("FID"), [""] * self._size), cells(sheet.find("IID"), self._ids)
        places = {key: place for place, key in enumerate(zip(families, own_ids, strict=True))}
        seen = {key for key, place in places.items() if present[place]}
        named = zip(families, cells(found[0][2], []), cells(found[1][2], []), strict=True)
        for child, (family, *names) in enumerate(named):
            known = {
                side: (family, name) for side, name in enumerate(names) if name and not _is_unknown(name)
            }
            related[child] = not seen.isdisjoint(known.values())
            seen.update(known.values() if present[child] else ())
            for side, key in known.items():
                parents[side, child] = places.get(key, NOBODY)
        return parents, related

    def counted(self, source: Source) -> Floats:
        """Each sample's weight, or 0 for a relative who is not to count."""
        related = self.kinship[1]
        if not related.any():
            return self.weights()
        treatment = {
            "leave_out": "do not count a second time what they inherited. Set `relatives` to `count` to "
            "count them as unrelated",
            "count": "count as if they were unrelated, so the standard errors are too small",
        }[self._options.relatives]
        who = f"The {related.sum():,} samples with a parent or an earlier sibling in the pedigree"
        source.warn("relatives", f"{who} {treatment}.")
        return self.weights() * (~related | (self._options.relatives == "count"))

    def weights(self) -> Floats:
        if self._options.weight_column is None:
            return np.ones(self._size)
        sheet, rows, column = self.find(self._options.weight_column, "weight_column")
        sheet.assign("weight", "It says how many individuals each row stands for.", column)
        weights = np.append(sheet.numbers(column), 0)[rows]
        if (wrong := (weights != 0) & ((weights < 1 / _MOST_WEIGHT) | (weights > _MOST_WEIGHT))).any():
            message = f"A weight must be 0, or from {1 / _MOST_WEIGHT:g} to {_MOST_WEIGHT:g}."
            raise sheet.error(message, int(rows[wrong.argmax()]), column)
        if (weights % 1).any():
            message = (
                "Some weights are not whole numbers. Standard errors and tests take a weight as a count of "
                "individuals, so they do not hold for survey weights."
            )
            sheet.source.warn("fractional_weights", message)
        return weights

    def _id_column(self, sheet: Sheet) -> int:
        named = sheet.find(self._options.id_column) if self._options.id_column else None
        return named if named is not None else sheet.find(*ID_NAMES) or 0

    def _join(self, sheet: Sheet, ids: list[str]) -> None:
        column = self._id_column(sheet)
        places = {name: row for row, name in enumerate(sample_ids(sheet, column))}
        if absent := [name for name in ids if name not in places]:
            raise sheet.error(f"There is no row for the sample {listed(absent)}.", None, column)
        if spare := len(places) - len(ids):
            message = f"Of the samples in {sheet.source.name}, {spare:,} have no genotypes."
            sheet.source.warn("samples_without_genotypes", message)
        self.tables.insert(0, (sheet, np.array([places[name] for name in ids])))
        if self._group_column is None and self._options.weight_column is None:
            about = sheet.find(*filter(None, [self._options.sex_column]), *SEX_NAMES, *_PARENT_NAMES[0])
            is_only_column = len(sheet.columns) == 2 and about is None
            group = 1 - column if is_only_column else sheet.find("group", "population", "pop")
            if group is None and about is None:
                raise sheet.error("Say which column to use, with `group_column` or `weight_column`.")
            self._group_column = None if group is None else sheet.columns[group]

    def look_for(self, *names: str) -> tuple[Sheet, Ints, int] | None:
        for sheet, rows in self.tables:
            if (column := sheet.find(*names)) is not None:
                return sheet, rows, column
        return None

    def find(self, name: str, option: str) -> tuple[Sheet, Ints, int]:
        if found := self.look_for(name):
            return found
        present = listed(name for sheet, _ in self.tables for name in sheet.columns)
        advice = f"The columns are {present}." if present else "Give a `samples` table that has it."
        raise InputError(f"{option}: There is no column {quoted(name)}. {advice}", f"/options/{option}")
