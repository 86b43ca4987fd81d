"""Calibration of the kind `haplotypes`, on chromosomes paired at random from a known pool."""

import numpy as np
import polars as pl

import lateo
from benchmarks.haplotypes_data import simulate, unphased
from verification import study


def pool(snps, seed):
    """A simulated population's distinct haplotypes and their frequencies."""
    chromosomes = simulate(5000, snps, seed=seed)[1].reshape(-1, snps)
    haplotypes, counts = np.unique(chromosomes, axis=0, return_counts=True)
    return haplotypes, counts / counts.sum()


def draw(rng, haplotypes, shares, samples, missing):
    truth = haplotypes[rng.choice(len(shares), (samples, 2), p=shares)]
    return unphased(truth, rng.random((samples, haplotypes.shape[1])) < missing)


def check(name, rows, truth, column):
    arrays = rows.select(column, "se", "ci_low", "ci_high").to_numpy().T
    study.coverage(name, truth, *arrays, flagged=rows["flag"].is_not_null().to_numpy())


def intervals(rng, name, snps, samples, missing, count, **options):
    """Of the haplotypes that the population would give a sample at least 20 copies of."""
    haplotypes, shares = pool(snps, seed=snps)
    truth = dict(zip(map("~".join, haplotypes), shares, strict=True))
    supported = [haplotype for haplotype, share in truth.items() if 2 * samples * share >= 20]
    tables = (draw(rng, haplotypes, shares, samples, missing) for _ in range(count))
    rows = pl.concat(
        lateo.fit("haplotypes", table, **options).tables["frequencies"].cast({"flag": pl.String})
        for table in tables
    ).filter(pl.col("haplotype").is_in(supported))
    check(name, rows, [truth[haplotype] for haplotype in rows["haplotype"]], "frequency")


def groups(rng, count):
    haplotypes, shares = pool(5, seed=5)
    status = pl.Series("status", ["case", "control"] * 300)
    tables = (draw(rng, haplotypes, shares, 600, 0.02).with_columns(status) for _ in range(count))
    results = [lateo.fit("haplotypes", table, group_column="status", permutations=39) for table in tables]
    study.size("haplotypes: groups", [result.tables["comparison"]["p_value"][0] for result in results])
    rows = pl.concat(result.tables["differences"].cast({"flag": pl.String}) for result in results)
    check(
        "haplotypes: differences",
        rows.filter(pl.col("frequency_1") + pl.col("frequency_2") > 0.07),
        0,
        "difference",
    )


def equilibrium(rng, count):
    def test(samples, snps, **options):
        truth = np.where(rng.random((samples, 2, snps)) < 0.4, "A", "G")
        table = unphased(truth, rng.random((samples, snps)) < 0.02)
        return lateo.fit("haplotypes", table, uncertainty="none", **options).tables["equilibrium"]

    study.size("haplotypes: equilibrium, χ²", [test(200, 3)["p_value"][0] for _ in range(count)])
    permuted = [test(40, 4, permutations=19)["permutation_p_value"][0] for _ in range(count // 2)]
    study.size("haplotypes: equilibrium, permuted", permuted)


def restarts(count):
    def reached(table, **options):
        return lateo.fit("haplotypes", table, uncertainty="none", **options).fit.log_likelihood

    tables = (simulate(300, 8, 0.02, seed)[0] for seed in range(count))
    missed = [reached(table) < reached(table, restarts=150, seed=1) - 1e-3 for table in tables]
    study.misses("haplotypes: 300 × 8 SNPs", missed)


def main():
    scale, rng = study.scale(__doc__), np.random.default_rng(1)
    intervals(rng, "haplotypes: 300 × 6 SNPs, 10% missing", 6, 300, 0.1, int(500 * scale))
    intervals(rng, "haplotypes: 500 × 16 SNPs", 16, 500, 0.02, int(300 * scale), restarts=4)
    intervals(rng, "haplotypes: mcem, 30% missing", 10, 400, 0.3, int(350 * scale), method="mcem", restarts=1)
    groups(rng, int(400 * scale))
    equilibrium(rng, int(400 * scale))
    restarts(int(150 * scale))


if __name__ == "__main__":
    main()
