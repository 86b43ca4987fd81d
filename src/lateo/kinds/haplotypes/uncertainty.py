"""Standard errors and intervals of haplotype frequencies."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import betaincinv

from lateo.arrays import Bools, Floats, Ints
from lateo.em.bootstrap import bootstrap
from lateo.em.information import Information
from lateo.em.uncertainty import Uncertainty
from lateo.kinds.haplotypes.kernels import count_covariance
from lateo.kinds.haplotypes.pairs import Pairs
from lateo.kinds.haplotypes.schema import LIMITS
from lateo.kinds.haplotypes.smoothing import Smoothed, smoothed, smoothed_frequencies
from lateo.kinds.haplotypes.solution import Solution, cut_down
from lateo.lazy import lazy

ROUGH_TOLERANCE = 1e-4
"""A refit need only be placed to within a small part of a standard error."""
# From the least doubt to the most
FLAGS = np.array([None, "sparse", "rare", "not_identified"], object)
SPARSE, RARE, NOT_IDENTIFIED = 1, 2, 3
# Errors are rough under this many copies. Once such haplotypes make up this share, the fit has lost many
# that are there, so errors are also too small wherever doubt about phase multiplies the variance this much.
RARE_COPIES, SPARSE_SHARE, _SPARSE_INFLATION = 10, 0.25, 1.25
# A rare haplotype is listed because it happened to be given copies, and one sample can give it this many.
_CHANCE_COPIES = 2
# In standard errors: less would hardly show in an interval. And a share of a direction that always would.
_SHORT_MOVE, _LARGE_LOADING = 0.5, 0.1
# Fractions of missing information that differ from 0 by rounding, and from 1 by an unconverged fit's error
_CERTAIN, _NEARLY_FLAT = 1e-10, 1e-4


@dataclass(frozen=True)
class Flagged:
    errors: Floats
    low: Floats
    high: Floats
    flags: Ints
    is_sparse: bool


def exact_interval(frequencies: Floats, chromosomes: Floats | float) -> tuple[Floats, Floats]:
    """Clopper and Pearson's 95% limits for frequencies counted among so many chromosomes."""
    copies, others = frequencies * chromosomes, (1 - frequencies) * chromosomes
    low, high = betaincinv(copies, others + 1, 0.025), betaincinv(copies + 1, others, 0.975)
    # A fraction of a copy gives a lower limit such as 2e-308.
    return np.where(copies == 0, 0.0, low.round(12)), np.where(others == 0, 1.0, high)


def as_counts(frequencies: Floats, errors: Floats, chromosomes: float) -> tuple[Floats, Floats, Bools]:
    """95% limits, and which frequencies are rare or nearly fixed, from counts that would have these errors.

    That is Korn and Graubard's interval (1998, Survey Methodology 24:193). One made on the logit scale lies
    too high, and covers under 93% in samples of a few hundred.
    """
    effective = frequencies * (1 - frequencies) / errors**2
    rare = np.minimum(frequencies, 1 - frequencies) * np.fmin(effective, chromosomes) < RARE_COPIES - 1e-6
    return *exact_interval(frequencies, effective), rare


def frequency_information(pairs: Pairs, weights: Floats, frequencies: Floats) -> Information:
    """Oakes' identity in closed form, for the first `LIMITS["haplotypes_with_errors"]` frequencies.

    The complete information is diagonal, n / f², and the missing information is the covariance of the counts
    n over f fᵀ. So one eigendecomposition does, where the driver's general routine would need two and an
    E-step for each haplotype. The counts of any later haplotypes are taken as known.
    """
    posteriors = pairs.chances(frequencies)[0]
    counts = pairs.counts(posteriors * weights[pairs.owners], len(frequencies))
    total, size = counts.sum(), min(len(counts), LIMITS["haplotypes_with_errors"])
    roots = np.sqrt(counts[:size])
    missing = count_covariance(pairs.starts, pairs.members, posteriors, weights, size)
    missing /= roots
    missing /= roots[:, None]
    # With many loci most haplotypes' counts are certain, and each of those is an axis by itself.
    fractions, vectors, unsure = np.zeros(size), np.eye(size), np.flatnonzero(missing.diagonal() > _CERTAIN)
    fractions[unsure], vectors[np.ix_(unsure, unsure)] = np.linalg.eigh(missing[np.ix_(unsure, unsure)])
    _drop_short_moves(vectors, fractions, roots)
    # Scale to frequencies, and take out what would move their sum. The last axis is the later haplotypes'.
    axes = np.zeros((size, size + 1))
    np.multiply(vectors, roots[:, None] / total, out=axes[:, :size])
    axes -= np.outer(
        counts[:size] / total, np.append(axes.sum(axis=0)[:size], np.sqrt(counts[size:].sum()) / total)
    )
    return Information(axes[None] * (len(counts) > 1), np.append(1 - fractions, 1)[None])


