"""Finding a table's time, and counting the steps between its rows. Nothing here loads numba."""

import re
from dataclasses import replace

import numpy as np

from lateo.arrays import Floats
from lateo.formats import times as clock
from lateo.formats.tables.cells import as_number, name_key, quoted
from lateo.formats.tables.sheet import Sheet
from lateo.formats.times import Times
from lateo.kinds.hmm.timeline import Pace, Timeline, joined
from lateo.kinds.latent.given import refusal

_TIME_NAME = re.compile(r"time|time_?stamp|date_?time|date|time_?\(.*\)")
# These may be measurements, so their values must also behave as times do.
_MAYBE_TIME = re.compile(
    r"t|.*(time|date).*|(year|month|week|day|hour|minute|min|second|sec|ms|frame|cycle|visit|wave|trial|epoch"
    r"|period|occasion)s?(_?(no|num|number|index))?"
)
_RUNNING_TIME = re.compile(r"t|time|time_?\(.*\)|years?|days?|weeks?|visit|frame")
_ONE_WAY = 0.75  # of a time's changes from row to row, where a measurement has half
_FEW_REPEATS = 0.05  # of the rows. More are no slip, but several series or a coarse clock.
_LONGEST_GAP = 10**9  # steps, by which any chain that data could show has forgotten its state


def may_be_time(sheet: Sheet, position: int) -> bool:
    name, first = name_key(sheet.columns[position]), sheet.sample(position, 1)
    if first and as_number(first[0]) is None and clock.holds_dates(sheet, position):
        return True
    return bool(_TIME_NAME.fullmatch(name) or (_MAYBE_TIME.fullmatch(name) and sheet.is_numeric(position)))


def is_named_time(sheet: Sheet, position: int) -> bool:
    """Unlike `hour` or `month`, such a name is seldom that of a cycle."""
    return bool(_RUNNING_TIME.fullmatch(name_key(sheet.columns[position]))) and sheet.is_numeric(position)


def best_time(
    sheet: Sheet, line: Timeline, positions: list[int], is_named: bool
) -> tuple[Times, list[int]] | None:
    """The times that repeat least, and the columns that they come from."""
    found = []
    if not is_named and (calendar := clock.calendar(sheet, positions)):
        found.append(calendar)
    for each in positions:
        is_sure = is_named or clock.holds_dates(sheet, each)
        has_name = _TIME_NAME.fullmatch(name_key(sheet.columns[each]))
        # With empty cells, only a column that runs in order is taken for a time, and then refused.
        numbers = None if is_sure or has_name else sheet.numbers(each, missing=True)
        if numbers is not None and np.isnan(numbers).any() and not _runs_one_way(line.changes(numbers)):
            continue
        times = clock.read_times(sheet, each)
        if is_sure or _runs_one_way(line.changes(times.values)) or _is_shuffled(line, times):
            found.append((times, [each]))
        elif has_name:
            problem = (
                "The column is named like a time, but is in no order. Name it as `time_column` if it is one, "
                "and otherwise in `columns` or as `id_column`."
            )
            raise sheet.error(problem, None, each)
    if len(found) <= 1:
        return next(iter(found), None)
    return min(
        found,
        key=lambda each: (
            np.count_nonzero(_sorted(line, each[0])[1] == 0),
            not each[0].in_seconds,
            len(each[1]),
        ),
    )


def _runs_one_way(changes: Floats) -> bool:
    rises, falls = np.count_nonzero(changes > 0), np.count_nonzero(changes < 0)
    # Three standard deviations, so that a short column of measurements does not do so by chance.
    is_clear = not (rises and falls) or abs(rises - falls) > 3 * np.sqrt(rises + falls)
    return bool(is_clear and max(rises, falls) >= _ONE_WAY * (rises + falls) > 0)


def _is_shuffled(line: Timeline, times: Times) -> bool:
    gaps = _sorted(line, times)[1]
    is_distinct = bool(gaps.any()) and not _are_often_zero(gaps)
    return is_distinct and clock.even_step(gaps[gaps > 0], False) is not None


def repeats_often(line: Timeline, times: Times) -> bool:
    return _are_often_zero(_sorted(line, times)[1])


def _are_often_zero(gaps: Floats) -> bool:
    return bool(np.count_nonzero(gaps == 0) > max(1, _FEW_REPEATS * len(gaps)))


