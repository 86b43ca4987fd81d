"""Finding a table's sequences. Nothing here loads numba."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from lateo.formats import times as clock
from lateo.formats.tables.cells import match_key, name_key
from lateo.formats.tables.sheet import Sheet
from lateo.formats.times import Times
from lateo.kinds.hmm.timeline import Pace, Timeline, joined
from lateo.kinds.hmm.timing import best_time, in_time, is_named_time, may_be_time, repeats_often

_NUMBERED = r"_?(id|no|num|number|name|code)?"
_SUBJECT_NAME = re.compile(
    r"id|(subj|subject|patient|participant|person|individual|animal|mouse|rat|bird|fish|track|trajectory|trace"
    rf"|molecule|particle|series|seq|user|customer|device){_NUMBERED}|u?subjid|[ps]id"
)
# These may as well number the steps or label the states, so their rows must also lie together.
_BLOCK_NAME = re.compile(rf".+_id|id_.+|(session|trial|run|bout|burst|recording|sample|cell|case){_NUMBERED}")
_MOST_SUBJECTS = 0.9  # for each row; with more, a column names the rows
_ROWS_TO_TELL = 200
_FEWEST_BLOCKS = 5  # under any name; fewer may be the phases of one series


def read_timeline(
    sheet: Sheet,
    sequence_columns: Sequence[str],
    time_column: str | None,
    pace: Pace,
    id_column: str | None,
    modelled: Sequence[str],
    terms: Sequence[str],
) -> Timeline:
    """What is not named is looked for among the columns that have no other use.

    The `terms` of a regression are no sequence's name, but one may be the time.
    """
    sequences = [sheet.require(name) for name in sequence_columns]
    time, identifier = (None if name is None else sheet.require(name) for name in (time_column, id_column))
    taken = {*sequences, time, identifier, *map(sheet.require, modelled)}
    regressors = {*map(sheet.require, terms)} - taken
    free = [each for each in range(len(sheet.columns)) if each not in taken | regressors] * (
        len(sheet.columns) > 1
    )
    clocks = [each for each in free if may_be_time(sheet, each)]
    line = (
        _split(sheet, sequences)
        if sequences
        else _by_subjects(sheet, free, len(clocks), len(free) - (not modelled))
    )
    is_declined = identifier is not None and may_be_time(sheet, identifier)
    if time is not None:
        clocks = [time]
    elif is_declined:
        clocks = []
    else:
        clocks = clocks if modelled or len({*free} - {*line.sequences}) > 1 else []
        clocks = clocks or [each for each in sorted(regressors) if is_named_time(sheet, each)]
        clocks = [each for each in clocks if _changes_within(sheet, line, each)]
    if found := best_time(sheet, line, clocks, is_named=time is not None):
        times, used = found
        if not sequences and repeats_often(line, times):
            line = _by_times(sheet, line, times, [each for each in free if each not in clocks])
        line = in_time(sheet, line, used, times, pace)
        line.parts.update(dict.fromkeys(used, ("time", "It orders the rows.")))
    if line.sequences:
        names = [pl.Series(labels)[codes] for codes, labels in map(sheet.groups, line.sequences)]
        line.labels["sequence"] = joined(names, " / ")
        line.parts.update(dict.fromkeys(line.sequences, ("sequence", "It splits the rows into sequences.")))
    return line


def _split(sheet: Sheet, positions: list[int]) -> Timeline:
    if not positions:
        return Timeline(None, np.arange(sheet.height) == 0)
    codes, *others = (sheet.glance(each)[0] for each in positions)
    for other in others:
        codes = np.unique(codes * (other.max() + 2) + other, return_inverse=True)[1]
    order = codes.argsort(kind="stable") if (codes[1:] < codes[:-1]).any() else None
    return Timeline(order, np.diff(codes if order is None else codes[order], prepend=-2) != 0, positions)


def _by_subjects(sheet: Sheet, free: list[int], clocks: int, spare: int) -> Timeline:
    """Split by each column that names subjects, and then by each that marks blocks of a subject's rows.

    At most `spare` columns are taken, so that one is left to model. So many of them are `clocks`.
    """
    if (named := sheet.find("sequence", "sequence_id")) in free and named is not None:
        return _split(sheet, [named])
    line, names = _split(sheet, []), {each: name_key(sheet.columns[each]) for each in free}
    subjects = [each for each in free if _SUBJECT_NAME.fullmatch(match_key(sheet.columns[each]))]
    for each in [*subjects, *(each for each in free if each not in subjects)]:
        is_named = (
            each in subjects or _BLOCK_NAME.fullmatch(names[each]) or sheet.columns[each].endswith("ID")
        )
        if len(line.sequences) == spare or each in sheet.dates:
            continue
        if not (is_named or (spare > clocks and (_holds_names(sheet, each) or _numbers_blocks(sheet, each)))):
            continue
        finer = _split(sheet, [*line.sequences, each])
        before, count = np.count_nonzero(line.starts), np.count_nonzero(finer.starts)
        if not before < count <= _MOST_SUBJECTS * sheet.height:
            continue
        is_plausible = is_named or (before == 1 and count >= _FEWEST_BLOCKS)
        if each in subjects or (
            is_plausible
            and count == before + np.count_nonzero(line.changes(sheet.glance(each)[0].astype(np.float64)))
        ):
            line = finer
    return line


def _changes_within(sheet: Sheet, line: Timeline, position: int) -> bool:
    """A date of birth does not, and so need not be readable."""
    if line.order is None and not line.starts[1:2].all() and len(sheet.sample(position, 2)) == 2:
        return True
    if not clock.holds_dates(sheet, position) and sheet.is_numeric(position):
        return bool(np.nan_to_num(line.changes(sheet.numbers(position, missing=True))).any())
    return bool(line.changes(replace(sheet, dates={}).glance(position)[0].astype(np.float64)).any())


def _holds_names(sheet: Sheet, position: int) -> bool:
    is_text = position not in sheet.dates and not sheet.is_numeric(position)
    return is_text and not clock.holds_dates(sheet, position)


def _numbers_blocks(sheet: Sheet, position: int) -> bool:
    """Whether the first rows are whole numbers that never come back once they have changed."""
    cells = sheet.sample(position, _ROWS_TO_TELL)
    if len(cells) > _ROWS_TO_TELL / 2 or not all(map(str.isdecimal, cells)) or may_be_time(sheet, position):
        return False
    first = replace(sheet, cells=[sheet.cells[position][:_ROWS_TO_TELL]], dates={}, as_written=None)
    return bool((np.diff(first.glance(0)[0]) >= 0).all())


def _by_times(sheet: Sheet, line: Timeline, times: Times, free: list[int]) -> Timeline:
    """Split by the coarsest column of names that gives each row a time of its own, if any does."""
    named = [
        each
        for each in free
        if _holds_names(sheet, each) or _BLOCK_NAME.fullmatch(name_key(sheet.columns[each]))
    ]
    splits = (_split(sheet, [*line.sequences, each]) for each in named)
    sound = (
        each for each in splits if each.starts.mean() <= _MOST_SUBJECTS and not repeats_often(each, times)
    )
    return min(sound, key=lambda each: each.starts.sum(), default=line)
