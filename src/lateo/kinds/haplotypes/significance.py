"""Tests that the loci are independent, and that groups share their haplotype frequencies."""

import math
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array
from scipy.special import chdtrc

from lateo.arrays import Floats, Ints
from lateo.columns import Table
from lateo.em.ascent import climb
from lateo.em.bootstrap import repeat
from lateo.em.cost import TYPICAL_PASSES
from lateo.em.kernels import CONVERGED
from lateo.em.runner import Runner
from lateo.em.settings import Draw, Settings
from lateo.errors import LimitError
from lateo.formats.genotypes.calls import Genotypes, distinct_codes
from lateo.kinds.haplotypes.margins import Alleles
from lateo.kinds.haplotypes.model import SECONDS_PER_TERM, Counting
from lateo.kinds.haplotypes.schema import LIMITS, HaplotypesOptions
from lateo.kinds.haplotypes.solution import Solution, cut_down, solve
from lateo.kinds.haplotypes.uncertainty import RARE_COPIES, ROUGH_TOLERANCE

_SMALL_EXPECTED = 5  # the usual floor for trusting χ² (Cochran 1954)
# Enough for a p-value of 0.001 or, if those would take over some 20 s of a core, for one of 0.01.
_DEFAULT_PERMUTATIONS, _FEWEST_PERMUTATIONS, _MOST_DEFAULT_TERMS = 999, 99, 5e9
# A pass takes enough labellings to outweigh Python's calls. Relabelling an individual costs a few terms.
_TERMS_TOGETHER, _TERMS_TO_RELABEL = 50_000, 5
# Rarer haplotypes' scores would only add noise to the largest. A smaller spread of dosages is rounding.
_LEAST_SCORED, _CONSTANT = 0.01, 1e-6
# Each test's stream of random numbers
_EQUILIBRIUM, _GROUPS = 1, 2


def equilibrium(
    samples: Genotypes,
    solution: Solution,
    alleles: Alleles,
    options: HaplotypesOptions,
    settings: Settings,
    runner: Runner,
) -> dict[str, float]:
    """The likelihood ratio against independent loci (Slatkin and Excoffier 1996). `samples` are people."""
    present = [each[each > 0] for each in alleles.frequencies if (each > 0).any()]
    sizes = [len(each) for each in present]
    df = math.prod(sizes) - 1 - sum(size - 1 for size in sizes)
    statistic = np.maximum(2 * (solution.fit.objective[0] - alleles.log_likelihood), 0)
    # With haplotypes that are expected only rarely, the χ² distribution is far from the statistic's.
    least_expected = solution.genotypes.chromosomes * math.prod(each.min() for each in present)
    testable = df > 0 and least_expected >= _SMALL_EXPECTED and solution.fit.stops[0] == CONVERGED
    count = (options.permutations or 0) if df else 0
    return {
        "log_likelihood": solution.fit.objective[0],
        "independent_log_likelihood": alleles.log_likelihood,
        "statistic": statistic,
        "df": float(df) if df < 1e300 else np.nan,
        "p_value": chdtrc(df, statistic) if testable else np.nan,
        "permutations": count,
        "permutation_p_value": _permute_loci(samples, count, options, settings, runner) if count else np.nan,
    }


def _permute_loci(
    samples: Genotypes, count: int, options: HaplotypesOptions, settings: Settings, runner: Runner
) -> float:
    rows, weights = _individuals(samples.weights)
    people = replace(samples.take(rows), weights=weights, phases=None)
    by_ploidy = np.flatnonzero(people.haploid), np.flatnonzero(~people.haploid)

    def log_likelihood(index: int) -> Floats:
        # The observed data, number 0, get the same short search as the others, or the test would favour them.
        own = replace(
            settings.aside(_EQUILIBRIUM, index),
            restarts=2,
            tolerance=max(settings.tolerance, ROUGH_TOLERANCE),
            exact_zeros=False,
        )
        rng, calls = own.rng(Draw.PERMUTATION), people.calls.copy()
        for alike in by_ploidy if index else ():
            calls[:, alike] = rng.permuted(calls[:, alike], axis=1)
        shuffled = replace(people, calls=calls)
        merged = shuffled.take(np.flatnonzero(shuffled.typed)).merged()[0]
        return solve(merged, own, runner, options.method == "mcem").objective

    seconds = 2e-3 + 1e-6 * people.calls.size
    return _p_value(repeat("permuting loci", log_likelihood, count + 1, seconds, runner)[:, 0], 1e-3)


