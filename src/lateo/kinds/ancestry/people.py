"""The people's groups and known ancestries."""

from typing import NamedTuple

import numpy as np

from lateo.arrays import Ints
from lateo.formats.genotypes.names import is_missing
from lateo.formats.genotypes.partial import PartialAttributes
from lateo.formats.genotypes.samples import EVERYONE
from lateo.formats.source import Source
from lateo.formats.tables.cells import natural_order
from lateo.formats.tables.sheet import Sheet
from lateo.kinds.ancestry.genotypes import Genotypes
from lateo.kinds.ancestry.schema import AncestryOptions

_UNKNOWN = "unknown"


class People(NamedTuple):
    groups: list[str]
    """Each person's."""
    label_names: list[str]
    labels: Ints
    """Each person's place among those, or −1."""


def read_people(genotypes: Genotypes, samples: Source | None, options: AncestryOptions) -> People:
    """The groups are by default in a column named so, or else the labels, or else all that `samples` has."""
    attributes = PartialAttributes(genotypes.ids, genotypes.sheet, samples, options.for_reading())
    grouped = attributes.look_for("population", "group", "pop")
    if options.group_column:
        grouped = attributes.find(options.group_column, "group_column")
    labelled = attributes.find(options.label_column, "label_column") if options.label_column else None
    if samples and not (grouped or labelled) and len(samples.unused_columns) == 1:
        grouped = attributes.look_for(*samples.unused_columns)

    groups, names, labels = [EVERYONE] * len(genotypes.ids), list[str](), np.full(len(genotypes.ids), -1)
    if grouped := grouped or labelled:
        group_names, places = _named(*grouped, "group")
        groups = np.array([*group_names, _UNKNOWN], object)[places].tolist()
    if labelled:
        names, labels = _named(*labelled, "label")
        if not names:
            raise labelled[0].error("Nobody's ancestry is given.", None, labelled[2])
    return People(groups, names, labels)


def _named(sheet: Sheet, rows: Ints, column: int, role: str) -> tuple[list[str], Ints]:
    """The sorted names, and each person's place among them or −1. ADMIXTURE writes a dash for none."""
    sheet.assign(role, f"It holds each sample's {role}.", column)
    codes, written = sheet.groups(column, missing=True)
    codes = np.append(codes, -1)[rows]
    used = (written[code] for code in np.unique(codes).tolist() if code >= 0)
    known = (name for name in used if not (is_missing(name) or name.lower() in ("-", _UNKNOWN)))
    places = {name: place for place, name in enumerate(sorted(known, key=natural_order))}
    return list(places), np.array([*(places.get(name, -1) for name in written), -1])[codes]
