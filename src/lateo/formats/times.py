"""A column of times as people write them, and the step between them. Nothing here loads numba."""

import re
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from itertools import takewhile
from typing import NamedTuple

import numpy as np
import polars as pl

from lateo.arrays import Floats, Ints
from lateo.formats.tables.cells import as_number, name_key, quoted
from lateo.formats.tables.sheet import Sheet

DAY = 86_400.0
_EPOCH = datetime(1970, 1, 1).toordinal()
SECONDS = {
    "year": 365.25 * DAY,
    "month": 365.25 * DAY / 12,
    "week": 7 * DAY,
    "day": DAY,
    "hour": 3600.0,
    "minute": 60.0,
    "second": 1.0,
}

_LARGEST_FIELD = {"year": 9999, "month": 12, "day": 31, "hour": 24, "minute": 59, "second": 60}
_FIELDS, _COMMON_YEAR = list(_LARGEST_FIELD), 365 * DAY
_FORWARD = 0.9  # of the changes in dates with no year. The rest begin a year or a subject.
_STAMP = (
    r"(?i)^(?P<date>.*?)[ T,]*(?:(?P<hour>\d{1,2}):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))? ?"
    r"(?P<half>[AP]M)? ?(?:Z|UTC|GMT|(?P<sign>[+-])(?P<east>\d\d):?(?P<east_minute>\d\d)?)?)?$"
)
_DATE_FORMATS = (
    *("%Y %m %d", "%Y%m%d", "%Y %m", "%m %Y", "%b %Y", "%B %Y"),
    *(
        f"{start} {year}"
        for start in ("%d %m", "%m %d", "%d %b", "%d %B", "%b %d", "%B %d")
        for year in ("%Y", "%y")
    ),
)
_ISO = "%Y-%m-%d %H:%M:%S%.f"
_YEAR_1000 = -3e16  # in microseconds. An earlier year was written with two digits, and may be a day.
_QUARTER = re.compile(r"(?i)(\d{4})[- ]?Q([1-4])")
_COMPACT_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d")
_ROWS_TO_TELL = 20
# Times are even if this share of the gaps lie within a fifth of a whole number of steps, and this share are
# one step. A fifth takes in the lengths of months, and a logger that fires a little early or late.
_MOST_GAPS, _JITTER, _SINGLE_GAPS = 0.95, 0.2, 0.1
_NEAR_UNIT = 0.02  # the mean of a few months is this near a twelfth of a year


class Times(NamedTuple):
    values: Floats
    """Seconds, for dates and times of day."""
    has_dates: bool = False
    has_clock: bool = False
    origin: float = 0
    """The seconds from 1970, by the last row's clock, at which the values are 0."""
    leap_days: Ints | None = None
    """If the dates have no year: how many times 29 February has passed before each row."""

    @property
    def in_seconds(self) -> bool:
        return self.has_dates or self.has_clock


def holds_dates(sheet: Sheet, position: int) -> bool:
    """Whether the first cells are dates or times of day."""
    cells = sheet.sample(position, _ROWS_TO_TELL)
    if not cells or as_number(cells[0]) is not None:
        return bool(cells) and all(map(_COMPACT_DATE.fullmatch, cells))
    stamp = re.match(_STAMP, cells[0])
    return stamp is not None and (bool(_readings([stamp["date"]])) if stamp["date"] else bool(stamp["hour"]))


def as_written(sheet: Sheet, position: int) -> pl.Series:
    """Elsewhere a workbook's dates are refused, as values that it has spoilt."""
    return replace(sheet, dates={}).text(position, missing=False)


