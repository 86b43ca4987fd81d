"""A table's observations, sequence by sequence. Nothing here loads numba."""

import re
from dataclasses import dataclass, replace
from typing import get_args

import numpy as np
import polars as pl

from lateo.formats.roles import Part, Roles, assign_roles, named
from lateo.formats.source import Source
from lateo.formats.tables.cells import listed, name_key, quoted
from lateo.formats.tables.read import Sheet, read_table
from lateo.formats.values import read_numbers, read_symbols, refuse_constant, refuse_other_than_counts
from lateo.formats.variables import COUNTS, Coding, Variable, read_like, read_variable
from lateo.kinds.hmm.schema import Emission, HmmOptions
from lateo.kinds.hmm.sequences import read_timeline
from lateo.kinds.hmm.state import DENSITIES, HmmState
from lateo.kinds.hmm.timeline import Timeline
from lateo.kinds.latent import given

_STEPS_TO_TELL = 10
_CLOCK: Part = "unused", "It rises at every step, like a time."
_OF_SUBJECT: Part = "unused", "It never changes within a sequence."
_OTHER_TIME: Part = "unused", "It looks like a time, but is not the one that orders the rows."
_ASIDE: Part = "unused", "Its name shows that it holds the calendar or a known state."
_ANGLE_NAME = re.compile(r"angle|turn|heading|bearing|direction|azimuth|phase|theta")
_LARGEST_COUNT = 2000  # past which a count far from 0 is as good as Gaussian
_FULL_TURN = 6.3  # 2π, rounded up
_ASIDE_NAME = re.compile(
    r"year|quarter|month|week|weekday|day|day_of_(week|year)|hour|minute|(true_?|hidden_?)?(state|regime)"
)


@dataclass(frozen=True)
class Series:
    roles: Roles
    timeline: Timeline
    variables: list[Variable]
    """In the chain's order."""
    labels: dict[str, pl.Series]
    """The `id`, `sequence` and `time` of the table's rows, where it has them."""
    observed: int
    """How many rows have a value."""

    @property
    def rows(self) -> int:
        return self.roles.sheet.height


def read_series(source: Source, options: HmmOptions, state: HmmState | None) -> Series:
    names = options.columns or (state.columns if state else None)
    singles = options.sequence_column, options.time_column, options.id_column
    sheet = read_table(source, [*(names or ()), *filter(None, singles)])
    id_column = options.id_column or _if_present(sheet, state.id_column if state else None)
    timeline = _timeline(sheet, options, state, id_column, names or [])
    roles = _roles(sheet, timeline, options, names, id_column)
    positions = roles.measurements
    # An empty row is a step with nothing observed. Were there other columns, a real step would fill those.
    if len(positions) == len(sheet.columns) and sheet.row(-1) - sheet.row(0) >= sheet.height:
        sheet = read_table(source, sheet.columns, keep_empty_rows=True)
        timeline = Timeline(None, np.arange(sheet.height) == 0)
    if state:
        state.check_columns(len(positions))
        columns = zip(positions, state.codings, state.form.types, strict=True)
        variables = [_as_type(sheet, *each, options) for each in columns]
    else:
        variables = [_variable(sheet, position, options) for position in positions]
    for variable, position in zip(variables, positions, strict=True):
        if variable.sides is not None:
            sheet.refuse(variable.sides != 0, "A series cannot hold a limit such as <0.1.", position)
    roles.assign([each.reason for each in variables])
    observed = _count_observed(sheet, variables, state is None)

    labels = dict(sorted(timeline.labels.items(), key=lambda each: each[0]))
    if roles.identifier is not None:
        labels = {"id": sheet.text(roles.identifier)} | labels
    arranged = [replace(each, values=timeline.arranged(each.values), sides=None) for each in variables]
    return Series(replace(roles, sheet=sheet), timeline, arranged, labels, observed)


def _if_present(sheet: Sheet, name: str | None) -> str | None:
    return name if name is not None and sheet.find(name) is not None else None


def _timeline(
    sheet: Sheet, options: HmmOptions, state: HmmState | None, id_column: str | None, names: list[str]
) -> Timeline:
    sequences, time, step = [options.sequence_column], options.time_column, options.time_step
    if state:
        time, step = time or _if_present(sheet, state.time_column), state.time_step
        if options.sequence_column is None:
            sequences = [_if_present(sheet, name) for name in state.sequence_columns]
    timeline = read_timeline(sheet, list(filter(None, sequences)), time, step, id_column, names)
    if options.time_step is not None and timeline.time is None:
        raise given.refusal("time_step", "No column of times was found. Name it as `time_column`.")
    return timeline


