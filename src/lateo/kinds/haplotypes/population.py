"""Everything that is estimated for one population."""

from dataclasses import dataclass, replace

import numpy as np

from lateo.arrays import Ints
from lateo.em.driver import Estimate
from lateo.em.report import Account
from lateo.em.runner import Runner, side_by_side
from lateo.em.settings import Settings
from lateo.formats.genotypes.calls import UNTYPED, Genotypes
from lateo.kinds.haplotypes.hardy_weinberg import hardy_weinberg
from lateo.kinds.haplotypes.linkage import Arrays, linkage_tables
from lateo.kinds.haplotypes.margins import Alleles, fit_alleles
from lateo.kinds.haplotypes.phases import Phases, phase
from lateo.kinds.haplotypes.read import Cohort
from lateo.kinds.haplotypes.sampling import Sampled
from lateo.kinds.haplotypes.schema import HaplotypesOptions
from lateo.kinds.haplotypes.significance import equilibrium
from lateo.kinds.haplotypes.solution import Solution, solve
from lateo.kinds.haplotypes.uncertainty import (
    FLAGS,
    RARE,
    Flagged,
    FrequencyUncertainty,
    as_counts,
)


@dataclass(frozen=True)
class Population:
    account: Account
    sampling: dict[str, float]
    """Under Monte Carlo EM, its columns of `fits`."""
    chromosomes: float
    is_sparse: bool
    tables: dict[str, Arrays]
    phases: Phases


def analyse(
    cohort: Cohort, group: int, options: HaplotypesOptions, settings: Settings, runner: Runner
) -> Population:
    units, loci = cohort.units, len(cohort.genotypes.loci)
    members = np.flatnonzero(units.groups == group)
    merged, classes = _counted(units.genotypes, members).merged()
    people = _counted(cohort.genotypes, np.flatnonzero(cohort.groups == group))
    fit = solve(merged, settings, runner, options.method == "mcem", cohort.start)
    found = Estimate(fit, FrequencyUncertainty(fit, settings, runner), None)
    solution = found.uncertainty.solution
    runner.report("standard errors and phases")

    def phased() -> Phases:
        better = found.uncertainty.smoothed if options.smooths(loci) else None
        return phase(solution, better, units, members, classes, options.min_posterior)

    phases, information = side_by_side(phased, lambda: found.uncertainty.information)
    spread = found.uncertainty.flagged()
    alleles = fit_alleles(merged, information is not None, settings.seed, runner)
    test = equilibrium(people, solution, alleles, options, settings, runner)
    tables = {
        "frequencies": _frequencies(solution, spread, options),
        "alleles": _alleles(merged, alleles, information is not None),
        "hardy_weinberg": hardy_weinberg(people, settings.seed),
        **linkage_tables(merged, settings.seed, runner),
        "equilibrium": {name: np.array([value]) for name, value in test.items()},
    }
    account = replace(found, fit=replace(fit, tied=np.array([solution.arbitrary.any()]))).account()
    sampling = {"log_likelihood_mc_se": 0.0, "draws": 0} if options.method == "mcem" else {}
    if isinstance(model := fit.model, Sampled):
        sampling = {"log_likelihood_mc_se": model.objective_error, "draws": model.sampler.draws}
    return Population(account, sampling, merged.chromosomes, spread.is_sparse, tables, phases)


def _counted(genotypes: Genotypes, rows: Ints) -> Genotypes:
    rows = rows[genotypes.weights[rows] > 0]
    return genotypes if len(rows) == len(genotypes.weights) else genotypes.take(rows)


def _frequencies(solution: Solution, spread: Flagged, options: HaplotypesOptions) -> Arrays:
    table = {
        "haplotype": np.array(solution.genotypes.names(solution.haplotypes), object),
        "frequency": solution.frequencies,
        "se": spread.errors,
        "ci_low": spread.low,
        "ci_high": spread.high,
        "expected_count": solution.frequencies * solution.genotypes.chromosomes,
        "flag": FLAGS[spread.flags],
    }
    if isinstance(model := solution.fit.model, Sampled):
        table["mc_se"] = model.frequency_errors[solution.kept]
    elif options.method == "mcem":
        table["mc_se"] = np.zeros(len(solution.kept))
    return table


def _alleles(genotypes: Genotypes, alleles: Alleles, with_errors: bool) -> Arrays:
    frequencies, errors = np.concatenate(alleles.frequencies), np.concatenate(alleles.errors)
    low, high, rare = as_counts(frequencies, errors, genotypes.chromosomes)
    if with_errors:
        # What was never seen may be as common as would leave that a 5% chance: three copies.
        typed = (genotypes.calls != UNTYPED) @ (genotypes.weights * np.bitwise_count(genotypes.slots))
        unseen = 1 - 0.05 ** (1 / np.repeat(typed.clip(1), [len(locus.alleles) for locus in genotypes.loci]))
        at_an_end = [frequencies == 0, frequencies == 1]
        low, high = np.select(at_an_end, [0, 1 - unseen], low), np.select(at_an_end, [unseen, 1], high)
    return {
        "locus": np.array([locus.name for locus in genotypes.loci for _ in locus.alleles], object),
        "allele": np.array([allele for locus in genotypes.loci for allele in locus.alleles], object),
        "frequency": frequencies,
        "se": errors,
        "ci_low": low,
        "ci_high": high,
        "flag": FLAGS[np.where(rare, RARE, 0)],
    }