def _drop_short_moves(vectors: Floats, fractions: Floats, roots: Floats) -> None:
    """A flat direction ends where a rare haplotype reaches 0. What hardly moves by then is identified."""
    flat = np.flatnonzero(fractions > 1 - _NEARLY_FLAT)
    moves = np.abs(vectors[:, flat])
    reach = (roots[:, None] / np.maximum(moves, 1e-300)).min(axis=0)
    vectors[:, flat] *= (moves * reach > _SHORT_MOVE) | (moves > _LARGE_LOADING)


class FrequencyUncertainty(Uncertainty):
    """Of the haplotypes that the fit needs, commonest first."""

    excuse = None  # the closed form has a limit of its own

    @lazy
    def solution(self) -> Solution:
        return cut_down(self.fit)

    @lazy
    def smoothed(self) -> Smoothed | None:
        return smoothed(self.solution) if len(self.solution.genotypes.loci) > 1 else None

    def measure(self, parameters: Floats) -> Floats:
        return parameters[:, self.solution.kept]

    def observe(self) -> Information:
        return frequency_information(
            self.solution.pairs, self.solution.genotypes.weights, self.solution.frequencies
        )

    def limits(self, estimate: Floats, errors: Floats, information: Information) -> Floats:
        """They also cover the estimate from smoothed phases, since the fit favours common haplotypes."""
        frequencies, chromosomes = self.solution.frequencies, self.solution.genotypes.chromosomes
        low, high, rare = self._as_counts
        if not self._hides_phase:
            return np.array([low, high])[:, None]
        other = smoothed_frequencies(self.solution, self.smoothed) if self.smoothed else frequencies
        effective = np.where(rare, np.fmin(self._effective, chromosomes), self._effective)
        least = (np.minimum(frequencies, other) - rare * _CHANCE_COPIES / effective).clip(0)
        least[rare & self._not_identified] = 0
        return np.array(
            [
                exact_interval(least, effective)[0],
                exact_interval(np.maximum(frequencies, other), effective)[1],
            ]
        )[:, None]

    def resample(self) -> Floats:
        loosely = replace(self.settings, tolerance=max(self.settings.tolerance, ROUGH_TOLERANCE))
        model = self.solution.listed if self.fit.model.stochastic else self.fit.model
        return bootstrap(replace(self.fit, model=model), loosely, self.runner, self.measure)

    def flagged(self) -> Flagged:
        frequencies, chromosomes = self.solution.frequencies, self.solution.genotypes.chromosomes
        not_identified, rare = self._not_identified, self._as_counts[2]
        errors, low, high = np.concatenate(self.summary[1:])
        # Whichever rare haplotypes a sample has, none of them is common.
        is_bounded = (frequencies * chromosomes < RARE_COPIES) & (frequencies < 1 / RARE_COPIES)
        unknown = not_identified & ~(is_bounded & self._hides_phase & (self.method == "information"))
        errors, (low, high) = np.where(not_identified, np.nan, errors), np.where(unknown, np.nan, [low, high])
        doubtful = frequencies[(rare | not_identified) & (frequencies <= 0.5)].sum()
        is_sparse = self._hides_phase and bool(doubtful > SPARSE_SHARE)
        sparse = is_sparse & (_SPARSE_INFLATION * self._effective < chromosomes)
        flags = np.select([not_identified, rare, sparse], [NOT_IDENTIFIED, RARE, SPARSE], 0)
        return Flagged(errors, low, high, flags, is_sparse)

    @lazy
    def _hides_phase(self) -> bool:
        """Whether some sample could have other haplotypes, even if they are not in the fit."""
        genotypes = self.solution.genotypes
        if genotypes.haploid.all() or genotypes.has_families:
            return genotypes.has_families and len(genotypes.loci) > 1
        is_open = (np.diff(genotypes.call_starts) != 1)[genotypes.calls]
        if genotypes.phases is not None:
            # A phase set counts once, at the locus that numbers it.
            is_open &= (genotypes.phases == 0) | (genotypes.phases == 1 + np.arange(len(is_open))[:, None])
        return bool((is_open.sum(axis=0) > 1).any())

    @lazy
    def _not_identified(self) -> Bools:
        marks = self.solution.arbitrary.copy()
        if self.information is not None:
            marks[: self.information.axes.shape[1]] |= self.information.not_identified()[0]
        return marks

    @lazy
    def _errors(self) -> Floats:
        errors = np.full(len(self.solution.kept), np.nan)
        if self.information is not None:
            errors[: self.information.axes.shape[1]] = self.information.errors()[0]
        return errors

    @lazy
    def _effective(self) -> Floats:
        """The chromosomes that would give each error, if they could be counted."""
        return self.solution.frequencies * (1 - self.solution.frequencies) / self._errors**2

    @lazy
    def _as_counts(self) -> tuple[Floats, Floats, Bools]:
        return as_counts(self.solution.frequencies, self._errors, self.solution.genotypes.chromosomes)
