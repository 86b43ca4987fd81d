"""Everything that is estimated for one population."""

from dataclasses import dataclass, replace

import numpy as np

from lateo.arrays import Floats, Ints
from lateo.em.fit import Fit
from lateo.em.information import Information
from lateo.em.intervals import probability_interval
from lateo.em.runner import Runner, side_by_side
from lateo.em.settings import Settings
from lateo.kinds.haplotypes import LIMITS
from lateo.kinds.haplotypes.genotypes import Genotypes
from lateo.kinds.haplotypes.margins import Alleles, fit_alleles, fit_linkage, nearest_pairs
from lateo.kinds.haplotypes.pairs import Pairs, ragged_take
from lateo.kinds.haplotypes.read import Cohort
from lateo.kinds.haplotypes.sampling import Sampled
from lateo.kinds.haplotypes.schema import HaplotypesOptions
from lateo.kinds.haplotypes.significance import equilibrium
from lateo.kinds.haplotypes.smoothing import smoothed
from lateo.kinds.haplotypes.solution import Solution, solve
from lateo.kinds.haplotypes.uncertainty import Uncertainty, information_for, uncertainty

Arrays = dict[str, np.ndarray]

# Below this many expected copies, 95% intervals cover less often than they claim.
RARE_COPIES = 10
_FLAGS = np.array([None, "rare", "not_identified"], object)


@dataclass(frozen=True)
class Population:
    fit: Fit
    information: Information | None
    chromosomes: float
    tables: dict[str, Arrays]
    phases: Arrays
    """`sample` is a row of the cohort; `first` and `second` count `names` from 1, or are 0."""
    names: list[str]


def analyse(
    cohort: Cohort, group: int, options: HaplotypesOptions, settings: Settings, runner: Runner
) -> Population:
    members, everyone = cohort.groups == group, cohort.genotypes
    counted = np.flatnonzero(members & (everyone.weights > 0))
    samples = everyone if len(counted) == len(members) else everyone.take(counted)
    merged, classes = samples.merged()
    solution = solve(merged, settings, runner, options.method == "mcem", cohort.start)
    runner.report("standard errors and phases")
    information, better = side_by_side(
        lambda: information_for(solution, options),
        lambda: smoothed(solution, options.min_posterior) if options.smooths(len(merged.loci)) else None,
    )
    spread = uncertainty(solution, information, options, settings, runner)
    alleles = fit_alleles(merged, spread.information is not None, settings, runner)
    test = equilibrium(samples, solution, alleles, options, settings, runner)
    haplotypes, pairs, posteriors = better or (solution.haplotypes, solution.pairs, solution.posteriors)
    names = merged.names(haplotypes)
    tables = {
        "frequencies": _frequencies(solution, names[: len(solution.kept)], spread),
        "alleles": _alleles(merged, alleles),
        "linkage": _linkage(merged, settings, runner),
        "equilibrium": {name: np.array([value]) for name, value in test.items()},
    }

    most = max(2, LIMITS["phases"] // len(members))
    phases = [_phases(pairs, posteriors, counted, classes, options.min_posterior, most)]
    if len(others := np.flatnonzero(members & (everyone.weights == 0) & everyone.typed)):
        merged, classes = everyone.take(others).merged()
        pairs = solution.pairs_of(merged)
        posteriors = pairs.chances(solution.frequencies)[0]
        phases.append(_phases(pairs, posteriors, others, classes, options.min_posterior, most))
    fit = replace(solution.fit, tied=np.array([solution.arbitrary.any()]))
    return Population(
        fit, _weakest_axis(spread.information), samples.chromosomes, tables, joined(phases), names
    )


def joined(tables: list[Arrays]) -> Arrays:
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}


def _weakest_axis(information: Information | None) -> Information | None:
    """All that the report needs, and far less to pass between workers."""
    if information is None:
        return None
    share = information.observed_share.min(axis=1, keepdims=True)
    return Information(information.axes.any(keepdims=True).astype(float), share)


def _frequencies(solution: Solution, names: list[str], spread: Uncertainty) -> Arrays:
    copies = solution.frequencies * solution.genotypes.chromosomes
    others = solution.genotypes.chromosomes - copies
    rare = (copies < RARE_COPIES) | (others < RARE_COPIES)
    table = {
        "haplotype": np.array(names, object),
        "frequency": solution.frequencies,
        "se": spread.errors,
        "ci_low": spread.low,
        "ci_high": spread.high,
        "expected_count": copies,
        "flag": _FLAGS[np.where(spread.not_identified, 2, rare)],
    }
    if isinstance(model := solution.fit.model, Sampled):
        table["mc_se"] = model.frequency_errors[solution.kept]
    return table


def _alleles(genotypes: Genotypes, alleles: Alleles) -> Arrays:
    frequencies, errors = np.concatenate(alleles.frequencies), np.concatenate(alleles.errors)
    low, high = probability_interval(frequencies, errors)
    return {
        "locus": np.array([locus.name for locus in genotypes.loci for _ in locus.alleles], object),
        "allele": np.array([allele for locus in genotypes.loci for allele in locus.alleles], object),
        "frequency": frequencies,
        "se": errors,
        "ci_low": low,
        "ci_high": high,
    }


def _linkage(genotypes: Genotypes, settings: Settings, runner: Runner) -> Arrays:
    locus_pairs = nearest_pairs(len(genotypes.loci))
    first, second = np.array([locus.name for locus in genotypes.loci], object)[locus_pairs.T]
    r2, d_prime, lod = fit_linkage(genotypes, locus_pairs, settings, runner)
    return {"locus_1": first, "locus_2": second, "r2": r2, "d_prime": d_prime, "lod": lod}


def _phases(
    pairs: Pairs, posteriors: Floats, samples: Ints, classes: Ints, least: float, most: int
) -> Arrays:
    """Each sample's likeliest pair, and then up to `most` in all whose posterior is at least `least`."""
    order = np.lexsort([-posteriors, pairs.owners])
    ranks = np.arange(len(order)) - pairs.starts[pairs.owners]
    shown = order[(ranks == 0) | ((ranks < most) & (posteriors[order] >= least))]
    starts, picks = ragged_take(np.searchsorted(pairs.owners[shown], np.arange(len(pairs.starts))), classes)
    one, other = pairs.members[shown].T
    swap = (other < one) & (other > 0)
    return {
        "sample": samples.repeat(np.diff(starts)),
        "first": np.where(swap, other, one)[picks],
        "second": np.where(swap, one, other)[picks],
        "posterior": posteriors[shown][picks],
    }
