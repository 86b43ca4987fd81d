"""A trait's distribution, given its linear predictor and the logarithm of its dispersion."""

from abc import ABC, abstractmethod

import numpy as np
from scipy.special import digamma, expit, gammaln, logit, polygamma

from lateo.arrays import Floats

# Beyond this size a negative binomial is Poisson's distribution, and its terms are lost in rounding.
_LARGEST_SIZE = 1e4


class Distribution(ABC):
    """Of some rows' values. Curvatures are second derivatives with their signs changed."""

    has_dispersion = False

    def __init__(self, values: Floats) -> None:
        self.values = values

    @abstractmethod
    def link(self, mean: float) -> float: ...

    @abstractmethod
    def log_densities(self, predictors: Floats, dispersion: float) -> Floats: ...

    @abstractmethod
    def derivatives(self, predictors: Floats, dispersion: float) -> tuple[Floats, Floats]:
        """The slopes and curvatures along the predictors."""

    def variances(self, predictors: Floats, dispersion: float) -> Floats:
        """Of the slopes. Under a canonical link they are the curvatures."""
        return self.derivatives(predictors, dispersion)[1]

    def dispersion_derivatives(self, predictors: Floats, dispersion: float) -> tuple[Floats, Floats, Floats]:
        """The slopes and curvatures along the dispersion, and the curvatures along it and the predictors."""
        raise NotImplementedError


class Binomial(Distribution):
    def link(self, mean: float) -> float:
        return float(logit(mean))

    def log_densities(self, predictors: Floats, dispersion: float) -> Floats:
        return self.values * predictors - np.maximum(predictors, 0) - np.log1p(np.exp(-np.abs(predictors)))

    def derivatives(self, predictors: Floats, dispersion: float) -> tuple[Floats, Floats]:
        means = expit(predictors)
        return self.values - means, means * (1 - means)


class Gaussian(Distribution):
    has_dispersion = True

    def link(self, mean: float) -> float:
        return mean

    def log_densities(self, predictors: Floats, dispersion: float) -> Floats:
        squares: Floats = (self.values - predictors) ** 2 * np.exp(-dispersion)
        return np.asarray(-(squares + dispersion + np.log(2 * np.pi)) / 2)

    def derivatives(self, predictors: Floats, dispersion: float) -> tuple[Floats, Floats]:
        precision = np.exp(-dispersion)
        return (self.values - predictors) * precision, np.full(len(predictors), precision)

    def dispersion_derivatives(self, predictors: Floats, dispersion: float) -> tuple[Floats, Floats, Floats]:
        slopes = self.derivatives(predictors, dispersion)[0]
        halves = slopes * (self.values - predictors) / 2
        return halves - 0.5, halves, slopes


class Poisson(Distribution):
    def __init__(self, values: Floats) -> None:
        super().__init__(values)
        self._log_factorials: Floats = gammaln(values + 1)

    def link(self, mean: float) -> float:
        return float(np.log(mean))

    def log_densities(self, predictors: Floats, dispersion: float) -> Floats:
        return self.values * predictors - np.exp(predictors) - self._log_factorials

    def derivatives(self, predictors: Floats, dispersion: float) -> tuple[Floats, Floats]:
        means = np.exp(predictors)
        return self.values - means, means


class NegativeBinomial(Poisson):
    """The variance is mean + dispersion × mean². The size is one over the dispersion."""

    has_dispersion = True

    def __init__(self, values: Floats) -> None:
        super().__init__(values)
        self._distinct, self._places = np.unique(values, return_inverse=True)

    def log_densities(self, predictors: Floats, dispersion: float) -> Floats:
        size = _size(dispersion)
        rising = gammaln(self._distinct + size) - gammaln(size) - self._distinct * np.log(size)
        own = self.values * predictors - (self.values + size) * np.log1p(np.exp(predictors) / size)
        return np.asarray(rising[self._places] - self._log_factorials + own)

    def derivatives(self, predictors: Floats, dispersion: float) -> tuple[Floats, Floats]:
        size, means = _size(dispersion), np.exp(predictors)
        shares = size / (size + means)
        return (self.values - means) * shares, means * shares * (size + self.values) / (size + means)

    def variances(self, predictors: Floats, dispersion: float) -> Floats:
        return np.asarray(1 / (np.exp(-predictors) + 1 / _size(dispersion)))

    def dispersion_derivatives(self, predictors: Floats, dispersion: float) -> tuple[Floats, Floats, Floats]:
        size, means = _size(dispersion), np.exp(predictors)
        excess = (self.values - means) / (size + means)
        first = (
            (digamma(self._distinct + size) - digamma(size))[self._places] - np.log1p(means / size) - excess
        )
        second = (polygamma(1, self._distinct + size) - polygamma(1, size))[self._places]
        second += (means / size + excess) / (size + means)
        moves = size * (size < _LARGEST_SIZE)
        return -moves * first, -moves * (first + size * second), moves * means * excess / (size + means)


def _size(dispersion: float) -> float:
    return float(min(np.exp(-dispersion), _LARGEST_SIZE))


DISTRIBUTIONS: dict[str, type[Distribution]] = {
    "binomial": Binomial,
    "gaussian": Gaussian,
    "poisson": Poisson,
    "negative_binomial": NegativeBinomial,
}
