"""Copy number: false calls in normal samples, precision and recall beside DNAcopy, and interval coverage."""

import numpy as np

import lateo
from benchmarks.cnv import dnacopy
from tests.kinds.cnv.genomes import NOISES, accuracy, genome
from verification.study import coverage, misses, scale, show


def calls(bins, **options):
    return lateo.fit("cnv", bins, uncertainty="none", threads=1, **options).tables["calls"]


def normal_samples(count):
    for noise in NOISES:
        found = [
            calls(
                genome(seed, (2200, 11_000)[seed % 2], scale=(0.07, 0.15, 0.3)[seed % 3], noise=noise)[0]
            ).height
            for seed in range(count)
        ]
        verdict = "ok" if np.mean(np.greater(found, 0)) <= 0.01 else "**outside**"
        show(
            f"cnv, normal, {noise} noise",
            "samples with a call",
            f"{np.count_nonzero(found)} of {count}",
            verdict,
        )


def beside_dnacopy(count):
    """The verdict is against DNAcopy's defaults. `smoothed` smooths outliers and undoes weak splits."""
    for noise, spread in ("gaussian", 0.25), ("t4", 0.2), ("spikes", 0.15):
        samples = [
            genome(2000 + seed, 6600, 40, spread, noise, shortest=3, longest=60) for seed in range(count)
        ]
        callers = {
            "lateo": calls,
            "DNAcopy": lambda bins: dnacopy(bins)[1],
            "smoothed": lambda bins: dnacopy(bins, True)[1],
        }
        totals = np.array(
            [
                np.sum([accuracy(call(bins), truth) for bins, truth in samples], axis=0)
                for call in callers.values()
            ]
        )
        for measure, rates in (
            ("precision", totals[:, 0] / totals[:, 1]),
            ("recall", totals[:, 2] / totals[:, 3]),
        ):
            value = ", ".join(f"{name} {rate:.1%}" for name, rate in zip(callers, rates, strict=True))
            show(
                f"cnv, {40 * count} changes, {noise} noise",
                measure,
                value,
                "ok" if rates[0] >= rates[1] else "**outside**",
            )


def fitted(seed, changes, **options):
    return lateo.fit("cnv", genome(seed, 2200, changes, 0.12, shortest=10)[0], threads=1, **options).tables


def intervals(study, count, changes, **options):
    found = [
        fitted(seed, changes, **options)["parameters"].head(3).select("estimate", "se", "ci_low", "ci_high")
        for seed in range(count)
    ]
    coverage(study, [0, 1, 0.12], *np.transpose([each.to_numpy() for each in found], (2, 0, 1)))


def restarts(count):
    def reached(seed, **options):
        return fitted(seed, 8, uncertainty="none", **options)["optima"]["objective"][0]

    missed = [reached(seed) < reached(seed, restarts=16) - 1e-3 for seed in range(0, 7 * count, 7)]
    misses("cnv, against 16 starts", missed)


def main():
    factor = scale(__doc__)
    normal_samples(max(1, int(100 * factor)))
    beside_dnacopy(max(1, round(5 * factor)))
    count = max(1, int(700 * factor))
    intervals("cnv, level, response and noise", count, 8)
    intervals("cnv, level, response and noise, 40 bootstraps", count, 14, bootstraps=40)
    restarts(max(1, int(100 * factor)))


if __name__ == "__main__":
    main()
