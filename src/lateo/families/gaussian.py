"""Gaussian emissions in any number of columns, with missing cells marginalised."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import Self

import numpy as np
from scipy.special import chdtrc, ndtr

from lateo.arrays import Bools, Floats, Ints
from lateo.em.model import CompiledPasses
from lateo.em.uncertainty import MOST_PARAMETERS
from lateo.families import gaussian_kernels as kernels
from lateo.families import gaussian_mixture_kernels as fused
from lateo.families import split_merge
from lateo.families.collapse import collapsed
from lateo.families.covariance import Covariance
from lateo.families.family import Family, Output, Posteriors
from lateo.families.gaussian_information import complete_information, missing_information
from lateo.families.part import Quantity
from lateo.families.partition import partition, sample_rows
from lateo.formats.measurements import Measurements

# Of the data's covariance: enough to invert a start on equal rows, and too little to move any other.
_LEAST_SCATTER = 1e-8
_UNWEIGHTED, _UNSCALED, _NO_OUTPUT = np.empty(0), np.empty((0, 0, 0)), Output(np.empty((0, 0)), 0)


class Gaussian(Family):
    def __init__(self, data: Measurements, covariance: Covariance) -> None:
        self.data = data.on_one_scale if covariance.structure.compares_columns else data
        self.covariance, self.segments, self.curved = covariance, covariance.segments, covariance.curved
        self.components, self.rows = covariance.components, data.rows
        # Measured; a row with missing cells takes about six times as long as a complete one.
        d, incomplete = data.dimensions, np.count_nonzero(data.patterns) / max(data.rows, 1)
        complete = 1.5e-9 + 0.7e-9 * d + (0.065e-9 * d * d if covariance.full else 0)
        self.seconds_per_row = self.components * complete * (1 + 5 * incomplete)

    def on(self, data: Measurements) -> Self:
        return type(self)(data, self.covariance)

    @property
    def table(self) -> Measurements:
        """The columns that the kernels see."""
        return self.data

    @cached_property
    def places(self) -> Ints:  # type: ignore[override]
        return self.covariance.places

    def prepare(self, parameters: Floats) -> kernels.Terms:
        return self.covariance.factorise(parameters)

    def log_densities(self, terms: kernels.Terms, first: int, out: Floats) -> None:
        kernels.log_densities(self.table.values, self.table.patterns, first, terms, out)

    def gather(
        self, terms: kernels.Terms, first: int, posteriors: Floats, scales: Floats = _UNSCALED
    ) -> Floats:
        return kernels.gather(self.table.values, self.table.patterns, first, terms, posteriors, scales)

    def distances(self, terms: kernels.Terms, first: int, out: Floats) -> Floats:
        """As `log_densities`, with squared Mahalanobis distances. Returns the log densities at distance 0."""
        self.log_densities(terms, first, out)
        peaks = terms.constants[:, :, None]
        if len(self.table.patterns):
            self.log_densities(
                terms._replace(whiteners=0 * terms.whiteners), first, peaks := np.empty_like(out)
            )
        np.subtract(peaks, out, out=out)
        out *= 2
        return peaks

    @cached_property
    def cells(self) -> Ints:
        """How many each row has a value in."""
        return np.asarray(np.count_nonzero(self.data.values == self.data.values, axis=0))

    def maximise(self, statistics: Floats, parameters: Floats, fixed: Bools) -> Floats:
        counts, means, scatters = kernels.moments(statistics)
        if (given := fixed[: means[0].size]).any():
            held = np.where(given, parameters[:, : len(given)], means.reshape(len(means), -1))
            held = held.reshape(means.shape)
            means, scatters = held, scatters + counts[:, :, None, None] * self.covariance.outer(means - held)
        return self.covariance.estimate(counts, means, scatters, parameters)

    def score(self, statistics: Floats, parameters: Floats) -> Floats:
        return self.score_at(*kernels.moments(statistics), parameters)

    def score_at(self, counts: Floats, means: Floats, scatters: Floats, parameters: Floats) -> Floats:
        """The score of rows with these moments."""
        covariance, terms = self.covariance, self.covariance.factorise(parameters)
        shifts, precisions, counts = means - terms.means, terms.precisions, counts[:, :, None, None]
        excess = scatters + counts * (covariance.outer(shifts) - parameters[:, covariance.entries])
        if covariance.full:
            by_mean, by_entry = shifts[:, :, None] @ precisions, precisions @ excess @ precisions
        else:
            by_mean, by_entry = shifts[:, :, None] * precisions, precisions * excess * precisions
        gradient = covariance.gradient(by_entry / 2, parameters)
        gradient[:, : means[0].size] = (counts * by_mean).reshape(len(means), -1)
        return gradient

    def directions(self, parameters: Floats, fixed: Bools) -> Floats:
        return self.covariance.directions(parameters, fixed)

    def curvature(self, parameters: Floats, gradient: Floats, fixed: Bools) -> Floats | None:
        return self.covariance.curvature(parameters, gradient, fixed)

    def parameter_count(self, fixed: Bools) -> int:
        return self.covariance.parameter_count(fixed[: self.covariance.size])

    def start(self, rng: np.random.Generator, restart: int) -> tuple[Floats, Floats]:
        rows = sample_rows(self.rows, self.components, rng, self.data.dimensions)
        values = self.data.values if rows is None else self.data.values.take(rows, axis=1)
        points = np.where(np.isnan(values), 0, values) if len(self.data.patterns) else values
        members = partition(points, self.components, rng, restart)[None]
        sums = kernels.gather(points, self.data.patterns[:0], 0, self._at_origin, members, _UNSCALED)
        counts, means, scatters = kernels.moments(sums)
        # One more row, spread like the average group, keeps a small group's covariance invertible.
        scatters += scatters.sum(axis=1) / points.shape[1] + self._least_scatter
        counts += 1
        return counts[0] / (points.shape[1] + self.components), self.from_moments(counts, means, scatters)[0]

    @property
    def points(self) -> Floats:
        return np.nan_to_num(self.data.values / np.sqrt(self.data.covariance.diagonal())[:, None])

    def from_members(self, members: Floats) -> Floats:
        at_origin = self.covariance.factorise(self.covariance.identity.repeat(len(members), axis=0))
        # Missing cells are at the centre, and as wide as the data.
        counts, means, scatters = kernels.moments(self.gather(at_origin, 0, members))
        return self.from_moments(counts, means, scatters + self._least_scatter)

    def from_moments(self, counts: Floats, means: Floats, scatters: Floats) -> Floats:
        """Each start's parameters, if its components' rows had these moments, or any multiple of them."""
        return self.covariance.estimate(counts, means, scatters)

    def pack(self, means: Floats, covariances: Floats) -> Floats:
        """The vector nearest to the user's (component, d) means and (component, d, d) covariances."""
        means = (means - self.data.centre) / self.data.scale
        shaped = self.covariance.shaped(covariances) / self.covariance.outer(self.data.scale)
        return self.from_moments(np.ones((1, self.components)), means[None], shaped[None].copy()).ravel()

    def take(self, rows: Ints) -> Self:
        return self.on(self.data.take(rows))

    def simulate(self, rng: np.random.Generator, parameters: Floats, labels: Ints) -> Self:
        values = self.noise(rng, parameters, labels)
        values += self.means(parameters, labels)
        return self.on(replace(self.data, values=values))

    def means(self, parameters: Floats, labels: Ints) -> Floats:
        """(column, row): those of each row's labelled component."""
        return np.asarray(parameters[self.places[:, : self.data.dimensions]][labels].T)

    def noise(self, rng: np.random.Generator, parameters: Floats, labels: Ints) -> Floats:
        """(column, row): random departures from the `means`, or NaN where the cell is missing."""
        noise = rng.standard_normal(self.data.values.shape)
        for k, matrix in enumerate(parameters[self.covariance.entries]):
            own = noise[:, labels == k]
            noise[:, labels == k] = (
                np.linalg.cholesky(matrix) @ own if self.covariance.full else np.sqrt(matrix.T) * own
            )
        noise[np.isnan(self.data.values)] = np.nan
        return noise

    def standardised(self, parameters: Floats, labels: Ints) -> Floats:
        """(column, row): each cell's distance from its labelled component's mean, in that one's SDs."""
        deviations = np.sqrt(parameters[self.covariance.variances])[labels].T
        return np.asarray((self.data.values - self.means(parameters, labels)) / deviations)

    def cumulative(self, parameters: Floats, labels: Ints) -> Floats:
        return np.array([ndtr(self.standardised(parameters, labels))] * 2)

    def labelled_distances(self, parameters: Floats, labels: Ints) -> Floats:
        self.distances(
            self.prepare(parameters[None]), 0, squares := np.empty((1, self.components, self.rows))
        )
        return np.asarray(squares[0, labels, np.arange(self.rows)].clip(0))

    def tail_probability(self, parameters: Floats, labels: Ints) -> Floats:
        squares = self.labelled_distances(parameters, labels)
        # χ² on one degree of freedom is SciPy's slowest.
        is_single = self.data.dimensions == 1
        return np.asarray(
            2 * ndtr(-np.sqrt(squares)) if is_single else chdtrc(np.maximum(self.cells, 1), squares)
        )

    def can_collapse(self, fixed: Bools) -> bool:
        return not self.variational and not fixed[self.covariance.entries].all()

    def collapsed(self, parameters: Floats, counts: Floats) -> Bools:
        def distances(vector: Floats, component: int) -> Floats:
            return self.labelled_distances(vector, np.full(self.rows, component))

        predictors = self.table.dimensions - self.data.dimensions
        return collapsed(self.covariance, self.data, parameters, counts, predictors, distances)

    def to_user_densities(self, logs: Floats) -> None:
        self.data.to_user_densities(logs)

    def log_jacobian(self, row_weights: Floats | None = None) -> float:
        return self.data.log_jacobian(row_weights)

    @cached_property
    def units(self) -> tuple[Floats, Floats]:
        offset, factor = np.zeros(self.size), np.ones(self.size)
        means = self.places[:, : self.data.dimensions]
        offset[means], factor[means] = self.data.centre, self.data.scale
        factor[self.covariance.entries] = self.covariance.outer(self.data.scale)
        return offset, factor

    def quantities(self) -> list[Quantity]:
        names, covariance = self.data.names, self.covariance
        means = [
            Quantity("mean", k * len(names) + a, k, name)
            for k in range(self.components)
            for a, name in enumerate(names)
        ]
        return means + [
            Quantity("covariance", place, k, names[a], names[b])
            for k, places in enumerate(covariance.at_pairs(covariance.entries).tolist())
            for place, a, b in zip(places, *covariance.pairs, strict=True)
        ]

    def remoteness(self) -> Floats:
        squares = np.zeros(self.rows)
        for column, mean in zip(self.data.values, self.data.mean, strict=True):
            squares += np.fmax((column - mean) ** 2, 0)
        return squares

    def rearranged(
        self, statistics: Callable[[], Floats], into: Family, most: int
    ) -> tuple[Floats, Floats] | None:
        if (
            not isinstance(into, Gaussian)
            or into.table is not self.data
            or into.covariance.full != self.covariance.full
        ):
            return None
        if into is not self and into.components != self.components + 1:
            return None
        whole = split_merge.Moments(*(each[0] for each in kernels.moments(statistics())))
        if into is self:
            whole = split_merge.merged(whole)
        starts = split_merge.splits(whole, most, nested=self.covariance.structure.mclust[0] == "V")
        return starts.counts / starts.counts.sum(axis=1, keepdims=True), into.from_moments(*starts)

    def fused_e_step(
        self,
        terms: kernels.Terms,
        log_weights: Floats,
        row_weights: Floats | None,
        rows: range,
        out: Output | None,
    ) -> tuple[Floats, Floats, Floats]:
        sums, totals = fused.expect(
            *self._rows(row_weights), rows.start, rows.stop, terms, log_weights, *(out or _NO_OUTPUT)
        )
        return sums[:, :, kernels.COUNT, 0], sums, totals

    @property
    def kernels_suffice(self) -> bool:
        """Whether the M-step and the information are the plain Gaussian's, which have kernels."""
        return not self.variational

    def fused_passes(self, row_weights: Floats | None) -> CompiledPasses | None:
        if not self.kernels_suffice:
            return None
        observations = float(self.rows if row_weights is None else row_weights.sum())
        constants = (
            self.covariance.entries,
            self.covariance.shared,
            observations,
            self.log_jacobian(row_weights),
        )
        return partial(fused.passes, (*self._rows(row_weights), *constants))

    def mixture_information(
        self, parameters: Floats, statistics: Floats, posteriors: Posteriors, row_weights: Floats | None
    ) -> tuple[Floats, Floats]:
        missing = missing_information(self.covariance, parameters, self.data.values, posteriors, row_weights)
        return complete_information(self.covariance, parameters, statistics), missing

    def mixture_information_seconds(self) -> float | None:
        if not self.kernels_suffice or len(self.data.patterns) or self.size > MOST_PARAMETERS:
            return None
        # Measured: a cost for each of a row's scores, and one for each product of two.
        scores = self.components * (1 + self.data.dimensions + len(self.covariance.pairs[0]))
        return self.rows * scores * (6e-9 + 3e-11 * scores)

    def _rows(self, row_weights: Floats | None) -> tuple[Floats, Ints, Floats]:
        return self.table.values, self.table.patterns, _UNWEIGHTED if row_weights is None else row_weights

    @cached_property
    def _least_scatter(self) -> Floats:
        return _LEAST_SCATTER * self.covariance.shaped(self.data.covariance)

    @cached_property
    def _at_origin(self) -> kernels.Terms:
        return self.covariance.factorise(self.covariance.identity)
