"""From rows of measurements to the best mixture, its uncertainty and each row's place in it."""

from dataclasses import replace

import numpy as np

from lateo.arrays import Floats
from lateo.columns import Table
from lateo.em.fit import Fit
from lateo.em.report import report
from lateo.em.runner import Runner
from lateo.em.screening import Screen, screened_search
from lateo.em.search import search
from lateo.em.settings import Draw, Settings
from lateo.errors import FitError
from lateo.kinds.fitting import conclude, settings_for
from lateo.kinds.kind import Outcome
from lateo.kinds.mixture.model import Mixture, VariationalMixture
from lateo.kinds.mixture.plan import SCREEN_STEPS, Plan
from lateo.kinds.mixture.read import MixtureState, Rows
from lateo.kinds.mixture.schema import MixtureOptions, MixturePrior
from lateo.kinds.mixture.tables import assignments_table, cautions, points_artifact
from lateo.latent import candidates, parameters
from lateo.latent.gaussian import Gaussian
from lateo.latent.measurements import Measurements
from lateo.latent.normal_wishart import NormalWishart
from lateo.latent.schema import STRUCTURE_NAMED, STRUCTURES, Structure

_ROWS_AT_ONCE = 1 << 19
_SCREEN_TOLERANCE = 0.01


def estimate(rows: Rows, options: MixtureOptions, runner: Runner) -> Outcome:
    if rows.state is not None:
        return _score(rows, rows.state, runner)
    plans, models = rows.plans, _models(rows, options, runner)
    settings = [
        _settings(plan, model, rows, index)
        for index, (plan, model) in enumerate(zip(plans, models, strict=True))
    ]
    fits = candidates.fit_each(
        models,
        lambda index: _fit(plans[index], models[index], settings[index], runner),
        sum(plan.seconds for plan in plans),
        runner,
    )
    scores = candidates.criteria(fits, models[0].observations, options.method)
    icl = scores["bic"] + [
        _uncertainty_penalty(model, fit, runner) if bic == bic else 0
        for model, fit, bic in zip(models, fits, scores["bic"], strict=True)
    ]
    deviance = (
        -2 * scores["elbo"]
        if options.method == "vb"
        else icl
        if options.criterion == "icl"
        else scores["bic"]
    )
    chosen, warnings = candidates.choose_lowest(deviance, [plan.components for plan in plans], "components")
    best = int(chosen.argmax())
    plan, model, fit = plans[best], models[best], fits[best]
    if not np.isfinite(fit.objective[0]):
        raise FitError(
            "No start had a finite likelihood. Look for extreme values in the data and in `start`."
        )

    estimates = _estimates(plan, model, fit, settings[best], runner)
    prior = options.prior
    if isinstance(model, VariationalMixture):
        prior = MixturePrior(**dict(model.family.prior), weight_concentration=model.concentration)
    state = MixtureState(
        columns=model.family.data.names,
        centre=model.family.data.centre.tolist(),
        scale=model.family.data.scale.tolist(),
        parameters=fit.parameters[0].tolist(),
        summary=np.array(estimates.summary).tolist(),
        components=plan.components,
        covariance=plan.structure.name,
        total=model.observations,
        prior=prior,
    )
    tables, artifacts, _ = _apply(rows, state, runner)
    labels = _labels([(each.components, each.structure) for each in plans])
    tables["models"] = labels | {
        "mclust": [each.structure.mclust for each in plans],
        "n_parameters": [each.parameter_count for each in plans],
        **scores,
        "icl": icl,
        "chosen": chosen,
    }
    information = [estimates.information if each is fit else None for each in fits]
    summary = report(fits, labels, options.method, information, chosen)
    warnings += estimates.warnings + cautions(model, fit, estimates)
    settled = {"components": options.components or sorted({each.components for each in plans})}
    return conclude(
        summary,
        settings[best],
        tables,
        warnings,
        artifacts,
        **settled,
        columns=state.columns,
        prior=prior and prior.model_dump(),
        bootstraps=options.replicates() or None,
    )


def _mixture(
    data: Measurements,
    components: int,
    structure: Structure,
    prior: MixturePrior | None,
    total: float,
    weights: Floats | None,
) -> Mixture:
    if prior is None:
        return Mixture(Gaussian(data, components, structure), weights)
    family = NormalWishart(data, components, structure, prior, total)
    return VariationalMixture(family, prior.weight_concentration, weights)


