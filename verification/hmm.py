"""Hidden Markov models: the coverage of their intervals, and how often restarts miss the best optimum."""

import json
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from multiprocessing import get_context

import numpy as np

import lateo
from tests.kinds.hmm import twin
from tests.notices import codes
from tests.reference import REFERENCE
from verification.study import coverage, misses, scale, show

DOUBTS = {"small_state", "overlapping_states", "not_identified", "saddle", "max_iterations", "degenerate"}


@dataclass
class Study:
    """Two states, in `count` simulated data sets."""

    name: str
    emission: str
    lengths: list
    count: int
    missing: float = 0.02
    own: dict | None = None
    options: dict = field(default_factory=dict)

    def fit(self, seed):
        table = twin.simulate(self.emission, self.lengths, seed, self.missing, self.own)[0]
        options = {"emission": self.emission, "states": 2, "restarts": 2, "seed": seed} | self.options
        result = lateo.fit("hmm", table, threads=1, **options)
        numbers = result.tables["parameters"].select("estimate", "se", "ci_low", "ci_high").to_numpy()
        return numbers, bool(codes(result) & DOUBTS), result.fit.model_check == "failed"

    def run(self, pool, factor):
        """Two probabilities that sum to 1 are scored once, and `initial` only if many sequences show it."""
        own = self.own or twin.TRUTHS[self.emission]
        truth = np.r_[*own.values(), twin.TRANSITION.ravel(), 0.5, 0.5]
        scored = np.delete(np.arange(len(truth)), [-6, -3, -1] + [-2] * (len(self.lengths) < 30))
        found, flagged, failed = zip(
            *pool.map(self.fit, range(max(2, int(factor * self.count))), chunksize=5), strict=True
        )
        columns, flagged = np.transpose(found, (2, 0, 1)), np.array(flagged)[:, None]
        name = f"hmm, {self.name}"
        show(name, "right fits that fail a check", f"{np.mean(failed):.1%}")
        if self.emission == "student_t":
            # Their estimate is skewed and its error is large, so it would swamp the others' bias.
            scored, freedom = np.delete(scored, [4, 5]), [4, 5]
            coverage(f"{name}, degrees of freedom", truth[freedom], *columns[:, :, freedom], flagged, False)
        coverage(name, truth[scored], *columns[:, :, scored], flagged)
        if flagged.mean() > 0.2:
            coverage(f"{name}, flagged or not", truth[scored], *columns[:, :, scored], None, False)


def apart(distance):
    return {"mean": [0, distance], "covariance": [1, 0.5]}


STUDIES = [
    Study("gaussian, 300 rows", "gaussian", [150] * 2, 350),
    Study("poisson, 300 rows", "poisson", [150] * 2, 510),
    Study("negative_binomial, 300 rows", "negative_binomial", [150] * 2, 350),
    Study("student_t, 1,000 rows", "student_t", [500] * 2, 340, options={"restarts": 1}),
    Study("categorical, 1,500 rows", "categorical", [750] * 2, 260),
    Study("100 rows", "gaussian", [100], 560),
    Study("100 sequences of 4 rows", "gaussian", [4] * 100, 300),
    Study("40% of 400 rows missing", "gaussian", [400], 350, missing=0.4),
    Study("means 1.5 SD apart, 500 rows", "gaussian", [500], 560, own=apart(1.5)),
    Study("means 1 SD apart, 500 rows", "gaussian", [500], 340, own=apart(1)),
    Study("means 1 SD apart, 2,500 rows", "gaussian", [2500], 350, own=apart(1)),
    Study("gaussian, vb", "gaussian", [150] * 2, 350, options={"method": "vb"}),
    Study("categorical, vb", "categorical", [500] * 2, 260, options={"method": "vb"}),
    Study(
        "gaussian, 300 rows, 80 bootstraps",
        "gaussian",
        [300],
        340,
        options={"bootstraps": 80, "tolerance": 1e-3},
    ),
]


def missed(folder, case, seed):
    options = {"columns": [case["column"]], "emission": case["emission"], "states": case["states"]}
    fit = lateo.fit(
        "hmm", folder / case["file"], seed=100 + seed, uncertainty="none", threads=1, **options
    ).fit
    return fit.log_likelihood < case["loglik"] - 1e-3


def restarts(pool, folder, seeds):
    tries = [
        pool.submit(missed, folder, case, seed)
        for case in json.loads((folder / "expected.json").read_text())["cases"]
        for seed in range(seeds if case["sequence_lengths"][0] < 1000 else max(1, seeds // 4))
    ]
    misses("hmm, reference series", [each.result() for each in tries])


def main():
    factor = scale(__doc__)
    folder = REFERENCE / "hmm"
    # Small fits hold the GIL, so only processes share them out.
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        for study in STUDIES:
            study.run(pool, factor)
        if folder.is_dir():
            restarts(pool, folder, max(1, int(factor * 30)))
        else:
            show("hmm, reference series", "best optimum missed", "set LATEO_REFERENCE_DIR")


if __name__ == "__main__":
    main()
