"""A series' modelled columns, and the distributions that could describe each."""

import re
from dataclasses import replace

import numpy as np

from lateo.formats.roles import Roles
from lateo.formats.tables.cells import name_key
from lateo.formats.tables.sheet import Sheet
from lateo.formats.values import read_numbers, read_symbols, refuse_constant, refuse_other_than_counts
from lateo.formats.variables import (
    COUNTS,
    DEGREES,
    POSITIVE,
    RADIANS,
    Coding,
    Variable,
    read_like,
    read_variable,
    refuse_other_than_angles,
)
from lateo.kinds.hmm.schema import HmmOptions
from lateo.kinds.hmm.state import CONTINUOUS, DENSITIES, HmmState
from lateo.kinds.latent.given import refusal
from lateo.kinds.latent.reading import by_position, type_on_scale

_ANGLE_NAME = re.compile(r"angle|turn|heading|bearing|direction|azimuth|phase|theta")
_LARGEST_COUNT = 2000  # past which a count far from 0 is as good as Gaussian


def read_variables(roles: Roles, options: HmmOptions, state: HmmState | None) -> list[Variable]:
    sheet, positions = roles.sheet, roles.measurements
    if state:
        state.check_columns(len(positions))
        columns = zip(positions, state.codings, state.form.types, strict=True)
        variables = [_as_type(sheet, *each, options) for each in columns]
    else:
        given = by_position(roles, "types", options.family) | by_position(roles, "types", options.types)
        variables = _sharing_a_family(
            [_variable(sheet, each, given.get(each), options) for each in positions], options
        )
    lags, prior = (state.form.lags, state.prior) if state else (options.autoregressive, options.settled_prior)
    is_plain = not (lags or prior or options.gives_emissions or options.replicates())
    for variable, position in zip(variables, positions, strict=True):
        if variable.sides is not None and not (
            is_plain and variable.types[0] in ("gaussian", "lognormal", "arcsinh")
        ):
            problem = (
                "A limit such as <0.1 needs `gaussian` or `lognormal` emissions, without `autoregressive`, "
                "`vb`, `bootstraps` or means in `start`."
            )
            sheet.refuse(variable.sides != 0, problem, position)
    return variables


def _variable(sheet: Sheet, position: int, given: str | None, options: HmmOptions) -> Variable:
    if (kind := type_on_scale(sheet, position, given, options, plain=False)) is None:
        return _with_types(read_variable(sheet, position, None, options.missing, plain=False))
    piles = [0.0] * (kind in POSITIVE)
    coding = Coding(name=sheet.name(position), piles=piles, cofactor=options.cofactor, high=DEGREES)
    variable = _as_type(sheet, position, coding, kind, options)
    coding, values = variable.coding, variable.values
    if piles and not (values == 0).any():
        coding.piles = []
    if kind in DENSITIES and not np.isnan(values).all():
        refuse_constant(sheet, position, values)
        if coding.piles:
            refuse_constant(sheet, position, values[values != 0])
        coding.low, coding.high = np.fmin.reduce(values), np.fmax.reduce(values)
    return variable


def _with_types(variable: Variable) -> Variable:
    """A mixture's types, and those that only a chain has."""
    coding, types, reason = variable.coding, variable.types, variable.reason
    if variable.sides is not None:
        # Its piles are its limits, and one of 0 or less has no log.
        if min(coding.piles, default=1) <= 0 and "gaussian" in types:
            variable = replace(variable, types=("gaussian",), may_be_skewed=False)
        return replace(variable, coding=coding.model_copy(update={"piles": []}))
    if "gaussian" not in types:
        return variable
    turn = DEGREES if coding.is_in_degrees else RADIANS
    span = coding.high - coding.low
    if (
        turn / 2 < span <= turn
        and max(coding.high, -coding.low) <= turn
        and _ANGLE_NAME.search(name_key(coding.name))
    ):
        return replace(variable, types=("von_mises", "gaussian"), reason="Its name and range are an angle's.")
    may_count = min([coding.low, *coding.piles]) >= 0 and coding.step == 1 and coding.high <= _LARGEST_COUNT
    if may_count and COUNTS[0] not in types and not np.nan_to_num(variable.values % 1).any():
        types, reason = (*types, *COUNTS[:2]), "It holds whole numbers."
    if COUNTS[0] not in types:
        types = (*types, "student_t", *["gamma"] * ("lognormal" in types))
    return replace(variable, types=types, reason=reason)


def _sharing_a_family(variables: list[Variable], options: HmmOptions) -> list[Variable]:
    """Continuous columns have heavy tails all together or not at all, and only they can be regressed."""
    if option := "predictors" if options.predictors else "autoregressive" * bool(options.autoregressive):
        allowed = {*CONTINUOUS} - ({"student_t"} if options.autoregressive else set())
        variables = [
            replace(each, types=own)
            if each.types[0] != "von_mises" and (own := tuple(kind for kind in each.types if kind in allowed))
            else each
            for each in variables
        ]
        if not any(each.types[0] in CONTINUOUS for each in variables):
            raise refusal(option, "No column is continuous. Make one so with `types`.")
    if not any(each.types == ("student_t",) for each in variables):
        return variables
    if any(each.types[0] in CONTINUOUS and "student_t" not in each.types for each in variables):
        raise refusal("types", "The continuous columns are all `student_t`, or none is. Name them all.")
    return [
        replace(each, types=("student_t",)) if each.types[0] in CONTINUOUS else each for each in variables
    ]


def _as_type(sheet: Sheet, position: int, coding: Coding, kind: str, options: HmmOptions) -> Variable:
    """`coding` is an earlier fit's, or only a name."""
    reason = "Its type follows from the options." if options.model_from is None else "It is the model's."
    if kind == "categorical" and coding.categories:
        return replace(read_like(sheet, position, coding, kind, options.missing), reason=reason)
    if kind == "categorical":
        values, symbols = read_symbols(sheet, position, options.missing, None)
        return Variable(coding.model_copy(update={"symbols": symbols}), values, None, (kind,), reason)
    values, sides, codes = read_numbers(sheet, position, options.missing, coding.missing)
    if kind in POSITIVE:
        problem = f"A `{kind}` value must be positive, or a 0 in a model that was fitted to some."
        sheet.refuse((values <= 0) & ~np.isin(values, coding.piles), problem, position)
    if kind == "von_mises":
        refuse_other_than_angles(sheet, position, values, coding)
    if kind not in DENSITIES:
        refuse_other_than_counts(sheet, position, values)
    return Variable(coding.model_copy(update={"missing": codes}), values, sides, (kind,), reason)
