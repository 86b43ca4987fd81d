"""Calibration of the kind `association`: the coverage of its intervals, and the size of its tests.

Frequencies come from known pools. Sizes are measured where no haplotype has an effect.
"""

from functools import partial

import numpy as np
import polars as pl

import lateo
from benchmarks.association_data import copies_of, trios, with_trait
from benchmarks.haplotypes_data import unphased
from verification import study
from verification.haplotypes import draws, hla_like, linked, weakly_linked

EFFECT = 0.5
fit = partial(lateo.fit, "association", threads=1, restarts=2, permutations=99)


def ranked(haplotypes, shares):
    return list(map("~".join, haplotypes[np.argsort(-shares)]))


def cohorts(trait, pool, samples, missing, effect, count, seed, inheritance="additive"):
    """Tables with the names of their baseline and of the haplotype that has the effect, and options."""
    rng = np.random.default_rng([seed, 1])
    for table, truth, haplotypes, shares in draws(pool, samples, missing, count, seed):
        baseline, risky, *_ = ranked(haplotypes, shares)
        table = with_trait(table, trait, effect * copies_of(truth, risky, inheritance), rng)
        yield table, baseline, risky, {"covariates": ["age", "male"], "inheritance": inheritance}


def case_control(pool, samples, missing, effect, count, seed):
    """A rare disease: cases have the risky haplotype more often, and controls are the population."""
    rng = np.random.default_rng(seed)
    for _ in range(count):
        haplotypes, shares = pool(rng)
        baseline, risky, *_ = ranked(haplotypes, shares)
        tilted = shares * np.exp(effect * (haplotypes == risky.split("~")).all(axis=1))
        drawn = [rng.choice(len(shares), (samples // 2, 2), p=each / each.sum()) for each in (tilted, shares)]
        table = unphased(truth := haplotypes[np.concatenate(drawn)], rng.random(truth[:, 0].shape) < missing)
        yield table.with_columns(status=np.repeat([1, 0], samples // 2)), baseline, risky, {}


def two_populations(snps, samples, rng):
    """True pairs, with other frequencies in the second half; and the two commonest haplotypes."""
    pools = [weakly_linked(snps, rng) for _ in range(2)]
    truth = np.concatenate(
        [each[rng.choice(len(each), (samples // 2, 2), p=shares)] for each, shares in pools]
    )
    return truth, *ranked(pools[0][0], pools[0][1] + pools[1][1])[:2]


def stratified(samples, missing, effect, count, seed):
    rng, is_second = np.random.default_rng(seed), np.repeat([0, 1], samples // 2)
    for _ in range(count):
        truth, baseline, risky = two_populations(3, samples, rng)
        table = unphased(truth, rng.random(truth[:, 0].shape) < missing).with_columns(population=is_second)
        yield (
            with_trait(table, "binomial", effect * copies_of(truth, risky) - 1.5 * is_second, rng),
            baseline,
            risky,
            {"covariates": ["age", "male"]},
        )


def families(couples, children, missing, effect, count, seed):
    """Of two populations, which the fit is not told of."""
    rng = np.random.default_rng(seed)
    for _ in range(count):
        truth, baseline, risky = two_populations(3, 2 * couples, rng)

        def risk(genotypes, risky=risky):
            return np.exp(effect * copies_of(genotypes, risky))

        yield trios(truth.reshape(couples, 2, 2, -1), risk, missing, rng, children), baseline, risky, {}


def intervals(name, simulate, count, seed):
    found = []
    for table, baseline, risky, options in simulate(EFFECT, count, seed):
        effects = fit(table, baseline=baseline, **options | {"permutations": 0}).tables["effects"]
        found.append(effects.drop_nulls("frequency").with_columns(truth=(pl.col("term") == risky) * EFFECT))
    rows = pl.concat(found)
    for which, own in (
        ("the haplotype with an effect", rows.filter(truth=EFFECT)),
        ("the others", rows.filter(truth=0)),
    ):
        arrays = own.select("truth", "estimate", "se", "ci_low", "ci_high").to_numpy().T
        study.coverage(f"association: {name}, {which}", *arrays, own["flag"].is_not_null().to_numpy())


def sizes(name, simulate, count, seed, **more):
    results = (
        fit(table, seed=number, uncertainty="none", **options | more)
        for number, (table, *_, options) in enumerate(simulate(0, count, seed))
    )
    tests = pl.concat(result.tables["tests"] for result in results)
    overall = tests.filter(pl.col("term").is_null(), pl.col("test") != "likelihood_ratio")
    found = {
        "global, permuted": overall["adjusted_p_value"],
        "max_score": tests.filter(test="max_score")["p_value"],
    }
    if "window" not in more:
        found |= {
            "global": overall["p_value"],
            "each haplotype": tests.drop_nulls(["term", "df"])["p_value"],
            "likelihood_ratio": tests.filter(test="likelihood_ratio")["p_value"],
        }
    for test, p_values in found.items():
        study.size(f"association: {name}, {test}", p_values.to_numpy())


def power(count, seed):
    """Against one haplotype with an odds ratio of 2.5 among many, by this kind and by `haplotypes`."""
    found = []
    for table, *_ in case_control(partial(hla_like, 1000), 600, 0, np.log(2.5), count, seed):
        tests = fit(table, uncertainty="none").tables["tests"]
        options = {"group_column": "status", "restarts": 1, "permutations": 99, "uncertainty": "none"}
        groups = lateo.fit("haplotypes", table, threads=1, **options).tables["comparison"]
        found.append(
            [tests["p_value"][0], tests["p_value"][-2], groups["p_value"][0], groups["haplotype_p_value"][0]]
        )
    names = "global_score", "max_score", "haplotypes' likelihood ratio", "haplotypes' largest score"
    for name, share in zip(names, np.mean(np.less_equal(found, 0.05), axis=0), strict=True):
        study.show(f"association: one haplotype among many, {name}", "power at 5%", f"{share:.0%} of {count}")


LINKED, WEAK = partial(linked, 6), partial(weakly_linked, 3)
DESIGNS = {
    "binary, 1,000 × 6 SNPs": partial(cohorts, "binomial", LINKED, 1000, 0),
    "binary, weak linkage, 15% missing": partial(cohorts, "binomial", WEAK, 1000, 0.15),
    "binary, dominant": partial(cohorts, "binomial", LINKED, 1000, 0.05, inheritance="dominant"),
    "binary, recessive": partial(cohorts, "binomial", WEAK, 1000, 0.05, inheritance="recessive"),
    "measured, 300 × 6 SNPs, 10% missing": partial(cohorts, "gaussian", LINKED, 300, 0.1),
    "counts, 10% missing": partial(cohorts, "poisson", WEAK, 500, 0.1),
    "overdispersed counts, 10% missing": partial(cohorts, "negative_binomial", WEAK, 500, 0.1),
    "cases and controls, 5% missing": partial(case_control, WEAK, 1000, 0.05),
    "two populations, 5% missing": partial(stratified, 1000, 0.05),
    "trios of two populations, 5% missing": partial(families, 400, 1, 0.05),
    "pairs of affected siblings": partial(families, 200, 2, 0.02),
}
REGION = partial(cohorts, "binomial", partial(linked, 12), 500, 0.02)
STUDIES = [
    *((partial(sizes, name, design), 2000) for name, design in DESIGNS.items()),
    *((partial(intervals, name, design), 2000) for name, design in DESIGNS.items()),
    (partial(sizes, "10 windows", REGION, window=3), 1000),
    (power, 50),
]


if __name__ == "__main__":
    study.run_all(STUDIES, study.scale(__doc__))