def _sorted(line: Timeline, times: Times) -> tuple[Timeline, Floats]:
    """With each sequence in order of time, and the gaps between its rows."""
    values, rows = line.arranged(times.values), np.arange(len(line.starts))
    if times.has_clock and not times.has_dates:
        # A clock that falls back by over half a day has passed midnight.
        values = values + clock.DAY * np.cumsum(np.diff(values, prepend=0) < -clock.DAY / 2)
    changes = np.diff(values)[~line.starts[1:]]
    if (changes < 0).any():
        # Rows of one time follow the direction of the table.
        by_time = np.lexsort((rows if np.median(changes) >= 0 else -rows, values, line.starts.cumsum()))
        line = replace(line, order=by_time if line.order is None else line.order[by_time])
        changes = np.diff(values[by_time])[~line.starts[1:]]
    return line, changes


def in_time(sheet: Sheet, line: Timeline, used: list[int], times: Times, pace: Pace) -> Timeline:
    position = used[0]
    (line, gaps), name = _sorted(line, times), sheet.name(position)
    later = np.flatnonzero(~line.starts)
    if len(repeated := later[gaps == 0]):
        first = int(line.in_table(repeated)[0])
        if _are_often_zero(gaps):
            problem = (
                f"{len(repeated):,} rows repeat a time. If they are of different subjects, name the "
                "`sequence_column`. To take each row as one step, in the table's order, name this column as "
                "`id_column`."
            )
            raise sheet.error(problem, first, position)
        message = (
            f"{len(repeated):,} of the rows repeat a time in {quoted(name)} (the first is row "
            f"{sheet.row(first)}). Each was taken as the next step."
        )
        sheet.source.warn("repeated_times", message)
    length, is_continuous = _step(sheet, position, gaps[gaps > 0], times.in_seconds, pace)
    steps = np.ones(len(line.starts), np.float64 if is_continuous else np.int64)
    if is_continuous:
        steps[later] = (
            np.maximum(gaps, gaps.min(initial=np.inf, where=gaps > 0) if gaps.any() else length) / length
        )
    else:
        steps[later] = (gaps / length).round().clip(1, _LONGEST_GAP)
    if not is_continuous and (missing := int(steps.sum()) - len(steps)):
        message = (
            f"{missing:,} steps between the times in {quoted(name)} have no row. They count as not observed."
        )
        sheet.source.warn("missing_steps", message)
    written = (
        joined([clock.as_written(sheet, each) for each in used], " ")
        if times.in_seconds
        else clock.as_numbers(times.values)
    )
    return replace(
        line,
        time=position,
        step=clock.describe(length, True) if times.in_seconds else length,
        gaps=steps if is_continuous or steps.max() > 1 else None,
        is_continuous=is_continuous,
        times=times,
        labels={"time": written},
    )


def _step(sheet: Sheet, position: int, gaps: Floats, in_seconds: bool, pace: Pace) -> tuple[float, bool]:
    """Its length, and whether time is continuous: so it is unless the gaps are whole numbers of steps."""
    name, given = quoted(sheet.name(position)), pace.step
    if given is not None:
        if isinstance(given, str) != in_seconds:
            wanted = "dates or times of day, so a step is such as `1 day`" if in_seconds else "plain numbers"
            raise refusal("time_step", f"A step of {given} does not suit {name}, which holds {wanted}.")
        length = clock.seconds_in(given) if isinstance(given, str) else given
        if pace.is_continuous is None:
            return length, bool(len(gaps)) and not clock.divides(length, gaps)
        if not pace.is_continuous and _are_often_zero(np.floor(2 * gaps / length)):
            problem = f"Many rows of {name} are under half the model's step of {given} apart. Refit it."
            raise refusal("model_from", problem)
        return length, pace.is_continuous
    if not len(gaps):
        return clock.DAY if in_seconds else 1.0, False
    if (even := clock.even_step(gaps, in_seconds)) is not None:
        return even, False
    message = (
        f"The times in {name} are uneven, so the state may change at any moment between rows. If each row "
        "is one step whenever it came, name the column as `id_column`."
    )
    sheet.source.warn("uneven_times", message)
    return clock.plain_unit(gaps, in_seconds), True
