"""From counts to allele frequencies, their uncertainty and their tests."""

import numpy as np

from lateo.arrays import Floats
from lateo.columns import Table, text_column
from lateo.em.bootstrap import bootstrap, spread_of
from lateo.em.boundary import settle_boundaries
from lateo.em.fit import Fit
from lateo.em.information import Information, observed_information
from lateo.em.report import report, where
from lateo.em.runner import Runner
from lateo.em.search import search
from lateo.em.settings import Settings
from lateo.kinds.alleles.hardy_weinberg import goodness_of_fit
from lateo.kinds.alleles.homogeneity import homogeneity
from lateo.kinds.alleles.kernels import phenotype_probabilities
from lateo.kinds.alleles.model import GeneCounting
from lateo.kinds.alleles.profile import profile_limits
from lateo.kinds.alleles.read import Counts
from lateo.kinds.alleles.schema import AboOptions, CountsOptions
from lateo.kinds.alleles.tables import by_population, classical_table, genotypes_table, surface_table
from lateo.kinds.fitting import conclude, settings_for
from lateo.kinds.kind import Outcome
from lateo.records import Notice

_BOOTSTRAPS = 1000


def estimate(data: Counts, options: CountsOptions, runner: Runner) -> Outcome:
    system = data.system
    model = GeneCounting(system, data.counts)
    # The ABO likelihood has one maximum, so for many populations a second start is only a check.
    restarts = 2 if isinstance(options, AboOptions) and model.blocks > 1000 else 10
    settings = settings_for(options, restarts, 1e-10, data.start)
    fit = settle_boundaries(search(model, settings, runner), settings, runner)
    uncertain = options.uncertainty != "none" or options.bootstraps
    information = observed_information(model, fit.parameters, runner) if uncertain else None
    covariance, errors, low, high = _uncertainty(model, fit, information, options, settings, runner)

    labels: Table = {"population": text_column(data.populations)}
    expected = phenotype_probabilities(fit.parameters, system.genotypes) * model.people[:, None]
    if system.overlaps:
        expected[:] = np.nan
    tests, warnings = goodness_of_fit(model, fit, expected, labels)
    alleles = {"allele": system.alleles}
    tables = {
        "frequencies": by_population(
            labels, alleles, frequency=fit.parameters, se=errors, ci_low=low, ci_high=high
        ),
        "goodness_of_fit": tests,
        "phenotypes": by_population(
            labels,
            {"phenotype": list(system.phenotypes)},
            observed=data.counts.astype(np.int64),
            expected=expected,
        ),
        "genotypes": genotypes_table(model, fit.parameters, labels),
        "covariance": by_population(labels, alleles | {"allele_2": system.alleles}, covariance=covariance),
    }
    if isinstance(options, AboOptions):
        tables["classical"] = classical_table(model, labels)
    if model.blocks > 1:
        tables["homogeneity"] = homogeneity(model, fit, settings, runner)
    if options.surface and model.size > 1:
        tables["surface"] = surface_table(model, fit.parameters, options.surface_points, labels)
    warnings += _warnings(model, fit, labels)
    summary = report([fit], labels, information=[information])
    return conclude(summary, settings, tables, warnings, bootstraps=options.replicates(_BOOTSTRAPS) or None)


def _uncertainty(
    model: GeneCounting,
    fit: Fit,
    information: Information | None,
    options: CountsOptions,
    settings: Settings,
    runner: Runner,
) -> tuple[Floats, Floats, Floats, Floats]:
    """The covariances, standard errors and lower and upper limits."""
    if information is None:
        unknown = np.full_like(fit.parameters, np.nan)
        return unknown[:, :, None] * unknown[:, None], unknown, unknown, unknown
    covariance, errors = information.covariance(), information.errors()
    low, high = np.where(information.not_identified(), np.nan, profile_limits(model, fit, runner))
    if not (count := options.replicates(_BOOTSTRAPS)):
        return covariance, errors, low, high
    replicates = bootstrap(fit, count, settings, runner)
    centred = (replicates - replicates.mean(axis=0)).transpose(1, 2, 0)
    # The bootstrap fails on a boundary, so there the profile's interval stays.
    errors, low, high = np.where(np.isnan(errors), [errors, low, high], spread_of(replicates))
    return np.where(np.isnan(covariance), np.nan, centred @ centred.mT / (count - 1)), errors, low, high


def _warnings(model: GeneCounting, fit: Fit, labels: Table) -> list[Notice]:
    warnings = []
    if not fit.parameters.all():
        message = (
            f"A frequency is estimated as exactly 0{where(fit.parameters.min(axis=1) == 0, labels)}. It has "
            "no standard error, so quote its interval. The other errors take that 0 as given, and "
            "Hardy–Weinberg proportions are not tested."
        )
        warnings.append(Notice(code="boundary", message=message))
    if merged := model.system.merged:
        message = (
            f"No phenotype tells some alleles apart, so only their sum is estimated: {', '.join(merged)}."
        )
        warnings.append(Notice(code="alleles_merged", message=message))
    return warnings
