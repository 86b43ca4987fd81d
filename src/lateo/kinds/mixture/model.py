"""The mixture as the driver sees it: the components' weights, then the Gaussian family's parameters."""

import math
from collections.abc import Callable
from copy import copy
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from lateo.arrays import Bools, Floats, Ints
from lateo.em.model import Model, Segment
from lateo.em.runner import spread
from lateo.kinds.mixture import kernels
from lateo.kinds.mixture.information import complete_information, missing_information
from lateo.latent import dirichlet
from lateo.latent.family import Quantity, Summary
from lateo.latent.gaussian import Gaussian
from lateo.latent.gaussian_kernels import BLOCK, COUNT
from lateo.latent.normal_wishart import NormalWishart

_UNWEIGHTED = np.empty(0)
_SECONDS_FOR_TWO_PIECES = 1.5e-3


class Assigned(NamedTuple):
    """By row."""

    posteriors: Floats
    """(component, row)"""
    probability: Floats
    component: Floats
    log_density: Floats
    """In the family's own units."""


class Mixture(Model[Floats]):
    sampled = False
    """The rows are a subsample, so their weights say nothing of how many rows bear a component."""

    def __init__(
        self, family: Gaussian, weights: Floats | None = None, tick: Callable[[], None] = lambda: None
    ) -> None:
        self.components, self.tick = family.components, tick
        self.segments = [Segment("simplex", family.components), *family.segments]
        self._hold(family, weights)

    def _hold(self, family: Gaussian, weights: Floats | None) -> None:
        self.family, self.weights = family, weights
        self.observations = family.rows if weights is None else float(weights.sum())
        self.seconds_per_step = family.rows * (family.seconds_per_row + 2e-9 * self.components) + 1e-6
        self._log_jacobian = family.log_jacobian(weights)
        # Pieces of equal work for the threads, cut by sizes alone.
        pieces = max(1, 2 * round(math.sqrt(self.seconds_per_step / _SECONDS_FOR_TWO_PIECES)))
        self._chunk = BLOCK * -(-family.rows // (BLOCK * pieces))

    def start(self, rng: np.random.Generator, restart: int) -> Floats:
        return np.concatenate(self.family.start(rng, restart))

    def pack(self, weights: Floats, means: Floats, covariances: Floats) -> Floats:
        """The user's start."""
        return np.concatenate([weights, self.family.pack(means, covariances)])

    def expect(self, parameters: Floats, blocks: Ints) -> tuple[Floats, Floats]:
        statistics, log_likelihood = self._expect(parameters, self.weights)
        return statistics, log_likelihood + self._log_jacobian

    def maximise(self, statistics: Floats, parameters: Floats, blocks: Ints) -> Floats:
        own = self.family.maximise(statistics, parameters[:, self.components :])
        return np.concatenate([statistics[:, :, COUNT, 0] / self.observations, own], axis=1)

    def score(self, statistics: Floats, parameters: Floats, blocks: Ints) -> Floats:
        weights, own = parameters[:, : self.components], parameters[:, self.components :]
        return np.hstack([statistics[:, :, COUNT, 0] / weights, self.family.score(statistics, own)])

    def information(self, parameters: Floats, blocks: Ints) -> tuple[Floats, Floats] | None:
        if len(self.family.data.patterns):
            return None
        complete = complete_information(self.family, parameters[0], self.expect(parameters, blocks)[0])

        def posteriors(first: int, last: int) -> Floats:
            self.tick()
            return self.assign(parameters[0], first, last).posteriors

        return complete[None], missing_information(self.family, parameters[0], posteriors, self.weights)[None]

    def degenerate(self, parameters: Floats, blocks: Ints) -> Bools:
        counts = parameters[:, : self.components] * self.observations
        if self.weights is not None:
            rows = np.nan_to_num(self._expect(parameters, None)[0][:, :, COUNT, 0])
            counts = rows if self.sampled else np.maximum(rows, counts)
        return self.family.degenerate(parameters[:, self.components :], counts)

    def canonical(self, parameters: Floats) -> Floats:
        weights, own = parameters[:, : self.components], parameters[:, self.components :]
        order = self.family.order(own)
        return np.hstack([np.take_along_axis(weights, order, axis=1), self.family.permuted(own, order)])

    def in_user_units(self, parameters: Floats) -> Floats:
        offset, factor = self.units
        return offset + factor * parameters

    @cached_property
    def units(self) -> tuple[Floats, Floats]:
        offset, factor = self.family.units
        return np.concatenate([np.zeros(self.components), offset]), np.concatenate(
            [np.ones(self.components), factor]
        )

    def quantities(self) -> list[Quantity]:
        weights = [Quantity("weight", k, "probability", k) for k in range(self.components)]
        return weights + [
            each._replace(place=each.place + self.components) for each in self.family.quantities()
        ]

    def resample(self, rng: np.random.Generator, parameters: Floats) -> Self:
        rows = self.family.rows
        if self.weights is None:
            counts = np.bincount(rng.integers(rows, size=rows))
        else:
            counts = rng.multinomial(round(self.observations), self.weights / self.observations)
        drawn = np.flatnonzero(counts)
        return self.on(drawn, counts[drawn].astype(np.float64))

    def subsample(self, rng: np.random.Generator, size: int) -> Self:
        """About `size` rows that stand for all.

        Outlying rows are drawn more often and weigh less, so that a rare, distant cluster is not missed: the
        lightweight coreset of Bachem, Lucic and Krause (2018).
        """
        data, weights = self.family.data, 1.0 if self.weights is None else self.weights
        distances = np.zeros(data.rows)
        for column, mean in zip(data.values, data.mean, strict=True):
            distances += np.fmax((column - mean) ** 2, 0)
        distances *= weights
        chances = np.minimum(size / 2 * (distances / distances.sum() + weights / self.observations), 1)
        drawn = np.flatnonzero(rng.random(data.rows) < chances)
        stands_for = (1 if self.weights is None else self.weights[drawn]) / chances[drawn]
        sample = self.on(drawn, stands_for * (self.observations / stands_for.sum()))
        sample.sampled = True
        return sample

    def on(self, rows: Ints, weights: Floats | None) -> Self:
        """This model on some of its rows, with new weights."""
        other = copy(self)
        other._hold(self.family.take(rows), weights)
        return other

    def assign(self, parameters: Floats, first: int = 0, last: int | None = None) -> Assigned:
        """Score a range of rows under one parameter vector."""
        data, count = self.family.data, (self.family.rows if last is None else last) - first
        terms = self.family.prepare(parameters[None, self.components :])
        log_weights = self._log_weights(parameters[None, : self.components])[0]
        out = np.empty((self.components + 3, count))

        def fill(index: int) -> None:
            at = index * self._chunk
            size = min(self._chunk, count - at)
            kernels.assign(data.values, data.patterns, first + at, terms, log_weights, out, at, size)

        spread(fill, -(-count // self._chunk))
        return Assigned(out[: self.components], *out[self.components :])

    def _log_weights(self, weights: Floats) -> Floats:
        return np.log(np.maximum(weights, 1e-300))

    def _expect(self, parameters: Floats, weights: Floats | None) -> tuple[Floats, Floats]:
        data, terms = self.family.data, self.family.prepare(parameters[:, self.components :])
        log_weights = self._log_weights(parameters[:, : self.components])
        own = _UNWEIGHTED if weights is None else weights

        def over(index: int) -> tuple[Floats, Floats]:
            first, last = index * self._chunk, min((index + 1) * self._chunk, data.rows)
            return kernels.expect(data.values, data.patterns, own, first, last, terms, log_weights)

        if self._chunk >= data.rows:
            return over(0)
        (statistics, log_likelihood), *others = spread(over, -(-data.rows // self._chunk))
        for more, gained in others:
            statistics += more
            log_likelihood += gained
        return statistics, log_likelihood


class VariationalMixture(Mixture):
    """The weights are the components' shares of the rows, which set the Dirichlet posterior."""

    family: NormalWishart

    def __init__(self, family: NormalWishart, concentration: float, weights: Floats | None = None) -> None:
        super().__init__(family, weights)
        self.concentration = concentration

    def expect(self, parameters: Floats, blocks: Ints) -> tuple[Floats, Floats]:
        statistics, bound = super().expect(parameters, blocks)
        bound -= dirichlet.divergence(self._concentrations(parameters), self.concentration)
        return statistics, bound - self.family.divergence(parameters[:, self.components :])

    def information(self, parameters: Floats, blocks: Ints) -> None:
        return None

    def degenerate(self, parameters: Floats, blocks: Ints) -> Bools:
        return np.zeros(len(parameters), np.bool_)

    def posterior(self, parameters: Floats) -> Summary:
        own = self.family.posterior(parameters[self.components :])
        return Summary(*np.hstack([dirichlet.posterior(self._concentrations(parameters)), own]))

    def _log_weights(self, weights: Floats) -> Floats:
        return dirichlet.expected_logs(self._concentrations(weights))

    def _concentrations(self, parameters: Floats) -> Floats:
        return self.concentration + self.family.total * parameters[..., : self.components]
