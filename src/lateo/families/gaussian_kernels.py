"""The Gaussian family's formulas, compiled. They work on a tile of rows at a time, in SIMD lanes.

A covariance matrix, and whatever is shaped like one, has d rows if it is full and one row if it is diagonal.
Full ones are worked through two rows at a time, which halves the loads.
"""

import math
from typing import NamedTuple

import numpy as np

from lateo.arrays import Floats, Ints
from lateo.compiled.jit import kernel
from lateo.compiled.simd import LANES, filled, lane_sum, load, store
from lateo.families.floors import UNVISITED

TILE = 256  # rows, whose columns stay in the first-level cache
# The rows of one component's statistics. Residuals are taken from the mean in use, since raw moments lose
# a tight cluster's variance to rounding; count × that mean goes along, so that tiles simply add up.
COUNT, ORIGIN, RESIDUAL, SCATTER = range(4)

_HALF_LOG_2PI = 0.5 * math.log(2 * math.pi)
# A conditional variance has collapsed when it is lost in the rounding of its variance, or of the data.
_LEAST_SHARE, _LEAST_VARIANCE = 1e-11, 1e-27


class Terms(NamedTuple):
    """Each is indexed by vector and component first."""

    means: Floats
    whiteners: Floats
    """The inverse of the covariance's Cholesky factor."""
    precisions: Floats
    constants: Floats
    """The log density at the mean, or NaN if the covariance has collapsed."""


@kernel
def invert(matrix: Floats, size: int, whitener: Floats, inverse: Floats) -> float:
    """Invert a leading block, whose lower triangle is overwritten. Returns half its log determinant."""
    half_log = 0.0
    for a in range(size):
        for b in range(a + 1):
            rest = matrix[a, b]
            for c in range(b):
                rest -= matrix[a, c] * matrix[b, c]
            if b < a:
                matrix[a, b] = rest * whitener[b, b]
            else:
                sound = rest > max(_LEAST_SHARE * matrix[a, a], _LEAST_VARIANCE)
                whitener[a, a] = 1 / math.sqrt(rest) if sound else np.nan
        half_log -= math.log(whitener[a, a])
        for b in range(a):
            whitener[a, b] = 0.0
        for c in range(a):
            factor = matrix[a, c] * whitener[a, a]
            for b in range(c + 1):
                whitener[a, b] -= factor * whitener[c, b]
    for a in range(size):
        for b in range(a + 1):
            inverse[a, b] = 0.0
        for c in range(a, size):
            factor = whitener[c, a]
            for b in range(a + 1):
                inverse[a, b] += factor * whitener[c, b]
        for b in range(a):
            inverse[b, a] = inverse[a, b]
    return half_log


@kernel
def factorise(parameters: Floats, entries: Ints) -> Terms:
    """`entries[component]` is shaped like a covariance and holds the place of each of its entries."""
    vectors, (components, height, d) = len(parameters), entries.shape
    means, constants = np.empty((vectors, components, d)), np.empty((vectors, components))
    whiteners, precisions = (
        np.zeros((vectors, components, height, d)),
        np.empty((vectors, components, height, d)),
    )
    matrix = np.empty((height, d))
    for s in range(vectors):
        for k in range(components):
            for b in range(d):
                means[s, k, b] = parameters[s, k * d + b]
                for a in range(height):
                    matrix[a, b] = parameters[s, entries[k, a, b]]
            if height > 1:
                half_log = invert(matrix, d, whiteners[s, k], precisions[s, k])
            else:
                half_log = 0.0
                for b in range(d):
                    variance = matrix[0, b] if matrix[0, b] > _LEAST_VARIANCE else np.nan
                    precisions[s, k, 0, b], whiteners[s, k, 0, b] = 1 / variance, 1 / math.sqrt(variance)
                    half_log += 0.5 * math.log(variance)
            constants[s, k] = -half_log - d * _HALF_LOG_2PI
    return Terms(means, whiteners, precisions, constants)


@kernel
def workspace(height: int) -> Floats:
    """For a tile of rows: a row for each column, one for posteriors, and two to scribble on.

    Past the tile, each has room for one set of lanes. The odd width keeps them off the same cache sets.
    """
    return np.zeros((height + 3, TILE + LANES + 8))


@kernel
def fetch(source: Floats, row: int, first: int, count: int, work: Floats, to_row: int) -> None:
    """Copy `count` entries of a row into a workspace, with zeros to fill the last lanes."""
    for i in range(0, count, LANES):
        if i + LANES <= count:
            store(work, to_row, i, load(source, row, first + i))
        else:
            for j in range(i, i + LANES):
                work[to_row, j] = source[row, first + j] if j < count else 0.0


