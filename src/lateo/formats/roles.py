"""What each column of a table is for. Nothing here loads numba."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from lateo.columns import Table
from lateo.errors import InputError
from lateo.formats.source import FOR_A_GENOME, MAX_COLUMNS
from lateo.formats.tables.cells import MISSING, as_number, name_key, quoted
from lateo.formats.tables.sheet import Sheet

Role: TypeAlias = Literal["measurement", "id", "sequence", "time", "label", "covariate", "weight", "unused"]
Part: TypeAlias = tuple[Role, str]
"""A role, and the reason for it."""

_ID_NAME = re.compile(
    r"|(.+_)?(id|barcode)|id_.+|(sample|subject|patient|donor|specimen|record|row|case)_?(id|no|num|number|name)?"
    r"|index|name|rownames|row_names|unnamed:_\d+|no\.?"
)
_CAMEL_ID = re.compile(r".*[a-z]I[dD]")
# A number however it is grouped, or a limit of detection.
_LIKE_NUMBER = re.compile(r"([<>≤≥~]=? *)?[-+−]?[.,]?\d[\d.,' ]*([eE][-+−]?\d+)?")
_CLOCK_NAME = re.compile(r"time|clock|time_?stamp|date_?time|(.+_)?date|date_.+|.+ed_(at|on)|time_?\(.*\)")
# These may be durations, so they are clocks only if they run in order.
_MAYBE_CLOCK = re.compile(r"t|.*time.*|(year|month|week|day|hour|minute|second|frame|cycle)s?")
_CODE_NAME = re.compile(
    r"(.+_)?(site|cent(re|er)|hospital|clinic|lab|batch|plate|well|lane|run|operator|instrument|machine|country"
    r"|region|zip|postcode|stratum|code)(_?(no|num|number|code))?"
)
_GROUP_NAME = re.compile(
    r"(true_?|known_?)?(class|label|group|cluster|species|variety|cultivar|diagnosis|truth|target|outcome|sex"
    r"|gender|arm|cohort|treatment|condition|replicate|year)"
)
_FREQUENCY_NAME = re.compile(r"freq(uency)?|counts?|n|number|total|observed")
_MOST_FREQUENCIES = 10_000  # rows
# A column holds categories if it has no more values than this, each in a few rows on average.
_MOST_CATEGORIES, _ROWS_PER_CATEGORY, _FEW_NUMBERS = 20, 3, 7
_FEWEST_NUMBERED = 5  # rows
# The sorted values of a Gaussian follow their ranks to 0.98, and a clock's all but exactly.
_EVEN_RISE = 0.998
# Fewer rows than the first say little of a column; more than the second would only cost time.
_ROWS_TO_TELL, _NAMES_COMPARED = 20, 2000
# Each column that is looked at takes time, however short it is.
_MOST_CANDIDATES = 5 * MAX_COLUMNS
# A column is numeric, with slips, if this share of its distinct cells are numbers.
_LEAST_NUMERIC = 0.25
# Row numbers are there in this share of the first rows, and fill at least this share of their range.
_LEAST_NUMBERED, _LEAST_DENSE = 0.8, 0.5

_ID: Part = "id", "Its name or its values show that it names the rows."
_CLOCK: Part = "time", "Its name or its steady rise show that it is a time."
_CODE: Part = "unused", "Its name shows that it codes where, how or in which group a row was taken."
_LABEL: Part = "unused", "One column of words beside measurements is taken for a label."
_TEXT: Part = "unused", "It holds text or nothing."
_NOT_NAMED: Part = "unused", "It is not in `columns`."
_MEASUREMENT: Part = "measurement", ""
_WARNINGS = {
    _ID: ("id_column", "It looks like an id."),
    _CLOCK: ("id_column", "It looks like a time."),
    _CODE: ("code_column", "It looks like a code."),
}


@dataclass(frozen=True)
class Roles:
    sheet: Sheet
    parts: dict[int, Part]
    """By position."""
    measurements: list[int]
    identifier: int | None

    def position_of(self, role: Role) -> int | None:
        return next((position for position, (own, _) in self.parts.items() if own == role), None)

    def assign(self, reasons: Sequence[str]) -> None:
        """Tell a preview, given the reason for each measurement's type."""
        for position, (role, reason) in self.parts.items():
            self.sheet.assign(role, reason, position)
        for position, reason in zip(self.measurements, reasons, strict=True):
            self.sheet.assign("measurement", reason, position)

    def table(self, types: Sequence[str], reasons: Sequence[str]) -> Table:
        """The table `columns`, given each measurement's type and the reason for that."""
        positions = range(len(self.sheet.columns))
        own = dict(zip(self.measurements, zip(types, reasons, strict=True), strict=True))
        return {
            "column": [self.sheet.name(each) for each in positions],
            "role": [self.parts[each][0] for each in positions],
            "type": [own[each][0] if each in own else None for each in positions],
            "reason": [(own.get(each) or self.parts[each])[1] for each in positions],
        }


