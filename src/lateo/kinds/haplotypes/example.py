"""A small simulated study: two blocks of linked SNPs, with a few calls missing."""

import random

_POOL = {"ACGTAG": 30, "ACGCGA": 14, "GTATAG": 8, "GTACGA": 24, "GCACGG": 12, "ATGTAG": 7, "GTGTAA": 5}


def _simulate(samples: int) -> list[dict[str, str]]:
    rng = random.Random(1)
    records = []
    for number in range(1, samples + 1):
        pair = rng.choices(list(_POOL), list(_POOL.values()), k=2)
        calls = ("" if rng.random() < 0.02 else "/".join(sorted(both)) for both in zip(*pair, strict=True))
        records.append({"id": f"s{number}"} | {f"snp{locus}": call for locus, call in enumerate(calls, 1)})
    return records


EXAMPLE = {"input": {"genotypes": _simulate(150)}, "label": "Six simulated SNPs"}