def read_times(sheet: Sheet, position: int) -> Times:
    if not holds_dates(sheet, position):
        first = sheet.sample(position, 1)
        if first and as_number(first[0]) is None and not sheet.is_numeric(position):
            problem = (
                f"{quoted(first[0])} is neither a number nor a date such as 2024-03-01. To take the rows in "
                "the table's order, name this column as `id_column`."
            )
            raise sheet.error(problem, 0, position)
        numbers = sheet.numbers(position)
        return _as_clock(numbers) or Times(numbers)
    text = as_written(sheet, position)
    # Loggers write long columns this way, and it is read thirty times as fast as by the pattern.
    stamps = text.str.replace("T", " ", literal=True).str.to_datetime(_ISO, time_unit="us", strict=False)
    if not stamps.has_nulls() and (micros := stamps.to_physical().to_numpy()).min() > _YEAR_1000:
        origin = micros.min() // 10**6
        return Times(
            (micros - origin * 10**6) / 1e6, True, bool((micros % int(DAY * 1e6)).any()), float(origin)
        )
    parts = text.str.extract_groups(_STAMP).struct.unnest()
    hour, minute, second, east, east_minute = (
        parts[name].cast(pl.Float64).fill_null(0).to_numpy()
        for name in ("hour", "minute", "second", "east", "east_minute")
    )
    half, dates = parts["half"].str.to_uppercase(), parts["date"].fill_null("?")
    # Without a date, hours may count on past 24.
    last_hour = np.select([half.is_not_null().to_numpy(), (dates != "").to_numpy()], [12, 24], np.inf)
    if (wrong := (hour > last_hour) | (minute >= 60) | (second >= 61)).any():
        index = int(wrong.argmax())
        raise sheet.error(f"{quoted(text[index])} is not a time that a clock shows.", index, position)
    hour = np.where(half.is_null().to_numpy(), hour, hour % 12 + 12 * half.eq_missing("PM").to_numpy())
    offset = np.where(parts["sign"].eq_missing("-").to_numpy(), -60, 60) * (60 * east + east_minute)
    seconds = 3600 * hour + 60 * minute + second - offset
    if (wrong := ((dates == "") != (dates[0] == "")).to_numpy()).any():
        index = int(wrong.argmax())
        problem = f"{quoted(text[index])} is not a time like those above it, such as {quoted(text[0])}."
        raise sheet.error(problem, index, position)
    if not dates[0]:
        return Times(seconds, has_clock=True, origin=offset[-1])
    instants, origin = _instants(sheet, position, dates, seconds)
    return Times(instants, True, bool(seconds.any()), origin + offset[-1])


def calendar(sheet: Sheet, positions: list[int]) -> tuple[Times, list[int]] | None:
    """Times that several of the columns spell out, such as a date and a clock; and those columns."""
    if len(positions) < 2:
        return None
    stamps = [(read_times(sheet, each), each) for each in positions if holds_dates(sheet, each)]
    dates = [each for each in stamps if each[0].has_dates and not each[0].has_clock]
    clocks = [each for each in stamps if not each[0].has_dates]
    others = sorted({*positions} - {each for _, each in stamps})
    named = {
        name: each
        for each in others
        if (name := name_key(sheet.columns[each])) in _LARGEST_FIELD
        and sheet.is_numeric(each)
        and np.nanmax(sheet.numbers(each, missing=True)) <= _LARGEST_FIELD[name]
    }
    leap_days = None
    if dates:
        times, position = max(dates, key=lambda each: len(np.unique(each[0].values)))
        seconds, used, finer, origin = times.values, [position], _FIELDS[3:], times.origin
    elif "year" in named and "month" in named:
        seconds = _month_starts(12 * (sheet.numbers(named["year"]) - 1970) + sheet.numbers(named["month"]))
        used, finer, origin = [named["year"], named["month"]], _FIELDS[2:], -DAY * ("day" in named)
    elif "month" in named and "day" in named and _run_forward(sheet, named["month"], named["day"]):
        months = sheet.numbers(named["month"])
        # A year has passed wherever the month falls, and a leap day wherever the rows leave one.
        is_leap_day = (months == 2) & (sheet.numbers(named["day"]) == 29)
        years, leap_days = (np.cumsum(np.diff(each, prepend=0) < 0) for each in (months, 1.0 * is_leap_day))
        seconds = _month_starts(months) + _COMMON_YEAR * years + DAY * leap_days
        used, finer, origin = [named["month"]], _FIELDS[2:], -DAY
    else:
        return None
    for name in takewhile(named.__contains__, finer):
        seconds, used = seconds + SECONDS[name] * sheet.numbers(named[name]), [*used, named[name]]
    if clocks and named.get("hour") not in used:
        seconds, used = seconds + clocks[0][0].values, [*used, clocks[0][1]]
    return (Times(seconds, True, True, origin, leap_days), used) if len(used) > 1 else None


