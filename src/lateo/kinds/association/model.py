"""One EM over haplotype frequencies and the coefficients of a trait (Lake et al. 2003)."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from lateo.arrays import Bools, Floats, Ints
from lateo.em.model import VectorModel
from lateo.em.segments import Segment
from lateo.formats.genotypes.calls import distinct_codes
from lateo.kinds.association.covariates import Term
from lateo.kinds.association.schema import LIMITS
from lateo.kinds.haplotypes.kernels import LEAST_COUNT
from lateo.kinds.haplotypes.pairs import Pairs, ragged_take, too_many_pairs

# Newton's step can overshoot to where the likelihood is flat, and no later one finds the way back.
_LONGEST_STEP, _HALVINGS = 2.0, 12
# Of the largest curvature. A direction with less is rounding, or has gone as far to infinity as matters.
_FLAT = 1e-11


@dataclass(frozen=True)
class Rows:
    """A row for each sample or trio and each pattern of terms that it may have.

    The trait cannot tell apart a genotype's pairs of one pattern, so they make one *cell*.
    """

    pairs: Pairs
    classes: Ints
    """Each unit's merged genotype."""
    cell_of_pair: Ints
    starts: Ints
    units: Ints
    cells: Ints
    patterns: Ints

    @staticmethod
    def of(pairs: Pairs, pattern_of_pair: Ints, classes: Ints) -> "Rows":
        width = pattern_of_pair.max() + 1
        codes, cell_of_pair = distinct_codes(pairs.owners * width + pattern_of_pair)
        firsts = (codes // width).searchsorted(np.arange(len(pairs.starts)))
        if np.diff(firsts)[classes].sum() > LIMITS["phases"]:
            raise too_many_pairs("raise `min_frequency`")
        starts, cells = ragged_take(firsts, classes)
        units = np.arange(len(classes)).repeat(np.diff(starts))
        return Rows(pairs, classes, cell_of_pair, starts, units, cells, (codes % width)[cells])

    @staticmethod
    def without_genotypes(units: int) -> "Rows":
        pairs = Pairs(0, np.arange(2), np.ones((1, 2), np.int32), np.ones(1))
        return Rows.of(pairs, np.zeros(1, np.int64), np.zeros(units, np.int64))

    def by_unit(self, values: Floats, columns: Ints) -> csr_array:
        """(unit, column), with each row's value in its column."""
        return csr_array((values, columns, self.starts), (len(self.classes), columns.max() + 1))


class Response(ABC):
    """The chance of what was seen of the trait, in each of some `Rows`."""

    rows: Rows
    terms: list[Term]
    copies: Floats
    """(pattern, haplotype's term)"""
    start: Floats
    """A coefficient for each term, and then any dispersion. No haplotype has an effect."""
    offsets: Floats
    scales: Floats
    """In the user's units, the coefficients are `offsets + scales @ coefficients`."""

    @abstractmethod
    def log_densities(self, parameters: Floats) -> Floats: ...

    @abstractmethod
    def derivatives(self, parameters: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """The gradient and the information of the rows' weighted sum."""

    @abstractmethod
    def scores(self, parameters: Floats) -> csr_array:
        """(row, parameter): each row's gradient."""

    @property
    def residual_freedom(self) -> float:
        """For Student's t, where a dispersion is estimated."""
        return np.inf


class Expected(NamedTuple):
    posteriors: Floats
    """By row, times its unit's weight."""
    copies: Floats
    """By pair."""
    q: float
    """The trait's share of the expected log-likelihood."""


class Joint(VectorModel[list[Expected]]):
    """The parameters are the response's, and then the frequencies."""

    def __init__(self, response: Response, frequencies: Floats, weights: Floats | None = None) -> None:
        self.response, self._frequencies, self._own = response, frequencies, len(response.start)
        self.null = np.append(response.start, frequencies)
        rows = self._rows = response.rows
        self._weights = np.ones(len(rows.classes)) if weights is None else weights
        self.segments = [Segment("real", self._own), Segment("simplex", len(frequencies))]
        self.observations = float(len(rows.classes))
        self.seconds_per_step = 3e-4 + 1e-7 * len(rows.units) + 3e-8 * len(rows.pairs)

    @cached_property
    def may_vanish(self) -> Bools:
        """The fit to the genotypes alone has settled which haplotypes there are."""
        return np.zeros(self.size, np.bool_)

    def start(self, rng: np.random.Generator, restart: int) -> Floats:
        return self.null

    def expect(self, parameters: Floats, datasets: Ints) -> tuple[list[Expected], Floats]:
        with np.errstate(all="ignore"):
            expected, objectives = zip(*map(self.expected, parameters), strict=True)
        return list(expected), np.array(objectives)

    def expected(self, parameters: Floats) -> tuple[Expected, float]:
        rows, frequencies = self._rows, parameters[self._own :]
        chances, likelihoods = rows.pairs.chances(frequencies / frequencies.sum())
        priors = np.bincount(rows.cell_of_pair, chances)[rows.cells]
        logs = self.response.log_densities(parameters[: self._own])
        peaks = np.maximum.reduceat(logs, rows.starts[:-1])
        densities = np.exp(logs - peaks[rows.units])
        totals = np.bincount(rows.units, priors * densities)
        pulls = densities * (self._weights / totals)[rows.units]
        copies = chances * np.bincount(rows.cells, pulls)[rows.cell_of_pair]
        objective = self._weights @ (np.log(likelihoods[rows.classes] * totals) + peaks)
        return Expected(posteriors := priors * pulls, copies, float(posteriors @ logs)), float(objective)

    def maximise(self, statistics: list[Expected], parameters: Floats) -> Floats:
        updated = np.full_like(parameters, np.nan)
        for vector, expected in enumerate(statistics):
            if np.isfinite(expected.q):
                counts = self._rows.pairs.counts(expected.copies, len(self._frequencies)).clip(LEAST_COUNT)
                own = self._newton(parameters[vector, : self._own], expected)
                updated[vector] = np.append(own, counts / counts.sum())
        return updated

    def _newton(self, parameters: Floats, expected: Expected) -> Floats:
        """One step, halved until it gains."""
        gradient, information = self.response.derivatives(parameters, expected.posteriors)
        curvatures, axes = np.linalg.eigh(information)
        curvatures = np.abs(curvatures)
        step = axes @ (gradient @ axes / np.where(curvatures > _FLAT * curvatures.max(), curvatures, np.inf))
        step /= max(np.abs(step).max() / _LONGEST_STEP, 1)
        for _ in range(_HALVINGS):
            with np.errstate(all="ignore"):
                if expected.posteriors @ self.response.log_densities(parameters + step) >= expected.q:
                    return np.asarray(parameters + step)
            step /= 2
            if gradient @ step < np.spacing(abs(expected.q)):
                break
        return parameters

    def resample(self, rng: np.random.Generator, parameters: Floats) -> "Joint":
        units = len(self._weights)
        draws = np.bincount(rng.integers(units, size=units), minlength=units)
        return Joint(self.response, self._frequencies, draws.astype(float))

    def in_user_units(self, parameters: Floats) -> Floats:
        converted, terms = parameters.copy(), len(self.response.terms)
        converted[..., :terms] = self.response.offsets + parameters[..., :terms] @ self.response.scales.T
        return converted
