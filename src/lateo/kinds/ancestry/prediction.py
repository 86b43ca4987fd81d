"""The frequencies with which hidden genotypes are predicted."""

import numpy as np

from lateo.arrays import Floats
from lateo.kinds.ancestry.matrix import Matrix
from lateo.kinds.ancestry.starts import noise_edge
from lateo.kinds.ancestry.steps import within_bounds

_FEWEST_CARRIERS = 8  # a contrast that rests on fewer people may be a family's


def smoothed(matrix: Matrix, proportions: Floats, frequencies: Floats) -> Floats:
    """Each component gains one gene copy at the site's mean, and each contrast loses its noise."""
    calls, copies, _ = matrix.counts
    means, one_copy = ((copies + 0.5) / (2 * calls + 1))[:, None], 1 / (2 * proportions.sum(axis=0) + 1)
    frequencies = frequencies + one_copy * (means - frequencies)
    if len(common := matrix.common_sites):
        noise = _noise(proportions, frequencies[common], means[common], calls[common, None] / matrix.people)
        frequencies -= frequencies @ noise.T
    return within_bounds(frequencies.clip(one_copy * means, 1 - one_copy * (1 - means)))


def _noise(proportions: Floats, frequencies: Floats, means: Floats, typed: Floats) -> Floats:
    """(component, component): what takes a site's frequencies to the part of them that is noise.

    Unshrunk, a contrast between components predicts worse than none until its signal exceeds its noise, long
    after it is plain to see. One that could be noise alone is left whole and pays in full, so that the
    held-out error has a clear minimum.
    """
    shares, diversities = proportions.mean(axis=0), means * (1 - means)
    within = np.mean(frequencies * (1 - frequencies) / diversities @ shares)
    people_axes, sizes, turn = np.linalg.svd(proportions - shares, full_matrices=False)
    loadings = sizes[:, None] * turn
    # In these units, noise has a variance of 1 along every axis.
    scaled = frequencies / np.sqrt(within * diversities / (2 * typed)) @ loadings.T
    strengths, contrasts = np.linalg.eigh(scaled.T @ scaled / len(scaled))
    by_person = people_axes @ contrasts
    carriers = 1 / (by_person**4).sum(axis=0)
    shrunk = (strengths > noise_edge(len(proportions), len(scaled))) & (carriers >= _FEWEST_CARRIERS)
    spurious = by_person[:, shrunk] / strengths[shrunk] @ contrasts[:, shrunk].T @ loadings
    return np.asarray(np.linalg.pinv(proportions) @ spurious)
