"""Hidden Markov models with covariates, uneven times and regressions; forecasts; and the default choice."""

from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from multiprocessing import get_context

import numpy as np
import polars as pl
from scipy import signal

import lateo
from tests.kinds.hmm import twin
from tests.notices import codes
from verification.hmm import DOUBTS, apart
from verification.study import coverage, scale, show

AHEAD = 5
ODDS = np.log([0.1 / 0.9, 0.2 / 0.8])


@dataclass
class Study:
    """Two states. `truths` are by parameter."""

    name: str
    simulate: Callable
    truths: dict
    count: int
    options: dict = field(default_factory=dict)

    def fit(self, seed):
        options = {"emission": "gaussian", "states": 2, "restarts": 2, "seed": seed} | self.options
        result = lateo.fit("hmm", self.simulate(seed=seed), threads=1, **options)
        columns = "estimate", "se", "ci_low", "ci_high"
        numbers = [
            np.concatenate([twin.estimates(result, name, each) for name in self.truths]) for each in columns
        ]
        return numbers, bool(codes(result) & DOUBTS), result.fit.model_check == "failed"

    def run(self, pool, factor):
        seeds, name = range(max(2, int(factor * self.count))), f"hmm, {self.name}"
        found, flagged, failed = zip(*pool.map(self.fit, seeds, chunksize=5), strict=True)
        truth = np.concatenate([*self.truths.values()])
        coverage(name, truth, *np.transpose(found, (1, 0, 2)), np.array(flagged)[:, None])
        show(name, "right fits that fail a check", f"{np.mean(failed):.1%}")


def plain(seed, rows=600, emission="gaussian", own=None):
    return twin.simulate(emission, [rows], seed, own=own)[0]


def drawn(method, first, second, seed):
    rng = np.random.default_rng(seed)
    path = twin.walk(rng, [400])
    return pl.DataFrame({"x": getattr(rng, method)(np.array(first)[path], np.array(second)[path])})


def steady(seed):
    return twin.driven(1000, seed, 10, "uneven", 0 * twin.SLOPES).drop("dose")


def autoregressive(seed, rows=500):
    return twin.regressed(rows, seed, lag=(0.5, 0.2)).drop("heat")


def drift(slope, seed):
    return pl.DataFrame({"x": signal.lfilter([1], [1, -slope], np.random.default_rng(seed).normal(size=500))})


def overdispersed(seed):
    return pl.DataFrame({"x": np.random.default_rng(seed).negative_binomial(2, 0.2, 500)})


DOSE = {"covariates": ["dose"]}
BY_ODDS = {"coefficient": [ODDS[0], 0.8, ODDS[1], -0.5]}
STUDIES = [
    Study("stays and stationary shares", plain, {"mean_stay": [10, 5], "stationary": [2 / 3, 1 / 3]}, 600),
    Study("a covariate, 1,000 rows", partial(twin.driven, 1000), BY_ODDS, 500, DOSE),
    Study("a covariate and gaps", partial(twin.driven, 1000, spacing="gaps"), BY_ODDS, 500, DOSE),
    Study(
        "uneven times, 100 sequences of 10",
        steady,
        {"transition_rate": [0.15, 0.25], "mean_stay": [1 / 0.15, 4], "stationary": [0.625, 0.375]},
        400,
    ),
    Study(
        "uneven times and a covariate",
        partial(twin.driven, 1000, length=10, spacing="uneven"),
        {"coefficient": [np.log(0.15), 0.8, np.log(0.25), -0.5]},
        500,
        DOSE,
    ),
    Study(
        "a predictor, 500 rows",
        partial(twin.regressed, 500, slope=(0.3, 0.2)),
        {"intercept": [-6, -1], "slope": [0.3, 0.2]},
        500,
        {"predictors": ["heat"]},
    ),
    Study(
        "autoregressive, 500 rows",
        autoregressive,
        {"intercept": [0, 3], "slope": [0.5, 0.2], "mean": [0, 3.75]},
        400,
        {"autoregressive": 1},
    ),
    Study(
        "gamma",
        partial(drawn, "gamma", [2, 6], [0.5, 1]),
        {"mean": [1, 6], "shape": [2, 6]},
        500,
        {"emission": "gamma"},
    ),
    Study(
        "lognormal",
        partial(drawn, "lognormal", [0, 2], [0.7, 0.5]),
        {"mean": [0, 2], "covariance": [0.49, 0.25]},
        500,
        {"emission": "lognormal"},
    ),
    Study(
        "von_mises",
        partial(drawn, "vonmises", [-1, 1], [2, 6]),
        {"mean": [-1, 1], "concentration": [2, 6]},
        500,
        {"emission": "von_mises"},
    ),
]
FORECASTS = {
    "gaussian": (partial(plain, rows=300 + AHEAD), {"emission": "gaussian"}),
    "autoregressive": (
        partial(autoregressive, rows=300 + AHEAD),
        {"emission": "gaussian", "autoregressive": 1},
    ),
}
# With the true number of states.
DEFAULTS = {
    "means 3 SD apart": (partial(plain, rows=500), 2),
    "means 1.5 SD apart": (partial(plain, rows=500, own=apart(1.5)), 2),
    "AR(1) of 0.7": (partial(drift, 0.7), 1),
    "AR(1) of 0.3": (partial(drift, 0.3), 1),
    "overdispersed counts": (overdispersed, 1),
}


def foretold(name, seed):
    simulate, options = FORECASTS[name]
    table, quick = simulate(seed=seed), {"states": 2, "restarts": 2, "uncertainty": "none"}
    rows = lateo.fit("hmm", table[:-AHEAD], forecast=AHEAD, threads=1, **quick, **options).tables["forecast"]
    return ((rows["low"] <= table["x"][-AHEAD:]) & (table["x"][-AHEAD:] <= rows["high"])).to_list()


def chosen(name, seed):
    simulate, states = DEFAULTS[name]
    result = lateo.fit("hmm", simulate(seed=seed), threads=1)
    return result.tables["models"].filter("chosen")["states"][0] == states, result.fit.model_check == "failed"


def main():
    factor = scale(__doc__)
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        for study in STUDIES:
            study.run(pool, factor)
        for name in FORECASTS:
            inside = list(pool.map(partial(foretold, name), range(max(2, int(factor * 500))), chunksize=5))
            show(
                f"hmm, forecasts of 1 to {AHEAD} steps, {name}",
                "coverage",
                f"{np.mean(inside):.1%} of {np.size(inside):,}",
            )
        for name in DEFAULTS:
            right, failed = np.transpose(
                list(pool.map(partial(chosen, name), range(max(2, int(factor * 40)))))
            )
            counts = f"{right.sum()} right ({(right & failed).sum()} fail a check), "
            counts += f"{(~right & ~failed).sum()} wrong and pass"
            show(f"hmm, no options, {name}", f"states, of {len(right)}", counts)


if __name__ == "__main__":
    main()
