"""Tests of Hardy–Weinberg proportions."""

import numpy as np
from scipy.special import chdtrc, erfc

from lateo.arrays import Floats, Ints
from lateo.columns import Table
from lateo.em.runner import spread, tick
from lateo.kinds.alleles.exact_kernels import Effort, genotype_p_values, phenotype_p_values
from lateo.kinds.alleles.kernels import misfit
from lateo.kinds.alleles.model import GeneCounting
from lateo.records import Check

# The usual floor for trusting a chi-squared approximation (Cochran 1954).
_SMALL_EXPECTED = 5
# A p-value's Monte Carlo error is at most 7%, 14% and 32% of it, down to 0.01, 0.01 and 0.002.
THOROUGH, QUICK, ROUGH = Effort(4000, 200, 20_000), Effort(100, 50, 5000), Effort(20, 10, 5000)
_MANY_TESTS = 1000
# A test stops at about a second's work, in people paired, but not before it could give p = 0.0005.
_MOST_WORK, _FEWEST_AT_MOST, _WORK_A_CELL = 2e8, 2000, 10
_DRAWN_TOGETHER, _EXACT_TOGETHER = 200, 20_000  # data sets that take some tens of milliseconds

# A check fails by chance in this share of jobs, and only for a misfit that matters: for two alleles, this
# size is an inbreeding coefficient.
_FALSE_ALARMS, _LEAST_MISFIT = 0.001, 0.05
# Among more tests than a table of checks can show, a few always fail, as some SNPs are badly called.
_MOST_CHECKS, _TOLERABLE_SHARE = 100, 0.05
_ADVICE = "Look for typing errors, null alleles, X linkage, or populations that have been pooled."


def goodness_of_fit(
    model: GeneCounting, parameters: Floats, objective: Floats, expected: Floats, seed: int
) -> Table:
    """`expected` is NaN where phenotypes overlap, which leaves every statistic unknown."""
    observed, system = model.counts, model.system
    chi2, g, least = misfit(observed, expected)
    spent = model.parameter_count + len({*system.is_haploid.tolist()})
    df = None if system.overlaps else max(observed.shape[1] - spent, 0)
    # On a boundary the statistics do not follow a chi-squared distribution.
    testable = (parameters > 0).all(axis=1) & bool(df)
    p_value, g_p_value = np.where(testable, chi_squared_tail(df or 1, np.array([chi2, g])), np.nan)
    exact = np.full(model.datasets, np.nan)
    is_many = model.datasets > _MANY_TESTS
    if system.inbreeding == 0 and (typed := system.genotypes_seen) is not None:
        columns, first, second = typed
        exact = exact_p_values(observed[:, columns], first, second, seed, ROUGH if is_many else THOROUGH)
    elif df and (doubtful := least < _SMALL_EXPECTED).any():
        doubtful &= (expected > 0).sum(axis=1) + (parameters == 0).sum(axis=1) > spent
        rows = np.flatnonzero(doubtful)

        def part(index: int) -> Floats:
            tick()
            own, effort = rows[index * _DRAWN_TOGETHER :][:_DRAWN_TOGETHER], ROUGH if is_many else QUICK
            return phenotype_p_values(
                observed[own], parameters[own], model.terms, system.is_haploid, seed, effort
            )

        exact[rows] = np.concatenate(spread(part, len(rows) // _DRAWN_TOGETHER + 1))
    return {
        "n": model.people.astype(np.int64),
        "log_likelihood": objective,
        "chi2": chi2,
        "g": g,
        "df": np.full(model.datasets, np.nan if df is None else df),
        "p_value": p_value,
        "g_p_value": g_p_value,
        "min_expected": least,
        "exact_p_value": exact,
    }


def chi_squared_tail(df: int, statistics: Floats) -> Floats:
    """`erfc` is twenty times as quick, which shows over a genome's SNPs."""
    return np.asarray(erfc(np.sqrt(statistics / 2)) if df == 1 else chdtrc(df, statistics))


def exact_p_values(counts: Floats, first: Ints, second: Ints, seed: int, effort: Effort) -> Floats:
    """Exact or Monte Carlo p-values, for (data set, genotype) counts of these pairs of alleles."""
    alleles = max(first.max(), second.max()) + 1
    together = _EXACT_TOGETHER if alleles <= 2 else 1 if effort is not ROUGH else _DRAWN_TOGETHER
    counts = np.ascontiguousarray(counts)

    def part(index: int) -> Floats:
        tick()
        own = counts[index * together :][:together]
        work = min(own[0].sum() if len(own) == 1 else 0, _WORK_A_CELL * alleles**2)
        most = int(np.clip(_MOST_WORK / max(work, 1), _FEWEST_AT_MOST, effort.most))
        own_effort = Effort(min(effort.fewest, most // 5), effort.extremes, most)
        return genotype_p_values(own, first, second, alleles, seed, own_effort if alleles > 2 else None)

    return np.concatenate(spread(part, -(-len(counts) // together)))


def verdicts(tests: Table) -> Floats:
    """([p-value to quote, χ², size of the misfit], data set), from the table `goodness_of_fit`."""
    names = "exact_p_value", "p_value", "g_p_value", "chi2", "df", "n"
    exact, pearson, ratio, chi2, df, people = (np.asarray(tests[name], float) for name in names)
    quoted = np.where(np.isnan(exact), np.where(np.isnan(pearson), ratio, pearson), exact)
    return np.array([quoted, chi2, np.sqrt(np.maximum(chi2 - df, 0) / people)])


def checks(
    labels: Table, p_values: Floats, statistics: Floats, misfits: Floats, is_exact: bool
) -> list[Check]:
    """`misfits` are sizes, like an inbreeding coefficient's. One that is unknown may be large."""
    (made,) = (p_values == p_values).nonzero()
    if len(made) > _MOST_CHECKS:
        share = float(np.mean((p_values[made] < _FALSE_ALARMS) & ~(misfits[made] < _LEAST_MISFIT)))
        return [Check("hardy_weinberg", share <= _TOLERABLE_SHARE, share, advice=_ADVICE)]
    # A Monte Carlo p-value is never below one in its number of draws.
    threshold = max(_FALSE_ALARMS / max(len(made), 1), 0 if is_exact else 1 / _FEWEST_AT_MOST)
    return [
        Check(
            "hardy_weinberg",
            bool(p_values[at] >= threshold or misfits[at] < _LEAST_MISFIT),
            statistics[at],
            p_values[at],
            ", ".join(str(column[at]) for column in labels.values()),
            _ADVICE,
        )
        for at in made.tolist()
    ]
