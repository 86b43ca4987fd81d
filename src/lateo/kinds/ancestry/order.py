"""The numbering of components, which the likelihood leaves open."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from lateo.arrays import Floats, Ints


def by_descent(proportions: Floats, frequencies: Floats) -> Ints:
    """An order in which, when one more component splits a population, the others keep their numbers.

    The two that are cheapest to merge (Ward 1963) are merged, over and over. Each time the smaller takes the
    last free number.
    """
    sizes, products = proportions.sum(axis=0) + 1e-9, frequencies.T @ frequencies
    left, blends, order = list(range(len(sizes))), np.eye(len(sizes)), []
    while len(left) > 1:
        inner, own = blends[left] @ products @ blends[left].T, sizes[left]
        costs = (inner.diagonal() + inner.diagonal()[:, None] - 2 * inner) / (1 / own + 1 / own[:, None])
        np.fill_diagonal(costs, np.inf)
        pair = (left[each] for each in np.unravel_index(costs.argmin(), costs.shape))
        smaller, larger = sorted(pair, key=sizes.__getitem__)
        sizes[larger] += sizes[smaller]
        blends[larger] += sizes[smaller] / sizes[larger] * (blends[smaller] - blends[larger])
        left.remove(smaller)
        order.append(smaller)
    return np.array([*left, *reversed(order)])


def matching(proportions: Floats, guide: Floats) -> Ints:
    """For each of the guide's fewer components, the one that shares most of its ancestry; then the rest."""
    shared = [np.minimum(proportions, each[:, None]).sum(axis=0) for each in guide.T]
    matched, by_size = linear_sum_assignment(shared, maximize=True)[1], (-proportions.sum(axis=0)).argsort()
    return np.concatenate([matched, by_size[~np.isin(by_size, matched)]])


def known_first(order: Ints, labels: Ints) -> Ints:
    """Components that have a label keep its place."""
    return np.concatenate([np.arange(labels.max() + 1), order[order > labels.max()]])
