"""Gaussian columns whose means are linear in other columns, with each component's own coefficients.

The Gaussian's kernels see predictors and responses as one row, under a whitener that leaves only the
residuals. The parameters are the Gaussian's, with intercepts for means, and then the slopes.
"""

from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg import block_diag

from lateo.arrays import Bools, Floats, Ints
from lateo.em.segments import Segment
from lateo.families import gaussian_kernels as kernels
from lateo.families.covariance import Covariance
from lateo.families.family import Family
from lateo.families.gaussian import Gaussian
from lateo.families.part import Quantity
from lateo.formats.measurements import Measurements

# In rows. It gives a slope of 0 to a predictor that is constant within a component, and moves no other.
_RIDGE = 1e-11


class Regression(Gaussian):
    def __init__(self, data: Measurements, covariance: Covariance, predictors: Measurements) -> None:
        super().__init__(data, covariance)
        self.predictors, self._shape = (
            predictors,
            (covariance.components, data.dimensions, predictors.dimensions),
        )
        self.segments = [*covariance.segments, Segment("real", int(np.prod(self._shape)))]
        self.slopes = covariance.size + np.arange(self.segments[-1].size).reshape(self._shape)
        # An intercept is the mean where the user's predictors are 0.
        self.zero = -predictors.centre / predictors.scale
        self.seconds_per_row *= 1 + predictors.dimensions / data.dimensions

    def on(self, data: Measurements) -> Self:
        return type(self)(data, self.covariance, self.predictors)

    def take(self, rows: Ints) -> Self:
        return type(self)(self.data.take(rows), self.covariance, self.predictors.take(rows))

    @cached_property
    def table(self) -> Measurements:
        names, values = (
            self.predictors.names + self.data.names,
            np.vstack([self.predictors.values, self.data.values]),
        )
        return replace(self.data, names=names, values=values, given=self.predictors.dimensions)

    @cached_property
    def places(self) -> Ints:  # type: ignore[override]
        return np.hstack([self.covariance.places, self.slopes.reshape(self.components, -1)])

    def prepare(self, parameters: Floats) -> kernels.Terms:
        own, slopes = self.covariance.factorise(parameters), parameters[:, self.slopes]
        p, width = self.predictors.dimensions, self.table.dimensions
        means, whiteners = np.zeros((*slopes.shape[:2], width)), np.zeros((*slopes.shape[:2], width, width))
        means[:, :, p:] = own.means - slopes @ self.zero
        whiteners[:, :, p:] = self.covariance.dense(own.whiteners) @ _to_residuals(slopes)
        return kernels.Terms(means, whiteners, whiteners.mT @ whiteners, own.constants)

    def maximise(self, statistics: Floats, parameters: Floats, fixed: Bools) -> Floats:
        return self._least_squares(statistics, parameters[:, : self.covariance.size])

    def score(self, statistics: Floats, parameters: Floats) -> Floats:
        (counts, means, scatters), slopes = kernels.moments(statistics), parameters[:, self.slopes]
        own, p = self.covariance.factorise(parameters), self.predictors.dimensions
        intercepts, left = self._residual_moments(means, scatters, slopes)
        gradient = self.score_at(counts, intercepts, left, parameters)
        shifts = (counts[:, :, None] * (intercepts - own.means))[..., None] * (
            means[:, :, None, :p] - self.zero
        )
        crossed = _to_residuals(slopes) @ scatters[..., :p] + shifts
        gradient[:, self.slopes] = self.covariance.dense(own.precisions) @ crossed
        return gradient

    def directions(self, parameters: Floats, fixed: Bools) -> Floats:
        """A slope turns about the middle of the data, since zero may be far outside them."""
        size, count = self.covariance.size, self.slopes.size
        directions = block_diag(
            self.covariance.directions(parameters[:, :size], fixed[:size])[0], np.eye(count)
        )
        directions[: count // len(self.zero), -count:] = np.kron(np.eye(count // len(self.zero)), self.zero)
        return np.asarray(directions[None])

    def curvature(self, parameters: Floats, gradient: Floats, fixed: Bools) -> Floats | None:
        bend = super().curvature(parameters, gradient, fixed)
        return None if bend is None else np.pad(bend, (0, self.slopes.size))

    def parameter_count(self, fixed: Bools) -> int:
        return super().parameter_count(fixed) + self.slopes.size

    def start(self, rng: np.random.Generator, restart: int) -> tuple[Floats, Floats]:
        return Family.start(self, rng, restart)

    @property
    def points(self) -> Floats:
        """Residuals from one common line, times 1 and each predictor: a row's pull on that line."""
        design = np.vstack([np.ones(self.rows), self.predictors.values])
        values = super().points
        residuals = values - np.linalg.lstsq(design.T, values.T)[0].T @ design
        residuals /= np.maximum(residuals.std(axis=1, keepdims=True), _RIDGE)
        return np.asarray((residuals[:, None] * design).reshape(-1, self.rows))

    def from_members(self, members: Floats) -> Floats:
        flat = np.pad(self.covariance.identity, ((0, 0), (0, self.slopes.size))).repeat(len(members), axis=0)
        return self._least_squares(self.gather(self.prepare(flat), 0, members), None)

    def means(self, parameters: Floats, labels: Ints) -> Floats:
        shifts = np.einsum(
            "nap,np->an", parameters[self.slopes][labels], self.predictors.values.T - self.zero
        )
        return np.asarray(super().means(parameters, labels) + shifts)

    @cached_property
    def units(self) -> tuple[Floats, Floats]:
        offset, factor = super().units
        factor[self.slopes] = self.data.scale[:, None] / self.predictors.scale
        return offset, factor

    def quantities(self) -> list[Quantity]:
        own = [
            each._replace(parameter=each.parameter.replace("mean", "intercept"))
            for each in super().quantities()
        ]
        slopes = [
            Quantity("slope", int(place), k, self.data.names[a], self.predictors.names[b])
            for (k, a, b), place in np.ndenumerate(self.slopes)
        ]
        means = self.components * self.data.dimensions
        return own[:means] + slopes + own[means:]

    @property
    def kernels_suffice(self) -> bool:
        return False

    def _least_squares(self, statistics: Floats, old: Floats | None) -> Floats:
        (counts, means, scatters), p = kernels.moments(statistics), self.predictors.dimensions
        ridge = _RIDGE * np.eye(p) * (1 + counts[:, :, None, None] / self.rows)
        slopes = np.linalg.solve(scatters[:, :, :p, :p] + ridge, scatters[:, :, :p, p:]).mT.astype(np.float64)
        own = self.covariance.estimate(counts, *self._residual_moments(means, scatters, slopes), old)
        return np.hstack([own, slopes.reshape(len(own), -1)])

    def _residual_moments(self, means: Floats, scatters: Floats, slopes: Floats) -> tuple[Floats, Floats]:
        to_residuals = _to_residuals(slopes)
        intercepts = (to_residuals @ means[..., None])[..., 0] + slopes @ self.zero
        return intercepts, np.ascontiguousarray(
            self.covariance.shaped(to_residuals @ scatters @ to_residuals.mT)
        )


def _to_residuals(slopes: Floats) -> Floats:
    """What takes a row of predictors and responses to its residuals."""
    identity = np.broadcast_to(np.eye(slopes.shape[2]), (*slopes.shape[:3], slopes.shape[2]))
    return np.concatenate([-slopes, identity], axis=3)
