"""Copy number: false calls in normal samples, accuracy beside DNAcopy and ASCAT, and interval coverage."""

import numpy as np

import lateo
from benchmarks.cnv import ascat, dnacopy
from tests.kinds.cnv.genomes import NOISES, accuracy, genome
from tests.kinds.cnv.tumours import MOSTLY_ONE_ALLELE, PLACES, estimate, right, tumour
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

        show(
            f"cnv, normal, {noise} noise",
            "samples with a call",
            f"{np.count_nonzero(found)} of {count}",
            verdict(np.mean(np.greater(found, 0)) <= 0.01),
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
                verdict(rates[0] >= rates[1]),
            )


RATIOS, ALLELES, DEPTHS = ["log2"], ["log2", "baf"], ["depth", "gc"]
NORMALS = {
    "allele fractions": (ALLELES, {}),
    "depths with a GC wave": (DEPTHS, {}),
    "the same without GC content": (["depth"], {}),
    "waves of SD 0.12 over 5 Mb": (RATIOS, {"waves": 0.12}),
    "waves of SD 0.06 over 20 Mb, t3 noise": (RATIOS, {"waves": 0.06, "wave_bins": 161, "noise": "t3"}),
}
# The columns, the range of purities, the share that are doubled, and what the simulation adds.
TUMOURS = {
    "ratios and alleles": (ALLELES, (0.2, 0.9), 0.5, {}),
    "ratios": (RATIOS, (0.15, 0.9), 0, {}),
    "ratios at purity 0.15": (RATIOS, (0.15, 0.15), 0, {}),
    "ratios, doubled": (RATIOS, (0.2, 0.9), 1, {}),
    "depths with a GC wave": (DEPTHS, (0.15, 0.9), 0, {}),
    "ratios with waves of SD 0.05": (RATIOS, (0.2, 0.9), 0, {"waves": 0.05}),
    "ratios with t3 noise": (RATIOS, (0.2, 0.9), 0, {"noise": "t3", "scale": 0.1}),
    "ratios with a subclone": (RATIOS, (0.3, 0.9), 0, {"subclonal": 0.25, "cell_fraction": 0.4}),
    "ratios with waves, at low purity": (RATIOS, (0.1, 0.35), 0, {"waves": 0.05}),
    "ratios with waves over 20 Mb": (RATIOS, (0.15, 0.6), 0, {"waves": 0.05, "wave_bins": 161}),
    "an array's ratios in windows": (RATIOS, (0.3, 0.9), 0, {"response": 0.55}),
    "alleles, mostly one": (ALLELES, (0.3, 0.9), 0, {"altered": 0.45, "karyotype": MOSTLY_ONE_ALLELE}),
    "alleles with waves, t3 noise, a subclone and response 0.55": (
        ALLELES,
        (0.3, 0.9),
        0.5,
        {
            "waves": 0.03,
            "noise": "t3",
            "scale": 0.1,
            "subclonal": 0.2,
            "cell_fraction": 0.4,
            "response": 0.55,
        },
    ),
}
TUMOUR_COUNTS = 150, 300, 400, 100, 100, 300, 100, 100, 150, 150, 100, 60, 150


def normal_genomes(name, count):
    columns, extras = NORMALS[name]
    bins = (tumour(5000 + seed, 1, altered=0, **extras).select(*PLACES, *columns) for seed in range(count))
    called = sum(not calls(each).is_empty() for each in bins)
    show(
        f"cnv, normal, {name}", "samples with a call", f"{called} of {count}", verdict(called <= 0.01 * count)
    )


def simulated(name, count):
    """Each tumour's purity, its truth, and the fit."""
    columns, purities, doubled, extras = TUMOURS[name]
    for seed in range(count):
        purity = np.random.default_rng([1, seed]).uniform(*purities)
        truth = tumour(1000 + seed, purity, seed % 2 < 2 * doubled, **extras)
        yield purity, truth, lateo.fit("cnv", truth.select(*PLACES, *columns), threads=1)


def tumours(name, count):
    rows = []
    for purity, truth, result in simulated(name, count):
        found, states = estimate(result, "purity"), result.tables["states"]
        limits = [found[each] for each in ("estimate", "se", "ci_low", "ci_high")]
        rows.append([purity, *limits, right(states, truth), states["probability"].mean()])
    purity, found, se, low, high, share, probability = np.array(rows, float).T
    value = (
        f"purity within 0.02 in {np.mean(np.abs(found - purity) <= 0.02):.1%} of {count}; {share.mean():.2%} "
        f"of bins right (mean probability {probability.mean():.2%}); "
        f"{np.count_nonzero(share < 0.97)} samples under 97%; {np.isnan(low).sum()} without a call, and "
        f"{np.sum(np.isnan(found) & ~np.isnan(low))} with only a range"
    )
    show(f"cnv, tumours, {name}", "accuracy", value)
    # A sample without a call has no purity, and says which it could have missed.
    coverage(f"cnv, purity, {name}", purity, found, se, low, high)


def beside_ascat(count):
    rows = []
    for purity, truth, result in simulated("ratios and alleles", count):
        ours = estimate(result, "purity")["estimate"], right(result.tables["states"], truth)
        rows.append(np.subtract([ours, ascat(truth)[1:]], [purity, 1]))
    errors, wrong = np.abs(np.array(rows)).T
    for name, own_errors, own_wrong in zip(("lateo", "ASCAT"), errors, wrong, strict=True):
        value = (
            f"purity within 0.02 in {np.count_nonzero(own_errors <= 0.02)} of {count}; wrong bins: mean "
            f"{own_wrong.mean():.2%}, median {np.median(own_wrong):.2%}, most {own_wrong.max():.2%}"
        )
        show(f"cnv, the same tumours, {name}", "accuracy", value)


def verdict(passed):
    return "ok" if passed else "**outside**"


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
    for name in NORMALS:
        normal_genomes(name, max(1, int(200 * factor)))
    for name, count in zip(TUMOURS, TUMOUR_COUNTS, strict=True):
        tumours(name, max(1, int(count * factor)))
    beside_ascat(max(1, int(30 * factor)))
    count = max(1, int(700 * factor))
    intervals("cnv, level, response and noise", count, 8)
    intervals("cnv, level, response and noise, 40 bootstraps", count, 14, bootstraps=40)
    restarts(max(1, int(100 * factor)))


if __name__ == "__main__":
    main()
