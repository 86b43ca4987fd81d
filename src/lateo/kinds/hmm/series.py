"""A table's observations, sequence by sequence. Nothing here loads numba."""

import re
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from lateo.arrays import Ints
from lateo.formats.genotypes.read import refuse_genotype_file
from lateo.formats.roles import Part, Roles, assign_roles, named, warn_not_modelled
from lateo.formats.source import Source
from lateo.formats.tables.cells import name_key
from lateo.formats.tables.read import Sheet, read_table
from lateo.formats.variables import Variable
from lateo.kinds.hmm.schema import HmmOptions
from lateo.kinds.hmm.sequences import read_timeline
from lateo.kinds.hmm.state import HmmState
from lateo.kinds.hmm.timeline import Pace, Timeline
from lateo.kinds.hmm.variables import read_variables
from lateo.kinds.latent import given
from lateo.kinds.latent.reading import read_terms, term_names

_STEPS_TO_TELL = 10
_CLOCK: Part = "unused", "It rises at every step, like a time."
_OF_SUBJECT: Part = "unused", "It never changes within a sequence."
_OTHER_TIME: Part = "unused", "It looks like a time, but is not the one that orders the rows."
_ASIDE: Part = "unused", "Its name shows that it holds the calendar or a known state."
_ASIDE_NAME = re.compile(
    r"year|quarter|month|week|weekday|day|day_of_(week|year)|hour|minute|(true_?|hidden_?)?(state|regime)"
)


@dataclass(frozen=True)
class Series:
    roles: Roles
    timeline: Timeline
    variables: list[Variable]
    """In the chain's order, as are the terms."""
    covariates: list[Variable]
    predictors: list[Variable]
    labels: dict[str, pl.Series]
    """The `id`, `sequence` and `time` of the table's rows, where it has them."""
    observed: int
    """How many rows have a value."""

    @property
    def rows(self) -> int:
        return len(self.timeline.starts)

    def on_stretches(self, rows: Ints) -> Self:
        """What a family needs of these rows."""
        follows = self.timeline.follows[rows] & (np.diff(rows, prepend=-2) == 1)
        variables, predictors = (
            [each.take(rows) for each in own] for own in (self.variables, self.predictors)
        )
        return replace(self, timeline=Timeline(None, ~follows), variables=variables, predictors=predictors)


def read_series(source: Source, options: HmmOptions, state: HmmState | None) -> Series:
    names, (covariates, predictors) = (
        options.columns or (state.columns if state else None),
        term_names(options, state),
    )
    singles = options.sequence_column, options.time_column, options.id_column
    refuse_genotype_file(source)
    sheet = read_table(source, [*(names or ()), *covariates, *predictors, *filter(None, singles)])
    id_column = options.id_column or _if_present(sheet, state.id_column if state else None)
    timeline = _timeline(sheet, options, state, id_column, names or [], covariates + predictors)
    terms = named(sheet, "covariate", "covariates", *covariates) | named(
        sheet, "covariate", "predictors", *predictors
    )
    roles = _roles(sheet, timeline, options, names, named(sheet, "id", "id_column", id_column), terms)
    positions = roles.measurements
    # An empty row is a step with nothing observed. Were there other columns, a real step would fill those.
    if len(positions) == len(sheet.columns) and sheet.row(-1) - sheet.row(0) >= sheet.height:
        sheet = read_table(source, sheet.columns, keep_empty_rows=True)
        timeline = Timeline(None, np.arange(sheet.height) == 0)
    roles = replace(roles, sheet=sheet)
    variables = read_variables(roles, options, state)
    observed = _count_observed(sheet, variables, state is None)

    labels = dict(sorted(timeline.labels.items(), key=lambda each: each[0]))
    if roles.identifier is not None:
        labels = {"id": sheet.text(roles.identifier)} | labels
    order = timeline.order
    variables, *regressors = (
        own if order is None else [each.take(order) for each in own]
        for own in (variables, *read_terms(sheet, options, state))
    )
    return Series(roles, timeline, variables, regressors[0], regressors[1], labels, observed)


