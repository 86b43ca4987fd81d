"""Simulated series, and a slow, obvious hidden Markov model that shares no code with lateo's."""

import numpy as np
import polars as pl
from scipy import stats
from scipy.linalg import expm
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


def varying_forward(initial, matrices, logs, starts):
    """With a matrix for each row: the log-likelihood, and the predicted and filtered states."""
    total, predicted, filtered = 0.0, [], []
    for matrix, own, is_start in zip(matrices, logs, starts, strict=True):
        predicted.append(np.asarray(initial) if is_start else filtered[-1] @ matrix)
        joint = predicted[-1] * np.exp(own)
        total += np.log(joint.sum())
        filtered.append(joint / joint.sum())
    return total, np.array(predicted), np.array(filtered)


def varying_walk(rng, matrices, starts):
    path = []
    for matrix, is_start, uniform in zip(matrices, starts, rng.random(len(starts)), strict=True):
        path.append(
            int(uniform * len(matrix)) if is_start else int(matrix[path[-1]].cumsum().searchsorted(uniform))
        )
    return np.array(path)


def tilted(matrix, slopes, covariate):
    """Each row's matrix, with the odds of the moves multiplied by exp(slope × the covariate a row before)."""
    odds = matrix * np.exp(slopes * np.roll(covariate, 1)[:, None, None])
    return odds / odds.sum(axis=2, keepdims=True)


def spanned(rates, slopes, covariate, gaps):
    """As `tilted`, in continuous time."""
    generators = rates * np.exp(slopes * np.roll(covariate, 1)[:, None, None])
    generators -= np.eye(len(rates)) * generators.sum(axis=2, keepdims=True)
    return expm(generators * gaps[:, None, None])


SLOPES, RATES = np.array([[0, 0.8], [-0.5, 0]]), np.array([[0, 0.15], [0.25, 0]])


def driven(rows, seed, length=None, spacing="even", slopes=SLOPES):
    """Two Gaussian states, between which `dose` drives the moves."""
    rng, places = np.random.default_rng(seed), np.arange(rows)
    dose, starts = rng.normal(size=rows), places % (length or rows) == 0
    gaps = {"even": np.ones(rows, int), "gaps": rng.geometric(0.6, rows), "uneven": rng.gamma(2, 0.7, rows)}[
        spacing
    ]
    if spacing == "uneven":
        matrices = spanned(RATES, slopes, dose, gaps)
    else:
        matrices = [
            np.linalg.matrix_power(*each) for each in zip(tilted(TRANSITION, slopes, dose), gaps, strict=True)
        ]
    values = distribution("gaussian", TRUTHS["gaussian"], varying_walk(rng, matrices, starts)).rvs(
        random_state=rng
    )
    return pl.DataFrame({"sequence": starts.cumsum(), "time": gaps.cumsum(), "dose": dose, "x": values})


def regressed(rows, seed, length=None, lag=(0.0, 0.0), slope=(0.0, 0.0)):
    """Two states, in which `x` is linear in `heat` and in its own last value."""
    rng, length = np.random.default_rng(seed), length or rows
    path, heat, values = walk(rng, [length] * (rows // length)), rng.normal(20, 2, rows), [0.0]
    for state, own, noise in zip(path, heat, rng.normal(size=rows), strict=True):
        values.append(
            (0, 3)[state] + lag[state] * values[-1] + slope[state] * (own - 20) + (1, 0.5**0.5)[state] * noise
        )
    return pl.DataFrame({"sequence": np.arange(rows) // length, "heat": heat, "x": values[1:]})
