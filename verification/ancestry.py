"""Ancestry: the coverage of intervals for admixed people, the choice of K, the checks, and restarts."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import lateo
from tests.kinds.ancestry.cohorts import against_truth, inbred, simulate, with_relatives
from verification import study

# Each makes a cohort from a seed.
COVERED = {
    "600 × 5,000, K = 3": lambda seed: simulate(600, 5000, 3, seed),
    "600 × 5,000, K = 6": lambda seed: simulate(600, 5000, 6, seed, fst=0.1),
    "100 × 10,000, K = 3": lambda seed: simulate(100, 10_000, 3, seed),
    "runs of 10 linked sites": lambda seed: simulate(400, 8000, 3, seed, fst=0.1, linked=10),
    "Fst 0.01": lambda seed: simulate(600, 10_000, 3, seed, fst=0.01),
    "mostly rare alleles": lambda seed: simulate(400, 8000, 3, seed, fst=0.1, rare=True),
    "150 markers of ancestry": lambda seed: simulate(600, 150, 3, seed, fst=0.3),
    "nobody unmixed": lambda seed: simulate(600, 5000, 3, seed, unmixed=0),
    "inbred lines": lambda seed: inbred(simulate(300, 5000, 3, seed), seed),
}
CHOSEN = {
    "one population": lambda seed: simulate(200, 3000, 1, seed),
    "one population, linked sites": lambda seed: simulate(200, 5000, 1, seed, linked=20),
    "K = 2, Fst 0.005": lambda seed: simulate(150, 20_000, 2, seed, fst=0.005, unmixed=1),
    "K = 4, linked sites": lambda seed: simulate(300, 10_000, 4, seed, fst=0.1, linked=10),
    "K = 3, with relatives": lambda seed: with_relatives(simulate(300, 5000, 3, seed), seed),
}
# Four starts are the fewest that any data get by default.
SEARCHED = {
    "K = 3": lambda seed: simulate(128, 1500, 3, seed),
    "K = 6": lambda seed: simulate(192, 1500, 6, seed, fst=0.1),
    "K = 4, linked sites": lambda seed: simulate(128, 2000, 4, seed, fst=0.1, linked=10),
    "K = 4, nobody unmixed": lambda seed: simulate(128, 1500, 4, seed, fst=0.1, unmixed=0),
    "K = 3, Fst 0.02": lambda seed: simulate(128, 3000, 3, seed, fst=0.02),
}


def fit(cohort, samples=None, **options):
    with TemporaryDirectory() as folder:
        files = cohort.as_bed(Path(folder) / "cohort") | ({"samples": samples} if samples else {})
        known = {} if "model_from" in options else {"components": cohort.proportions.shape[1]}
        return lateo.fit("ancestry", files, **{"restarts": 1} | known | options)


def coverage(name, fitted):
    by_cohort = [against_truth(cohort, result) for cohort, result in fitted]
    study.coverage(f"ancestry: {name}", *map(np.concatenate, zip(*by_cohort, strict=True)))


def projected(seed):
    cohort, is_new = simulate(600, 5000, 3, seed), np.arange(600) % 4 > 0
    return cohort.of(is_new), fit(cohort.of(is_new), model_from=fit(cohort.of(~is_new)))


def supervised(seed):
    known = [{"id": f"p{at}", "known": "abc"[at % 3] if at < 60 else None} for at in range(400)]
    return (cohort := simulate(400, 5000, 3, seed)), fit(cohort, known, label_column="known")


def is_missed(cohort):
    usual, wider = (
        fit(cohort, uncertainty="none", **each) for each in ({"restarts": 4}, {"restarts": 20, "seed": 1})
    )
    return usual.fit.log_likelihood < wider.fit.log_likelihood - 0.1


def count(name, measure, outcomes):
    study.show(f"ancestry: {name}", measure, f"{sum(outcomes)} of {len(outcomes)}")


def main():
    seeds = range(100, 100 + max(2, round(20 * study.scale(__doc__))))
    alarms = []
    for name, make in COVERED.items():
        coverage(name, fitted := [(cohort, fit(cohort)) for cohort in map(make, seeds)])
        alarms += [result.fit.model_check == "failed" for _, result in fitted]
    coverage("projected onto 150 people", map(projected, seeds))
    coverage("20 people of each ancestry known", map(supervised, seeds))
    count("all of those with no labels or model", "checks failed wrongly", alarms)

    few = seeds[: len(seeds) // 2]
    for name, make in CHOSEN.items():
        chosen = [(cohort, fit(cohort, components=None)) for cohort in map(make, few)]
        right = [
            result.tables["components"].height == cohort.proportions.shape[1] for cohort, result in chosen
        ]
        count(name, "K chosen rightly", right)
    plain = [simulate(300, 5000, 4, seed) for seed in few]
    count(
        "K = 3 for 4",
        "checks failed",
        [fit(each, components=3).fit.model_check == "failed" for each in plain],
    )
    found = [fit(with_relatives(each, 0)).tables["relatives"].height == 3 for each in plain]
    count("twins and a trio", "exactly those pairs listed", found)
    for name, make in SEARCHED.items():
        count(name, "default starts missed the best of 20 by 0.1", [is_missed(make(seed)) for seed in seeds])


if __name__ == "__main__":
    main()