def _if_present(sheet: Sheet, name: str | None) -> str | None:
    return name if name is not None and sheet.find(name) is not None else None


def _timeline(
    sheet: Sheet,
    options: HmmOptions,
    state: HmmState | None,
    id_column: str | None,
    names: list[str],
    terms: list[str],
) -> Timeline:
    sequences, time, pace = [options.sequence_column], options.time_column, Pace(options.time_step)
    if state:
        time, pace = (
            time or _if_present(sheet, state.time_column),
            Pace(state.time_step, bool(state.usual_gap)),
        )
        if options.sequence_column is None:
            sequences = [_if_present(sheet, name) for name in state.sequence_columns]
    timeline = read_timeline(sheet, list(filter(None, sequences)), time, pace, id_column, names, terms)
    if timeline.time is None and (options.time_step is not None or pace.is_continuous):
        problem = "No column of times was found. Name it as `time_column`."
        raise given.refusal("model_from" if state else "time_step", problem)
    return timeline


def _roles(
    sheet: Sheet,
    timeline: Timeline,
    options: HmmOptions,
    names: list[str] | None,
    ids: dict[int, Part],
    terms: dict[int, Part],
) -> Roles:
    reserved = terms | ids | timeline.parts
    free = [] if names else [each for each in range(len(sheet.columns)) if each not in reserved]
    aside = _not_emissions(sheet, free, timeline) if len(free) > 1 else {}
    clocks = [each for each, part in aside.items() if part == _CLOCK]
    # Symbols need not be numbers, and may be many, so a lone column holds them whatever it looks like.
    left = [sheet.columns[each] for each in free if sheet.columns[each] and each not in aside]
    names = left if options.family == "categorical" and len(left) == 1 else names
    roles = assign_roles(sheet, names, reserved | aside, options.family in (None, "categorical"))
    others = {at: _OTHER_TIME for at, (role, _) in roles.parts.items() if role == "time"}
    roles = replace(
        roles, parts=roles.parts | others | reserved, identifier=next(iter(ids), roles.identifier)
    )
    if roles.identifier is None and clocks:
        roles = replace(roles, identifier=clocks[0])
    return roles


def _not_emissions(sheet: Sheet, positions: list[int], timeline: Timeline) -> dict[int, Part]:
    """The columns that describe the time, the subject or the answer, unless no other is left."""
    found, has_subjects = {}, 1 < np.count_nonzero(timeline.starts) < sheet.height
    for position in positions:
        is_numeric = sheet.is_numeric(position)
        if _ASIDE_NAME.fullmatch(name_key(sheet.columns[position])):
            found[position] = _ASIDE
        elif is_numeric or (has_subjects and position not in sheet.dates):
            values = sheet.numbers(position, missing=True) if is_numeric else sheet.glance(position)[0]
            steps = timeline.changes(values.astype(np.float64, copy=False))
            if is_numeric and np.count_nonzero(steps > 0) >= _STEPS_TO_TELL and not (steps <= 0).any():
                found[position] = _CLOCK
            elif (
                has_subjects
                and np.count_nonzero(steps == 0) >= _STEPS_TO_TELL
                and not np.nan_to_num(steps).any()
            ):
                found[position] = _OF_SUBJECT
    if len(found) == len(positions):
        return {}
    for position, part in found.items():
        warn_not_modelled(sheet, position, "id_column" if part == _CLOCK else "code_column", part[1])
    return found


def _count_observed(sheet: Sheet, variables: list[Variable], needed: bool) -> int:
    empty = np.logical_and.reduce([np.isnan(each.values) for each in variables])
    if needed and empty.all():
        raise sheet.error("No row has a value to model.")
    for variable in variables if needed and len(variables) > 1 else ():
        if np.isnan(variable.values).all():
            raise sheet.error(
                "The column has no values. Leave it out of `columns`.", None, variable.coding.name
            )
    if count := int(np.count_nonzero(empty)):
        message = (
            f"{count:,} of the rows have no value (the first is row {sheet.row(int(empty.argmax()))}). Each "
            "is a step of the series that was not observed."
        )
        sheet.source.warn("missing_observations", message)
    return sheet.height - count
