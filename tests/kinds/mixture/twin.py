"""The mixture in its slow, obvious form, a row at a time with dense matrices, and data to try it on."""

import numpy as np
from scipy.special import logsumexp

from lateo.families.schema import LINEAR

NAMES = [structure.name for structure in LINEAR]


def blobs(rows=150, columns=2, components=2, apart=4.0, missing=0.0, seed=0):
    rng = np.random.default_rng(seed)
    labels = rng.integers(components, size=rows)
    roots = np.eye(columns) + rng.normal(0, 0.25, (components, columns, columns))
    values = np.einsum("nab,nb->na", roots[labels], rng.standard_normal((rows, columns)))
    values += apart * labels[:, None] * np.linspace(1, -0.5, columns)
    absent = rng.random(values.shape) < missing
    values[absent & ~absent.all(axis=1, keepdims=True)] = np.nan
    return values


def unpack(vector, k, d, structure):
    """Weights, means and dense covariances, from the layout that the Gaussian family documents."""
    covariances = []
    for free in vector[k + k * d :].reshape(1 if structure.tied else k, -1):
        matrix = np.zeros((d, d))
        if structure.shape == "full":
            matrix[np.tril_indices(d)] = free
        else:
            matrix[np.diag_indices(d)] = free
        covariances.append(matrix + np.tril(matrix, -1).T)
    return vector[:k], vector[k : k + k * d].reshape(k, d), np.broadcast_to(covariances, (k, d, d))


def log_joint(values, weights, means, covariances):
    """(row, component), by the marginal of each row's observed cells."""
    seen, joint = ~np.isnan(values), np.empty((len(values), len(weights)))
    for pattern in np.unique(seen, axis=0):
        rows = (seen == pattern).all(axis=1)
        for k, (mean, covariance) in enumerate(zip(means, covariances, strict=True)):
            residuals, block = (values[rows] - mean)[:, pattern], covariance[pattern][:, pattern]
            distances = (residuals @ np.linalg.inv(block) * residuals).sum(axis=1)
            joint[rows, k] = np.log(weights[k]) - (distances + np.linalg.slogdet(2 * np.pi * block)[1]) / 2
    return joint


def log_likelihood(values, weights, means, covariances, row_weights=1):
    return (row_weights * logsumexp(log_joint(values, weights, means, covariances), axis=1)).sum()


def em_step(values, weights, means, covariances, structure, row_weights=1):
    """Ghahramani and Jordan (1994). Returns a parameter vector."""
    joint, (k, d) = log_joint(values, weights, means, covariances), means.shape
    shares = np.exp(joint - logsumexp(joint, axis=1, keepdims=True)).T * row_weights
    counts, new_means, scatters = shares.sum(axis=1), np.empty((k, d)), np.zeros((k, d, d))
    for c, (mean, covariance) in enumerate(zip(means, covariances, strict=True)):
        filled = values.copy()
        for row, share in zip(filled, shares[c], strict=True):
            lost = np.isnan(row)
            slope = covariance[lost][:, ~lost] @ np.linalg.inv(covariance[~lost][:, ~lost])
            row[lost] = mean[lost] + slope @ (row - mean)[~lost]
            left = covariance[lost][:, lost] - slope @ covariance[~lost][:, lost]
            scatters[c][np.ix_(lost, lost)] += share * left
        new_means[c] = shares[c] @ filled / counts[c]
        scatters[c] += (filled - new_means[c]).T * shares[c] @ (filled - new_means[c])
    matrices = [scatters.sum(axis=0) / counts.sum()] if structure.tied else scatters / counts[:, None, None]
    free = {
        "full": lambda matrix: matrix[np.tril_indices(d)],
        "diagonal": np.diag,
        "spherical": lambda matrix: [np.trace(matrix) / d],
    }[structure.shape]
    return np.concatenate([counts / counts.sum(), new_means.ravel(), *map(free, matrices)])


def estimates(result, column="estimate"):
    """A result's weights, means and dense covariances."""
    rows = result.tables["parameters"].to_dicts()
    names = list(dict.fromkeys(row["column"] for row in rows if row["parameter"] == "mean"))
    k, d = max(row["component"] for row in rows), len(names)
    weights, means, covariances = np.zeros(k), np.zeros((k, d)), np.zeros((k, d, d))
    for row in rows:
        c, value = row["component"] - 1, row[column]
        if row["parameter"] == "weight":
            weights[c] = value
        elif row["parameter"] == "mean":
            means[c, names.index(row["column"])] = value
        else:
            a, b = names.index(row["column"]), names.index(row["column_2"])
            covariances[c, a, b] = covariances[c, b, a] = value
    return weights, means, covariances


def separated(rng, rows, columns, groups, apart, freedom=None):
    """Equal groups with one random covariance. With `freedom`, they are Student's t."""
    values = rng.normal(size=(rows, columns))
    if freedom:
        values /= np.sqrt(rng.chisquare(freedom, (rows, 1)) / freedom)
    values += apart * np.eye(groups, columns, -1)[np.arange(rows) % groups]
    return values @ (np.eye(columns) + rng.normal(0, 0.5, (columns, columns)) * (columns > 1)) + 50
