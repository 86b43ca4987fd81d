"""Numbers and lists as a sentence wants them."""

from collections.abc import Mapping, Sequence
from typing import Any

SIGNIFICANT = 0.05
SHORT_ID_DIGITS = 6
"""Fewer would be found in other ids by chance."""
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def listed(items: Sequence[str], most: int = 8) -> str:
    """As in "a, b and c", or "a, b and 5 more"."""
    *others, last = items if len(items) <= most + 1 else [*items[:most], f"{len(items) - most:,} more"]
    return f"{', '.join(others)} and {last}" if others else last


def short_id(id: str) -> str:
    """An id begins with its time, so its end tells it from its neighbours."""
    return f"…{id[-SHORT_ID_DIGITS:]}"


def interval(row: Mapping[str, Any], form: str = ".3g") -> str:
    """What follows the estimate of a table's row, if it has an interval."""
    if row["ci_low"] is None or row["ci_high"] is None:
        return ""
    return f" (95% interval {row['ci_low']:{form}} to {row['ci_high']:{form}})"


def p_value(value: float) -> str:
    """Two digits, or more where two would round to the threshold that the verdict beside it turns on."""
    if value < 1e-4:
        return "p < 0.0001"
    return f"p = {value:.{4 if f'{value:.2g}' == str(SIGNIFICANT) else 2}g}"


def scientific(value: float) -> str:
    """To two digits, and as in "4 × 10⁻⁶" where Python would write an exponent."""
    digits, _, power = f"{value:.2g}".partition("e")
    if not power:
        return digits
    return f"{digits} × 10{str(int(power)).translate(_SUPERSCRIPTS)}".removeprefix("1 × ")


def differ(value: float) -> str:
    return "differ" if value < SIGNIFICANT else "show no clear difference"


def share(fraction: float, decimals: int = 0) -> str:
    """A percentage that is never rounded to none or to all."""
    least = 0.01 / 10**decimals
    if 0 < fraction < least:
        return f"under {least:.{decimals}%}"
    return f"over {1 - least:.{decimals}%}" if 1 - least < fraction < 1 else f"{fraction:.{decimals}%}"
