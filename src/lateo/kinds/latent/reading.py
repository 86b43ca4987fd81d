"""The options that name columns: their types and scales, and the terms of regressions."""

from collections.abc import Mapping

import numpy as np

from lateo.arrays import Floats
from lateo.formats.roles import Roles
from lateo.formats.tables.cells import quoted
from lateo.formats.tables.sheet import Sheet
from lateo.formats.variables import CONTINUOUS, SCALES, Coding, Variable, read_like, read_variable
from lateo.kinds.latent.building import design
from lateo.kinds.latent.given import refusal
from lateo.kinds.latent.schema import LatentOptions
from lateo.kinds.latent.state import State

_MOST_TERMS = 100  # in a regression, past which a column of words is surely an id


def by_position(roles: Roles, option: str, given: str | Mapping[str, str] | None) -> dict[int, str]:
    if not isinstance(given, Mapping):
        return dict.fromkeys(roles.measurements, given) if given else {}
    for name in given:
        if roles.sheet.require(name) not in roles.measurements:
            raise refusal(option, f"{quoted(name)} is not modelled. Name it in `columns` too.")
    return {roles.sheet.require(name): value for name, value in given.items()}


def type_on_scale(
    sheet: Sheet,
    position: int,
    given: str | None,
    options: LatentOptions,
    plain: bool,
    weights: Floats | None = None,
) -> str | None:
    """The `given` type, or the one that a `transform` makes of it."""
    transform = options.transform
    if isinstance(transform, Mapping):
        transform = next((each for name, each in transform.items() if sheet.require(name) == position), None)
    elif transform and given is None:
        # A transform for all the columns is for those that are not categories.
        usual = read_variable(sheet, position, None, options.missing, plain, weights)
        transform = None if usual.types == ("categorical",) else transform
    if transform and given in (None, *CONTINUOUS):
        return next(kind for kind, scale in SCALES.items() if scale == transform)
    return given


def term_names(options: LatentOptions, state: State | None) -> tuple[list[str], list[str]]:
    """Of the covariates and of the predictors."""
    if state:
        return [each.name for each in state.covariates], [each.name for each in state.predictors]
    return options.covariates or [], options.predictors or []


def read_terms(
    sheet: Sheet, options: LatentOptions, state: State | None
) -> tuple[list[Variable], list[Variable]]:
    """The covariates and the predictors."""
    if state:
        return _like(sheet, state.covariates, options), _like(sheet, state.predictors, options)
    return _terms(sheet, "covariates", options), _terms(sheet, "predictors", options)


def _terms(sheet: Sheet, option: str, options: LatentOptions) -> list[Variable]:
    variables = [
        _complete(sheet, read_variable(sheet, sheet.require(name), None, options.missing, True))
        for name in getattr(options, option) or ()
    ]
    count = sum(max(len(each.coding.symbols) - 1, 1) for each in variables)
    sheet.source.check_limit(count, _MOST_TERMS, f"terms in `{option}`")
    if count > 1 and np.linalg.matrix_rank(np.corrcoef(design(variables)[1]), tol=1e-9) < count:
        raise refusal(option, "One of these columns can be calculated from the rest. Leave it out.")
    return variables


def _like(sheet: Sheet, codings: list[Coding], options: LatentOptions) -> list[Variable]:
    return [
        _complete(sheet, read_like(sheet, sheet.require(each.name), each, "gaussian", options.missing))
        for each in codings
    ]


def _complete(sheet: Sheet, variable: Variable) -> Variable:
    unknown = np.isnan(variable.values) | (False if variable.sides is None else variable.sides != 0)
    problem = "A covariate or predictor needs an exact value in every row. Fill it in, or delete the row."
    sheet.refuse(unknown, problem, variable.coding.name)
    return variable
