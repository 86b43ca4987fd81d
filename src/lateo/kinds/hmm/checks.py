"""Whether a fitted chain describes its series: the shape of the residuals, and their order in time."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, logsumexp, ndtr

from lateo.arrays import Bools, Floats, Ints
from lateo.columns import Table
from lateo.families.categorical import Categorical
from lateo.families.family import Family
from lateo.families.gaussian import Gaussian
from lateo.families.heavy_tailed import HeavyTailed
from lateo.families.student import Student
from lateo.formats.tables.cells import quoted
from lateo.formats.variables import Variable
from lateo.kinds.hmm.build import Builder
from lateo.kinds.hmm.series import Series
from lateo.kinds.hmm.state import HmmState
from lateo.kinds.latent.residuals import MOST_ROWS, Residuals, Subject, unrounded
from lateo.models.chain import MarkovChain
from lateo.models.smoothing import RESTART
from lateo.models.stretches import STRETCH_ROWS
from lateo.records import Check

_ADVICE = {
    "shape": "For {column}, try more `states`, another `emission`, or a `transform`.",
    "spread": "For {column}, try more `states`, or `negative_binomial` if it holds counts.",
    "outliers": "Look at the extreme values of {column}, and try `emission: student_t`.",
    "independence": "{column} and {partner} are related within a state. Leave one out, or try more `states`.",
}
_DRIFT = (
    "Each value of {column} follows the one before, more than the states explain. The series may drift "
    "smoothly: try `autoregressive: 1` or a higher order, fewer rows farther apart, or more `states`."
)
_NO_MEMORY = (
    "A row's state says nothing of the next one's, so the states may only imitate the values' distribution. "
    "Try another `emission`, or the kind `mixture`."
)
# With the residuals' own, false alarms stay under 5%. A correlation must also be as large as this to fail.
_FALSE_ALARMS, _CORRELATION = 0.01, 0.1
_FEWEST_PAIRS = 30  # of neighbouring rows, for the normal approximations


class Filtered(NamedTuple):
    probabilities: Floats
    """(state, row), given the rows up to each."""
    log_forecasts: Floats
    """Each row's log density, given the rows before it."""
    log_emissions: Floats
    """(state, row)"""


def check(
    series: Series,
    model: MarkovChain,
    state: HmmState,
    parameters: Floats,
    rng: np.random.Generator,
    are_new: bool = False,
    is_chosen: bool = False,
) -> tuple[list[Check], Table]:
    """The checks, and the residuals' quantiles. `is_chosen` if these rows chose the number of states."""
    form, rows = state.form, _stretches(series.rows)
    sample = series.on_stretches(rows)
    variables = [
        unrounded(_with_step(each), kind, rng)
        for each, kind in zip(sample.variables, form.types, strict=True)
    ]
    builder = Builder.like(replace(sample, variables=variables), state)
    family = builder.family(form)
    model = model.on_stretches(rows, family) if len(rows) < series.rows else replace(model, family=family)
    moves, own = model.moves, model.split(parameters)[-1]
    if isinstance(family, Categorical):
        # Variational parameters are concentrations.
        own = (own[family.places] / own[family.places].sum(axis=1, keepdims=True)).ravel()
    subjects = [Subject(state.columns[at], True, True) for at in form.continuous] + [
        Subject(variable.coding.name, kind not in ("categorical", "piles"))
        for variable, kind in builder.others(form)
    ]

    posteriors, filtered = model.posteriors(parameters)[0], _filtered(model, parameters)
    drawn = (posteriors.cumsum(axis=0)[:-1] < rng.random(len(rows))).sum(axis=0)
    residuals = Residuals(subjects, family.cumulative(own, drawn), family.tail_probability(own, drawn), rng)
    checks = residuals.checks(_ADVICE)
    follows = (moves != RESTART) & (moves <= model.transitions.kinds)
    if np.count_nonzero(follows) >= _FEWEST_PAIRS:
        checks += _autocorrelations(family, own, filtered, follows, subjects)
        if (
            form.states > 1
            and not (are_new or form.lags or series.predictors)
            and isinstance(family, Gaussian | Student | HeavyTailed)
        ):
            checks += _autoregression(
                model, filtered, follows, builder.block(form).data.values, state.columns[0]
            )
        if form.states > 1 and is_chosen:
            checks.append(_memory(filtered, posteriors.mean(axis=1)))
    return checks, residuals.quantiles()


