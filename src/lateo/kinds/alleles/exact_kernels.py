"""Tests of Hardy–Weinberg proportions that hold the alleles' counts fixed, and so need no large sample."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lateo.arrays import Floats, Ints
from lateo.compiled.jit import inline_kernel, kernel
from lateo.kinds.alleles.drawing_kernels import (
    NEGLIGIBLE,
    State,
    hypergeometric,
    laid_out,
    pair_by_counts,
    seeded,
    shuffle,
    take,
)
from lateo.kinds.alleles.kernels import chance, evaluate, normalise, probability
from lateo.kinds.alleles.system import Terms

_TIED = 1e-7  # statistics this close, relative to their size, differ only by rounding
_PEOPLE_A_CELL = 10  # drawing a table's cell takes as long as pairing this many people's genes
_ENDLESS_URN = 1e18  # from which drawing without replacement is binomial
# A drawn table has nearly the fitted frequencies, so a few steps refit it. Any shortfall is conservative.
_REFIT_STEPS = 3
_DRAWS_AN_IMPUTATION = 10


class Effort(NamedTuple):
    """Drawing stops once enough tables were as extreme as the data (Besag and Clifford 1991)."""

    fewest: int
    extremes: int
    most: int


@inline_kernel
def _goes_on(draws: int, extremes: int, effort: Effort) -> bool:
    return draws < effort.most and (draws < effort.fewest or extremes < effort.extremes)


@kernel
def _two_alleles(heterozygotes: float, one: float, other: float) -> float:
    """The exact test, from the numbers of each genotype (Wigginton, Cutler and Abecasis 2005)."""
    tail = total = 1.0
    for step in (2.0, -2.0):
        mixed, first, second, weight = heterozygotes, one, other, 1.0
        while weight > NEGLIGIBLE * tail:
            if step > 0:
                weight *= 4 * first * second / ((mixed + 2) * (mixed + 1))
            else:
                weight *= mixed * (mixed - 1) / (4 * (first + 1) * (second + 1))
            mixed, first, second = mixed + step, first - step / 2, second - step / 2
            total += weight
            tail += weight if weight < 1 + _TIED else 0.0
            if total > 1e300:
                return 0.0
    return min(tail / total, 1.0)


@kernel
def genotype_p_values(
    counts: Floats, first: Ints, second: Ints, size: int, seed: int, effort: Effort | None
) -> Floats:
    """For (data set, genotype) counts of these distinct pairs of `size` alleles; NaN if only one is seen.

    The p-value is the chance of a table no likelier than the data's, by permutation where there are over two
    alleles (Guo and Thompson 1992). With only two, an `effort` of None spares compiling the permutations.
    """
    p_values, genes = np.full(len(counts), np.nan), np.empty(size)
    for dataset in range(len(counts)):
        genes[:] = 0
        heterozygotes = 0.0
        for each in range(len(first)):
            genes[first[each]] += counts[dataset, each]
            genes[second[each]] += counts[dataset, each]
            heterozygotes += counts[dataset, each] * (first[each] != second[each])
        alleles, commonest, total = 0, 0.0, 0.0
        for allele in range(size):
            alleles, commonest = alleles + (genes[allele] > 0), max(commonest, genes[allele])
            total += genes[allele]
        if alleles == 2:
            homozygotes = (commonest - heterozygotes) / 2, (total - commonest - heterozygotes) / 2
            p_values[dataset] = _two_alleles(heterozygotes, *homozygotes)
        elif effort is not None and alleles > 2:
            observed = -heterozygotes * math.log(2)
            for count in counts[dataset]:
                observed += math.lgamma(count + 1)
            # Commonest first, so that drawing a gene's partner ends early. `sort` takes seconds to compile.
            pool = np.empty(alleles)
            for rank in range(alleles):
                pool[rank] = genes[genes.argmax()]
                genes[genes.argmax()] = 0
            p_values[dataset] = _permuted(seeded(seed, pool), pool, observed, effort)
    return p_values


@kernel
def _permuted(state: State, pool: Floats, observed: float, effort: Effort) -> float:
    """The statistic is minus the log of a table's chance, but for a constant."""
    alleles, people = len(pool), pool.sum() / 2
    table, draws, extremes = np.zeros(alleles**2), 0, 0
    least = observed - _TIED - abs(observed) * 1e-14
    if people > _PEOPLE_A_CELL * len(table):
        shown = np.empty((alleles, alleles), np.int64)
        for row in range(alleles):
            for column in range(alleles):
                shown[row, column] = min(row, column) * alleles + max(row, column)
        while _goes_on(draws, extremes, effort):
            table[:] = 0
            pair_by_counts(state, pool.copy(), shown, table)
            statistic = (table[:: alleles + 1].sum() - people) * math.log(2)
            for count in table:
                statistic += math.lgamma(count + 1) if count > 1 else 0.0
            draws, extremes = draws + 1, extremes + (statistic >= least)
        return (extremes + 1) / (draws + 1)
    genes, logs = laid_out(pool), np.log(np.arange(1.0, pool[0] + 1))
    tallies, cells = np.zeros(alleles**2, np.uint32), np.empty(int(people), np.uint32)
    while _goes_on(draws, extremes, effort):
        shuffle(state, genes, 0)
        statistic, heterozygotes = 0.0, 0
        for person in range(len(cells)):
            one, other = np.uint32(genes[2 * person]), np.uint32(genes[2 * person + 1])
            cells[person] = cell = np.uint32(min(one, other) * np.uint32(alleles) + max(one, other))
            statistic += logs[tallies[cell]]
            tallies[cell] += np.uint32(1)
            heterozygotes += one != other
        for cell in cells:
            tallies[cell] = 0
        draws, extremes = draws + 1, extremes + (statistic - heterozygotes * math.log(2) >= least)
    return (extremes + 1) / (draws + 1)


