"""A `samples` table that need not have a row for every genotyped sample."""

import re
from itertools import compress
from typing import ClassVar

import numpy as np

from lateo.formats.genotypes.samples import NOBODY, Attributes, sample_ids
from lateo.formats.tables.cells import listed, name_key, quoted
from lateo.formats.tables.sheet import Sheet

# With fewer of the shorter list of ids in the other, the two lists are not of one study.
_LEAST_MATCHED = 0.5


class PartialAttributes(Attributes):
    absence: ClassVar[str] = "samples_not_listed"
    """The code of the warning that some have no row."""

    def _join(self, sheet: Sheet, ids: list[str]) -> None:
        column, wanted = self._id_column(sheet), set(ids)
        if sheet.columns[column] in wanted:
            raise sheet.error("The first row is a sample's. Add a row above it that names the columns.")
        spellings = [sample_ids(sheet, column)]
        if (family := sheet.find("FID")) is not None:
            # PLINK joins the two ids when it writes a VCF file.
            own = sheet.text(column)
            spellings += [(sheet.text(family) + "_" + own).to_list(), own.to_list()][
                : 1 + own.is_unique().all()
            ]
        names = max(spellings, key=lambda each: len(wanted.intersection(each)))
        places = {name: row for row, name in enumerate(names)}
        rows = np.array([places.get(name, NOBODY) for name in ids])
        absent, spare = list(compress(ids, rows == NOBODY)), [name for name in names if name not in wanted]
        loosely = {_loose(name): name for name in absent}
        if twin := next((name for name in spare if _loose(name) in loosely), None):
            message = f"The id {quoted(twin)} is nearly the genotypes' {quoted(loosely[_loose(twin)])}."
            raise sheet.error(f"{message} Spell them alike, or further apart.", places[twin], column)
        if (matched := len(ids) - len(absent)) < _LEAST_MATCHED * min(len(ids), len(names)):
            message = (
                f"Only {matched:,} of these ids are among the genotypes'. This table has {listed(spare)}, "
                f"where they have {listed(absent)}. If the ids are in another column, set `id_column`."
            )
            raise sheet.error(message, None, column)
        if spare:
            message = (
                f"Of the samples in {sheet.source.name}, {len(spare):,} have no genotypes: {listed(spare)}."
            )
            sheet.source.warn("samples_without_genotypes", message)
        if absent:
            message = (
                f"Of the genotyped samples, {len(absent):,} are not in {sheet.source.name}: {listed(absent)}."
            )
            sheet.source.warn(self.absence, message)
        self.tables.insert(0, (sheet, rows))


def _loose(name: str) -> str:
    """An id without what a spreadsheet or a typist would change: letter case, separators, leading zeros."""
    return re.sub(r"(?<!\d)0+(?=\d)|(?<=\D)_", "", name_key(name))