def named(sheet: Sheet, role: Role, option: str, *names: str | None) -> dict[int, Part]:
    """The columns that an option gives a role to."""
    return {sheet.require(name): (role, f"It is named in `{option}`.") for name in names if name is not None}


def assign_roles(
    sheet: Sheet, names: Sequence[str] | None, reserved: Mapping[int, Part], words: bool = False
) -> Roles:
    """Without `names`, rules choose the measurements among the columns that are not `reserved`.

    With `words`, those may hold categories.
    """
    chosen = [] if names is None else [sheet.require(name) for name in names]
    for count, position in enumerate(chosen):
        if position in reserved or position in chosen[:count]:
            raise InputError(
                f"columns: {quoted(sheet.name(position))} is named twice in the options.", "/options/columns"
            )
    others = sorted({*range(len(sheet.columns))} - {*reserved} - {*chosen})
    if names is None:
        found = _by_rules(sheet, others, words)
        chosen = [position for position in others if found[position] == _MEASUREMENT]
    else:
        found = {
            each: _ID if _is_id(sheet, each) and not _holds_two_groups(sheet, each) else _NOT_NAMED
            for each in others
        }
    sheet.source.check_limit(len(chosen), MAX_COLUMNS, "columns to model", FOR_A_GENOME)
    for position in chosen:
        # Two columns of one name could not be told apart in the results.
        sheet.find(sheet.name(position))
    parts = {**reserved, **found, **dict.fromkeys(chosen, _MEASUREMENT)}
    identifier = next((position for position, (role, _) in parts.items() if role == "id"), None)
    if identifier is None and parts[0] in (_TEXT, _NOT_NAMED) and _names_rows(sheet):
        identifier, parts[0] = 0, _ID
    roles = Roles(sheet, parts, chosen, identifier)
    roles.assign(["No other role fits it."] * len(chosen))
    return roles


def frequency_column(roles: Roles) -> int | None:
    """The column that counts each row, if this is a table of frequencies: its other cells never repeat."""
    sheet = roles.sheet
    named_so = [
        each for each in roles.measurements if _FREQUENCY_NAME.fullmatch(name_key(sheet.columns[each]))
    ]
    others = [each for each in roles.measurements if each not in named_so]
    if len(named_so) != 1 or not others or sheet.height > _MOST_FREQUENCIES:
        return None
    if not all(cell.isdecimal() for cell in sheet.sample(named_so[0], sheet.height)):
        return None
    codes, labels = zip(*map(sheet.glance, others), strict=True)
    if len(others) == 1:
        # Beside one column, `count` or `n` is as likely to be a second measurement.
        is_tally = name_key(sheet.columns[named_so[0]]).startswith("freq") and all(
            map(str.isdecimal, labels[0])
        )
    else:
        is_tally = max(map(len, labels)) <= _FEW_NUMBERS
    return named_so[0] if is_tally and len({*zip(*codes, strict=True)}) == sheet.height else None


def _by_rules(sheet: Sheet, positions: list[int], words: bool) -> dict[int, Part]:
    sheet.source.check_limit(
        len(positions), _MOST_CANDIDATES, "columns to choose from", f"Name some in `columns`. {FOR_A_GENOME}"
    )
    ids = {each for each in positions if _is_id(sheet, each)}
    groups = {each for each in ids if _holds_two_groups(sheet, each)}
    numeric = {
        each
        for each in positions
        if sheet.is_numeric(each) or (each not in ids and holds_numbers(sheet, each))
    }
    usable = [
        each
        for each in positions
        if each not in ids and (each in numeric or (words and _holds_categories(sheet, each)))
    ]
    if not usable:
        raise sheet.error(
            f"No column holds measurements: {quoted(sheet.name(0))} and any others are text or ids. "
            "See `columns`."
        )
    parts = dict.fromkeys(positions, _TEXT) | dict.fromkeys(ids, _ID) | dict.fromkeys(groups, _CODE)
    for each in usable:
        parts[each] = _MEASUREMENT if len(usable) == 1 else _by_name_and_values(sheet, each)
    if not (kept := [each for each in usable if parts[each] == _MEASUREMENT]):
        raise sheet.error(
            "No column holds measurements: all look like ids, times or codes. Name some in `columns`."
        )
    if len(worded := [each for each in kept if each not in numeric]) == 1 < len(kept) and all(
        len(sheet.sample(each)) > _FEW_NUMBERS for each in numeric.intersection(kept)
    ):
        parts[worded[0]] = _LABEL
    for each in sorted(numeric):
        if warning := _WARNINGS.get(parts[each]):
            warn_not_modelled(sheet, each, *warning)
    return parts