def comparison(
    samples: Genotypes, groups: Ints, options: HaplotypesOptions, settings: Settings, runner: Runner
) -> Table:
    """The likelihood ratio for separate frequencies in each group, against permutations of the labels.

    Among many haplotypes that misses a difference in one, so the largest score of any is tested too.
    """
    merged, classes = samples.merged()
    # Sparse data have many level optima, each with its own rare haplotypes and so its own likelihood ratio.
    # Any makes a valid test, so the seed is left to choose only the permutations.
    aside = settings.aside(_GROUPS)
    search = replace(aside, seed=0, restarts=min(settings.restarts, 4))
    solution = cut_down(solve(merged, search, runner, options.method == "mcem"))
    pooled, fit = solution.listed, solution.fit
    populations, size, width = int(groups.max()) + 1, pooled.size, len(merged.weights)
    null, start = pooled.expect(fit.parameters, np.zeros(1, np.int64))[1], pooled.reopened(fit.parameters)
    # A group holds only its own samples' genotypes, but a frequency for every haplotype.
    pass_terms = pooled.terms * min(populations, len(groups) / width) + size * populations
    together = max(1, int(_TERMS_TOGETHER / pass_terms))
    terms = pass_terms * TYPICAL_PASSES + _TERMS_TO_RELABEL * samples.weights.sum()
    count = options.permutations
    if count is None:
        affordable = _DEFAULT_PERMUTATIONS * terms < _MOST_DEFAULT_TERMS
        count = _DEFAULT_PERMUTATIONS if affordable else _FEWEST_PERMUTATIONS
    rows, weights = _individuals(samples.weights) if count else (np.arange(len(groups)), samples.weights)
    groups, classes = groups[rows], classes[rows]
    common = solution.frequencies * min(merged.chromosomes / RARE_COPIES, 1 / _LEAST_SCORED) >= 1
    scores = _standard_dosages(solution, int(common.sum()))
    # Any rule that treats all labellings alike makes a valid test, so the refits may be short.
    briefly = Settings(tolerance=1e-3, max_iterations=100)

    def statistics(batch: int) -> Floats:
        rng = aside.rng(Draw.PERMUTATION, batch)
        labellings = [rng.permutation(groups) if batch or each else groups for each in range(together)]
        datasets = np.array(labellings) + populations * np.arange(together)[:, None]
        cells, places = distinct_codes((datasets * width + classes).ravel())
        totals = np.asarray(np.bincount(places, np.tile(weights, together)), float)
        model = Counting(pooled.pairs.of_classes(cells % width), totals, size, np.bincount(cells // width))
        reached = climb(model, start.repeat(model.datasets, axis=0), briefly, runner).objective
        tallies = csr_array((totals, (cells // width, cells % width)), (model.datasets, width))
        by_group = (tallies @ scores) ** 2 / tallies.sum(axis=1)[:, None]
        ratios = 2 * (reached.reshape(together, -1).sum(axis=1) - null)
        return np.column_stack([ratios, by_group.reshape(together, populations, -1).sum(axis=1)])

    found = repeat(
        "permuting groups", statistics, count // together + 1, together * terms * SECONDS_PER_TERM, runner
    )
    found = np.concatenate(found)[: count + 1]
    ratios, largest = found[:, 0], found[:, 1:].max(axis=1, initial=0)
    is_scored = bool(count and largest[0])
    return {
        "populations": [populations],
        "statistic": np.maximum(ratios[:1], 0),
        "permutations": [count],
        "p_value": np.array([_p_value(ratios, 1e-6) if count else np.nan]),
        "haplotype": merged.names(solution.haplotypes[[found[0, 1:].argmax()]]) if is_scored else [None],
        "haplotype_p_value": np.array([_p_value(largest, 1e-6) if is_scored else np.nan]),
    }


def _standard_dosages(solution: Solution, haplotypes: int) -> Floats:
    """(genotype, haplotype): the expected copies of the commonest, less their due, in SDs."""
    pairs, genotypes = solution.pairs, solution.genotypes
    dosages = np.zeros((len(genotypes.weights), haplotypes + 2))
    for side in pairs.members.T:
        np.add.at(dosages, (pairs.owners, np.minimum(side, haplotypes + 1)), solution.posteriors)
    excess = dosages[:, 1:-1] - np.outer(np.bitwise_count(genotypes.slots), solution.frequencies[:haplotypes])
    spread = np.sqrt(np.average(excess**2, axis=0, weights=genotypes.weights))
    return np.asarray(excess / np.where(spread > _CONSTANT, spread, np.inf))


def _individuals(weights: Floats) -> tuple[Ints, Floats]:
    """The units to permute, and their weights: a row that counts individuals is repeated for each."""
    rows = np.arange(len(weights))
    if (weights % 1).any():
        return rows, weights
    if weights.sum() > LIMITS["permuted_individuals"]:
        message = (
            f"permutations: The weights add up to more than the {LIMITS['permuted_individuals']:,} "
            "individuals that can be permuted. Set `permutations` to 0."
        )
        raise LimitError(message, "/options/permutations")
    return rows.repeat(weights.astype(np.int64)), np.ones(int(weights.sum()))


def _p_value(statistics: Floats, slack: float) -> float:
    """The first is the observed one. Counting it keeps the test valid (Phipson and Smyth 2010)."""
    return float(np.mean(statistics >= statistics[0] - slack))
