"""Seeded, unphased SNP genotypes with linkage disequilibrium, and the haplotypes behind them."""

import numpy as np
import polars as pl


def simulate(samples, snps, missing=0.0, seed=1, founders=16, switch=0.01, flip=0.0005):
    """A table with two columns a SNP, and each sample's true (2, snps) alleles.

    Founders come from a random genealogy with one mutation a SNP. Each chromosome is a mosaic of them.
    """
    # NumPy keeps this generator's stream the same across versions.
    random = np.random.RandomState(seed)
    shares = random.dirichlet(np.full(founders, 1.5))
    lineages = [[founder] for founder in range(founders)]
    clades = list(lineages)
    while len(lineages) > 2:
        kept, joined = sorted(random.choice(len(lineages), 2, replace=False))
        lineages[kept] = lineages[kept] + lineages.pop(joined)
        clades.append(lineages[kept])
    clades = [clade for clade in clades if 0.05 < shares[clade].sum() < 0.95]
    panel = np.zeros((founders, snps), np.int8)
    for snp in range(snps):
        panel[clades[random.randint(len(clades))], snp] = 1

    count = 2 * samples
    copied, mutant = random.choice(founders, count, p=shares), np.empty((count, snps), np.int8)
    for snp in range(snps):
        copied = np.where(random.rand(count) < switch, random.choice(founders, count, p=shares), copied)
        mutant[:, snp] = panel[copied, snp] ^ (random.rand(count) < flip)
    bases = np.array([random.choice(list("ACGT"), 2, replace=False) for _ in range(snps)])
    truth = bases[np.arange(snps), mutant].reshape(samples, 2, snps)
    return unphased(truth, random.rand(samples, snps) < missing), truth


def unphased(truth, untyped):
    """The table of (sample, 2, locus) alleles, with (sample, locus) calls missing."""
    calls = np.where(untyped[:, None], "", np.sort(truth, axis=1))
    columns = {
        f"snp{locus + 1}.a{side + 1}": calls[:, side, locus].tolist()
        for locus in range(truth.shape[2])
        for side in range(2)
    }
    ids = [f"s{number + 1}" for number in range(len(truth))]
    return pl.DataFrame({"id": ids, **columns}).with_columns(pl.all().replace("", None))


def share_phased_rightly(phases, truth):
    """Of the samples, those whose first row in a `phases` table is their true pair."""
    best = phases.unique("id", keep="first", maintain_order=True).select("haplotype_1", "haplotype_2").rows()
    return float(
        np.mean([set(pair) == set(map("~".join, true)) for pair, true in zip(best, truth, strict=True)])
    )
