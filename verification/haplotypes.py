"""Calibration of the kind `haplotypes`, on chromosomes paired at random from known pools.

The study of phases needs R's haplo.stats, and that of restarts the reference data.
"""

import json
from functools import partial
from itertools import product

import numpy as np
import polars as pl

import lateo
from benchmarks.haplotypes import haplo_em
from benchmarks.haplotypes_data import share_phased_rightly, simulate, unphased
from tests.reference import REFERENCE
from verification import study

FITS_A_POOL = 20
WELL_SUPPORTED_COPIES = 40
fit = partial(lateo.fit, "haplotypes", threads=1)


def linked(snps, rng):
    """A pool: distinct haplotypes and their frequencies. These have a genealogy, and so strong linkage."""
    chromosomes = simulate(2500, snps, seed=rng.integers(2**31))[1].reshape(-1, snps)
    haplotypes, counts = np.unique(chromosomes, axis=0, return_counts=True)
    return haplotypes, counts / counts.sum()


def weakly_linked(snps, rng):
    return np.array(list(product("AG", repeat=snps))), rng.dirichlet(np.full(2**snps, 1.5))


def hla_like(count, rng):
    """Three loci of many alleles. Both alleles and haplotypes follow Zipf's law."""

    def zipf(size):
        return (shares := 1 / np.arange(2, size + 2)) / shares.sum()

    alleles = [
        rng.choice([f"{n + 1:02}:01" for n in range(size)], count, p=zipf(size)) for size in (15, 25, 18)
    ]
    haplotypes, places = np.unique(np.column_stack(alleles), axis=0, return_inverse=True)
    return haplotypes, np.bincount(places.ravel(), zipf(count))


def draws(pool, samples, missing, count, seed):
    """Tables, each with its samples' true pairs and its pool."""
    rng = np.random.default_rng(seed)
    for number in range(count):
        if number % FITS_A_POOL == 0:
            haplotypes, shares = pool(rng)
        truth = haplotypes[rng.choice(len(shares), (samples, 2), p=shares)]
        yield unphased(truth, rng.random(truth[:, 0].shape) < missing), truth, haplotypes, shares


def check(name, rows, column="frequency", held=True):
    arrays = rows.select("truth", column, "se", "ci_low", "ci_high").to_numpy().T
    study.coverage(f"haplotypes: {name}", *arrays, rows["flag"].is_not_null().to_numpy() & held, held)


def intervals(name, pool, samples, missing, count, seed, **options):
    """Of every haplotype that a fit lists, including those that the pool lacks."""
    found, alleles = [], []
    for table, _, haplotypes, shares in draws(pool, samples, missing, count, seed):
        tables = fit(table, smooth_phases=False, **options).tables
        known = dict(zip(map("~".join, haplotypes), shares, strict=True))
        truth = [known.get(haplotype, 0.0) for haplotype in tables["frequencies"]["haplotype"]]
        found.append(tables["frequencies"].with_columns(truth=np.array(truth)))
        rows = tables["alleles"].select("locus", "allele").rows()
        truth = [shares[haplotypes[:, int(locus[3:]) - 1] == allele].sum() for locus, allele in rows]
        alleles.append(tables["alleles"].with_columns(truth=np.array(truth)))
    rows = pl.concat(found)
    if rows["flag"].null_count() > count:
        check(name, rows)
    supported = rows.filter(2 * samples * pl.col("truth") >= WELL_SUPPORTED_COPIES)["flag"].is_not_null()
    measure = f"flagged, of those expected {WELL_SUPPORTED_COPIES} times"
    study.show(f"haplotypes: {name}", measure, f"{supported.mean():.1%} of {len(supported):,}")
    for flag in ("rare", "sparse"):
        if (flagged := rows.filter(flag=flag)).height > 200:
            check(f"{name}, flagged {flag}", flagged, held=False)
    if not options:
        check(f"{name}, alleles", pl.concat(alleles))


def groups(count, seed):
    status = pl.Series("status", ["case", "control"] * 150)
    results = [
        fit(table.with_columns(status), group_column="status", permutations=19, restarts=2).tables
        for table, *_ in draws(partial(linked, 4), 300, 0.02, count, seed)
    ]
    study.size("haplotypes: groups", [tables["comparison"]["p_value"][0] for tables in results])
    by_one = [tables["comparison"]["haplotype_p_value"][0] for tables in results]
    study.size("haplotypes: groups, the largest score", by_one)
    rows = pl.concat(tables["differences"] for tables in results)
    check("differences", rows.with_columns(truth=0.0), "difference")


