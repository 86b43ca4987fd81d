"""Calibration of the kinds `abo` and `alleles`, on samples drawn under Hardy–Weinberg proportions."""

import numpy as np
import polars as pl

import lateo
from lateo.kinds.alleles.built_in import built_in
from verification import study

TRUTHS = {
    "ABO": [0.27, 0.07, 0.66],
    "A1A2BO": [0.2, 0.07, 0.06, 0.67],
    "RhD": [0.6, 0.4],
    "MNSs": [0.25, 0.28, 0.08, 0.39],
}
SAMPLES = [("ABO", 20), ("ABO", 50), ("ABO", 500), ("A1A2BO", 500), ("RhD", 200), ("MNSs", 50), ("MNSs", 500)]


def simulate(rng, system, people, samples):
    """Draws each person's two alleles and looks the phenotype up, with no use of the likelihood."""
    phenotypes = built_in(system).system(()).phenotypes
    shown = np.empty((len(TRUTHS[system]),) * 2, int)
    for number, pairs in enumerate(phenotypes.values()):
        for first, second in pairs:
            shown[first, second] = shown[second, first] = number
    drawn = shown[tuple(rng.choice(len(shown), (2, samples, people), p=TRUTHS[system]))]
    return pl.DataFrame({name: (drawn == number).sum(axis=1) for number, name in enumerate(phenotypes)})


def check_intervals(name, system, result):
    columns = result.tables["frequencies"].select("frequency", "se", "ci_low", "ci_high").to_numpy().T
    study.coverage(name, np.resize(TRUTHS[system], columns.shape[1]), *columns, flagged=np.isnan(columns[1]))


def main():
    scale, rng = study.scale(__doc__), np.random.default_rng(1)
    for system, people in SAMPLES:
        name, counts = f"{system}, n = {people}", simulate(rng, system, people, int(4000 * scale))
        result = lateo.fit("alleles", counts, system=system)
        check_intervals(f"{name}, profile", system, result)
        if (tests := result.tables["goodness_of_fit"].filter(pl.col("min_expected") >= 5))[
            "p_value"
        ].count() > 500:
            study.size(f"{name}, Hardy–Weinberg χ²", tests["p_value"].to_numpy())
            study.size(f"{name}, Hardy–Weinberg G", tests["g_p_value"].to_numpy())
        best = lateo.fit("alleles", counts, system=system, restarts=50, seed=1, uncertainty="none")
        ours, theirs = (each.tables["fits"]["log_likelihood"].to_numpy() for each in (result, best))
        study.misses(name, ours < theirs - 1e-3)
    counts = simulate(rng, "ABO", 500, int(1500 * scale))
    check_intervals("ABO, n = 500, bootstrap", "ABO", lateo.fit("abo", counts, uncertainty="bootstrap"))
    for populations, people, count in [(4, 200, 2000), (5, 20, 1000), (500, 50, 1000)]:
        tests = [
            lateo.fit(
                "abo", simulate(rng, "ABO", people, populations), uncertainty="none", restarts=1, seed=seed
            ).tables["homogeneity"]
            for seed in range(int(count * scale))
        ]
        study.size(f"ABO, {populations} populations of {people}, homogeneity", pl.concat(tests)["p_value"])


if __name__ == "__main__":
    main()
