"""Simulated tumours with known purity and allele-specific copy number, and how fits are scored."""

import numpy as np
import polars as pl

from tests.kinds.cnv.genomes import NOISES

MEGABASES = [248, 242, 198, 190, 181, 171, 159, 145, 138, 134, 135]
MEGABASES += [133, 114, 107, 102, 90, 83, 80, 59, 64, 47, 51]
# The (major, minor) copies of a change, and its chance.
DIPLOID = {(1, 0): 0.42, (2, 1): 0.33, (2, 0): 0.12, (3, 1): 0.08, (2, 2): 0.05}
DOUBLED = {(2, 1): 0.40, (2, 0): 0.22, (3, 2): 0.20, (1, 1): 0.08, (4, 2): 0.10}
# Genomes whose commonest copies are neither those: the copies, and the changes from them.
TRIPLOID = (2, 1), {(1, 1): 0.3, (2, 0): 0.25, (2, 2): 0.25, (3, 1): 0.1, (3, 2): 0.1}
HYPODIPLOID = (1, 0), {(1, 1): 0.85, (2, 1): 0.15}
MOSTLY_ONE_ALLELE = (2, 0), {(1, 0): 0.5, (1, 1): 0.3, (2, 2): 0.2}
SKEWED_TETRAPLOID = (3, 1), {(2, 0): 0.3, (2, 1): 0.4, (2, 2): 0.3}
PLACES = "chromosome", "start", "end"


def tumour(
    seed,
    purity,
    doubled=False,
    altered=0.3,
    width=250_000,
    scale=0.12,
    noise="gaussian",
    waves=0.0,
    wave_bins=41,
    subclonal=0.0,
    cell_fraction=0.5,
    response=1.0,
    karyotype=None,
):
    """One row a bin, with the truth in `copy_number`, `minor_copy_number` and `cell_fraction`.

    `log2` has `waves` of that SD, `baf` is null at homozygous sites, and `gc` explains the wave in `depth`.
    `subclonal` is the share of single-copy changes that only `cell_fraction` of the tumour cells carry.
    """
    rng, extras = np.random.RandomState(seed), np.random.default_rng(seed)
    sizes = [each * 1_000_000 // width for each in MEGABASES]
    chromosome = np.repeat(np.arange(1, 23), sizes)
    start, count = np.concatenate([np.arange(size) * width for size in sizes]), sum(sizes)
    base, changes = karyotype or (((2, 2), DOUBLED) if doubled else ((1, 1), DIPLOID))
    copies, changed, fraction = np.tile(base, (count, 1)), np.zeros(count, bool), np.ones(count)
    while changed.mean() < altered:
        rows = np.flatnonzero(chromosome == rng.randint(1, 23))
        length = min(len(rows), int(rng.choice([10e6, 30e6, 80e6])) // width)
        rows = rows[(first := rng.randint(len(rows) - length + 1)) : first + length]
        if not changed[rows].any():
            change = list(changes)[rng.choice(len(changes), p=list(changes.values()))]
            copies[rows], changed[rows] = change, True
            if abs(sum(change) - sum(base)) == 1 and extras.random() < subclonal:
                fraction[rows] = cell_fraction
    mean = base + fraction[:, None] * (copies - base)
    signal = purity * mean.sum(axis=1) + 2 * (1 - purity)

    def wave(generator, bins):
        smooth = np.convolve(generator.normal(size=count), np.hanning(bins), "same")
        return smooth / smooth.std()

    log2 = response * np.log2(signal) + scale * NOISES[noise](rng, count) + waves * wave(extras, wave_bins)
    share = (purity * mean[:, 1] + 1 - purity) / signal
    baf = np.clip(np.where(rng.rand(count) < 0.5, share, 1 - share) + rng.normal(0, 0.04, count), 0, 1)
    gc = 0.41 + 0.04 * (0.9 * wave(rng, 41) + 0.44 * rng.normal(size=count))
    depth = 400 * signal / np.median(signal) * 2 ** (3.5 * (gc - 0.41) - 25 * (gc - 0.41) ** 2)
    table = {
        "chromosome": chromosome,
        "start": start,
        "end": start + width,
        "log2": (log2 - np.median(log2)).round(4),
        "baf": pl.Series(np.where(rng.rand(count) < 0.35, baf.round(4), np.nan), nan_to_null=True),
        "depth": rng.negative_binomial(300, 300 / (300 + depth)),
        "gc": gc.round(4),
        "share": share,
        "copy_number": copies.sum(axis=1),
        "minor_copy_number": copies[:, 1],
        "cell_fraction": fraction,
    }
    return pl.DataFrame(table)


def right(states, truth):
    """The share of bins with the true copy number, and the true minor one if that was estimated."""
    is_right = states["copy_number"].eq_missing(truth["copy_number"])
    if states["minor_copy_number"].count():
        is_right &= states["minor_copy_number"].eq_missing(truth["minor_copy_number"])
    return is_right.mean()


def estimate(result, name):
    return result.tables["parameters"].filter(parameter=name).row(0, named=True)
