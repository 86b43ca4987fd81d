"""A series, checked against the models that are to be fitted to it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lateo.arrays import Floats
from lateo.em.runner import Runner
from lateo.families.autoregression import has_history
from lateo.families.schema import STRUCTURE_NAMED
from lateo.formats.measurements import distinct_rows
from lateo.formats.source import Sources
from lateo.formats.values import refuse_collinear
from lateo.kinds.fitting import tolerance_for
from lateo.kinds.hmm.build import Builder
from lateo.kinds.hmm.plan import Plan
from lateo.kinds.hmm.schema import DEFAULT_STATES, LIMITS, MOST_BY_DEFAULT, HmmOptions
from lateo.kinds.hmm.series import Series, read_series
from lateo.kinds.hmm.state import DENSITIES, Form, HmmState
from lateo.kinds.latent import given
from lateo.kinds.latent.building import design
from lateo.kinds.latent.fitting import Task
from lateo.models.chain import MarkovChain

_ROUNDED_SUM = 0.02  # what a few probabilities given to two decimals may be off by
_TIGHT_UP_TO = 3000  # rows
_PASSES_TO_DECODE = 4
_SECONDS_TO_FORECAST = 6e-6  # for a row of the forecast and a state
_MOST_MOMENTS = 10**8  # in an autoregressive forecast
# Steps for each row. The bound pays for every hidden step, and takes it as evidence for the transitions.
_MOST_VARIATIONAL_GAP = 10


class Fitting(NamedTuple):
    task: Task[MarkovChain]
    plan: Plan


@dataclass(frozen=True)
class Observations:
    series: Series
    seconds: float
    task: Fitting | HmmState
    """What to fit, or the earlier job's model."""


def read(sources: Sources, options: HmmOptions, runner: Runner) -> Observations:
    state = HmmState.read(sources["model_from"]) if "model_from" in sources else None
    series = read_series(sources["data"], options, state)
    sheet, counts = (
        series.roles.sheet,
        [state.form.states] if state else _counts(series, options, options.counts),
    )
    sheet.source.check_limit(series.rows * counts[-1], LIMITS["rows_times_states"], "rows × states")
    builder = (
        Builder.like(series, state) if state else Builder(series, options.covariance, options.settled_prior)
    )
    _check_steps(builder, counts[-1], options)
    forecasting = _forecast_seconds(
        series, counts[-1], state.form.lags if state else options.autoregressive or 0, options.forecast
    )
    if state:
        seconds = builder.model(state.form).seconds_per_step
        return Observations(series, _PASSES_TO_DECODE * seconds + forecasting, state)

    if options.prior is not None:
        given.check_prior(options.prior, len(series.variables))
    plan = Plan(builder, options, counts, _spare(builder, options, counts), _start(series, options))
    form = plan.usual
    if len(form.continuous) > 1 and STRUCTURE_NAMED[options.covariance].shape == "full":
        refuse_collinear(sheet, builder.block(form).data)
    if (
        series.predictors
        and (terms := len(design(series.predictors)[0])) + len(form.continuous) >= series.observed
    ):
        raise given.refusal("predictors", f"{series.observed} rows are too few for {terms} predictors.")
    if form.lags:
        _check_history(builder, form)
    sheet.source.check_limit(builder.model(form).size, LIMITS["parameters"], "parameters in the model")
    tolerance = tolerance_for(series.rows, _TIGHT_UP_TO)
    # Exact zeros take refits, and matter only to the errors.
    task = Task.of(plan.first(), options, tolerance, exact_zeros=options.errors != "none")
    return Observations(series, task.seconds * plan.distributions + forecasting, Fitting(task, plan))


def _counts(series: Series, options: HmmOptions, counts: list[int]) -> list[int]:
    """The numbers of states to try. The default ones stop where the rows could not support them."""
    support, what = series.observed, "rows with a value"
    if all(each.types[0] in DENSITIES for each in series.variables):
        distinct = distinct_rows([each.values for each in series.variables], 3 * counts[-1])
        support, what = min(support, distinct), "distinct rows"
    if options.fixed:
        return counts
    by_default = options.states is None and options.start is None
    return given.supported_counts(counts, by_default, support, "states", what)


