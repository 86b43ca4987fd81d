"""Gamma emissions, for positive values with a skew."""

import numpy as np
from scipy.special import digamma, gammainc, gammaln, zeta

from lateo.arrays import Floats, Ints
from lateo.families.summed import Summed

# Between the log of the mean and the mean of the logs. Ties can round it below 0, and SciPy's zeta would then
# count up from a shape of −1e15.
_LEAST_GAP = 1e-13


class Gamma(Summed):
    """With variance mean² / shape."""

    named = ("mean", "positive"), ("shape", "positive")

    def terms_of(self, values: Floats) -> list[Floats]:
        return [values, np.log(values)]

    def prepare(self, parameters: Floats) -> Floats:
        mean, shape = self.by_name(parameters)
        with np.errstate(all="ignore"):
            return np.stack([shape * np.log(shape / mean) - gammaln(shape), -shape / mean, shape - 1], axis=2)

    def from_means(self, means: Floats, old: Floats | None) -> Floats:
        return np.hstack([means[0], solve_shape(np.log(means[0]) - means[1])])

    def score(self, statistics: Floats, parameters: Floats) -> Floats:
        (count, total, logs), (mean, shape) = np.moveaxis(statistics, 2, 0), self.by_name(parameters)
        by_shape = count * (np.log(shape / mean) + 1 - digamma(shape)) + logs - total / mean
        return np.hstack([shape * (total / mean - count) / mean, by_shape])

    def widths(self, parameters: Floats) -> Floats:
        mean, shape = self.by_name(parameters)
        return np.asarray(mean / np.sqrt(shape))

    @property
    def points(self) -> Floats:
        logs = np.log(self.values)
        return np.asarray(np.nan_to_num((logs - np.nanmean(logs)) / (np.nanstd(logs) or 1))[None])

    def cumulative(self, parameters: Floats, labels: Ints) -> Floats:
        mean, shape = parameters.reshape(2, -1)[:, labels]
        return np.array([[gammainc(shape, self.values * shape / mean)]] * 2)

    def draw(self, rng: np.random.Generator, by_row: Floats) -> Floats:
        return np.asarray(rng.gamma(by_row[1], by_row[0] / by_row[1]))


def solve_shape(gap: Floats) -> Floats:
    """The a at which ln a − ψ(a) = `gap`, by Minka's (2002) steps."""
    gap = np.maximum(gap, _LEAST_GAP)
    shape = (3 - gap + np.sqrt((gap - 3) ** 2 + 24 * gap)) / (12 * gap)
    for _ in range(3):
        shape = 1 / (1 / shape + (np.log(shape) - digamma(shape) - gap) / (shape - shape**2 * zeta(2, shape)))
    return np.asarray(shape)
