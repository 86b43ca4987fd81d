"""Haplotype regression beside haplo.glm, from R's haplo.stats, and windows along a chromosome.

lateo's time runs from the upload to the saved table, and includes the score tests and their permutations.
The peer's is its call alone.
"""

import json
import subprocess
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import expit

from benchmarks import harness
from benchmarks.association_data import chromosome, commonest, copies_of, study, write_bed


def haplo_stats(
    table, trait="binomial", inheritance="additive", min_frequency=0.01, steps="both", min_info=0.001
):
    """What haplo.glm and haplo.score make of a table of genotypes, the trait `y` and covariates."""
    with harness.scratch() as folder:
        table.write_csv(path := folder / "study.csv")
        script = Path(__file__).with_name("haplo_glm.R")
        command = ["Rscript", script, path, trait, inheritance, str(min_frequency), steps, str(min_info)]
        return json.loads(subprocess.run(command, check=True, capture_output=True).stdout)


def beside_glm(effects, peer):
    """For the terms that both have: the estimates' distance in standard errors, and the errors' ratio."""
    theirs = pl.DataFrame({name: peer[name] for name in ("term", "estimate", "se")}, strict=False)
    return effects.join(theirs, on="term", suffix="_peer").select(
        "term",
        apart=(pl.col("estimate") - pl.col("estimate_peer")).abs()
        / pl.col("se_peer").cast(pl.Float64, strict=False),
        ratio=pl.col("se") / pl.col("se_peer").cast(pl.Float64, strict=False),
    )


def regressions(service, given, folder):
    cases = [(10_000, 10, "binomial", 0.0, given.peer), (3000, 8, "gaussian", 0.02, given.peer)]
    for samples, snps, trait, missing, with_peer in (
        cases + [(100_000, 10, "binomial", 0.02, False)] * given.large
    ):
        table, _ = study(int(samples * given.scale), snps, trait, missing=missing, seed=given.seed)
        table.write_csv(path := folder / "study.csv")
        request = service, "association", {"genotypes": path}, "effects"
        harness.end_to_end(*request, covariates=["age", "male"])
        measured = harness.end_to_end(*request, 5, covariates=["age", "male"])
        figures = {"stop": measured.value["result"]["fit"]["stop_reason"]}
        if with_peer:
            peer = haplo_stats(table, trait, steps="glm")["glm"]
            both = beside_glm(service.table(measured.value, "effects"), peer)
            figures |= {
                "peer_seconds": peer["seconds"],
                "ratio": peer["seconds"] / measured.seconds,
                "gain": measured.value["result"]["fit"]["log_likelihood"] - peer["log_likelihood"],
                "most_apart_se": both["apart"].max(),
                # At its defaults haplo.glm leaves the rarest haplotypes out of the error of `rare`.
                "errors_off": (both.filter(pl.col("term") != "rare")["ratio"] - 1).abs().max(),
            }
        case = f"association: {table.height:,} × {snps} SNPs, {trait}, {missing:.0%} missing"
        harness.report(case, measured, **figures)


def windows(service, given, folder):
    samples, count, width = 5000, int(10_000 * given.scale), 5
    copies, (first, truth) = chromosome(samples, count + width - 1, given.seed)
    risky = truth[:, :, :width]
    chances = expit(0.4 * copies_of(risky, commonest(risky)[1]) - 0.3)
    inputs = write_bed(
        folder, copies, (np.random.default_rng(given.seed).random(samples) < chances).astype(int)
    )
    measured = harness.end_to_end(service, "association", inputs, "windows", window=width)
    best = service.table(measured.value, "windows").filter("chosen").row(0, named=True)
    figures = {"best": best["window"], "true": first + 1, "adjusted_p_value": best["adjusted_p_value"]}
    harness.report(f"association: {count:,} windows of {width} SNPs in {samples:,}", measured, **figures)


def main():
    given = harness.arguments(__doc__, warm=True, peer=True, large=True, regressions=True, windows=True)
    with harness.warm_service(warm=given.warm) as service, harness.scratch() as folder:
        if given.regressions:
            regressions(service, given, folder)
        if given.windows:
            windows(service, given, folder)


if __name__ == "__main__":
    main()