def _month_starts(months: Floats) -> Floats:
    """In seconds from 1970, whose January is month 1."""
    days = (months - 1).astype(np.int64).astype("datetime64[M]").astype("datetime64[D]")
    return np.asarray(DAY * days.astype(np.int64), np.float64)


def _run_forward(sheet: Sheet, month: int, day: int) -> bool:
    """With no year, only the order of the rows can tell which December and January go together."""
    months, days = (sheet.numbers(each, missing=True) for each in (month, day))
    changes = np.diff(_LARGEST_FIELD["day"] * months + days)
    return bool(np.count_nonzero(changes > 0) > _FORWARD * np.count_nonzero(changes))


def even_step(gaps: Floats, in_seconds: bool) -> float | None:
    """The longest step of which nearly all the positive `gaps` are nearly whole multiples, if any."""
    for guess in np.quantile(gaps, [0.5, _SINGLE_GAPS], method="lower"):
        single = gaps[np.abs(gaps / guess - 1) <= _JITTER]
        step = _tidy(float(single.mean()), in_seconds, is_exact=np.ptp(single) < 1e-4 * guess)
        if divides(step, gaps):
            return step
    return None


def divides(step: float, gaps: Floats) -> bool:
    """Whether nearly all the `gaps` are nearly whole numbers of steps."""
    ratios = gaps / step
    return bool(np.mean(np.abs(ratios - np.maximum(ratios.round(), 1)) <= _JITTER) >= _MOST_GAPS)


def plain_unit(gaps: Floats, in_seconds: bool) -> float:
    """For uneven times: the column's own unit, or the longest up to a day that the usual gap fills."""
    usual = np.median(gaps)
    return next((unit for unit in SECONDS.values() if unit <= min(usual, DAY)), 1.0) if in_seconds else 1.0


def later(times: Times, rows: Ints, step: float | str, counts: Ints) -> pl.Series:
    """The times so many steps after those of these rows. Months and years follow the calendar."""
    if not isinstance(step, str):
        return as_numbers(times.values[rows] + counts * step)
    seconds = times.values[rows] + times.origin
    if times.leap_days is not None:
        seconds = (seconds - DAY * times.leap_days[rows]) % _COMMON_YEAR
    stamps = pl.Series((seconds * 1e6).round()).cast(pl.Int64).cast(pl.Datetime("us"))
    months, length = seconds_in(step) / SECONDS["month"], seconds_in(step)
    size, unit = (round(months), "mo") if _are_whole(np.array(months)) else (round(length * 1e6), "us")
    stamps = stamps.dt.offset_by(pl.Series(counts * size).cast(pl.String) + unit)
    has_clock = (stamps.dt.truncate("1d") != stamps).any() or not times.has_dates
    date = "%Y-%m-%d" if times.leap_days is None else "%m-%d"
    return stamps.dt.to_string(" ".join([date] * times.has_dates + ["%H:%M:%S%.f"] * has_clock))


def as_numbers(values: Floats) -> pl.Series:
    """Whole ones as integers."""
    are_whole = np.abs(values).max() < 2**53 and (values == np.floor(values)).all()
    return pl.Series(values.astype(np.int64) if are_whole else values)