@kernel
def complete(
    values: Floats,
    patterns: Ints,
    first: int,
    count: int,
    terms: Terms,
    s: int,
    k: int,
    work: Floats,
    sums: Floats,
) -> None:
    """Put each missing cell of a tile at its conditional mean under component `k` of vector `s`.

    With C the conditional covariance, the marginal density is the completed row's times √|2πC|, whose log is
    left in `work[d + 1]`. The expected scatter is the completed row's plus C, which goes to `sums`
    unless that is empty. A row with nothing observed loses its posterior.
    """
    means, precisions = terms.means, terms.precisions
    height, d = precisions.shape[2:]
    absent, room = np.empty(d, np.int64), np.empty((3, height, d))
    block, whitener, conditional = room[0], room[1], room[2]
    end = 0
    # Rows that lack the same cells share a regression, so they are taken a run at a time.
    while end < count:
        begin, pattern, weight = end, patterns[first + end], 0.0
        while end < count and patterns[first + end] == pattern:
            work[d, end] = work[d, end] if pattern >= 0 else 0.0
            weight += work[d, end]
            end += 1
        # A literal 0 would compile `invert` a second time.
        size, log_volume = int(np.int64(0)), 0.0
        for b in range(d if pattern else 0):
            if np.isnan(values[b, first + begin]):
                absent[size], size, log_volume = b, size + 1, log_volume + _HALF_LOG_2PI
                for i in range(begin, end):
                    work[b, np.uint64(i)] = means[s, k, b]
        if height == 1:
            for a in range(size):
                log_volume -= 0.5 * math.log(precisions[s, k, 0, absent[a]])
                if len(sums):
                    sums[s, k, SCATTER, absent[a]] += weight / precisions[s, k, 0, absent[a]]
        elif size:
            for a in range(size):
                for b in range(a + 1):
                    block[a, b] = precisions[s, k, absent[a], absent[b]]
            log_volume -= invert(block, size, whitener, conditional)
            for a in range(size):
                for b in range(size if len(sums) else 0):
                    sums[s, k, SCATTER + absent[a], absent[b]] += weight * conditional[a, b]
                for b in range(d):
                    if not np.isnan(values[b, first + begin]):
                        slope, mean, target = 0.0, means[s, k, b], np.uint64(absent[a])
                        for c in range(size):
                            slope -= conditional[a, c] * precisions[s, k, absent[c], b]
                        for i in range(begin, end):
                            work[target, np.uint64(i)] += slope * (work[b, np.uint64(i)] - mean)
        for i in range(begin, end):
            work[d + 1, np.uint64(i)] = log_volume


@kernel
def tile_log_density(
    patterns: Ints,
    first: int,
    count: int,
    terms: Terms,
    s: int,
    k: int,
    offset: float,
    work: Floats,
    out: Floats,
) -> None:
    """Fill `out[k]` with `offset` plus a completed tile's log densities in component `k` of vector `s`."""
    means, whiteners = terms.means, terms.whiteners
    height, d = whiteners.shape[2:]
    for i in range(0, count, LANES):
        squares = filled(0.0)
        if height == 1:
            for a in range(d):
                whitened = (load(work, a, i) - means[s, k, a]) * whiteners[s, k, 0, a]
                squares += whitened * whitened
        else:
            for a in range(d):
                store(work, a, TILE, load(work, a, i) - means[s, k, a])
            for a in range(d - 1, -1, -2):
                above = whitened = filled(0.0)
                for b in range(a + 1):
                    above += load(work, b, TILE) * whiteners[s, k, a - 1, b]
                    whitened += load(work, b, TILE) * whiteners[s, k, a, b]
                squares += whitened * whitened
                if a:
                    squares += above * above
        store(out, k, i, offset + terms.constants[s, k] - 0.5 * squares)
    if len(patterns):
        for i in range(count):
            out[k, i] = out[k, i] + work[d + 1, i] if patterns[first + i] >= 0 else offset