def _spare(builder: Builder, options: HmmOptions, counts: list[int]) -> list[int]:
    """The further numbers of states that the default may go on to, within the limits."""
    if options.states or options.start or counts[-1] < DEFAULT_STATES[-1]:
        return []
    rows, steps = builder.series.rows, len(builder.steps[0].gaps) if builder.steps else 1
    more = _counts(builder.series, options, list(range(counts[-1] + 1, MOST_BY_DEFAULT + 1)))
    return [
        k
        for k in more
        if rows * k <= LIMITS["rows_times_states"] and steps * k**2 <= LIMITS["steps_times_transitions"]
    ]


def _check_steps(builder: Builder, states: int, options: HmmOptions) -> None:
    if builder.steps is None:
        return
    series, steps = builder.series, builder.steps[0]
    size, what = len(steps.gaps) * states**2, "different steps (by gap and covariates) × transitions"
    series.roles.sheet.source.check_limit(
        size, LIMITS["steps_times_transitions"], what, "Fit fewer `states`."
    )
    cure = "Give a `time_step` that divides all the gaps."
    if builder.usual_gap and options.autoregressive:
        raise given.refusal(
            "autoregressive", "The times are uneven, so a row has no step before it to follow."
        )
    if builder.usual_gap and "transition" in (options.fixed or ()):
        raise given.refusal("fixed", f"The times are uneven, so `transition` cannot be held. {cure}")
    if builder.prior and (builder.usual_gap or steps.gaps @ steps.rows > _MOST_VARIATIONAL_GAP * series.rows):
        raise given.refusal(
            "method", "`vb` is not accurate when times are uneven, or nearly all steps have no row. Use `em`."
        )


def _check_history(builder: Builder, form: Form) -> None:
    values, sheet = builder.block(form).data.values, builder.series.roles.sheet
    known = np.count_nonzero(has_history(values, builder.series.timeline.follows, form.lags))
    if known < (needed := form.states * (form.lags * len(values) + 2)):
        problem = f"Only {known:,} rows follow {form.lags} steps with values, and {needed:,} are needed."
        raise given.refusal("autoregressive", problem)
    if (others := builder.series.rows - known) > form.lags:
        message = (
            f"{others:,} rows open a sequence or follow a gap or a missing value too closely to be regressed "
            "on the rows before. Their own values do not count towards the estimates."
        )
        sheet.source.warn("rows_without_lags", message)


def _forecast_seconds(series: Series, states: int, lags: int, ahead: int | None) -> float:
    if not ahead:
        return 0
    sequences, source = int(np.count_nonzero(series.timeline.starts)), series.roles.sheet.source
    rows = sequences * ahead * sum(max(len(each.coding.categories), 1) for each in series.variables)
    source.check_limit(rows, LIMITS["forecast_rows"], "rows in the forecast")
    moments = sequences * (states * max(lags * len(series.variables), 1)) ** 2
    source.check_limit(moments, _MOST_MOMENTS, "sequences × (states × lags × columns)² in a forecast")
    return _SECONDS_TO_FORECAST * rows * states


def _start(series: Series, options: HmmOptions) -> dict[str, Floats]:
    k, d, symbols = options.counts[0], len(series.variables), series.variables[0].coding.symbols
    simplexes = {"initial": (k,), "transition": (k, k), "probabilities": (k, len(symbols))}
    if options.gives_emissions and d > 1 and options.family != "gaussian":
        raise given.refusal(
            "start", f"For several `{options.family}` columns, give only `initial` and `transition`."
        )
    start = {}
    for name, piece in (options.start.given if options.start else {}).items():
        place = f"start.{name}"
        if name == "covariances":
            start[name] = given.covariances(piece, (k, d, d), place)
        elif name in simplexes:
            probabilities = given.shaped(piece, simplexes[name], place)
            sums = probabilities.sum(axis=-1, keepdims=True)
            if (wrong := np.abs(sums - 1) > _ROUNDED_SUM).any():
                raise given.refusal(place, f"Probabilities must sum to 1, not {sums[wrong][0]:.4g}.")
            start[name] = probabilities / sums
        else:
            start[name] = given.shaped(piece, (k, d), place)
    if options.family == "negative_binomial" and "means" in start and start["means"].min() <= 0:
        raise given.refusal("start.means", "The mean of a count must be positive.")
    return start
