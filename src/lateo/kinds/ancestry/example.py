"""A small simulated panel of markers that differ widely between two populations."""

import random


def _simulate(people: int, sites: int) -> list[dict[str, str | int]]:
    rng = random.Random(1)
    frequencies = [rng.sample([rng.uniform(0.05, 0.3), rng.uniform(0.7, 0.95)], 2) for _ in range(sites)]
    records: list[dict[str, str | int]] = []
    for number in range(people):
        group, share = [("east", 1.0), ("west", 0.0), ("mixed", rng.random())][number % 3]
        chances = (share * one + (1 - share) * other for one, other in frequencies)
        copies = (sum(rng.random() < chance for _ in range(2)) for chance in chances)
        calls = {f"rs{site}": count for site, count in enumerate(copies, 101)}
        records.append({"id": f"s{number + 1}", "population": group, **calls})
    return records


EXAMPLE = {
    "input": {"genotypes": _simulate(24, 40)},
    "options": {"components": 2},
    "label": "Forty simulated markers of ancestry",
}