@kernel
def tile_gather(count: int, means: Floats, s: int, k: int, work: Floats, sums: Floats) -> None:
    """Add a completed tile, with its posteriors in `work`, to `sums` for component `k` of vector `s`."""
    full, d = sums.shape[2] > SCATTER + 1, sums.shape[3]
    posteriors = filled(0.0)
    for i in range(0, count, LANES):
        posteriors += load(work, d, i)
    total = lane_sum(posteriors)
    for a in range(d):
        mean, linear, square, second = means[s, k, a], filled(0.0), filled(0.0), (d - a) & 1
        for i in range(0, count, LANES):
            residual = load(work, a, i) - mean
            weighted = load(work, d, i) * residual
            store(work, d + 1 + second, i, weighted)
            linear += weighted
            square += weighted * residual
        sums[s, k, COUNT, a] += total
        sums[s, k, ORIGIN, a] += total * mean
        sums[s, k, RESIDUAL, a] += lane_sum(linear)
        sums[s, k, SCATTER + a if full else SCATTER, a] += lane_sum(square)
        if not (full and second):
            continue
        for b in range(a):
            mean, above, product = means[s, k, b], filled(0.0), filled(0.0)
            for i in range(0, count, LANES):
                residual = load(work, b, i) - mean
                above += load(work, d + 1, i) * residual
                product += load(work, d + 2, i) * residual
            sums[s, k, SCATTER + a, b] += lane_sum(product)
            if b < a - 1:
                sums[s, k, SCATTER + a - 1, b] += lane_sum(above)


@kernel
def log_densities(values: Floats, patterns: Ints, first: int, terms: Terms, out: Floats) -> None:
    (vectors, components, rows), no_sums = out.shape, np.empty((0, 0, 0, 0))
    work, logs = workspace(len(values)), workspace(components)
    for at in range(0, rows, TILE):
        count = min(TILE, rows - at)
        for b in range(len(values)):
            fetch(values, b, first + at, count, work, b)
        for s in range(vectors):
            for k in range(components):
                if len(patterns):
                    complete(values, patterns, first + at, count, terms, s, k, work, no_sums)
                tile_log_density(patterns, first + at, count, terms, s, k, 0.0, work, logs)
                target = out[s, k, at : at + count]
                for i in range(count):
                    target[i] = logs[k, i]


@kernel
def gather(
    values: Floats, patterns: Ints, first: int, terms: Terms, posteriors: Floats, scales: Floats
) -> Floats:
    """`scales` is empty, or shaped like `posteriors`: factors on the rows' precisions, as Student's t has."""
    (vectors, components, height, d), rows = terms.whiteners.shape, posteriors.shape[2]
    sums, work = np.zeros((vectors, components, SCATTER + height, d)), workspace(d)
    for at in range(0, rows, TILE):
        count = min(TILE, rows - at)
        for b in range(d):
            fetch(values, b, first + at, count, work, b)
        for s in range(vectors):
            for k in range(components):
                fetch(posteriors[s], k, at, count, work, d)
                if len(patterns):
                    complete(values, patterns, first + at, count, terms, s, k, work, sums)
                if len(scales):
                    for i in range(count):
                        work[d, i] *= scales[s, k, at + i]
                tile_gather(count, terms.means, s, k, work, sums)
    return sums


@kernel
def moments(sums: Floats) -> tuple[Floats, Floats, Floats]:
    """Each component's count, mean, and scatter about that mean. All are 0 for one that no row visits."""
    vectors, components, height, d = sums.shape
    height -= SCATTER
    counts, means = np.zeros((vectors, components)), np.zeros((vectors, components, d))
    scatters = np.zeros((vectors, components, height, d))
    for s in range(vectors):
        for k in range(components):
            own = sums[s, k]
            if own[COUNT, 0] < UNVISITED:
                continue
            count = counts[s, k] = own[COUNT, 0]
            for a in range(d):
                shift = own[RESIDUAL, a] / count
                means[s, k, a] = own[ORIGIN, a] / count + shift
                if height == 1:
                    scatters[s, k, 0, a] = own[SCATTER, a] - shift * own[RESIDUAL, a]
                    continue
                for b in range(a + 1):
                    scatter = own[SCATTER + a, b] - shift * own[RESIDUAL, b]
                    scatters[s, k, a, b] = scatters[s, k, b, a] = scatter
    return counts, means, scatters


@kernel
def estimate(counts: Floats, means: Floats, scatters: Floats, entries: Ints, fallback: Floats) -> Floats:
    """Parameters from moments, for any structure: a place gets its entries' scatter over their counts."""
    components, height, d = entries.shape
    parameters, pooled = np.empty_like(fallback), np.empty((2, fallback.shape[1]))
    for s in range(len(fallback)):
        for place in range(fallback.shape[1]):
            pooled[0, place] = pooled[1, place] = 0.0
        for k in range(components):
            for b in range(d):
                parameters[s, k * d + b] = fallback[s, k * d + b] if counts[s, k] == 0 else means[s, k, b]
                for a in range(height):
                    pooled[0, entries[k, a, b]] += scatters[s, k, a, b]
                    pooled[1, entries[k, a, b]] += counts[s, k]
        for place in range(components * d, fallback.shape[1]):
            count = pooled[1, place]
            parameters[s, place] = fallback[s, place] if count == 0 else pooled[0, place] / count
    return parameters
