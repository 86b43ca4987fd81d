"""What sort of trait a column holds, and which of its values marks a case."""

import re
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

from lateo.arrays import Floats
from lateo.errors import InputError
from lateo.formats.tables.cells import listed, name_key, quoted
from lateo.formats.values import LARGEST_COUNT
from lateo.kinds.association.phenotypes import Column
from lateo.kinds.association.schema import STATUS_NAMES, AssociationOptions, TraitType

_CASE = re.compile(r"cases?|affected|aff|patients?|diseased?|sick|y(es)?|true|pos(itive)?|present|responder")
_CONTROL = re.compile(
    r"(healthy_)?controls?|ctrl|ctl|unaffected|unaff|healthy|normal|no?|false|neg(ative)?|absent|none|no[nt]?_.+"
    r"|nonresponder"
)
# In log units: a smaller lead of the Gaussian is hardly worth a mention (Kass and Raftery 1995).
_CLOSE_ENOUGH = 3
_MOST_CODES = 10  # of a status or a diagnosis


@dataclass(frozen=True)
class Trait:
    column: Column
    type: TraitType
    values: Floats
    """By sample: NaN if unknown, and 1 for a case."""
    case: str | None = None
    control: str | None = None


def read_trait(column: Column, options: AssociationOptions) -> Trait:
    if options.case is not None and options.trait not in (None, "binomial"):
        raise InputError(f"case: A {options.trait} trait has no cases.", "/options/case")
    is_binary = options.trait == "binomial" or options.case is not None
    if is_binary or not (options.trait or column.holds_numbers):
        return _cases(column, options)
    values = column.numbers(options.missing_values)
    levels = np.unique(known := values[values == values])
    if options.trait is None:
        if len(levels) <= 2 or (column.from_plink and levels.tolist() == [0, 1, 2]):
            return _cases(column, options)
        if len(levels) == 3:
            raise column.error(
                f"The trait has three values, {listed(f'{each:g}' for each in levels)}. Set `trait` to "
                "say what they are. Under `binomial`, 0, 1 and 2 are PLINK's unknown, control and case."
            )
        if column.is_named(STATUS_NAMES) and len(levels) <= _MOST_CODES:
            raise column.error(
                f"These look like codes: {listed((f'{each:g}' for each in levels), _MOST_CODES)}. Set `case` "
                "to the one for a case, and `missing_values` to any for unknown. If they are amounts, set "
                "`trait`."
            )
    is_count = (known >= 0) & (known % 1 == 0) & (known <= LARGEST_COUNT)
    if options.trait not in (None, "gaussian") and not is_count.all():
        wrong = int(np.flatnonzero(values == values)[is_count.argmin()])
        raise column.error(f"{values[wrong]:g} is not a count: a whole number from 0 up.", wrong)
    guess: TraitType = "poisson" if is_count.all() and _are_counts(known) else "gaussian"
    return Trait(column, options.trait or guess, values)


def _are_counts(values: Floats) -> bool:
    """Whether whole numbers come within an SD of 0, and a negative binomial fits as well as a Gaussian."""
    if len(values) < 2 or values.min() >= values.std():
        return False
    mean, variance = values.mean(), values.var()
    size = mean**2 / max(variance - mean, 1e-6 * mean)
    as_counts = gammaln(values + size) - gammaln(size) - gammaln(values + 1)
    as_counts -= values * np.log1p(size / mean) + size * np.log1p(mean / size)
    return bool(as_counts.sum() + len(values) * np.log(2 * np.pi * np.e * variance) / 2 > -_CLOSE_ENOUGH)


def _cases(column: Column, options: AssociationOptions) -> Trait:
    codes, levels = column.levels(options.missing_values)
    has_plinks_codes = levels == ["0", "1", "2"] and (column.from_plink or options.case in (None, "2"))
    if has_plinks_codes or (levels == ["0", "2"] and column.from_plink):
        codes, levels = np.where(codes > 0, codes - 1, np.nan), levels[1:]
    if not levels:
        raise column.error("No genotyped sample has a value of the trait.")
    if options.case is None:
        case = _usual_case(levels, column)
    else:
        case = next((level for level in levels if level.casefold() == options.case.casefold()), None)
    if case is None:
        problem = (
            "Say which value marks a case" if options.case is None else "That is not a value of the trait"
        )
        others = " All others will be controls." if len(levels) > 2 else ""
        message = f"case: {problem}. The column {quoted(column.name)} holds {listed(levels, 10)}.{others}"
        raise InputError(message, "/options/case")
    values = np.where(codes == codes, codes == levels.index(case), np.nan)
    return Trait(column, "binomial", values, case, ", ".join(each for each in levels if each != case) or None)


def _usual_case(levels: list[str], column: Column) -> str | None:
    # Under a name such as `healthy`, a 1 or a yes is no case.
    if len(levels) > 2 or _CONTROL.fullmatch(name_key(column.name).removeprefix("is_")):
        return None
    if column.holds_numbers:
        return levels[-1]
    cases = [level for level in levels if _CASE.fullmatch(name_key(level))]
    not_controls = [level for level in levels if not _CONTROL.fullmatch(name_key(level))]
    return next((each[0] for each in (cases, not_controls) if len(each) == 1), None)
