"""A mixture: weights, and any family."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from lateo.arrays import Bools, Floats, Ints
from lateo.em.model import CompiledPasses, Screening
from lateo.em.runner import spread, tick
from lateo.em.settings import generator
from lateo.families.family import Output
from lateo.families.floors import LEAST_WEIGHT
from lateo.families.gaussian_kernels import TILE
from lateo.families.gaussian_mixture_kernels import to_posteriors
from lateo.families.part import Part
from lateo.families.partition import partition, with_trace
from lateo.models.composite import Composite, Statistics
from lateo.models.regrouping import far_rows, merges, splits
from lateo.models.weights import Shares, Weights

# A trial has enough steps to leave the start behind, and enough rows to estimate each parameter roughly.
_TRIAL_STEPS, _FEWEST_TRIAL_ROWS, _TRIAL_ROWS_PER_PARAMETER = 30, 5000, 20
# Starts by default: more components have more optima, while a large model's starts cost more and differ less.
# The budget is in trial rows × parameters, and takes a core a second or two.
_STARTS_PER_COMPONENT, _FEWEST_STARTS, _BUDGET = 24, 12, 125_000_000
_FEWEST_NEIGHBOURS = 6  # two ways each for three components, or every way for one of up to five columns
_ROWS_FOR_STARTS = 2000  # as many as a family's own starts take
_FIRST_NOISE = 0.01  # of the rows, beyond those that a start takes for noise
_MOST_OUTLIERS = 0.2  # of the rows
_BLIND_SHARE = 1e-3  # what a row that was dealt out at random counts for, beside a labelled one
# In rows × parameters. Less work than this is not worth a second thread.
_WORK_FOR_TWO_CHUNKS = 4_000_000
_ROWS_AT_ONCE = 1 << 14  # whose posteriors stay in cache


class Assigned(NamedTuple):
    """By row."""

    posteriors: Floats
    """(component, row)"""
    log_density: Floats
    """In the family's own units."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Mixture(Composite):
    weights: Weights
    row_weights: Floats | None = None
    sampled: bool = False
    """The rows are a subsample, so their weights say nothing of how many rows bear a component."""
    extras: Floats | None = None
    """(component, row): the log densities of components with nothing to estimate but a weight.

    They come after the family's. The last is for noise, if `noisy`.
    """
    noisy: bool = False
    known: Ints | None = None
    """Each row's component, or −1 where that is hidden."""
    fewest_rows: float = 0
    """A fit is not sound if one of the family's components has fewer."""
    fewest_beside_much_noise: float = 0
    """The same, if the noise holds more rows than could be called outliers."""

    @property
    def parts(self) -> Sequence[Part]:
        return self.weights, self.family

    @property
    def components(self) -> int:
        return self.family.components + (0 if self.extras is None else len(self.extras))

    def start(self, rng: np.random.Generator, restart: int) -> Floats:
        if self.extras is None and self.known is None:
            return self.pack(*self.family.start(rng, restart))
        sample, careful = self._on(*self._coreset(rng, _ROWS_FOR_STARTS)), restart % 2 == 0
        points, members = sample.family.points, np.zeros((self.family.components, sample.rows))
        free = sample._settled(points, careful) < 0
        if free.any():
            members[:, free] = partition(points[:, free], len(members), rng, restart // 2)
        is_labelled = self.known is not None and ((self.known >= 0) & (self.known < len(members))).any()
        members *= _BLIND_SHARE if is_labelled and careful else 1
        return np.asarray(sample._from_members(members[None], points, careful)[0])

    def pack(self, shares: Floats, emissions: Floats) -> Floats:
        return self.joined([self.weights.pack(shares, self.observations), emissions])

    def expect(self, parameters: Floats, datasets: Ints) -> tuple[Statistics, Floats]:
        *statistics, log_likelihood = self._sweep(parameters, self.row_weights)
        return statistics, log_likelihood + self._log_jacobian + self.log_prior(parameters)

    def assign(self, parameters: Floats, first: int = 0, last: int | None = None) -> Assigned:
        """Score a range of rows under one vector."""
        rows = range(self.rows)[first:last]
        out = np.empty((self.components + 1, len(rows)))
        self._sweep(parameters[None], None, rows, Output(out, first))
        return Assigned(out[:-1], out[-1])

    def visits(self, parameters: Floats) -> Floats:
        by_row = self.weights.chances(self.split(parameters)[0], range(self.rows))
        chances = np.average(by_row, 2, self.row_weights) if by_row.shape[2] > 1 else by_row[:, :, 0]
        return np.asarray(self.observations * chances / chances.sum(axis=1, keepdims=True))

    def support(self, parameters: Floats) -> Floats:
        visits = self.visits(parameters)
        if self.row_weights is not None:
            # Plain weights' statistics are the counts.
            plain = replace(self, weights=Shares(self.components), row_weights=None)
            vectors = np.hstack([visits / self.observations, self.split(parameters)[1]])
            rows = np.nan_to_num(plain._sweep(vectors, None)[0])
            visits = rows if self.sampled else np.maximum(rows, visits)
        return visits[:, : self.family.components]

    def degenerate(self, parameters: Floats) -> Bools:
        marks = super().degenerate(parameters)
        if self.fewest_rows and self.components > 1:
            visits = self.visits(parameters)
            is_noisy = self.noisy & (visits[:, -1] > _MOST_OUTLIERS * self.observations)
            fewest = np.maximum(self.fewest_rows, is_noisy * self.fewest_beside_much_noise)
            marks |= visits[:, : self.family.components].min(axis=1) < fewest
        return marks

    def canonical(self, parameters: Floats) -> Floats:
        """Labelled components keep their numbers, and the extras their places."""
        if self.extras is None and self.known is None:
            return super().canonical(parameters)
        (weights, own), count = self.split(parameters), self.family.components
        order = self.family.order(own)
        labelled = 0 if self.known is None else 1 + self.known[self.known < count].max(initial=-1)
        order = np.take_along_axis(order, np.minimum(order, labelled).argsort(axis=1, kind="stable"), axis=1)
        extras = np.tile(np.arange(count, self.components), (len(order), 1))
        return np.hstack(
            [self.weights.permuted(weights, np.hstack([order, extras])), self.family.permuted(own, order)]
        )

    @cached_property
    def parameter_count(self) -> int:
        """As in mclust, the noise's volume counts as one."""
        return super().parameter_count + self.noisy

    def rows_behind(self, parameters: Floats) -> Floats | None:
        """A weight is as uncertain when nearly all rows have it as when nearly none do."""
        rows = super().rows_behind(parameters)
        assert rows is not None
        of_weights = self.split(rows)[0]
        np.minimum(of_weights, self.observations - of_weights, out=of_weights)
        return rows

    def entropy(self, parameters: Floats) -> float:
        """With hard assignments, as in mclust."""
        entropy = 0.0
        for first in range(0, self.rows, _ROWS_AT_ONCE):
            logs = np.log(self.assign(parameters, first, first + _ROWS_AT_ONCE).posteriors.max(axis=0))
            weights = self.row_weights
            entropy -= float(logs.sum() if weights is None else logs @ weights[first : first + len(logs)])
        return entropy

    def neighbours(self, parameters: Floats, into: Self | None = None) -> Floats | None:
        """Two splits of each component, once two others are merged; or a start for `into`."""
        target = into or self
        others, change = target.family.components - 1, target.family.components - self.family.components
        if abs(change) > 1 or (others == 0 and into is None):
            return None
        wanted = max(others if into else 2 * others, _FEWEST_NEIGHBOURS)
        # With a survey's random starts, these stay fewer than a full search's.
        most = min(wanted, target.restarts * 3 // 4)
        if self._is_plain and target._is_plain:
            starts = self.family.rearranged(
                lambda: self._sweep(parameters[None], self.row_weights)[1], target.family, most
            )
            if starts is not None:
                return target.pack(*starts)
        drawn = self._coreset(generator((0,)), target._trial_rows)
        sample, members = (
            target._on(*drawn),
            self._on(*drawn).assign(parameters).posteriors[: self.family.components],
        )
        # Rows that only an extra component held are shared out evenly.
        members += (1 - members.sum(axis=0)).clip(0) / len(members)
        points = sample.family.points
        if into is None:
            members = merges(members, points)[0]
        if change < 0:
            return sample._from_members(merges(members, points), points)
        return sample._from_members(
            members[None] if into and not change else splits(members, points, most), points
        )

    def trial(self, rng: np.random.Generator, rows: int | None) -> Self:
        return self if rows is None else replace(self._on(*self._coreset(rng, rows)), sampled=True)

    def resample(self, rng: np.random.Generator, parameters: Floats) -> Self:
        if self.row_weights is None:
            counts = np.bincount(rng.integers(self.rows, size=self.rows))
        else:
            counts = rng.multinomial(round(self.observations), self.row_weights / self.observations)
        drawn = np.flatnonzero(counts)
        return self._on(drawn, counts[drawn].astype(np.float64))

    def information(self, parameters: Floats) -> tuple[Floats, Floats] | None:
        if self._closed_form_seconds is None:
            return None

        def posteriors(first: int, last: int) -> Floats:
            return self.assign(parameters[0], first, last).posteriors

        statistics = self._sweep(parameters, self.row_weights)[1]
        both = self.family.mixture_information(parameters[0], statistics, posteriors, self.row_weights)
        return both[0][None], both[1][None]

    @property
    def information_seconds(self) -> float:
        return self._closed_form_seconds or super().information_seconds

    @cached_property
    def observations(self) -> float:  # type: ignore[override]
        return self.rows if self.row_weights is None else float(self.row_weights.sum())

    @cached_property
    def seconds_per_step(self) -> float:  # type: ignore[override]
        # Measured: the family's own time, and that of turning its densities into posteriors.
        return self.rows * (self.family.seconds_per_row + 2e-9 * self.components) + 1e-6

    @cached_property
    def screening(self) -> Screening | None:  # type: ignore[override]
        return Screening(_TRIAL_STEPS, self._trial_rows) if self.components > 1 else None

    @property
    def restarts(self) -> int:
        return self.starts_within(_BUDGET, _STARTS_PER_COMPONENT, _FEWEST_STARTS)

    @property
    def is_cheap(self) -> bool:
        """The driver's loop costs more than a small step, unless it is compiled too."""
        return super().is_cheap and (self.variational or self.compiled_passes is not None)

    @cached_property
    def may_vanish(self) -> Bools:
        """A component of weight 0 would be no component."""
        return np.concatenate([np.zeros(self.weights.size, np.bool_), self.split(self.probabilities)[1]])

    @cached_property
    def compiled_passes(self) -> CompiledPasses | None:  # type: ignore[override]
        plain = self._is_plain and self.held is None
        return self.family.fused_passes(self.row_weights) if plain and self._chunk >= self.rows else None

    @property
    def _closed_form_seconds(self) -> float | None:
        return self.family.mixture_information_seconds() if self._is_plain else None

    @property
    def _is_plain(self) -> bool:
        """As a family's fused kernels assume."""
        return isinstance(self.weights, Shares) and self.extras is None and self.known is None

    @property
    def _trial_rows(self) -> int:
        return max(_FEWEST_TRIAL_ROWS, _TRIAL_ROWS_PER_PARAMETER * self.size)

    @cached_property
    def _log_jacobian(self) -> float:
        return self.family.log_jacobian(self.row_weights)

    @cached_property
    def _chunk(self) -> int:
        """Rows for one thread at a time: whole tiles, in an even number of equal chunks."""
        chunks = max(1, 2 * round(math.sqrt(self.rows * self.size / _WORK_FOR_TWO_CHUNKS)))
        return TILE * -(-self.rows // (TILE * chunks))

    def _coreset(self, rng: np.random.Generator, rows: int) -> tuple[Ints, Floats]:
        """About so many rows, and how many each stands for.

        Remote rows are drawn more often and weigh less, so that a rare, distant cluster is not missed. That
        is the lightweight coreset of Bachem, Lucic and Krause (2018). Labelled rows count as remote.
        """
        weights = np.ones(self.rows) if self.row_weights is None else self.row_weights
        if self.rows <= rows:
            return np.arange(self.rows), weights
        distances = self.family.remoteness() * weights
        chances = rows / 2 * (distances / distances.sum() + weights / self.observations)
        if self.known is not None:
            chances += rows / 2 * (self.known >= 0) / ((self.known >= 0).sum() + 1)
        drawn = np.flatnonzero(rng.random(self.rows) < chances)
        stands_for = weights[drawn] / np.minimum(chances[drawn], 1)
        return drawn, stands_for * (self.observations / stands_for.sum())

    def _on(self, rows: Ints, row_weights: Floats) -> Self:
        return replace(
            self,
            family=self.family.take(rows),
            weights=self.weights.take(rows, row_weights),
            row_weights=row_weights,
            extras=None if self.extras is None else self.extras[:, rows],
            known=None if self.known is None else self.known[rows],
        )

    def _settled(self, points: Floats, careful: bool) -> Ints:
        """Each row's component in a start, or −1: as `known`, and with care the far rows as noise."""
        settled = np.full(self.rows, -1) if self.known is None else self.known.copy()
        if self.noisy and careful:
            settled[far_rows(points) & (settled < 0)] = self.components - 1
        return settled

    def _from_members(self, members: Floats, points: Floats, careful: bool = True) -> Floats:
        """Starts, from (start, the family's component, row) memberships."""
        assert self.row_weights is not None
        settled, count = self._settled(points, careful), self.family.components
        members = np.pad(members * (settled < 0), ((0, 0), (0, self.components - count), (0, 0)))
        members = (members + (settled == np.arange(self.components)[:, None])) * self.row_weights
        counts = members.sum(axis=2) + 1
        counts[:, -1] += self.noisy * _FIRST_NOISE * self.observations
        emissions = self.family.from_members(with_trace(members[:, :count]))
        return self.pack(counts / counts.sum(axis=1, keepdims=True), emissions)

    def _sweep(
        self,
        parameters: Floats,
        row_weights: Floats | None,
        rows: range | None = None,
        out: Output | None = None,
    ) -> Sequence[Floats]:
        """The weights' statistics, the family's and the log-likelihoods, with chunks shared among threads."""
        of_weights, emissions = self.split(parameters)
        terms, rows = self.family.prepare(emissions), rows or range(self.rows)
        firsts = range(0, len(rows), self._chunk)
        tick()

        def over(index: int) -> Sequence[Floats]:
            return self._e_step(of_weights, terms, row_weights, rows[firsts[index] :][: self._chunk], out)

        first, *others = spread(over, len(firsts))
        return [np.sum(each, axis=0) for each in zip(first, *others, strict=True)] if others else first

    def _e_step(
        self, of_weights: Floats, terms: Any, row_weights: Floats | None, rows: range, out: Output | None
    ) -> Sequence[Floats]:
        log_weights = np.log(np.maximum(self.weights.chances(of_weights, rows), LEAST_WEIGHT))
        if self._is_plain and (
            fused := self.family.fused_e_step(terms, log_weights[:, :, 0], row_weights, rows, out)
        ):
            return fused
        own, vectors, count = slice(rows.start, rows.stop), len(of_weights), self.family.components
        self.family.log_densities(terms, rows.start, joint := np.empty((vectors, count, len(rows))))
        if self.extras is not None:
            own_logs, joint = joint, np.empty((vectors, self.components, len(rows)))
            joint[:, :count], joint[:, count:] = own_logs, self.extras[:, own]
        joint += log_weights
        if self.known is not None:
            joint[
                :, (self.known[own] >= 0) & (self.known[own] != np.arange(self.components)[:, None])
            ] = -np.inf
        log_densities = np.empty((vectors, len(rows)))
        totals = to_posteriors(joint, np.empty(0) if row_weights is None else row_weights[own], log_densities)
        if out is not None:
            out.values[:, rows.start - out.first : rows.stop - out.first] = *joint[0], log_densities[0]
            return [totals]
        emitted = self.family.gather(terms, rows.start, np.ascontiguousarray(joint[:, :count]))
        return self.weights.gather(rows.start, joint), emitted, totals
