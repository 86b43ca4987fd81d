"""Starts from the genotypes' principal components, in which the people lie within a simplex."""

from dataclasses import dataclass

import numpy as np

from lateo.arrays import Floats, Ints
from lateo.kinds.ancestry.kernels import STRIP, Singles
from lateo.kinds.ancestry.matrix import COMMON, Matrix, Terms, from_lanes
from lateo.kinds.ancestry.steps import within_bounds

# Axes beyond those that the components span. They hasten the iteration, and let starts differ.
_SPARE_AXES = 3
# The iteration ends when no wanted axis gains this share of its variance. The fit does the rest.
_SETTLED, _MOST_ROUNDS = 0.01, 12
_EDGE_MARGIN = 1.1  # for the edge's own spread, and for errors in the scale of the noise
# Taking this share of the weakest axis's variance off them all makes the unwanted ones fade far sooner.
_SHIFT = 0.5
# The simplex widens until it holds most people. More steps stretched it past the optimum.
_SIMPLEX_STEPS = 10
# Shares of the mean that a start's proportions and frequencies keep: EM never leaves a bound, and Newton's
# steps only double a frequency that is too small.
_INSIDE, _LEAST_SHARE = 1e-3, 0.05


@dataclass(frozen=True)
class Axes:
    """A genotype over 2 is about its site's mean plus scores @ loadings.T."""

    means: Floats
    """(site, 1)"""
    scores: Floats
    """(person, axis), orthonormal."""
    loadings: Singles
    """(site, axis)"""
    sizes: Floats
    """The singular values, largest first."""


def noise_edge(people: int, sites: float) -> float:
    """A variance that the first axis of pure noise stays below (Johnstone 2001), over the mean axis's."""
    return float(_EDGE_MARGIN * (1 + np.sqrt(people / sites)) ** 2)


def site_weights(means: Floats) -> Floats:
    """The inverse of an allele's variance, up to a common one's, or a few carriers would make the axes."""
    return np.asarray(1 / np.maximum(means * (1 - means), COMMON * (1 - COMMON)))


def principal_axes(matrix: Matrix, components: int, rng: np.random.Generator) -> Axes:
    """By subspace iteration (Halko, Martinsson and Tropp 2011).

    Under one component a genotype's slope is its distance from the mean over the variance, or 0 if it is
    missing. So the fit's own kernel multiplies by the centred matrix.
    """
    wanted = components - 1
    width = min(wanted + _SPARE_AXES + -(wanted + _SPARE_AXES) % STRIP, matrix.people)
    calls, copies, _ = matrix.counts[:, :, None]
    terms, everyone, means = (
        Terms(width),
        np.ones((matrix.people, 1)),
        within_bounds(copies / (2 * calls).clip(1)),
    )
    variances = means * (1 - means)
    scale = variances * np.sqrt(site_weights(means))
    scores, before = rng.standard_normal((matrix.people, width)), np.zeros(width)
    slopes = np.empty((matrix.sites, width))
    for round in range(_MOST_ROUNDS + 1):
        scores = np.linalg.qr(scores)[0]
        matrix.by_site(
            terms, everyone, means, scores, lambda sums, own: from_lanes(sums, len(own))[:, :width], slopes
        )
        scaled = scale * slopes
        squares, turn = (each[..., ::-1] for each in np.linalg.eigh(scaled.T @ scaled))
        if round == _MOST_ROUNDS or (squares - before <= _SETTLED * squares)[:wanted].all():
            break
        scaled *= scale
        sums = matrix.by_person(terms, everyone, means, scaled.__getitem__)
        scores, before = from_lanes(sums, matrix.people)[:, :width] - _SHIFT * squares[-1] * scores, squares
    loadings = (slopes * (variances / 2)).astype(np.float32) @ turn.astype(np.float32)
    return Axes(means, scores @ turn, loadings, np.sqrt(squares.clip(0)))


def start_from(
    axes: Axes, labels: Ints, components: int, rng: np.random.Generator | None
) -> tuple[Floats, Floats]:
    """Proportions and frequencies. `labels` are known components, or −1. Without `rng`, the likeliest."""
    used = components - 1 + (_SPARE_AXES if rng else 0)
    points = np.column_stack([axes.scores[:, :used] * axes.sizes[:used], np.ones(len(labels))])
    points[:, -1] *= np.sqrt((points**2).sum(axis=1).mean())
    known = labels >= 0
    corners = _corners(points, labels, components, rng)
    for _ in range(_SIMPLEX_STEPS):
        proportions = (points @ np.linalg.pinv(corners)).clip(0) + 1e-12
        proportions /= proportions.sum(axis=1, keepdims=True)
        proportions[known] = np.eye(components)[labels[known]]
        regression = np.linalg.pinv(proportions.T @ proportions, hermitian=True) @ proportions.T
        corners = regression @ points
    proportions[~known] += _INSIDE * (1 / components - proportions[~known])
    frequencies = axes.means + axes.loadings @ (regression @ axes.scores).T.astype(np.float32)
    return proportions, frequencies.clip(_LEAST_SHARE * axes.means, 1 - _LEAST_SHARE * (1 - axes.means))


def _corners(points: Floats, labels: Ints, components: int, rng: np.random.Generator | None) -> Floats:
    """The known groups' means, and then each time a person who is far from the span of the corners so far.

    The farthest makes successive projection (Araújo et al. 2001), and a random one k-means++'s seeding.
    """
    corners = [points[labels == label].mean(axis=0) for label in range(labels.max() + 1)]
    while len(corners) < components:
        span = np.array(corners).reshape(-1, points.shape[1])
        distances = ((points - points @ np.linalg.pinv(span) @ span) ** 2).sum(axis=1) + 1e-100
        chosen = rng.choice(len(points), p=distances**2 / (distances**2).sum()) if rng else distances.argmax()
        corners.append(points[chosen])
    return np.array(corners)
