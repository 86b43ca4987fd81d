"""From a series to the best hidden Markov model, its uncertainty and the path of its states."""

from dataclasses import replace
from functools import partial

import numpy as np

from lateo.arrays import Floats
from lateo.columns import Table
from lateo.em.driver import Estimate, fit_model
from lateo.em.runner import Runner
from lateo.em.settings import Draw, Settings
from lateo.em.uncertainty import Uncertainty
from lateo.families.normal_wishart import NormalWishart
from lateo.formats.variables import SCALES
from lateo.kinds.fitting import conclude
from lateo.kinds.hmm.build import Builder, continuous_in
from lateo.kinds.hmm.cautions import cautions
from lateo.kinds.hmm.checks import check
from lateo.kinds.hmm.decode import Decoded, data_artifact, decode
from lateo.kinds.hmm.derived import derived, summarised
from lateo.kinds.hmm.effects import effects
from lateo.kinds.hmm.parameters import parameters
from lateo.kinds.hmm.read import Observations
from lateo.kinds.hmm.schema import HmmOptions
from lateo.kinds.hmm.scoring import for_new_rows
from lateo.kinds.hmm.series import Series
from lateo.kinds.hmm.state import Form, HmmState
from lateo.kinds.kind import Outcome
from lateo.kinds.latent.fitting import models_table, not_refitted, recorded_prior
from lateo.models.chain import MarkovChain
from lateo.records import Check


def estimate(data: Observations, options: HmmOptions, runner: Runner) -> Outcome:
    if isinstance(data.task, HmmState):
        return _decode_only(data.series, data.task, options, runner)
    series, (task, plan) = data.series, data.task
    found = fit_model(task.candidates, task.settings, runner, Uncertainty, plan.rivals)
    if found.comparison and plan.is_drift_doubtful(found.comparison):
        found = fit_model(
            task.candidates, task.settings, runner, Uncertainty, partial(plan.rivals, may_drift=False)
        )
    assert found.comparison is not None
    forms, model = [plan.forms[each] for each in found.comparison.candidates], found.fit.model
    assert isinstance(model, MarkovChain)
    state, fitted = (
        _state(plan.builder, forms[found.comparison.best], model, found, options),
        found.fit.parameters[0],
    )
    summaries = [summarised(each, model, fitted, found.uncertainty) for each in derived(model, state)]
    state.derived = np.hstack([np.empty((4, 0)), *summaries]).tolist()
    decoded, artifacts = _apply(plan.builder, model, state, fitted, options, runner)
    artifacts |= effects(plan.builder, model, found.uncertainty)
    checks = list[Check]()
    if found.fit.sound[0]:
        rng = task.settings.rng(Draw.PERMUTATION)
        checks, artifacts["residuals"] = check(
            series, model, state, fitted, rng, is_chosen=len(plan.counts) > 1
        )
    labels = _labels(forms)
    models = models_table(found.comparison, labels, "log_likelihood", "bic", "elbo")
    summary, log_joint = found.report(labels, options.method, checks), decoded.log_joint
    if model.variational:
        models["n_parameters"], log_joint = [None] * len(forms), np.nan
    summary.tables["fits"]["viterbi_log_joint"] = np.where(found.comparison.chosen, log_joint, np.nan)
    return conclude(
        summary,
        task.settings,
        decoded.tables | {"models": models},
        cautions(model, state),
        artifacts,
        # A list would not say that the further numbers were tried only in turn.
        states=options.states or (plan.counts if max(each.states for each in forms) in plan.counts else None),
        columns=state.columns,
        prior=recorded_prior(options.settled_prior, task),
    )


def _labels(forms: list[Form]) -> Table:
    return {"states": [each.states for each in forms], "distribution": [each.label for each in forms]}


def _state(
    builder: Builder, form: Form, model: MarkovChain, found: Estimate[Uncertainty], options: HmmOptions
) -> HmmState:
    series = builder.series
    family, line, sheet = continuous_in(model.family), series.timeline, series.roles.sheet
    times = [sheet.columns[each] for each, (role, _) in line.parts.items() if role == "time"]
    return HmmState.of(
        family.data if family else None,
        found,
        columns=[each.coding.name for each in series.variables],
        form=form,
        codings=[each.coding for each in series.variables],
        covariance=options.covariance,
        total=series.rows,
        steps=series.rows if line.gaps is None else float(line.gaps.sum()),
        sequences=int(np.count_nonzero(line.starts)),
        prior=family.prior if isinstance(family, NormalWishart) else options.settled_prior,
        start=options.start,
        fixed=options.fixed,
        sequence_columns=[sheet.columns[each] for each in line.sequences],
        time_column=times[0] if len(times) == 1 else None,
        time_step=line.step,
        id_column=options.id_column,
        covariates=[each.coding for each in series.covariates],
        predictors=[each.coding for each in series.predictors],
        covariate_centre=builder.covariates.centre.tolist(),
        covariate_scale=builder.covariates.scale.tolist(),
        usual_gap=builder.usual_gap,
    )


def _apply(
    builder: Builder, model: MarkovChain, state: HmmState, vector: Floats, options: HmmOptions, runner: Runner
) -> tuple[Decoded, dict[str, Table]]:
    """The tables and artifacts of a fitted model."""
    runner.report("decoding")
    series, line, table = builder.series, builder.series.timeline, parameters(model, state)
    decoded = decode(model, vector, series, Settings(options.seed).rng(Draw.PERMUTATION, 1))
    tables = {"parameters": table, **decoded.tables, "columns": _columns(series, state.form)}
    if options.forecast:
        from lateo.kinds.hmm.forecast.table import (
            forecast,
        )  # SciPy's distributions take half a second to load.

        runner.report("forecasting")
        matrices = model.transitions.one_step(
            model.split(vector[None])[1], builder.covariates.values[:, line.ends]
        )[0]
        tables["forecast"] = forecast(builder, state, table, decoded.last, matrices, options.forecast)
    artifacts = {"state": state.artifact(), "data": data_artifact(series)}
    if line.order is not None:
        artifacts["order"] = {"row": line.order}
    if line.gaps is not None:
        artifacts["gaps"] = {"steps": line.gaps}
    return replace(decoded, tables=tables), artifacts


def _columns(series: Series, form: Form) -> Table:
    roles = series.roles
    scales = dict(zip(roles.measurements, map(SCALES.get, form.types), strict=True))
    table = roles.table(form.public_types, [each.reason for each in series.variables])
    return table | {"transform": [scales.get(at) for at in range(len(roles.sheet.columns))]}


def _decode_only(series: Series, state: HmmState, options: HmmOptions, runner: Runner) -> Outcome:
    builder, form = Builder.like(series, state), state.form
    model, state = (
        builder.model(form),
        state.model_copy(update={"time_step": state.time_step or series.timeline.step}),
    )
    vector = for_new_rows(model, state)
    decoded, artifacts = _apply(builder, model, state, vector, options, runner)
    rng = Settings(options.seed).rng(Draw.PERMUTATION)
    checks, artifacts["residuals"] = check(series, model, state, vector, rng, are_new=True)
    method, log_likelihood = ("vb", None) if state.prior else ("em", decoded.log_likelihood)
    summary = not_refitted(method, log_likelihood, _labels([form]), checks)
    summary.tables["fits"]["viterbi_log_joint"] = np.array([np.nan if state.prior else decoded.log_joint])
    settled = {"columns": [series.roles.sheet.name(each) for each in series.roles.measurements]}
    return Outcome(summary.fit, decoded.tables | summary.tables, [], summary.warnings, settled, artifacts)
