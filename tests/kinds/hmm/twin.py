"""Simulated series, and a slow, obvious hidden Markov model that shares no code with lateo's."""

import numpy as np
import polars as pl
from scipy import stats
from scipy.special import logsumexp

TRANSITION = np.array([[0.9, 0.1], [0.2, 0.8]])
TRUTHS = {
    "gaussian": {"mean": [0.0, 3.0], "covariance": [1.0, 0.5]},
    "student_t": {"mean": [0.0, 4.0], "scale": [1.0, 0.7], "degrees_of_freedom": [3.0, 4.0]},
    "poisson": {"rate": [2.0, 9.0]},
    "negative_binomial": {"mean": [4.0, 30.0], "dispersion": [0.4, 0.15]},
    "categorical": {"probability": [0.1, 0.1, 0.8, 0.7, 0.2, 0.1]},
}


def distribution(emission, own, state):
    """SciPy's, from the parameters by name."""
    first, *rest = (np.asarray(values)[state] for values in own.values())
    match emission:
        case "gaussian":
            return stats.norm(first, np.sqrt(rest[0]))
        case "student_t":
            return stats.t(rest[1], first, rest[0])
        case "poisson":
            return stats.poisson(first)
        case "negative_binomial":
            return stats.nbinom(1 / rest[0], 1 / (1 + rest[0] * first))


def walk(rng, lengths, transition=TRANSITION, initial=None):
    path, cumulative = [], np.cumsum(transition, axis=1)
    for length in lengths:
        state = rng.choice(len(transition), p=initial)
        for uniform in rng.random(length):
            path.append(state)
            state = int(cumulative[state].searchsorted(uniform))
    return np.array(path)


def simulate(emission, lengths, seed=0, missing=0.0, own=None):
    """A table with the columns `sequence` and `x`, and the true path."""
    rng = np.random.default_rng(seed)
    path, own = walk(rng, lengths), own or TRUTHS[emission]
    if emission == "categorical":
        values = (rng.random(len(path)) > np.reshape(own["probability"], (2, -1)).cumsum(axis=1)[path].T).sum(
            axis=0
        )
    else:
        values = distribution(emission, own, path).rvs(len(path), random_state=rng)
    column = pl.Series(np.where(rng.random(len(path)) < missing, np.nan, values), nan_to_null=True)
    return pl.DataFrame({"sequence": np.repeat(np.arange(len(lengths)), lengths), "x": column}), path


def log_emissions(emission, own, values):
    """(row, state). A missing value says nothing."""
    seen = np.nan_to_num(values)[:, None]
    if emission == "categorical":
        with np.errstate(divide="ignore"):
            logs = np.log(np.reshape(own["probability"], (-1, 3))).T[seen[:, 0].astype(int)]
    else:
        frozen = distribution(emission, own, slice(None))
        logs = frozen.logpmf(seen) if hasattr(frozen, "pmf") else frozen.logpdf(seen)
    return np.where(np.isnan(values)[:, None], 0, logs)


def forward(initial, transition, logs, sequences):
    """The log-likelihood. Rows whose emissions would all underflow are shifted first."""
    total = 0.0
    for sequence in np.unique(sequences):
        predicted, own = np.asarray(initial), logs[sequences == sequence]
        shifts = logsumexp(own, axis=1)
        for emitted in np.exp(own - shifts[:, None]):
            joint = predicted * emitted
            total += np.log(joint.sum())
            predicted = joint / joint.sum() @ transition
        total += shifts.sum()
    return total


def estimates(result, name, column="estimate"):
    return result.tables["parameters"].filter(pl.col("parameter") == name)[column].to_numpy()


def codes(result):
    return {warning.code for warning in result.warnings}
