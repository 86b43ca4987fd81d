"""Varied ways to deal rows out to components, from which any family can make a start."""

import numpy as np

from lateo.arrays import Floats, Ints
from lateo.compiled.jit import vector_kernel

# A start need only be near an optimum: this many rows place a centre to a tenth of its spread.
_ROWS_AT_LEAST, _ROWS_PER_COMPONENT = 2000, 100
_LLOYD_STEPS = 40  # a cap; k-means usually stops well before
# From this many columns on, single points are too noisy to serve as centres, and EM never recovers.
_MANY_COLUMNS = 8
_ROWS_PER_COORDINATE = 40  # so that a start's full covariance is well conditioned


def sample_rows(rows: int, components: int, rng: np.random.Generator, columns: int = 1) -> Ints | None:
    """Enough rows to make a start from, or None for all of them."""
    enough = max(_ROWS_AT_LEAST, max(_ROWS_PER_COMPONENT, _ROWS_PER_COORDINATE * columns) * components)
    return None if rows <= enough else np.sort(rng.choice(rows, enough, replace=False, shuffle=False))


def partition(points: Floats, components: int, rng: np.random.Generator, restart: int) -> Floats:
    """(component, row) memberships of finite (column, row) points.

    Restarts take turns: k-means from greedy k-means++ seeds (Arthur and Vassilvitskii 2007), the nearest of
    random points, the nearest of plain k-means++ seeds, and a random partition. With many columns, all
    seeds are refined by k-means.
    """
    way, rows = restart % 4, points.shape[1]
    labels: Ints
    if way == 3:
        labels = rng.integers(components, size=(rows,))
    else:
        draws = rng.random((components, 2 + int(np.log(components)) if way == 0 else 1))
        refined = way == 0 or len(points) >= _MANY_COLUMNS
        labels = _cluster(np.ascontiguousarray(points), draws, way != 1, _LLOYD_STEPS if refined else 0)
    return np.equal(labels, np.arange(components)[:, None]).astype(np.float64)


def with_trace(members: Floats) -> Floats:
    """(start, component, row) weights with one more row in each group, made of a trace of all the rows."""
    whole = members.sum(axis=1, keepdims=True)
    return np.asarray(members + whole / whole.sum(axis=2, keepdims=True))


@vector_kernel
def _distances(points: Floats, centre: Floats, out: Floats) -> None:
    for i in range(len(out)):
        out[i] = 0.0
    for b in range(len(centre)):
        coordinate = centre[b]
        for i in range(len(out)):
            out[i] += (points[b, i] - coordinate) ** 2


@vector_kernel
def _cluster(points: Floats, draws: Floats, far_apart: bool, steps: int) -> Ints:
    """Each seed is the best of as many candidates as it has `draws`. Then come Lloyd's `steps`."""
    (d, rows), components = points.shape, len(draws)
    centres, trial = np.empty((components, d)), np.empty(d)
    nearest, distances, chances = np.full(rows, np.inf), np.empty(rows), np.ones(rows)
    for k in range(components):
        least, total = np.inf, 0.0
        for i in range(rows):
            total += chances[i]
        for draw in draws[k]:
            row, left = 0, draw * total - chances[0]
            while left >= 0 and row < rows - 1:
                row += 1
                left -= chances[row]
            for b in range(d):
                trial[b] = points[b, row]
            _distances(points, trial, distances)
            cost = 0.0
            for i in range(rows):
                cost += min(nearest[i], distances[i])
            if cost < least:
                least = cost
                for b in range(d):
                    centres[k, b] = trial[b]
        _distances(points, centres[k], distances)
        for i in range(rows):
            nearest[i] = min(nearest[i], distances[i])
            chances[i] = nearest[i] if far_apart or nearest[i] == 0 else 1.0

    labels, sums = np.zeros(rows, np.int64), np.empty((components, d + 1))
    last_cost = np.inf
    for step in range(steps + 1):
        for k in range(components):
            _distances(points, centres[k], distances)
            for i in range(rows):
                closer = k == 0 or distances[i] < nearest[i]
                labels[i] = k if closer else labels[i]
                nearest[i] = distances[i] if closer else nearest[i]
        cost = 0.0
        for i in range(rows):
            cost += nearest[i]
        if step == steps or cost >= last_cost:
            break
        last_cost = cost
        sums.fill(0.0)
        for i in range(rows):
            sums[labels[i], d] += 1
            for b in range(d):
                sums[labels[i], b] += points[b, i]
        for k in range(components):
            if sums[k, d]:
                for b in range(d):
                    centres[k, b] = sums[k, b] / sums[k, d]
    return labels
