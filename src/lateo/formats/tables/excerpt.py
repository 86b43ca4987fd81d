"""As much of a table as a preview reads."""

from collections.abc import Sequence

from lateo.formats.glance import Glance
from lateo.formats.source import MAX_COLUMNS
from lateo.formats.tables.cells import match_key
from lateo.formats.tables.sheet import Sheet

# Readers judge each column by its first rows, one cell at a time. This many cells take them about a second.
_WIDE, _MOST_CELLS, _FEWEST_ROWS = 50, 100_000, 100
# More than a job may model, so a table that is too wide still is. Traits lie at one end or the other.
_FIRST_COLUMNS, _LAST_COLUMNS = MAX_COLUMNS, 100


def excerpt(first: Sheet, glance: Glance) -> Sheet:
    """A table's first batch or, if it is wide, that batch's first rows and outer columns."""
    sheet, width = first, len(first.columns)
    if width > _WIDE and sheet.height > (height := max(_MOST_CELLS // width, _FEWEST_ROWS)):
        sheet = sheet.head(height)
    if len(kept := outer_columns(sheet.columns, glance)) < width:
        sheet = sheet.narrowed(kept)
    glance.is_whole &= sheet is first and first.fraction_read == 1
    return sheet


def outer_columns(names: Sequence[str], glance: Glance) -> list[int]:
    """The first and the last, and any between them that the options name."""
    middle, named = range(_FIRST_COLUMNS, len(names) - _LAST_COLUMNS), tuple(map(match_key, glance.named))
    return [
        at
        for at, name in enumerate(names)
        if at not in middle or (named and match_key(name).startswith(named))
    ]
