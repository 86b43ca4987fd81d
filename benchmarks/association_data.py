"""Seeded traits with known effects of haplotypes, and long chromosomes as PLINK's files."""

import numpy as np
import polars as pl
from scipy.special import expit

from benchmarks.haplotypes_data import simulate, unphased


def copies_of(truth, haplotype, inheritance="additive"):
    """What each sample's true (2, locus) alleles count as, for the haplotype of this name."""
    copies = (truth == haplotype.split("~")).all(axis=2).sum(axis=1)
    return {"additive": copies, "dominant": copies > 0, "recessive": copies > 1}[inheritance].astype(float)


def commonest(truth):
    haplotypes, counts = np.unique(truth.reshape(-1, truth.shape[2]), axis=0, return_counts=True)
    return list(map("~".join, haplotypes[np.argsort(-counts, kind="stable")]))


def with_trait(table, trait, effects, rng):
    """With `age`, `male`, and a trait `y` whose linear predictor has these `effects` added to theirs."""
    age, male = rng.normal(55, 10, table.height).round(1), rng.integers(2, size=table.height)
    predictors = 0.03 * (age - 55) + 0.3 * male - 0.5 + effects
    draw = {
        "binomial": lambda: (rng.random(table.height) < expit(predictors)).astype(int),
        "gaussian": lambda: (10 + rng.normal(predictors)).round(4),
        "poisson": lambda: rng.poisson(np.exp(1 + predictors)),
        "negative_binomial": lambda: rng.poisson(np.exp(1 + predictors) * rng.gamma(2, 0.5, table.height)),
    }
    return table.with_columns(y=draw[trait](), age=age, male=male)


def study(samples, snps, trait="binomial", effect=0.4, missing=0.0, seed=1, inheritance="additive"):
    """The table, and the haplotype that has the effect: the second commonest."""
    table, truth = simulate(samples, snps, missing, seed)
    effects = effect * copies_of(truth, risky := commonest(truth)[1], inheritance)
    return with_trait(table, trait, effects, np.random.default_rng(seed)), risky


def trios(parents, risk, missing, rng, children=1):
    """A table of couples and their affected children, from (couple, parent, 2, locus) alleles.

    `risk` gives the relative risk of each (child, 2, locus) genotype. The parents' status is unknown.
    """
    couples, _, _, loci = parents.shape
    possible = np.stack([parents[:, [0, 1], [a, b]] for a in range(2) for b in range(2)], axis=1)
    chances = risk(possible.reshape(-1, 2, loci)).reshape(couples, 4).cumsum(axis=1)
    draws = rng.random((couples, children, 1)) * chances[:, None, -1:]
    born = possible[np.arange(couples)[:, None], (draws > chances[:, None]).sum(axis=2)]
    people = np.concatenate([parents, born], axis=1).reshape(-1, 2, loci)
    place = np.arange(len(people)) % (2 + children)
    father = np.arange(len(people)) - place + 1
    table = unphased(people, rng.random((len(people), loci)) < missing)
    child = pl.when(pl.Series(place > 1))
    return table.with_columns(
        father=child.then(pl.format("s{}", pl.Series(father))),
        mother=child.then(pl.format("s{}", pl.Series(father + 1))),
        status=child.then(pl.lit("affected")),
    )


def chromosome(samples, snps, seed=1, missing=0.01, block=20):
    """(snp, sample) copies of an allele, or -1, in blocks of linked SNPs; and the middle block's truth."""
    rng, copies = np.random.default_rng(seed), np.empty((snps, samples), np.int8)
    kinds = [simulate(samples, block, 0, seed + each)[1] for each in range(min(20, -(-snps // block)))]
    pools = [(truth == truth[0, 0]).reshape(-1, block) for truth in kinds]
    for number, first in enumerate(range(0, snps, block)):
        drawn = pools[number % len(pools)][rng.permutation(2 * samples)].reshape(samples, 2, block)
        copies[first : first + block] = drawn.sum(axis=1).T[: snps - first]
        if first <= snps // 2:
            middle = first, np.where(drawn, "A", "G")
    for row in copies:
        row[rng.random(samples) < missing] = -1
    return copies, middle


def write_bed(folder, copies, status):
    """The inputs of a job. `status` is 1 for a case."""
    import bed_reader

    snps, samples = copies.shape
    properties = {
        "iid": [f"s{number + 1}" for number in range(samples)],
        "pheno": (status + 1).astype(str),
        "chromosome": ["20"] * snps,
        "sid": [f"rs{number + 1}" for number in range(snps)],
        "bp_position": 5000 * np.arange(1, snps + 1),
        "allele_1": ["A"] * snps,
        "allele_2": ["G"] * snps,
    }
    bed_reader.to_bed(folder / "calls.bed", np.where(copies < 0, np.int8(-127), copies).T, properties)
    return {"genotypes": folder / "calls.bed", "bim": folder / "calls.bim", "fam": folder / "calls.fam"}