def equilibrium(name, samples, snps, column, count, seed, **options):
    def p_value():
        truth = np.where(rng.random((samples, 2, snps)) < 0.4, "A", "G")
        table = unphased(truth, rng.random((samples, snps)) < 0.02)
        return fit(table, uncertainty="none", restarts=3, **options).tables["equilibrium"][column][0]

    rng = np.random.default_rng(seed)
    study.size(f"haplotypes: equilibrium, {name}", [p_value() for _ in range(count)])


def restarts(count, seed):
    """A miss is a fit over 0.001 below the best of all seeds, or the reference data's best known."""
    for path in sorted((REFERENCE / "haplotypes").glob("*.expected.json")):
        known, name = json.loads(path.read_text()), path.name.partition(".")[0]
        best = known.get("best_known", known)["loglik"]
        options = {"uncertainty": "none", "smooth_phases": False}
        fits = [fit(path.with_name(f"{name}.csv"), seed=seed + each, **options).fit for each in range(count)]
        reached = np.array([each.log_likelihood for each in fits])
        study.misses(f"haplotypes: {name}", reached < max(best, reached.max()) - 1e-3)
        if reached.max() > best + 1e-3:
            value = " to ".join(f"{gain:+.2f}" for gain in (reached.min() - best, reached.max() - best))
            study.show(f"haplotypes: {name}", "log-likelihood, against the best known", value)


def phases(count, seed):
    cases = {
        "100 × 6 SNPs": (partial(linked, 6), 100, 0.02),
        "500 × 10 SNPs": (partial(linked, 10), 500, 0.02),
        "100 × 5 weakly linked SNPs": (partial(weakly_linked, 5), 100, 0),
        "400 × 3 HLA-like loci": (partial(hla_like, 1000), 400, 0),
    }
    for name, (pool, samples, missing) in cases.items():
        drawn = [next(draws(pool, samples, missing, 1, [seed, each])) for each in range(count)]
        errors = np.zeros(3)
        for (table, truth, *_), peer in zip(drawn, haplo_em([each[0] for each in drawn]), strict=True):
            own = [fit(table, uncertainty="none", smooth_phases=on).tables["phases"] for on in (None, False)]
            errors += [samples * (1 - share_phased_rightly(each, truth)) for each in (*own, peer[2])]
        value = "{:.0f}; without smoothing {:.0f}; haplo.em {:.0f}".format(*errors)
        study.show(f"haplotypes: {name}", f"wrong phases of {samples * count:,}", value)


# Each with its number of simulations, slowest first
STUDIES = [
    (partial(equilibrium, "permuted", 40, 4, "permutation_p_value", permutations=19), 1000),
    (groups, 1000),
    (partial(intervals, "1,000 × 8 SNPs, bootstrap", partial(linked, 8), 1000, 0.02, bootstraps=200), 290),
    (restarts, 200),
    (phases, 40),
    (partial(intervals, "500 × 16 SNPs", partial(linked, 16), 500, 0.02, restarts=4), 220),
    (partial(intervals, "300 × 6 SNPs, 40% missing", partial(linked, 6), 300, 0.4, restarts=4), 400),
    (partial(equilibrium, "χ²", 200, 3, "p_value"), 2000),
    (partial(intervals, "mcem, 30% missing", partial(linked, 10), 400, 0.3, method="mcem", restarts=1), 280),
    (partial(intervals, "80 × 4 SNPs", partial(linked, 4), 80, 0.05), 600),
    (partial(intervals, "500 × 5 weakly linked SNPs", partial(weakly_linked, 5), 500, 0.02), 160),
    (partial(intervals, "5,000 × 3 HLA-like loci", partial(hla_like, 1000), 5000, 0, restarts=4), 20),
    (partial(intervals, "400 × 3 HLA-like loci", partial(hla_like, 1000), 400, 0), 100),
]


if __name__ == "__main__":
    study.run_all(STUDIES, study.scale(__doc__))
