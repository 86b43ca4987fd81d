"""Coverage of transcript and gene intervals on simulated experiments, and whether one start is enough."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

import lateo
from benchmarks.transcripts_data import simulate
from verification.study import coverage, misses, scale, show

# 1,160 genes. At a depth of 1 they have as many reads each as a human sample of 30 million.
SIZE = 0.02
Z_95 = 1.96


def fit(simulation, **options):
    with TemporaryDirectory() as name:
        files = simulation.for_kallisto(Path(name)) | {"genes": simulation.genes(Path(name))}
        return lateo.fit("transcripts", files, **options)


def with_truth(simulation, **options):
    """Each table of estimates, with the true counts and TPM."""
    tables = fit(simulation, **options).tables
    molecules = simulation.expected_reads / simulation.effective_length
    abundance = tables["abundance"].with_columns(
        truth=simulation.expected_reads, true_tpm=1e6 * molecules / molecules.sum()
    )

    def summed(table, key):
        return tables[table].join(abundance.group_by(key).agg(pl.sum("truth", "true_tpm")), on=key)

    return {
        "transcripts": abundance,
        "genes": summed("genes", "gene_id"),
        "groups": summed("groups", "group"),
    }


def score(study, table, held=True, tpm=False):
    names = ("true_tpm", "tpm", "tpm_se") if tpm else ("truth", "count", "se", "ci_low", "ci_high")
    truth, estimate, se, *limits = (table[name].to_numpy() for name in names)
    low, high = limits or (estimate - Z_95 * se, estimate + Z_95 * se)
    coverage(study, truth, estimate, se, low, high, table["flag"].is_not_null().to_numpy(), held)


def study(name, runs, depth, held=True, **options):
    fits = [with_truth(simulate(seed, SIZE, depth), seed=seed, **options) for seed in range(runs)]
    for level in ("transcripts", "genes"):
        table = pl.concat(each[level] for each in fits)
        score(f"{name}: {level}", table, held)
        score(f"{name}: {level}, TPM ± 1.96 SE", table, held, tpm=True)
        score(f"{name}: {level} with over 1,000 true reads", table.filter(pl.col("truth") > 1000), held)
    score(f"{name}: groups", pl.concat(each["groups"] for each in fits), held)


def one_start(runs):
    missed, behind = [], []
    for seed in range(runs):
        simulation = simulate(seed, SIZE / 10)
        one, many = (fit(simulation, restarts=restarts, uncertainty="none").fit for restarts in (1, 10))
        missed.append(many.log_likelihood - one.log_likelihood > 1e-3 or one.stop_reason != "converged")
        one, many = (fit(simulation, method="vb", restarts=restarts).fit for restarts in (1, 10))
        behind.append(many.elbo - one.elbo)
    misses("transcripts, em", missed)
    value = f"{np.mean(np.array(behind) > 1e-2):.0%} of {runs}, by {np.mean(behind):.1f} on average"
    show("transcripts, vb", "ELBO below the best of 10 starts", value, "reported")


def main():
    factor = scale(__doc__)

    def runs(usual):
        return max(1, round(usual * factor))

    study("transcripts, em", runs(100), 1)
    study("transcripts, em, a tenth of the depth", runs(150), 0.1)
    study("transcripts, bootstrap", runs(25), 1, uncertainty="bootstrap")
    study("transcripts, vb", runs(10), 1, held=False, method="vb")
    one_start(runs(50))


if __name__ == "__main__":
    main()