def _roles(
    sheet: Sheet, timeline: Timeline, options: HmmOptions, names: list[str] | None, id_column: str | None
) -> Roles:
    ids = named(sheet, "id", "id_column", id_column)
    reserved = ids | timeline.parts
    free = [] if names else [each for each in range(len(sheet.columns)) if each not in reserved]
    aside = _not_emissions(sheet, free, timeline) if len(free) > 1 else {}
    clocks = [each for each, part in aside.items() if part == _CLOCK]
    # Symbols need not be numbers, so any column may hold them, but for the unnamed one of row names.
    if options.emission == "categorical" and names is None:
        names = [sheet.columns[each] for each in free if sheet.columns[each] and each not in aside]
    roles = assign_roles(sheet, names, reserved | aside, options.family is None)
    others = {at: _OTHER_TIME for at, (role, _) in roles.parts.items() if role == "time"}
    roles = replace(
        roles, parts=roles.parts | others | reserved, identifier=next(iter(ids), roles.identifier)
    )
    if roles.identifier is None and clocks:
        roles = replace(roles, identifier=clocks[0])
    if options.emission not in (None, "gaussian") and len(roles.measurements) != 1:
        choices = listed([sheet.name(each) for each in roles.measurements], 10) or "none"
        problem = f"`{options.emission}` models one column. Name it; the choices are {choices}."
        raise given.refusal("columns", problem)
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
    for position, (_, reason) in found.items():
        message = (
            f"The column {quoted(sheet.name(position))} was not modelled. {reason} If it is a measurement, "
            "name it in `columns`."
        )
        sheet.source.warn("id_column" if found[position] == _CLOCK else "code_column", message)
    return found


def _variable(sheet: Sheet, position: int, options: HmmOptions) -> Variable:
    if options.family is None:
        return _with_types(read_variable(sheet, position, None, options.missing, plain=False))
    coding = Coding(name=sheet.name(position), piles=[0.0] * (options.family == "gamma"))
    variable = _as_type(sheet, position, coding, options.family, options)
    if options.family == "gamma" and not (variable.values == 0).any():
        variable.coding.piles = []
    if options.family in DENSITIES and not np.isnan(variable.values).all():
        refuse_constant(sheet, position, variable.values)
        if variable.coding.piles:
            refuse_constant(sheet, position, variable.values[variable.values != 0])
    return variable


def _with_types(variable: Variable) -> Variable:
    """Of the types that suit it, those that a chain has. A gamma serves where a mixture would take logs."""
    coding, types = variable.coding, tuple(each for each in variable.types if each in get_args(Emission))
    if types != ("gaussian",):
        return replace(variable, types=types)
    may_count = min([coding.low, *coding.piles]) >= 0 and coding.step == 1 and coding.high <= _LARGEST_COUNT
    if may_count and not np.nan_to_num(variable.values % 1).any():
        return replace(variable, types=(*types, *COUNTS[:2]), reason="It holds whole numbers.")
    span = coding.high - coding.low
    is_in_radians = span > np.pi and max(span, coding.high, -coding.low) <= _FULL_TURN
    if is_in_radians and _ANGLE_NAME.search(name_key(coding.name)):
        return replace(variable, types=("von_mises", *types), reason="Its name and range are an angle's.")
    return replace(variable, types=(*types, *["gamma"] * ("lognormal" in variable.types)))


def _as_type(sheet: Sheet, position: int, coding: Coding, kind: Emission, options: HmmOptions) -> Variable:
    """`coding` is an earlier fit's, or only a name."""
    reason = "Its type follows from the options." if options.model_from is None else "It is the model's."
    if kind == "categorical" and coding.categories:
        return replace(read_like(sheet, position, coding, kind, options.missing), reason=reason)
    if kind == "categorical":
        values, symbols = read_symbols(sheet, position, options.missing, None)
        return Variable(coding.model_copy(update={"symbols": symbols}), values, None, (kind,), reason)
    values, sides, codes = read_numbers(sheet, position, options.missing, coding.missing)
    if kind == "gamma":
        problem = "A `gamma` value must be positive, or a 0 in a model that was fitted to some."
        sheet.refuse((values <= 0) & ~np.isin(values, coding.piles), problem, position)
    if kind == "von_mises":
        sheet.refuse(np.abs(values) > _FULL_TURN, "An angle must be in radians, within 2π of 0.", position)
    if kind not in DENSITIES:
        refuse_other_than_counts(sheet, position, values)
    return Variable(coding.model_copy(update={"missing": codes}), values, sides, (kind,), reason)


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