def describe(step: float, in_seconds: bool) -> str:
    """Such as `15 minutes`, which `seconds_in` reads."""
    if not in_seconds:
        return f"{step:.10g}"
    name = next((name for name, unit in SECONDS.items() if _are_whole(np.array(step / unit))), "second")
    count = f"{step / SECONDS[name]:.10g}"
    return f"{count} {name}{'s' * (count != '1')}"


def seconds_in(duration: str) -> float:
    count, unit = duration.split()
    return float(count) * SECONDS[unit.removesuffix("s")]


def _as_clock(numbers: Floats) -> Times | None:
    """Numbers such as 950 and 1000 are times of day if that spaces them more evenly."""
    if numbers.min() < 0 or numbers.max() > 2400 or (numbers % 1).any() or (numbers % 100).max() >= 60:
        return None
    seconds = 60 * (numbers - 40 * (numbers // 100))
    plain, timed = (np.diff(np.unique(each)) for each in (numbers, seconds))
    is_evener = len(plain) > _ROWS_TO_TELL and np.sum(timed == np.median(timed)) > np.sum(
        plain == np.median(plain)
    )
    return Times(seconds, has_clock=True) if is_evener else None


def _are_whole(ratios: Floats) -> bool:
    return bool((np.abs(ratios - np.maximum(ratios.round(), 1)) < 1e-9).all())


def _tidy(step: float, in_seconds: bool, is_exact: bool) -> float:
    for unit in SECONDS.values() if in_seconds else ():
        if (whole := round(step / unit) * unit) and abs(step / whole - 1) < (
            1e-9 if is_exact else _NEAR_UNIT
        ):
            return whole
    return float(f"{step:.{6 if is_exact else 3}g}")


def _day(date: str, form: str) -> int | None:
    if quarter := _QUARTER.fullmatch(date):
        date = f"{quarter[1]} {3 * int(quarter[2]) - 2} 1"
    with suppress(ValueError):
        return datetime.strptime(re.sub(r"[-/., ]+", " ", date), form).toordinal()
    return None


def _readings(dates: list[str]) -> list[list[int]]:
    """The days, by each format that reads all the dates differently from the others."""
    found: list[list[int]] = []
    # A year of two digits comes first only before a hyphen.
    for form in (*_DATE_FORMATS, *["%y %m %d"] * ("-" in dates[0])):
        if (
            _day(dates[0], form)
            and all(days := [_day(date, form) or 0 for date in dates])
            and days not in found
        ):
            found.append(days)
    return found


def _instants(sheet: Sheet, position: int, dates: pl.Series, seconds: Floats) -> tuple[Floats, float]:
    """With their origin. Of several ways to read the dates, the one that spaces them evenly is taken."""
    distinct = dates.unique(maintain_order=True).to_list()
    if not (readings := _readings(distinct)):
        forms = [form for form in _DATE_FORMATS if _day(distinct[0], form)] or _DATE_FORMATS[:1]
        odd = distinct[max([_day(date, form) for date in distinct].index(None) for form in forms)]
        problem = f"{quoted(odd)} is not a date like those above it. Write dates as 2024-03-01."
        raise sheet.error(problem, (dates == odd).arg_max(), position)
    codes = dates.cast(pl.Enum(distinct)).to_physical().to_numpy()
    # Counted from the first day, so that fractions of a second keep their digits.
    instants = [
        (DAY * (np.array(days) - min(days))[codes] + seconds, DAY * (min(days) - _EPOCH)) for days in readings
    ]
    if len(instants) > 1 and len(distinct) > 1:
        # A logger that rests at night is still even in its days.
        instants = [each for each in instants if _is_even(each[0])] or [
            each for each in instants if _is_even(each[0] - seconds)
        ]
        if len(instants) != 1:
            problem = "These dates could have the day or the month first. Write them as 2024-03-01."
            raise sheet.error(problem, 0, position)
    return instants[0]


def _is_even(instants: Floats) -> bool:
    gaps = np.diff(np.unique(instants.round(3)))
    return bool(gaps.max(initial=0) <= gaps.min(initial=np.inf) * (1 + _JITTER))
