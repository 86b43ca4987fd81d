"""Hidden Markov models beside hmmlearn, from the same start to the same log-likelihood, with decoding."""

import numpy as np
import polars as pl
from hmmlearn.hmm import CategoricalHMM, GaussianHMM

import lateo
from benchmarks.harness import arguments, end_to_end, measure, report, scratch, warm_service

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


def main():
    given = arguments(__doc__, cases=",".join(CASES), service=True, warm=True, defaults=False)

    def run_cases(service):
        for name in given.cases.split(","):
            run(name, int(ROWS * given.scale), given.seed, service, given.defaults)

    if not given.service:
        return run_cases(None)
    with warm_service(warm=given.warm) as service:
        return run_cases(service)


if __name__ == "__main__":
    main()
