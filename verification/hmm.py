"""Hidden Markov models: the coverage of their intervals, and how often restarts miss the best optimum."""

import json
import os
from pathlib import Path

import numpy as np

import lateo
from tests.kinds.hmm import twin
from verification.study import coverage, misses, scale, show

DOUBTS = {"small_state", "overlapping_states", "not_identified", "saddle", "max_iterations", "degenerate"}


def intervals(study, emission, rows, count, held=True, **options):
    """Each two-state row of transitions has one free entry, so only the chances of leaving are scored."""
    truths = twin.TRUTHS[emission] | {"transition": twin.TRANSITION.ravel()}
    truth = np.concatenate(list(truths.values()))
    scored = np.delete(np.arange(len(truth)), [-4, -1])
    found, flagged = [], []
    for seed in range(count):
        table = twin.simulate(emission, [rows // 2] * 2, seed, missing=0.02)[0].select("sequence", "x")
        result = lateo.fit(
            "hmm", table, emission=emission, states=2, restarts=3, seed=seed, threads=1, **options
        )
        found.append(
            result.tables["parameters"].select("estimate", "se", "ci_low", "ci_high").to_numpy()[scored]
        )
        flagged.append(bool(twin.codes(result) & DOUBTS))
    coverage(study, truth[scored], *np.transpose(found, (2, 0, 1)), np.array(flagged)[:, None], held)


def restarts(folder, seeds):
    missed = []
    for case in json.loads((folder / "expected.json").read_text())["cases"]:
        options = {"columns": [case["column"]], "emission": case["emission"], "states": case["states"]}
        for seed in range(seeds if case["sequence_lengths"][0] < 1000 else max(1, seeds // 4)):
            fit = lateo.fit("hmm", folder / case["file"], seed=100 + seed, uncertainty="none", **options).fit
            missed.append(fit.log_likelihood < case["loglik"] - 1e-3)
    misses("hmm, reference series", missed)


def main():
    factor = scale(__doc__)
    for emission in twin.TRUTHS:
        count = int(factor * {"poisson": 560, "student_t": 300, "categorical": 280}.get(emission, 380))
        rows = 1000 if emission in ("student_t", "categorical") else 300
        intervals(f"hmm, {emission}, {rows} rows", emission, rows, count)
    for emission, rows in ("gaussian", 300), ("categorical", 1000):
        intervals(f"hmm, {emission}, vb", emission, rows, int(factor * 100), held=False, method="vb")
    count = int(factor * 30)
    intervals("hmm, poisson, 100 bootstraps", "poisson", 300, count, held=count >= 500, bootstraps=100)
    folder = Path(os.environ.get("LATEO_REFERENCE_DIR", "../shared/reference")) / "hmm"
    if folder.is_dir():
        restarts(folder, max(1, int(factor * 40)))
    else:
        show("hmm, reference series", "best optimum missed", "set LATEO_REFERENCE_DIR")


if __name__ == "__main__":
    main()
