"""Von Mises emissions, for angles in radians or degrees."""

from functools import cached_property

import numpy as np
from scipy.special import i0e, i1e

from lateo.arrays import Floats, Ints
from lateo.families.summed import Summed


class VonMises(Summed):
    named = ("mean", "real"), ("concentration", "positive")

    def terms_of(self, values: Floats) -> list[Floats]:
        return [np.cos(values), np.sin(values)]

    def prepare(self, parameters: Floats) -> Floats:
        mean, kappa = self.by_name(parameters)
        constant = np.where(kappa > 0, -np.log(2 * np.pi * i0e(kappa)) - kappa, np.nan)
        return np.stack([constant, kappa * np.cos(mean), kappa * np.sin(mean)], axis=2)

    def from_means(self, means: Floats, old: Floats | None) -> Floats:
        """The concentration is by Newton's steps from Banerjee et al.'s (2005) guess."""
        mean, length = np.arctan2(means[1], means[0]), np.hypot(means[1], means[0])
        if old is not None:
            # A mean near π must not jump to −π between iterations.
            mean = self.by_name(old)[0] + _wrapped(mean - self.by_name(old)[0])
        kappa = length * (2 - length**2) / (1 - length**2)
        for _ in range(4):
            ratio = i1e(kappa) / i0e(kappa)
            kappa = kappa - (ratio - length) / (1 - ratio**2 - ratio / kappa)
        return np.hstack([mean, kappa])

    def score(self, statistics: Floats, parameters: Floats) -> Floats:
        (count, cosines, sines), (mean, kappa) = np.moveaxis(statistics, 2, 0), self.by_name(parameters)
        along, across = (
            cosines * np.cos(mean) + sines * np.sin(mean),
            sines * np.cos(mean) - cosines * np.sin(mean),
        )
        return np.hstack([kappa * across, along - count * i1e(kappa) / i0e(kappa)])

    def order(self, parameters: Floats) -> Ints:
        return super().order(self._within_a_turn(parameters))

    def permuted(self, parameters: Floats, order: Ints) -> Floats:
        return super().permuted(self._within_a_turn(parameters), order)

    def widths(self, parameters: Floats) -> Floats:
        return np.asarray(self.by_name(parameters)[1] ** -0.5)

    @property
    def points(self) -> Floats:
        return np.asarray(np.nan_to_num(self.terms_of(self.values)))

    def cumulative(self, parameters: Floats, labels: Ints) -> Floats:
        """From the point opposite the mean."""
        from scipy.stats import vonmises  # It takes half a second to load.

        mean, kappa = parameters.reshape(2, -1)[:, labels]
        places = vonmises.cdf(np.nan_to_num(_wrapped(self.values - mean)), kappa)
        return np.array([[np.where(np.isnan(self.values), np.nan, places)]] * 2)

    def draw(self, rng: np.random.Generator, by_row: Floats) -> Floats:
        return np.asarray(rng.vonmises(*by_row))

    def _within_a_turn(self, parameters: Floats) -> Floats:
        """With the means from −π to π, since starts reach one direction from either side."""
        means, concentrations = self.by_name(parameters)
        turns = np.nan_to_num(np.round(means / (2 * np.pi)), posinf=0)
        return np.hstack([means - 2 * np.pi * turns, concentrations])


class InDegrees(VonMises):
    """Its values are radians, and the user's were degrees."""

    def log_jacobian(self, row_weights: Floats | None = None) -> float:
        seen = self.values == self.values
        return float(np.log(np.radians(1)) * (seen.sum() if row_weights is None else row_weights @ seen))

    def to_user_densities(self, logs: Floats) -> None:
        logs[self.values == self.values] += np.log(np.radians(1))

    @cached_property
    def units(self) -> tuple[Floats, Floats]:
        return np.zeros(self.size), np.repeat([np.degrees(1), 1], self.components)


def _wrapped(angles: Floats) -> Floats:
    return np.asarray((angles + np.pi) % (2 * np.pi) - np.pi)
