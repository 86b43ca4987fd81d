"""A small simulated study, in which each copy of GTAC doubles the odds of being a case."""

import math
import random

_POOL = {"ACGT": 38, "GTAC": 22, "ACGC": 16, "GTGT": 13, "ATGT": 10, "GCAC": 0.6, "ACAT": 0.4}


def _simulate(samples: int) -> list[dict[str, str | int]]:
    rng = random.Random(1)
    records: list[dict[str, str | int]] = []
    for number in range(1, samples + 1):
        pair, age = rng.choices(list(_POOL), list(_POOL.values()), k=2), rng.randint(30, 75)
        odds = 2 ** pair.count("GTAC") * math.exp(0.03 * (age - 62))
        status = "case" if rng.random() < odds / (1 + odds) else "control"
        calls = ("" if rng.random() < 0.02 else "/".join(sorted(both)) for both in zip(*pair, strict=True))
        snps = {f"snp{locus}": call for locus, call in enumerate(calls, 1)}
        records.append({"id": f"s{number}", "status": status, "age": age, **snps})
    return records


EXAMPLE = {
    "input": {"genotypes": _simulate(400)},
    "options": {"covariates": ["age"]},
    "label": "Four SNPs in 400 simulated cases and controls",
}