def _stretches(rows: int) -> Ints:
    """All the rows, or stretches from all along them."""
    if rows <= MOST_ROWS:
        return np.arange(rows)
    firsts = np.linspace(0, rows - STRETCH_ROWS, MOST_ROWS // STRETCH_ROWS).astype(np.int64)
    return (firsts[:, None] + np.arange(STRETCH_ROWS)).ravel()


def _with_step(variable: Variable) -> Variable:
    """With the rounding that these rows show."""
    levels = np.unique(variable.values[variable.values == variable.values])
    step = np.diff(levels).min() if len(levels) > 1 else 0
    return replace(variable, coding=variable.coding.model_copy(update={"step": step}))


def _filtered(model: MarkovChain, parameters: Floats) -> Filtered:
    logs = np.empty((1, model.family.components, model.rows))
    model.family.log_densities(model.family.prepare(model.split(parameters[None])[-1]), 0, logs)
    joint = np.log(model.predictions(parameters)) + logs[0]
    forecasts = np.logaddexp.reduce(joint)
    return Filtered(np.exp(joint - forecasts), forecasts, logs[0])


def _autocorrelations(
    family: Family, own: Floats, filtered: Filtered, follows: Bools, subjects: list[Subject]
) -> Iterator[Check]:
    """A cell's place in its state, averaged over the filtered states, has the mean ½ whatever came before."""
    centred = sum(
        chances * np.nan_to_num(family.cumulative(own, np.full(family.rows, k)).mean(axis=0) - 0.5)
        for k, chances in enumerate(filtered.probabilities)
    )
    done = set()
    for subject, column in zip(subjects, np.asarray(centred), strict=True):
        now, before = column[follows], np.roll(column, 1)[follows]
        if subject.name in done or np.count_nonzero(products := now * before) < _FEWEST_PAIRS:
            continue
        done.add(subject.name)
        correlation = float(products.sum() / np.sqrt((now @ now) * (before @ before)))
        p_value = float(2 * ndtr(-abs(products.sum()) / np.sqrt(products @ products)))
        passed = abs(correlation) <= _CORRELATION or p_value >= _FALSE_ALARMS / len(subjects)
        advice = _DRIFT.format(column=quoted(subject.name))
        yield Check("autocorrelation", passed, correlation, p_value, subject.name, advice)


def _autoregression(
    model: MarkovChain, filtered: Filtered, follows: Bools, values: Floats, name: str
) -> Iterator[Check]:
    """Vuong's (1989) test of whether each row is forecast better by a regression on the last, with no states.

    States that slice a smooth drift into bands leave little autocorrelation, but they lose this contest.
    """
    d, complete = len(values), ~np.isnan(values).any(axis=0)
    rows = np.flatnonzero(follows & complete & np.roll(complete, 1))
    if len(rows) < _FEWEST_PAIRS * d:
        return
    terms, now = np.column_stack([np.ones(len(rows)), values[:, rows - 1].T]), values[:, rows].T
    errors = now - terms @ np.linalg.lstsq(terms, now)[0]
    variances, axes = np.linalg.eigh(errors.T @ errors / len(rows))
    if variances[0] <= 0:
        return
    gains = -((errors @ axes) ** 2 / variances + np.log(2 * np.pi * variances)).sum(axis=1) / 2
    gains -= filtered.log_forecasts[rows]
    # Akaike's correction, for each model's fit to these very rows.
    gain = gains.sum() + (model.parameter_count - 3 * d * (d + 1) / 2) * min(1, len(rows) / model.rows)
    p_value = float(ndtr(-gain / (gains.std() * np.sqrt(len(rows)))))
    subject, advice = (
        name if d == 1 else None,
        _DRIFT.format(column=quoted(name) if d == 1 else "the columns"),
    )
    yield Check("autoregression", p_value >= _FALSE_ALARMS, float(gain / len(rows)), p_value, subject, advice)


def _memory(filtered: Filtered, shares: Floats) -> Check:
    """The likelihood ratio against the same states drawn independently. It passes if that is rejected."""
    independent = logsumexp(filtered.log_emissions, axis=0, b=shares[:, None]).sum()
    ratio = max(2 * float(filtered.log_forecasts.sum() - independent), 0)
    p_value = float(chdtrc(len(shares) * (len(shares) - 1), ratio))
    return Check("memory", p_value < _FALSE_ALARMS, ratio, p_value, None, _NO_MEMORY)