def warn_not_modelled(sheet: Sheet, position: int, code: str, reason: str) -> None:
    """The column then counts as used, so that no other warning lists it again."""
    name = quoted(sheet.name(sheet.use(position)))
    sheet.source.warn(
        code, f"The column {name} was not modelled. {reason} If it is a measurement, name it in `columns`."
    )


def _by_name_and_values(sheet: Sheet, position: int) -> Part:
    name = name_key(sheet.columns[position])
    if _CLOCK_NAME.fullmatch(name):
        return _CLOCK
    is_code, is_group = _CODE_NAME.fullmatch(name), _GROUP_NAME.fullmatch(name)
    if (is_code or is_group) and _holds_categories(sheet, position):
        return _CODE
    if not sheet.is_numeric(position):
        return _MEASUREMENT
    if is_code and all(cell.isdecimal() for cell in sheet.sample(position)):
        return _CODE
    if _numbers_rows(sheet, position):
        return _ID
    return _CLOCK if _keeps_time(sheet, position, bool(_MAYBE_CLOCK.fullmatch(name))) else _MEASUREMENT


def _holds_categories(sheet: Sheet, position: int) -> bool:
    if position in sheet.dates or len(sheet.sample(position)) > _MOST_CATEGORIES + len(MISSING):
        return False
    count = sum(label.lower() not in MISSING - {"none"} for label in sheet.glance(position)[1])
    return 1 < count <= min(_MOST_CATEGORIES, sheet.height / _ROWS_PER_CATEGORY)


def _holds_two_groups(sheet: Sheet, position: int) -> bool:
    """As a `case` or a `patient` of 0 and 1 does, which sets cases against controls and names no row."""
    return _holds_categories(sheet, position) and len(sheet.glance(position)[1]) == 2


def _keeps_time(sheet: Sheet, position: int, is_named_so: bool) -> bool:
    """Whether the column runs in order, and steadily unless its name suggests a time."""
    if sheet.height < _ROWS_TO_TELL:
        return False
    early = np.diff(
        [number for cell in sheet.sample(position, _ROWS_TO_TELL) if (number := as_number(cell)) is not None]
    )
    if not ((early > 0).all() or (early < 0).all()):
        return False
    values = sheet.numbers(position, missing=True)
    steps = np.diff(values := values[values == values])
    if np.count_nonzero(steps) < _ROWS_TO_TELL / 2 or not ((steps >= 0).all() or (steps <= 0).all()):
        return False
    return is_named_so or bool(abs(np.corrcoef(values, np.arange(len(values)))[0, 1]) > _EVEN_RISE)


def _is_id(sheet: Sheet, position: int) -> bool:
    name, is_index = sheet.columns[position], position < sheet.source.index_columns
    return is_index or bool(_ID_NAME.fullmatch(name_key(name)) or _CAMEL_ID.fullmatch(name))


def holds_numbers(sheet: Sheet, position: int) -> bool:
    """Even beside some text, so that a stray word is refused and does not cost its whole column."""
    cells = sheet.sample(position, sheet.height if position in sheet.dates else _NAMES_COMPARED)
    if len(cells) < _ROWS_TO_TELL and position not in sheet.dates:
        # A sorted table may open with nothing but blanks or one remark.
        cells = sheet.glance(position)[1][:_NAMES_COMPARED]
    cells = [cell for cell in cells if cell.lower() not in MISSING]
    numbers = sum(bool(_LIKE_NUMBER.fullmatch(cell)) for cell in cells)
    # A spreadsheet may have turned any number of measurements into dates.
    return numbers > 0 and (numbers >= _LEAST_NUMERIC * len(cells) or position in sheet.dates)


def _numbers_rows(sheet: Sheet, position: int) -> bool:
    """Whether the column counts the rows, in any order and perhaps with gaps, as no measurement would."""
    early = sheet.sample(position, _ROWS_TO_TELL)
    if len(early) < _LEAST_NUMBERED * min(sheet.height, _ROWS_TO_TELL) or not all(
        cell.isdecimal() for cell in early
    ):
        return False
    values = sheet.numbers(position, missing=True)
    if sheet.height < _ROWS_TO_TELL:
        return sheet.height >= _FEWEST_NUMBERED and bool((np.diff(values) == 1).all())
    ordered = np.sort(values[values == values])
    if (ordered % 1).any() or not (np.diff(ordered) > 0).all():
        return False
    if sheet.height > _LEAST_DENSE * (ordered[-1] - ordered[0]):
        return True
    message = (
        f"The column {quoted(sheet.name(position))} holds whole numbers that all differ, and was "
        "modelled. If it is an id, name it as `id_column`."
    )
    sheet.source.warn("possible_id", message)
    return False


def _names_rows(sheet: Sheet) -> bool:
    """Whether the first column is text that differs from row to row."""
    rows = min(sheet.height, _NAMES_COMPARED)
    return 0 not in sheet.dates and len(sheet.sample(0, rows)) == rows and not sheet.is_numeric(0)
