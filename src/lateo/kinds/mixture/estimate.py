"""From rows of measurements to the best mixture, its uncertainty and each row's place in it."""

import numpy as np

from lateo.arrays import Floats
from lateo.columns import Table
from lateo.em.driver import Estimate, fit_model
from lateo.em.runner import Runner
from lateo.em.settings import Draw
from lateo.em.uncertainty import Uncertainty
from lateo.families.normal_wishart import NormalWishart
from lateo.families.schema import STRUCTURE_NAMED
from lateo.kinds.fitting import conclude
from lateo.kinds.kind import Outcome
from lateo.kinds.latent.fitting import models_table, not_refitted, recorded_prior
from lateo.kinds.mixture import checks, tables
from lateo.kinds.mixture.build import Builder, gaussian_in
from lateo.kinds.mixture.read import Input
from lateo.kinds.mixture.rows import Form, MixtureState
from lateo.kinds.mixture.schema import MixtureOptions
from lateo.models.mixture import Mixture

# An estimate of exactly 0 is a bad prediction. This leaves such a row possible, and changes no other.
_LEAST_CHANCE = 1e-14


def estimate(data: Input, options: MixtureOptions, runner: Runner) -> Outcome:
    if isinstance(fitting := data.task, MixtureState):
        return _score(data, fitting, runner)
    task, plan = fitting.task, fitting.plan
    found = fit_model(task.candidates, task.settings, runner, Uncertainty, plan.rivals)
    assert found.comparison is not None
    forms, model = [plan.forms[each] for each in found.comparison.candidates], found.fit.model
    assert isinstance(model, Mixture)
    state = _state(data, forms[found.comparison.best], model, found)
    builder = fitting.builder if fitting.builder.rows is data.rows else Builder(data.rows, state.prior, state)
    own, artifacts, _ = _apply(data, builder, state, runner)
    made = []
    if found.fit.sound[0]:
        residuals = checks.residuals(
            fitting.builder.rows, state, found.fit.parameters[0], task.settings.rng(Draw.PERMUTATION)
        )
        made, artifacts["residuals"] = residuals.checks(checks.ADVICE), residuals.quantiles()
    labels = tables.form_labels(forms, state.codings)
    named: Table = {
        "mclust": [STRUCTURE_NAMED[each.covariance].mclust if each.continuous else None for each in forms]
    }
    own["models"] = models_table(
        found.comparison, labels | named, "log_likelihood", "bic", "bicc", "elbo", "icl"
    )
    weight = data.roles.position_of("weight")
    return conclude(
        found.report(labels, options.method, made),
        task.settings,
        own,
        tables.cautions(model, state.form, found.uncertainty),
        artifacts,
        # Only the default goes past its list, so only that would repeat such a search.
        components=options.components
        or (fitting.counts if max(forms).components <= fitting.counts[-1] else None),
        columns=state.columns,
        weight_column=options.weight_column or (None if weight is None else data.roles.sheet.name(weight)),
        prior=recorded_prior(options.settled_prior, task),
    )


def _state(data: Input, form: Form, model: Mixture, found: Estimate[Uncertainty]) -> MixtureState:
    gaussian, rows = gaussian_in(model.family), data.rows
    return MixtureState.of(
        gaussian.data if gaussian else None,
        found,
        columns=[each.coding.name for each in rows.variables],
        form=form,
        codings=[each.coding for each in rows.variables],
        covariates=[each.coding for each in rows.covariates],
        predictors=[each.coding for each in rows.predictors],
        classes=data.classes,
        mean_weights=(model.visits(found.fit.parameters)[0] / model.observations).tolist()
        if rows.covariates
        else [],
        total=model.observations,
        prior=gaussian.prior if isinstance(gaussian, NormalWishart) else None,
    )


def _parameters(model: Mixture, state: MixtureState) -> Floats:
    parameters = np.array(state.parameters)
    return np.where(model.probabilities, np.maximum(parameters, _LEAST_CHANCE), parameters)


def _apply(
    data: Input, builder: Builder, state: MixtureState, runner: Runner
) -> tuple[dict[str, Table], dict[str, Table], Floats]:
    """The tables and artifacts of a fitted model over all the rows, and their log densities."""
    runner.report("assigning rows")
    model = builder.model(state.form)
    assigned = model.assign(_parameters(model, state))
    if state.prior is None:
        model.family.to_user_densities(assigned.log_density)
    else:
        assigned.log_density.fill(np.nan)
    assignments = tables.assignments_table(assigned, state, data.ids)
    own = {
        "parameters": tables.parameters(model, state),
        "assignments": assignments,
        "columns": tables.columns_table(data.roles, data.rows.variables, state.form),
    }
    artifacts = {
        "state": state.artifact(),
        "points": tables.points_artifact(builder, state.form, assignments),
    }
    return own, artifacts, assigned.log_density


def _score(data: Input, state: MixtureState, runner: Runner) -> Outcome:
    builder, weights = Builder(data.rows, state.prior, state), data.rows.weights
    own, artifacts, logs = _apply(data, builder, state, runner)
    total = float(logs.sum() if weights is None else logs @ weights)
    parameters = _parameters(builder.model(state.form), state)
    own["outside"], check = checks.outside(builder, state, parameters, own["assignments"])
    labels = tables.form_labels([state.form], state.codings)
    summary = not_refitted(
        "vb" if state.prior else "em", total if np.isfinite(total) else None, labels, [check]
    )
    # The new rows' assignments are the answer, so they come first.
    ordered = {"assignments": own["assignments"]} | own | summary.tables
    return Outcome(summary.fit, ordered, [], summary.warnings, artifacts=artifacts)
