"""From a cohort to its outcome: choose the number of components, fit it in full, check it."""

from dataclasses import replace
from functools import partial

import numpy as np

from lateo.arrays import Floats
from lateo.columns import Table
from lateo.em.driver import fit_model
from lateo.em.report import Account, report
from lateo.em.runner import Runner
from lateo.em.settings import Draw
from lateo.kinds.ancestry import tables
from lateo.kinds.ancestry.cautions import cautions
from lateo.kinds.ancestry.choice import Trial, best_of, doubts, try_counts
from lateo.kinds.ancestry.matrix import Matrix
from lateo.kinds.ancestry.model import Admixture
from lateo.kinds.ancestry.order import known_first, matching
from lateo.kinds.ancestry.read import MOST_STARTS, Cohort
from lateo.kinds.ancestry.reference import About, Reference
from lateo.kinds.ancestry.residuals import check_residuals
from lateo.kinds.ancestry.schema import AncestryOptions
from lateo.kinds.ancestry.starts import principal_axes
from lateo.kinds.ancestry.uncertainty import ProportionErrors
from lateo.kinds.fitting import conclude, settings_for, tolerance_for
from lateo.kinds.kind import Outcome

# Genotypes, and log units. The loosest leaves a proportion about a tenth of its standard error short.
_TIGHT_UP_TO, _TIGHTEST, _LOOSEST = 1e5, 1e-4, 0.1


def estimate(cohort: Cohort, options: AncestryOptions, runner: Runner) -> Outcome:
    matrix, reference = cohort.matrix, cohort.reference
    tolerance = tolerance_for(matrix.people * matrix.sites, _TIGHT_UP_TO, _TIGHTEST, _LOOSEST)
    settings = settings_for(options, cohort.restarts, tolerance)

    def build(genotypes: Matrix, count: int) -> Admixture:
        model = Admixture(genotypes, count, cohort.labels, textbook=not settings.accelerate)
        if reference:
            return replace(model, given=np.resize(reference.frequencies, (genotypes.sites, count)))
        return replace(model, axes=principal_axes(genotypes, count, settings.rng(Draw.SUBSAMPLE)))

    trials: list[Trial] = []
    if len(cohort.counts) > 1 or isinstance(options.components, list):
        trials = try_counts(build, matrix, cohort.counts, options.components is None, settings, runner)
    counts = [each.components for each in trials] or cohort.counts
    best = counts.index(best_of(trials).components) if trials else 0
    candidates = [each.optimum.parameters for each in trials]

    def match(places: range) -> None:
        for at in places:
            order = known_first(matching(candidates[at], candidates[at - 1]), cohort.labels)
            candidates[at] = candidates[at][:, order]

    match(range(1, best))
    runner.report("finding starts")
    model = replace(build(matrix, counts[best]), guide=candidates[best - 1] if best else None)
    settings = replace(settings, first_fit=best + 1)
    errors_of = partial(ProportionErrors, reference=reference)
    found = fit_model(model, settings, runner, errors_of)
    if not options.restarts and 1 == found.fit.at_best.sum() < settings.restarts < MOST_STARTS:
        # A large panel has few starts, which is enough only if they agree.
        found = fit_model(model, settings := replace(settings, restarts=MOST_STARTS), runner, errors_of)
    proportions, frequencies = model.split(found.fit.parameters[0])
    candidates[best : best + 1] = [proportions]
    match(range(best + 1, len(counts)))

    runner.report("checking the fit")
    checks, pairs = check_residuals(matrix, proportions, frequencies, cohort.ids)
    errors, frequencies = found.uncertainty, frequencies[: cohort.sites.height]
    warnings = (doubts(trials) if trials else []) + cautions(cohort, proportions, errors)
    accounts = [Account(each.optimum) for each in trials]
    accounts[best : best + 1] = [found.account(checks)]
    chosen = np.arange(len(counts)) == best
    summary = report(accounts, {"components": counts}, chosen=chosen, notable=chosen)
    own: dict[str, Table] = {
        "proportions": tables.proportions(cohort, proportions, errors.intervals),
        "components": tables.components(cohort, proportions),
        "groups": tables.groups(cohort, proportions),
        "frequencies": tables.frequencies(cohort, frequencies),
        "models": tables.models(summary.tables["fits"], trials, settings.tolerance),
        "candidates": tables.candidates(cohort, candidates),
        "relatives": tables.relatives(cohort, pairs),
        "left_out": dict(cohort.left_out.to_dict()),
    }
    if reference:
        return conclude(summary, settings, own, warnings)
    artifacts = {"state": _reference(cohort, frequencies, errors).artifact()}
    return conclude(summary, settings, own, warnings, artifacts, components=counts if trials else counts[0])


def _reference(cohort: Cohort, frequencies: Floats, errors: ProportionErrors) -> Reference:
    """Whatever errors were asked for, those of a later projection need the noise and the faces."""
    about = About(
        labels=cohort.label_names,
        noise=errors.noise.shape.tolist(),
        tilts=errors.faces.tilts.tolist(),
        tilt_covariances=errors.faces.covariances.tolist(),
    )
    return Reference(
        cohort.sites.with_columns(typed=errors.noise.typed[: len(frequencies)]), frequencies, about
    )
