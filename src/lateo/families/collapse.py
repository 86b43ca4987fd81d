"""Whether a Gaussian fit owes its likelihood to a component that has shrunk onto a few rows."""

from collections.abc import Callable

import numpy as np
from scipy.special import chdtrc

from lateo.arrays import Bools, Floats
from lateo.families.covariance import Covariance
from lateo.families.floors import FEWEST_ROWS
from lateo.formats.measurements import Measurements, distinct_rows

# A component is thin if, in some direction, its variance is under these shares of the data's variance and of
# the components' average. It is then sound only if this many times d + 1 distinct rows bear it.
_THIN_OF_DATA, _THIN_OF_AVERAGE, _SUPPORT = 1e-4, 1e-2, 5
# The chance that another component has a row as far out as this one's mean: 8 SDs, in one column.
_APART = 1e-15


def collapsed(
    covariance: Covariance,
    data: Measurements,
    parameters: Floats,
    counts: Floats,
    predictors: int,
    distances: Callable[[Floats, int], Floats],
) -> Bools:
    """`distances(vector, component)` gives each row's squared Mahalanobis distance."""
    if covariance.full and data.is_collinear:
        # Such columns are refused, but a log can still make one out of another.
        return np.ones(len(parameters), np.bool_)
    d, terms = data.dimensions, covariance.factorise(parameters)
    marks = np.asarray(~np.isfinite(terms.constants).all(axis=1))
    if data.steps is not None:
        # Summed over the possible values, a Gaussian that is half a step wide still has a mass of 1.01.
        marks |= (parameters[:, covariance.variances] < (data.steps / data.scale / 2) ** 2).any(axis=(1, 2))
    if predictors:
        marks[~marks] = _lines_collapsed(covariance, data, parameters[~marks], counts[~marks], predictors)
    if covariance.components == 1 or covariance.structure.tied:
        return marks

    # So many rows can make a covariance of their own. With under twice that, they may be a chance few.
    fewest = predictors + (d if covariance.own_matrices else 1) + 1
    small = counts < (2 * fewest if covariance.own_matrices or predictors else FEWEST_ROWS)
    for vector, k in zip(*small.nonzero(), strict=True):
        if not marks[vector]:
            gaps = covariance.outer(terms.means[vector] - terms.means[vector, k])
            nearest = np.delete((terms.precisions[vector] * gaps).sum(axis=(1, 2)), k).min()
            marks[vector] = predictors or counts[vector, k] < fewest + 0.5 or chdtrc(d, nearest) > _APART

    rest = np.flatnonzero(~marks)
    matrices = parameters[rest][:, covariance.entries]
    thin = _thinness(matrices, covariance.shaped(data.covariance)) < _THIN_OF_DATA
    if thin.any():
        shares = (counts[rest] / counts[rest].sum(axis=1, keepdims=True))[:, :, None, None]
        thin &= _thinness(matrices, (shares * matrices).sum(axis=1, keepdims=True)) < _THIN_OF_AVERAGE
    needed = _SUPPORT * (d + 1 if covariance.full else 2)
    for at, k in zip(*thin.nonzero(), strict=True):
        if not marks[vector := rest[at]]:
            # A squared distance is χ² on d degrees of freedom, and seldom passes 2d + 8.
            inside = data.values[:, distances(parameters[vector], k) < 2 * d + 8]
            marks[vector] = distinct_rows(inside, needed) < needed
    return marks


def _lines_collapsed(
    covariance: Covariance, data: Measurements, parameters: Floats, counts: Floats, predictors: int
) -> Bools:
    """Few rows may all lie on the lines, but for the censored and the noise. Every variance then vanishes."""
    complete = np.count_nonzero(~np.isnan(data.values).any(axis=0))
    borne, coefficients = np.minimum(counts.sum(axis=1), complete), predictors + 1
    is_least_squares = (covariance.components == 1) & (borne > data.values.shape[1] - 0.5)
    thinness = _thinness(parameters[:, covariance.entries], covariance.shaped(data.covariance)).min(axis=1)
    needed = covariance.components * coefficients + _SUPPORT * (data.dimensions + 1 if covariance.full else 2)
    is_exact = (counts.min(axis=1) < coefficients + 0.5) | (thinness < _THIN_OF_DATA) & (borne < needed)
    return np.asarray(is_exact & ~is_least_squares)


def _thinness(covariances: Floats, against: Floats) -> Floats:
    """The least ratio, over all directions, of each covariance's variance to that of `against`."""
    if covariances.shape[2] == 1:
        return np.asarray((covariances / against).min(axis=(2, 3)))
    whitener = np.linalg.inv(np.linalg.cholesky(against))
    return np.linalg.eigvalsh(whitener @ covariances @ whitener.mT)[:, :, 0].astype(np.float64)
