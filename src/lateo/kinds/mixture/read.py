"""A table's rows, checked against the mixtures that are to be fitted to them or are to score them."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from lateo.arrays import Floats, Ints
from lateo.em.runner import Runner
from lateo.formats.genotypes.read import refuse_genotype_file
from lateo.formats.roles import Roles, assign_roles, frequency_column, named
from lateo.formats.source import Sources
from lateo.formats.tables.read import Sheet, read_table
from lateo.formats.values import read_symbols
from lateo.formats.variables import Variable, read_like, read_variable
from lateo.kinds.latent.given import refusal
from lateo.kinds.latent.reading import by_position, read_terms, term_names, type_on_scale
from lateo.kinds.mixture.build import Builder
from lateo.kinds.mixture.rows import MixtureState, Rows
from lateo.kinds.mixture.schema import LIMITS, MixtureOptions
from lateo.kinds.mixture.task import Fitting, fitting

# Whole numbers are exact in a float up to about here, and the square of a distance must fit one.
_LARGEST_WEIGHT, _FARTHEST_SCORED = 1e15, 1e100
_SECONDS_TO_SCORE = 2e-8  # for a row and a parameter


@dataclass(frozen=True)
class Input:
    roles: Roles
    rows: Rows
    ids: pl.Series | None
    classes: list[str]
    seconds: float
    task: Fitting | MixtureState
    """What to fit, or the earlier job's model."""


def read(sources: Sources, options: MixtureOptions, runner: Runner) -> Input:
    state = MixtureState.read(sources["model_from"]) if "model_from" in sources else None
    names = options.columns or (state.columns if state else None)
    covariates, predictors = term_names(options, state)
    singles = options.id_column, options.weight_column, options.label_column
    refuse_genotype_file(sources["data"])
    sheet = read_table(sources["data"], [*(names or ()), *covariates, *predictors, *filter(None, singles)])
    reserved = (
        named(sheet, "id", "id_column", options.id_column)
        | named(sheet, "weight", "weight_column", options.weight_column)
        | named(sheet, "label", "label_column", options.label_column)
        | named(sheet, "covariate", "covariates", *covariates)
        | named(sheet, "covariate", "predictors", *predictors)
    )
    roles = assign_roles(sheet, names, reserved, words=not options.only_gaussian)
    if not (names or options.weight_column) and (tally := frequency_column(roles)) is not None:
        reserved[tally] = "weight", "It counts the rows of a table of frequencies."
        roles = replace(
            roles,
            parts=roles.parts | reserved,
            measurements=[each for each in roles.measurements if each != tally],
        )
    cells = sheet.height * (state.form.components if state else options.counts[-1])
    sheet.source.check_limit(cells, LIMITS["rows_times_components"], "rows × components")
    ids = None if roles.identifier is None else sheet.text(roles.identifier)
    weights = None if (weight := roles.position_of("weight")) is None else _weights(sheet, weight)
    if state is not None:
        rows = replace(_like(roles, state, options), weights=weights)
        return Input(
            roles, rows, ids, state.classes, _SECONDS_TO_SCORE * len(rows) * len(state.parameters), state
        )

    types = _given_types(roles, options)
    variables = [
        _variable(sheet, position, types.get(position), weights, options) for position in roles.measurements
    ]
    roles.assign([each.reason for each in variables])
    labels, classes = _labels(sheet, options)
    rows = Rows(variables, *read_terms(sheet, options, state), weights, labels)
    task = fitting(roles, rows, options, len(classes), _heavy_tails(types, rows, roles))
    return Input(roles, rows, ids, classes, task.task.seconds, task)


def _like(roles: Roles, state: MixtureState, options: MixtureOptions) -> Rows:
    state.check_columns(len(roles.measurements))
    sheet, form = roles.sheet, state.form

    columns = zip(roles.measurements, state.codings, form.types, strict=True)
    variables = [read_like(sheet, *each, options.missing) for each in columns]
    for position, variable in zip(roles.measurements, variables, strict=True):
        if form.heavy_tails and variable.sides is not None:
            sheet.refuse(
                variable.sides != 0, "A model with heavy tails cannot score a limit such as <0.1.", position
            )
    rows = Rows(variables, *read_terms(sheet, options, state))
    if form.continuous:
        column, row, distance = Builder(rows, state=state).block(form).data.farthest()
        if distance > _FARTHEST_SCORED:
            position = roles.measurements[form.continuous[column]]
            raise sheet.error("The number is too far from the fitted data to be scored.", row, position)
    return rows


def _given_types(roles: Roles, options: MixtureOptions) -> dict[int, str]:
    return by_position(roles, "types", "gaussian" if options.only_gaussian else options.types)


def _variable(
    sheet: Sheet, position: int, given: str | None, weights: Floats | None, options: MixtureOptions
) -> Variable:
    kind = "gaussian" if given == "student_t" else given
    kind = type_on_scale(sheet, position, kind, options, options.plain, weights)
    variable = read_variable(sheet, position, kind, options.missing, options.plain, weights)
    variable.coding.cofactor = options.cofactor
    if options.only_gaussian and variable.sides is not None:
        sheet.refuse(variable.sides != 0, "`vb` and `start` cannot take a limit such as <0.1.", position)
    return variable


def _heavy_tails(types: dict[int, str], rows: Rows, roles: Roles) -> bool | None:
    """Whether the continuous columns, which share one distribution, were said to have them."""
    said = {*types.values()} & {"student_t", "gaussian", "lognormal"}
    if "student_t" not in said:
        return False if said else None
    if "gaussian" in said:
        raise refusal("types", "The continuous columns are all `gaussian` or all `student_t`.")
    for position, variable in zip(roles.measurements, rows.variables, strict=True):
        if variable.sides is not None:
            roles.sheet.refuse(variable.sides != 0, "`student_t` cannot take a limit such as <0.1.", position)
    return True


def _labels(sheet: Sheet, options: MixtureOptions) -> tuple[Ints | None, list[str]]:
    if options.label_column is None:
        return None, []
    places, classes = read_symbols(
        sheet, sheet.require(options.label_column), ["?", *(options.missing or ())], None
    )
    if not classes:
        raise sheet.error("No row has a label.", None, options.label_column)
    sheet.source.check_limit(len(classes), LIMITS["components"], "classes")
    return np.nan_to_num(places, nan=-1).astype(np.int64), classes


def _weights(sheet: Sheet, position: int) -> Floats:
    weights = sheet.numbers(position)
    wrong = (weights < 0) | (weights > _LARGEST_WEIGHT)
    sheet.refuse(wrong, f"A weight must be between 0 and {_LARGEST_WEIGHT:g}.", position)
    if not weights.any():
        raise sheet.error("Every weight is 0.", None, position)
    return weights
