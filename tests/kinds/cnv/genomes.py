"""Simulated genomes with known changes, and how calls are scored against them."""

import numpy as np
import polars as pl

WIDTH = 1000
NOISES = {
    "gaussian": lambda rng, size: rng.standard_normal(size),
    "t4": lambda rng, size: rng.standard_t(4, size),
    "t3": lambda rng, size: rng.standard_t(3, size),
    "t2": lambda rng, size: rng.standard_t(2, size),
    "spikes": lambda rng, size: rng.standard_normal(size) * np.where(rng.random(size) < 0.02, 8, 1),
}


def track(chromosome, *stretches, noise=0.1, seed=0):
    """Bins from (log2, count) stretches."""
    levels = np.repeat(*zip(*stretches, strict=True))
    start = np.arange(len(levels)) * WIDTH
    log2 = levels + noise * np.random.default_rng(seed).standard_normal(len(levels))
    return pl.DataFrame({"chromosome": chromosome, "start": start, "end": start + WIDTH, "log2": log2})


def genome(seed, bins, events=0, scale=0.2, noise="t4", purity=1.0, shortest=5, longest=200, chromosomes=22):
    """Bins and the true changes. Lengths are uniform on a log scale, and no two changes touch."""
    rng = np.random.default_rng(seed)
    each = bins // chromosomes
    copies = np.full((chromosomes, each), 2)
    slots = -(-events // chromosomes)
    truth = []
    for slot in rng.permutation(slots * chromosomes)[:events]:
        chromosome, room = slot // slots, each // slots
        length = min(int(shortest * (longest / shortest) ** rng.random()), room // 2)
        first = slot % slots * room + rng.integers(room // 8, room - room // 8 - length)
        copies[chromosome, first : first + length] = count = rng.choice([0, 1, 3, 4], p=[0.1, 0.4, 0.4, 0.1])
        kind = "gain" if count > 2 else "loss"
        truth.append((f"chr{chromosome + 1}", first * WIDTH, (first + length) * WIDTH, kind, count))
    ratios = np.maximum((purity * copies.ravel() + (1 - purity) * 2) / 2, 1 / 16)
    start = np.tile(np.arange(each) * WIDTH, chromosomes)
    names = pl.Series([f"chr{number + 1}" for number in range(chromosomes)])
    table = {
        "chromosome": names.gather(np.repeat(np.arange(chromosomes), each)),
        "start": start,
        "end": start + WIDTH,
        "log2": (np.log2(ratios) + (scale * NOISES[noise](rng, len(ratios))).clip(-20, 20)).round(4),
    }
    columns = ["chromosome", "start", "end", "type", "copy_number"]
    return pl.DataFrame(table), pl.DataFrame(truth, columns, orient="row")


def accuracy(calls, truth):
    """Right calls, all calls, changes found, and all changes.

    A call is right if half of it lies in changes of its type, and a change is found if such calls cover
    half of it.
    """

    def half_covered(these, those):
        others = those.select("chromosome", "type", "start", "end").rows()
        return sum(
            2 * sum(max(0, min(end, b) - max(start, a)) for *key, a, b in others if key == own) >= end - start
            for *own, start, end in these.select("chromosome", "type", "start", "end").rows()
        )

    return half_covered(calls, truth), calls.height, half_covered(truth, calls), truth.height
