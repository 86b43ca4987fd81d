"""Each person's genotypes regressed on the components' frequencies, with weights that are the same for all.

Unlike the likelihood's maximum this is linear in the genotypes. So it has Gaussian errors even at a bound,
where it may be negative, and what noise in the frequencies does to it can be worked out.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import helmert

from lateo.arrays import Floats, Ints
from lateo.kinds.ancestry.matrix import Matrix, Terms, from_lanes
from lateo.kinds.ancestry.starts import noise_edge, site_weights

# A direction is undetermined if it has less than this share of the best one's information.
_FLAT = 1e-6


class Regression(NamedTuple):
    """For the `people` whose calls determine their proportions."""

    people: Ints
    estimates: Floats
    """(person, component)"""
    covariances: Floats
    freedom: int
    """Of those covariances."""
    weakest: float
    """The faintest contrast between the components, over the strongest that noise would make."""


@dataclass(frozen=True)
class Noise:
    """A site's frequencies have the covariance D `shape` D, where D² is p(1 − p) / (2 × `typed`)."""

    shape: Floats
    typed: Floats
    """By site, the share of the people behind the frequencies who have a call."""

    @classmethod
    def of(cls, matrix: Matrix, proportions: Floats, frequencies: Floats) -> Self:
        shape = np.linalg.pinv(proportions.T @ proportions, hermitian=True)
        typed = matrix.counts[0].clip(1) / matrix.people
        return cls(np.asarray(dispersion(matrix, proportions, frequencies) * shape, float), typed)


def dispersion(matrix: Matrix, proportions: Floats, frequencies: Floats) -> float:
    """A genotype's variance over the binomial's: 1 + F, which is 2 for inbred lines and haploid calls."""
    calls, _, heterozygotes = matrix.counts
    expected = 2 * np.vdot((calls[:, None] * frequencies).T @ (1 - frequencies), proportions.T @ proportions)
    return float(max(2 - heterozygotes.sum() * matrix.people / expected, 1))


def regress(
    matrix: Matrix, proportions: Floats, frequencies: Floats, noise: Noise, are_new: bool
) -> Regression:
    """With the sandwich S⁻¹ B S⁻¹, where B is the variance of a person's score and S is its slope.

    Part of the curvature is noise in the frequencies, which says nothing of the person. S leaves it out, as
    for any regression with errors in its predictors. That noise draws people who `are_new` towards the
    middle; for the fit's own people, their part in it cancels that.
    """
    sums, contrasts = _Sums(matrix, proportions, frequencies), helmert(proportions.shape[1])
    scores, curvatures = sums.scores()
    spurious = (
        noise.shape
        * sums.products(
            lambda sites: np.sqrt(
                frequencies[sites] * (1 - frequencies[sites]) / (2 * noise.typed[sites, None])
            )
        )[1]
    )
    variances = sums.spread_of_blocks(scores) if matrix.has_enough_blocks else sums.binomial_variances()
    if are_new:
        scores = scores + _times(spurious, proportions)
    curvatures, spurious = (contrasts @ each @ contrasts.T for each in (curvatures, spurious))
    sizes = np.linalg.eigvalsh(slopes := curvatures - spurious)
    people = np.flatnonzero(sizes[:, 0] > _FLAT * sizes[:, -1].clip(1))
    inverses = contrasts.T @ np.linalg.inv(slopes[people]) @ contrasts
    strengths = np.linalg.eigvals(np.linalg.pinv(spurious.sum(axis=0)) @ curvatures.sum(axis=0)).real
    return Regression(
        people,
        proportions[people] + _times(inverses, scores[people]),
        inverses @ variances[people] @ inverses,
        (len(matrix.blocks) if matrix.has_enough_blocks else matrix.sites) - 1,
        strengths.min() / noise_edge(matrix.people, sums.effective_sites),
    )


class _Sums:
    """Weighted sums over each person's calls. Predictors are the differences from the first component."""

    def __init__(self, matrix: Matrix, proportions: Floats, frequencies: Floats) -> None:
        self._matrix, self._proportions, self._frequencies = matrix, proportions, frequencies
        self._terms, self._halves = Terms.newton(proportions.shape[1]), np.full((matrix.sites, 1), 0.5)
        means = frequencies.mean(axis=1)
        self._weights = site_weights(means)
        counted = self._weights * means * (1 - means) * (matrix.counts[0] > 0)
        self.effective_sites = counted.sum() ** 2 / (counted**2).sum()

    def products(self, basis: Callable[[slice], Floats], words: slice | None = None) -> tuple[Floats, Floats]:
        """Of each column with (g − 1) / 2, and with each other column.

        At a chance of ½, the kernel's slope is 4(g − 1) and its curvature is 8, whatever the call.
        """
        matrix, terms, everyone = self._matrix, self._terms, np.ones((self._matrix.people, 1))
        sums = from_lanes(
            matrix.by_person(terms, everyone, self._halves, basis, words, self._weights), matrix.people
        )
        return sums[:, : terms.columns] / 8, sums[:, terms.places] / 8

    def scores(self, words: slice | None = None) -> tuple[Floats, Floats]:
        """The predictors' products with the residual g / 2 − chance, and with each other."""

        def basis(sites: slice) -> Floats:
            # The first difference would be 0, so its column carries the intercept.
            columns = self._frequencies[sites] - self._frequencies[sites, :1]
            columns[:, 0] = self._frequencies[sites, 0] - 0.5
            return columns

        scores, products = self.products(basis, words)
        scores -= products[:, 0] + _times(products[:, :, 1:], self._proportions[:, 1:])
        scores[:, 0] = products[:, 0] = products[:, :, 0] = 0
        return scores, products

    def spread_of_blocks(self, scores: Floats) -> Floats:
        """The variances of the `scores`, in which linked sites count only for what they add."""
        variances = np.zeros((*scores.shape, scores.shape[1]))
        for block in self._matrix.blocks:
            share = (block.stop - block.start) / len(self._matrix.tiles)
            deviations = self.scores(block)[0] - share * scores
            variances += deviations[:, :, None] * (deviations[:, None] / (1 - share))
        return variances

    def binomial_variances(self) -> Floats:
        """Of the scores, for sites so few that they can be unpacked, and are taken to be unlinked."""
        matrix, frequencies = self._matrix, self._frequencies
        predictors = self._weights[:, None] * (frequencies - frequencies[:, :1])
        variances = np.zeros((*self._proportions.shape, frequencies.shape[1]))
        for sites in np.array_split(np.arange(matrix.sites), len(matrix.tiles)):
            low, high = matrix.bits(sites, slice(None))[:, :, : matrix.people]
            chances, own = frequencies[sites] @ self._proportions.T, predictors[sites]
            variances += np.tensordot(
                chances * (1 - chances) / 2 * (low <= high), own[:, None] * own[:, :, None], (0, 0)
            )
        return variances * dispersion(matrix, self._proportions, frequencies)


def _times(matrices: Floats, vectors: Floats) -> Floats:
    return (matrices @ vectors[:, :, None])[:, :, 0]
