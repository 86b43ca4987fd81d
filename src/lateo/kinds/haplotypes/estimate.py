"""From genotypes to haplotype frequencies, phases and tests."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lateo.columns import Table, text_column
from lateo.em.report import report, where
from lateo.em.runner import Runner
from lateo.em.settings import Settings
from lateo.formats.genotypes.calls import Genotypes
from lateo.kinds.fitting import conclude, settings_for, tolerance_for
from lateo.kinds.haplotypes.hardy_weinberg import locus_checks
from lateo.kinds.haplotypes.patterns import has_many_alleles, suits_patterns
from lateo.kinds.haplotypes.population import Population, analyse
from lateo.kinds.haplotypes.read import Cohort
from lateo.kinds.haplotypes.schema import LIMITS, HaplotypesOptions
from lateo.kinds.haplotypes.significance import comparison
from lateo.kinds.haplotypes.tables import by_population, differences_table, loci_table, phases_table
from lateo.kinds.haplotypes.uncertainty import RARE_COPIES, SPARSE_SHARE
from lateo.kinds.kind import Outcome
from lateo.records import Notice

# Starts, by a population's most calls. Small samples have the most optima, and their starts cost least.
_RESTARTS = (10_000, 30), (1_000_000, 10), (np.inf, 4)
# In real HLA data, some clusters of rare haplotypes have their best phases in one start of thirty.
_RESTARTS_WITH_MANY_ALLELES = (3000, 150), *_RESTARTS
_RESTARTS_WITH_SETS = (10_000, 10), (1_000_000, 4), (np.inf, 2)
TIGHT_UP_TO = 10**3.5  # calls
# Monte Carlo EM's starts are costly, and its tolerance must stay above the noise of its draws.
_SAMPLED_RESTARTS, _NOISE_PER_CALL, _NOISE_RANGE = 4, 1e-6, (0.001, 0.1)


def estimate(cohort: Cohort, options: HaplotypesOptions, runner: Runner) -> Outcome:
    settings = _settings(cohort, options)

    def part(group: int) -> Population:
        return analyse(cohort, group, options, settings.for_sample(group), runner)

    populations = runner.round("fitting", part, len(cohort.populations), cohort.seconds)
    labels: Table = {"population": text_column(cohort.populations)}
    tables = {
        name: by_population(labels, [population.tables[name] for population in populations])
        for name in populations[0].tables
    }
    tables = {
        "frequencies": tables["frequencies"],
        "phases": phases_table(cohort, labels, populations),
    } | tables
    if len(populations) > 1:
        counted = np.flatnonzero(cohort.units.genotypes.weights)
        rows, groups = cohort.units.genotypes.take(counted), cohort.units.groups[counted]
        tables["comparison"] = comparison(rows, groups, options, settings, runner)
        tables["differences"] = differences_table(cohort.populations, populations, options.reference_group)
    if cohort.units.mendelian_errors is not None:
        tables["mendelian_errors"] = cohort.units.mendelian_errors
    tables["loci"] = loci_table(cohort.genotypes)

    first, *others = (population.account for population in populations)
    summary = report(
        [replace(first, checks=locus_checks(tables["hardy_weinberg"], cohort.genotypes.loci)), *others],
        labels,
        options.method,
    )
    for name in populations[0].sampling:
        summary.tables["fits"][name] = np.array([population.sampling[name] for population in populations])
    warnings = _warnings(cohort, populations, labels, options)
    return conclude(
        summary, settings, tables, warnings, smooth_phases=options.smooths(len(cohort.genotypes.loci))
    )


def _settings(cohort: Cohort, options: HaplotypesOptions) -> Settings:
    calls = cohort.genotypes.calls.size / len(cohort.populations)
    if options.method == "mcem" and not suits_patterns(cohort.units.genotypes):
        return settings_for(
            options, _SAMPLED_RESTARTS, float(np.clip(_NOISE_PER_CALL * calls, *_NOISE_RANGE))
        )
    restarts = usual_restarts(cohort.units.genotypes, calls)
    return settings_for(options, restarts, tolerance_for(calls, TIGHT_UP_TO))


def usual_restarts(genotypes: Genotypes, calls: float) -> int:
    counts: Sequence[tuple[float, int]] = _RESTARTS
    if suits_patterns(genotypes):
        counts = _RESTARTS_WITH_SETS
    elif has_many_alleles(genotypes):
        counts = _RESTARTS_WITH_MANY_ALLELES
    return next(count for most, count in counts if calls <= most)


def _warnings(
    cohort: Cohort, populations: list[Population], labels: Table, options: HaplotypesOptions
) -> list[Notice]:
    warnings = []
    if (sparse := np.array([population.is_sparse for population in populations])).any():
        message = (
            f"Over {SPARSE_SHARE:.0%} of the chromosomes{where(sparse, labels)} carry rare haplotypes, each "
            f"with the evidence of {RARE_COPIES} copies or fewer. Their frequencies and their carriers' "
            "phases are unreliable, and common haplotypes tend to come out too high. Trust only the "
            "intervals that have no flag. Fewer loci or more samples would help."
        )
        warnings.append(Notice(code="many_rare_haplotypes", message=message))
    limit = LIMITS["haplotypes_with_errors"]
    cut = np.array([len(population.tables["frequencies"]["se"]) > limit for population in populations])
    if cut.any() and options.errors == "information":
        message = (
            f"Only the {limit:,} commonest haplotypes have standard errors{where(cut, labels)}. Set "
            "`uncertainty` to `bootstrap` to get them all."
        )
        warnings.append(Notice(code="errors_omitted", message=message))
    phased = sum(np.count_nonzero(np.bincount(population.phases.samples)) for population in populations)
    if unexplained := cohort.genotypes.typed.sum() - phased:
        message = (
            f"No pair of the estimated haplotypes explains {unexplained:,} of the samples that did not count "
            "towards the frequencies. They have no phase."
        )
        warnings.append(Notice(code="unexplained_samples", message=message))
    return warnings
