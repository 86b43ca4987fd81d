"""Hidden Markov models beside hmmlearn and depmixS4, from one start to the same log-likelihood.

depmixS4 is run by the Rscript that LATEO_HMM_RSCRIPT names.
"""

import json
import subprocess
from pathlib import Path

import numpy as np
import polars as pl
from hmmlearn.hmm import CategoricalHMM, GaussianHMM

import lateo
from benchmarks.harness import arguments, end_to_end, measure, report, scratch, warm_service
from tests.kinds.hmm import twin
from tests.kinds.hmm.test_peers import RSCRIPT

ROWS, SYMBOLS = 1_000_000, 16
CASES = {
    "gauss_k3": ("gaussian", 3, 200),
    "gauss_k5": ("gaussian", 5, 201),
    "cat_k8": ("categorical", 8, 202),
}
ONE_START = {"restarts": 1, "uncertainty": "none", "tolerance": 0.5}


def sticky(states, stay):
    return np.where(np.eye(states), stay, (1 - stay) / (states - 1))


def generate(emission, states, rows, seed):
    """A chain that stays put with probability 0.98, and a rough start."""
    rng = np.random.default_rng(seed)
    runs = rng.geometric(0.02, rows // 10 + 100)
    path = np.repeat(np.cumsum(rng.integers(1, states, runs.size)) % states, runs)[:rows]
    start = {"initial": np.full(states, 1 / states), "transition": sticky(states, 0.8)}
    if emission == "gaussian":
        means = 0.4 * (np.arange(states) - states // 2)
        values = means[path] + rng.uniform(0.25, 0.35, states)[path] * rng.standard_normal(rows)
        start["means"] = np.quantile(values, (np.arange(states) + 0.5) / states)[:, None]
        start["covariances"] = np.full((states, 1, 1), values.var())
        return values, start
    probabilities = rng.dirichlet(np.ones(SYMBOLS), states)
    start["probabilities"] = (probabilities + rng.dirichlet(np.ones(SYMBOLS), states)) / 2
    values = np.empty(rows, np.int64)
    for state, own in enumerate(probabilities):
        values[path == state] = rng.choice(SYMBOLS, (path == state).sum(), p=own)
    return values, start


def hmmlearn(values, start):
    """Fit in its quicker mode, and decode as lateo does: the Viterbi path and the posteriors."""
    settings = {"tol": 1, "n_iter": 1000, "implementation": "scaling", "init_params": ""}
    if "means" in start:
        model = GaussianHMM(len(start["initial"]), "diag", covars_prior=0, **settings)
        model.means_, model.covars_ = start["means"], start["covariances"][:, 0]
    else:
        model = CategoricalHMM(len(start["initial"]), n_features=SYMBOLS, **settings)
        model.emissionprob_ = start["probabilities"]
    model.startprob_, model.transmat_ = start["initial"], start["transition"]
    column = values[:, None]
    fitting = measure(lambda: model.fit(column))
    decoding = measure(lambda: (model.decode(column), model.score_samples(column)))
    return fitting.seconds, decoding.seconds, decoding.value[1][0]


def run(name, rows, seed, service, defaults):
    emission, states, offset = CASES[name]
    values, start = generate(emission, states, rows, seed + offset)
    frame = pl.DataFrame({"value": values})
    options = {
        "emission": emission,
        "start": {key: each.tolist() for key, each in start.items()},
        **ONE_START,
    }
    lateo.fit("hmm", frame.head(2000), **options)

    fitting, decoding, peer = hmmlearn(values, start)
    report(f"{name} hmmlearn", fit=fitting, decode=decoding, log_likelihood=peer)
    ours = measure(lambda: lateo.fit("hmm", frame, **options), repeats=3)
    gain = ours.value.fit.log_likelihood - peer
    ratios = {"ratio": (fitting + decoding) / ours.seconds, "ratio_to_fit_alone": fitting / ours.seconds}
    report(f"{name} lateo.fit", ours, **ratios, gain=gain)
    if defaults:
        ours = measure(lambda: lateo.fit("hmm", frame, emission=emission, states=states))
        report(f"{name} lateo.fit, restarts and errors", ours, gain=ours.value.fit.log_likelihood - peer)
    if service:
        with scratch() as folder:
            frame.write_csv(path := folder / "series.csv")
            peer_seconds = measure(lambda: pl.read_csv(path)).seconds + fitting + decoding
            service.run("hmm", {"data": frame.head(2000).to_dicts()}, **options)
            # `states` has every row's posteriors, as hmmlearn's decoding does, and `runs` only the path.
            for table in "states", "runs":
                ours = end_to_end(service, "hmm", {"data": path}, ["parameters", table], repeats=3, **options)
                report(f"{name} upload to `{table}` as CSV", ours, ratio=peer_seconds / ours.seconds)


def covariate(scale, seed, service):
    """With errors, which depmixS4 leaves out. It does not decode either."""
    table = twin.driven(int(50_000 * scale), seed).drop("time")
    start = {"initial": [0.5, 0.5], "transition": [[0.8, 0.2], [0.2, 0.8]]}
    start |= {"means": [-0.5, 2], "covariances": [2.25, 2.25]}
    options = {"covariates": ["dose"], "start": start, "restarts": 1, "tolerance": 1e-3}
    lateo.fit("hmm", table.head(2000), **options)
    with scratch() as folder:
        table.write_csv(path := folder / "series.csv")
        command = [RSCRIPT, Path(__file__).with_name("depmix.R"), path, "1e-3"]
        peer = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
        report("covariate depmixS4", fit=peer["seconds"], log_likelihood=peer["log_likelihood"])
        ours = measure(lambda: lateo.fit("hmm", path, **options), repeats=3)
        gain = ours.value.fit.log_likelihood - peer["log_likelihood"]
        report("covariate lateo.fit", ours, ratio=peer["seconds"] / ours.seconds, gain=gain)
        ours = measure(lambda: lateo.fit("hmm", path, uncertainty="none", **options), repeats=3)
        report("covariate lateo.fit, no errors", ours, ratio=peer["seconds"] / ours.seconds)
        if service:
            service.run("hmm", {"data": table.head(2000).to_dicts()}, **options)
            ours = end_to_end(service, "hmm", {"data": path}, ["parameters"], repeats=3, **options)
            report("covariate upload to `parameters`", ours, ratio=peer["seconds"] / ours.seconds)


def layouts(scale, seed, service):
    """The same values as one series, as short sequences, with timestamps, and at uneven times."""
    values, start = generate("gaussian", 3, int(ROWS * scale), seed)
    rows, options = (
        np.arange(len(values)),
        {"start": {key: each.tolist() for key, each in start.items()}, **ONE_START},
    )
    stamps = pl.Series(np.datetime64("2020-01-01T00:00:00.000") + 60_000 * rows).dt.to_string("%F %T")
    for name, columns in {
        "one series": {},
        "sequences of 10 rows": {"patient": rows // 10},
        "sequences of 10 rows, with visits": {
            "patient": pl.Series(rows // 10).cast(str) + "P",
            "visit": rows % 10,
        },
        "timestamps": {"time": stamps},
        "uneven days": {"day": np.random.default_rng(seed).integers(20, 120, len(rows)).cumsum()},
    }.items():
        frame = pl.DataFrame(columns | {"value": values})
        lateo.fit("hmm", frame.head(2000), **options)
        report(
            f"{name} lateo.fit", measure(lambda frame=frame: lateo.fit("hmm", frame, **options), repeats=3)
        )


OTHERS = {"covariate": covariate, "layouts": layouts}


def main():
    given = arguments(__doc__, cases=",".join([*CASES, *OTHERS]), service=True, warm=True, defaults=False)

    def run_cases(service):
        for name in given.cases.split(","):
            if name in OTHERS:
                OTHERS[name](given.scale, given.seed, service)
            else:
                run(name, int(ROWS * given.scale), given.seed, service, given.defaults)

    if not given.service:
        return run_cases(None)
    with warm_service(warm=given.warm) as service:
        return run_cases(service)


if __name__ == "__main__":
    main()