@kernel
def phenotype_p_values(
    counts: Floats, fitted: Floats, terms: Terms, is_haploid: NDArray[np.bool_], seed: int, effort: Effort
) -> Floats:
    """The same test where genotypes are hidden. They are drawn from the fit before their genes are permuted.

    A gene may stand alone, in a haploid person or in one whose two are one by descent.
    """
    alleles = terms.alleles
    shown, alone = np.zeros((alleles, alleles), np.int64), np.zeros((2, alleles), np.int64)
    for phenotype in range(counts.shape[1]):
        for term in range(terms.starts[phenotype], terms.starts[phenotype + 1]):
            one, other = terms.factors[term, 0], terms.factors[term, 1]
            if other >= 0:
                shown[one, other] = shown[other, one] = phenotype
            else:
                alone[int(is_haploid[phenotype]), one] = phenotype
    p_values, table = np.empty(len(counts)), np.empty((1, counts.shape[1]))
    pool, taken, singles = np.empty(alleles), np.empty(alleles), np.empty(2)
    scratch = np.empty((1, fitted.shape[1])), np.empty((1, fitted.shape[1]))
    for dataset in range(len(counts)):
        state, own = seeded(seed, counts[dataset]), fitted[dataset : dataset + 1]
        observed = _refitted(counts[dataset : dataset + 1], own, terms, *scratch)
        is_small = counts[dataset].sum() <= 4 * _PEOPLE_A_CELL * alleles**2
        genes, draws, extremes = np.empty(0, np.uint16), 0, 0
        while _goes_on(draws, extremes, effort):
            if draws % _DRAWS_AN_IMPUTATION == 0:
                _impute(state, counts[dataset], own, terms, is_haploid, pool, singles)
                genes = laid_out(pool) if is_small else genes
            table[:] = 0
            if is_small:
                lone = int(singles[0] + singles[1])
                shuffle(state, genes, lone)
                for place in range(lone):
                    table[0, alone[int(place >= singles[0]), genes[place]]] += 1
                for place in range(lone, len(genes), 2):
                    table[0, np.uint64(shown[genes[place], genes[place + 1]])] += 1
            else:
                rest = pool.copy()
                for sort in range(2):
                    take(state, rest, singles[sort], taken)
                    for allele in range(alleles):
                        table[0, alone[sort, allele]] += taken[allele]
                pair_by_counts(state, rest, shown, table[0])
            statistic = _refitted(table, own, terms, *scratch)
            draws, extremes = draws + 1, extremes + (statistic >= observed - _TIED)
        p_values[dataset] = (extremes + 1) / (draws + 1)
    return p_values


@kernel
def _impute(
    state: State,
    counts: Floats,
    fitted: Floats,
    terms: Terms,
    is_haploid: NDArray[np.bool_],
    pool: Floats,
    singles: Floats,
) -> None:
    """Draw each person's term, and count the genes, and those that stand alone."""
    pool[:], singles[:] = 0, 0
    for phenotype in range(len(counts)):
        people, rest = counts[phenotype], probability(fitted, 0, 0, terms, phenotype)
        for term in range(terms.starts[phenotype], terms.starts[phenotype + 1]):
            if people == 0:
                break
            own = chance(fitted, 0, 0, terms, term)
            share = own / rest if own < rest * (1 - NEGLIGIBLE) else 1.0
            drawn = hypergeometric(state, np.rint(share * _ENDLESS_URN), (1 - share) * _ENDLESS_URN, people)
            people, rest = people - drawn, rest - own
            pool[terms.factors[term, 0]] += drawn
            if terms.factors[term, 1] >= 0:
                pool[terms.factors[term, 1]] += drawn
            else:
                singles[int(is_haploid[phenotype])] += drawn


@kernel
def _refitted(table: Floats, fitted: Floats, terms: Terms, parameters: Floats, genes: Floats) -> float:
    """Half of one table's G statistic, but for a constant."""
    for each in range(fitted.shape[1]):
        parameters[0, each] = fitted[0, each]
    for _ in range(_REFIT_STEPS):
        evaluate(parameters, 0, table, 0, terms, genes)
        normalise(genes, 0, 0, terms.alleles)
        normalise(genes, 0, terms.alleles, genes.shape[1])
        for each in range(fitted.shape[1]):
            parameters[0, each] = genes[0, each]
    statistic = 0.0
    for each in range(table.shape[1]):
        if table[0, each]:
            statistic += table[0, each] * math.log(
                table[0, each] / probability(parameters, 0, 0, terms, each)
            )
    return statistic