def _models(rows: Rows, options: MixtureOptions, runner: Runner) -> list[Mixture]:
    data, weights = rows.plans[0].data, rows.weights
    if weights is not None and rows.informative is not None:
        weights = weights[rows.informative]
    if len(data.patterns):
        # Neighbouring rows that lack the same cells share a matrix inversion.
        order = data.patterns.argsort(kind="stable")
        data, weights = data.take(order), None if weights is None else weights[order]
    prior = (options.prior or MixturePrior()) if options.method == "vb" else None
    total = data.rows if weights is None else float(weights.sum())
    models = [_mixture(data, plan.components, plan.structure, prior, total, weights) for plan in rows.plans]
    for model in models:
        model.tick = runner.tick
    return models


def _settings(plan: Plan, model: Mixture, rows: Rows, index: int) -> Settings:
    tolerance = min(max(1e-9 * model.observations, 1e-7), 0.01)
    settings = settings_for(plan.options, plan.restarts, tolerance, rows.start and model.pack(*rows.start))
    # A candidate gets the same starts whichever others are tried beside it.
    return replace(settings, stream=(plan.components, STRUCTURES.index(plan.structure)), first_fit=index + 1)


def _fit(plan: Plan, model: Mixture, settings: Settings, runner: Runner) -> Fit:
    if plan.finished == plan.restarts:
        return search(model, settings, runner)
    if plan.sampled_rows == model.family.rows:
        screen = Screen(model, SCREEN_STEPS, settings.tolerance, plan.finished)
    else:
        sample = model.subsample(settings.rng(Draw.SUBSAMPLE), plan.sampled_rows)
        tolerance = _SCREEN_TOLERANCE * model.observations / plan.sampled_rows
        screen = Screen(sample, SCREEN_STEPS, tolerance, plan.finished)
    return screened_search(model, screen, settings, runner)


def _uncertainty_penalty(model: Mixture, fit: Fit, runner: Runner) -> float:
    """What ICL adds to BIC (Biernacki, Celeux and Govaert 2000), with hard assignments as in mclust."""
    penalty = 0.0
    for first in range(0, model.family.rows, _ROWS_AT_ONCE):
        runner.tick()
        last = min(first + _ROWS_AT_ONCE, model.family.rows)
        logs = np.log(model.assign(fit.parameters[0], first, last).probability)
        penalty -= 2 * (logs.sum() if model.weights is None else logs @ model.weights[first:last])
    return penalty


def _estimates(
    plan: Plan, model: Mixture, fit: Fit, settings: Settings, runner: Runner
) -> parameters.Estimates:
    wanted = plan.options.uncertainty != "none"
    if isinstance(model, VariationalMixture):
        summary = model.posterior(fit.parameters[0])
        return parameters.Estimates(summary) if wanted else parameters.without_errors(summary.estimate)
    if replicates := plan.options.replicates():
        return parameters.by_bootstrap(fit, replicates, settings, runner)
    if wanted:
        runner.report("standard errors")
        return parameters.by_information(fit, model.units[1], model.quantities(), plan.error_budget, runner)
    return parameters.without_errors(model.in_user_units(fit.parameters)[0])


def _apply(
    rows: Rows, state: MixtureState, runner: Runner
) -> tuple[dict[str, Table], dict[str, Table], Floats]:
    """The tables and artifacts of a fitted model over all the rows, and their log densities."""
    runner.report("assigning rows")
    structure = STRUCTURE_NAMED[state.covariance]
    model = _mixture(rows.everything, state.components, structure, state.prior, state.total, None)
    assigned = model.assign(np.array(state.parameters))
    if state.prior is None:
        model.family.data.to_user_densities(assigned.log_density)
    else:
        assigned.log_density.fill(np.nan)
    assignments = assignments_table(assigned, rows.ids)
    tables = {
        "parameters": parameters.parameters_table(model.quantities(), state.summarised()),
        "assignments": assignments,
    }
    artifacts = {"state": state.artifact(), "points": points_artifact(rows.everything, assignments)}
    return tables, artifacts, assigned.log_density


def _score(rows: Rows, state: MixtureState, runner: Runner) -> Outcome:
    tables, artifacts, logs = _apply(rows, state, runner)
    total = float(logs.sum() if rows.weights is None else logs @ rows.weights)
    labels = _labels([(state.components, STRUCTURE_NAMED[state.covariance])])
    summary = candidates.not_refitted(
        "vb" if state.prior else "em", total if np.isfinite(total) else None, labels
    )
    return Outcome(summary.fit, tables | summary.tables, [], [], artifacts=artifacts)


def _labels(models: list[tuple[int, Structure]]) -> Table:
    return {"components": [count for count, _ in models], "covariance": [each.name for _, each in models]}
