"""The tables `frequencies` and `study`."""

from dataclasses import replace

import numpy as np

from lateo.arrays import Floats
from lateo.columns import Table
from lateo.kinds.association.design import Design
from lateo.kinds.association.effects import Effects
from lateo.kinds.association.phasing import Phasing
from lateo.kinds.association.read import Study
from lateo.kinds.association.schema import RARE, TraitType
from lateo.kinds.association.unrelated import Unrelated


def frequencies(design: Design, phasing: Phasing, effects: Effects) -> tuple[Table, Floats]:
    """The table, and the frequency of each common haplotype and then of the rare together."""
    rows, expected = effects.model.response.rows, effects.expected

    def shares(copies: Floats, sides: slice = slice(None)) -> Floats:
        held = replace(rows.pairs, members=rows.pairs.members[:, sides])
        counts = held.counts(copies, len(phasing.places))
        return np.asarray(np.bincount(phasing.places, counts) / counts.sum())

    overall, names = shares(expected.copies), phasing.names()
    table: Table = {"haplotype": names, "frequency": overall}
    if not isinstance(design, Unrelated):
        table["transmitted"] = shares(expected.copies, slice(0, None, 2))
        table["not_transmitted"] = shares(expected.copies, slice(1, None, 2))
    elif design.trait == "binomial":
        by_cell = np.bincount(rows.cells, expected.posteriors).clip(1e-300)
        for name, value in (("in_cases", 1), ("in_controls", 0)):
            own = np.bincount(rows.cells, expected.posteriors * (design.values[rows.units] == value))
            table[name] = shares(expected.copies * (own / by_cell)[rows.cell_of_pair])
    places = np.minimum(np.arange(len(names)), phasing.common)
    terms = {term.haplotype for term in effects.model.response.terms}
    labels = [name if at in terms else "baseline" for at, name in enumerate([*names[: phasing.common], RARE])]
    table["term"] = np.array(labels, object)[places]
    return table, np.asarray(np.bincount(places, overall, phasing.common + 1), float)


def study(study: Study, trait: TraitType, trios: int) -> Table:
    values = study.trait.values[study.unrelated]
    return {
        "trait_column": [study.trait.column.name],
        "trait": [trait],
        "case": [study.trait.case],
        "control": [study.trait.control],
        "samples": [len(values)],
        "cases": [int(values.sum()) if trait == "binomial" else None],
        "trios": [trios],
    }
