"""The closed-form ABO estimators that came before maximum likelihood."""

import numpy as np

from lateo.arrays import Floats

ESTIMATORS = ["bernstein_1925", "bernstein_1930", "wiener_1929"]


def classical_estimates(counts: Floats) -> Floats:
    """(population, estimator, allele) from counts of A, B, AB and O. They may not sum to 1."""
    a, b, _, o = (counts / counts.sum(axis=1, keepdims=True)).T
    not_a, not_b, r = np.sqrt([b + o, a + o, o])
    p, q = 1 - not_a, 1 - not_b
    half_deficit = (1 - p - q - r) / 2
    adjusted = np.array([p, q, r + half_deficit]) * (1 + half_deficit)
    return np.array([[p, q, r], adjusted, [not_b - r, not_a - r, r]]).transpose(2, 0, 1)
