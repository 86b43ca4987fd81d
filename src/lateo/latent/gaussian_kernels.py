"""The Gaussian family's formulas, compiled. Inner loops run along a block of rows, so they become SIMD.

A covariance matrix, and whatever is shaped like one, has d rows if it is full and one row if it is diagonal.
Full ones are worked through in tiles of 2 × 4 entries, which fill the registers and so halve the time.
"""

import math
from typing import NamedTuple

import numpy as np

from lateo.arrays import Floats, Ints
from lateo.jit import inline_kernel, kernel, vector_kernel

BLOCK = 256
# The rows of one component's statistics. Residuals are taken from the mean in use, since raw moments lose
# a tight cluster's variance to rounding; count × that mean goes along, so that blocks simply add up.
COUNT, ORIGIN, RESIDUAL, SCATTER = range(4)

_HALF_LOG_2PI = 0.5 * math.log(2 * math.pi)
# A conditional variance has collapsed when it is lost in the rounding of its variance, or of the data.
_LEAST_SHARE, _LEAST_VARIANCE = 1e-11, 1e-27
_UNVISITED = 1e-100


class Terms(NamedTuple):
    """Each is indexed by start and component first."""

    means: Floats
    whiteners: Floats
    """The inverse of the covariance's Cholesky factor."""
    precisions: Floats
    constants: Floats
    """The log density at the mean, or NaN if the covariance has collapsed."""


@kernel
def _invert(matrix: Floats, size: int, whitener: Floats, inverse: Floats) -> float:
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
    starts, (components, height, d) = len(parameters), entries.shape
    means, constants = np.empty((starts, components, d)), np.empty((starts, components))
    whiteners, precisions = (
        np.zeros((starts, components, height, d)),
        np.empty((starts, components, height, d)),
    )
    matrix = np.empty((height, d))
    for s in range(starts):
        for k in range(components):
            for b in range(d):
                means[s, k, b] = parameters[s, k * d + b]
                for a in range(height):
                    matrix[a, b] = parameters[s, entries[k, a, b]]
            if height > 1:
                half_log = _invert(matrix, d, whiteners[s, k], precisions[s, k])
            else:
                half_log = 0.0
                for b in range(d):
                    variance = matrix[0, b] if matrix[0, b] > _LEAST_VARIANCE else np.nan
                    precisions[s, k, 0, b], whiteners[s, k, 0, b] = 1 / variance, 1 / math.sqrt(variance)
                    half_log += 0.5 * math.log(variance)
            constants[s, k] = -half_log - d * _HALF_LOG_2PI
    return Terms(means, whiteners, precisions, constants)


@kernel
def workspace(dimensions: int) -> Floats:
    """Rows for residuals, three of zeros that fill out a tile, and three to scribble on."""
    # The odd width keeps the rows from falling on the same cache sets.
    return np.zeros((dimensions + 6, BLOCK + 8))


@kernel
def _complete(
    residuals: Floats, patterns: Ints, precision: Floats, weights: Floats, logs: Floats, scatter: Floats
) -> None:
    """Put each missing residual at its conditional mean.

    With C the conditional covariance, the marginal density is the completed row's times √|2πC|, which goes to
    `logs`, and the expected scatter is the completed row's plus C, which goes to `scatter` times `weights`.
    Either may be empty.
    """
    height, d = precision.shape
    if height == 1:
        for b in range(d):
            log_volume, weight = _HALF_LOG_2PI - 0.5 * math.log(precision[0, b]), 0.0
            for i in range(len(patterns)):
                if np.isnan(residuals[b, i]):
                    residuals[b, i] = 0.0
                    if len(logs):
                        logs[i] += log_volume
                    else:
                        weight += weights[i]
            if len(scatter):
                scatter[0, b] += weight / precision[0, b]
        return
    absent, pulls, room = np.empty(d, np.int64), np.empty(d), np.empty((3, d, d))
    block, whitener, conditional = room[0], room[1], room[2]
    known, size, log_volume = 0, 0, 0.0
    for i in range(len(patterns)):
        if patterns[i] == 0:
            continue
        if patterns[i] != known:
            known, size = patterns[i], 0
            for b in range(d):
                if np.isnan(residuals[b, i]):
                    absent[size] = b
                    size += 1
            for a in range(size):
                for b in range(a + 1):
                    block[a, b] = precision[absent[a], absent[b]]
            log_volume = size * _HALF_LOG_2PI - _invert(block, size, whitener, conditional)
        for a in range(size):
            residuals[absent[a], i] = 0.0
        for a in range(size):
            pull = 0.0
            for b in range(d):
                pull -= precision[absent[a], b] * residuals[b, i]
            pulls[a] = pull
        for a in range(size):
            for b in range(size):
                residuals[absent[a], i] += conditional[a, b] * pulls[b]
                if len(scatter):
                    scatter[absent[a], absent[b]] += weights[i] * conditional[a, b]
        if len(logs):
            logs[i] += log_volume


@inline_kernel
def _subtract(values: Floats, first: int, count: int, mean: Floats, residuals: Floats) -> None:
    for b in range(len(mean)):
        column, centre = values[b, first : first + count], mean[b]
        for i in range(count):
            residuals[b, i] = column[i] - centre


@inline_kernel
def _four(matrix: Floats, a: int, b: int) -> tuple[float, float, float, float]:
    """Entries b to b + 3 of row a of a lower triangle, with 0 outside it."""
    inside = a + 1 - b if a < len(matrix) else 0
    return (
        matrix[a, b] if inside > 0 else 0.0,
        matrix[a, b + 1] if inside > 1 else 0.0,
        matrix[a, b + 2] if inside > 2 else 0.0,
        matrix[a, b + 3] if inside > 3 else 0.0,
    )


@inline_kernel
def _add_four(sums: Floats, a: int, b: int, products: tuple[float, float, float, float]) -> None:
    for offset in range(min(4, a + 1 - b) if SCATTER + a < len(sums) else 0):
        sums[SCATTER + a, b + offset] += products[offset]


@vector_kernel
def block_log_density(
    values: Floats, patterns: Ints, first: int, terms: Terms, s: int, k: int, out: Floats, work: Floats
) -> None:
    """Component `k` of start `s`, at up to `BLOCK` rows from `first` on."""
    count, whitener, constant = len(out), terms.whiteners[s, k], terms.constants[s, k]
    (height, d), upper, lower = whitener.shape, work[-1], work[-2]
    _subtract(values, first, count, terms.means[s, k], work)
    for i in range(count):
        out[i] = constant
    gaps = patterns[first : first + count]
    if len(gaps):
        _complete(work, gaps, terms.precisions[s, k], out[:0], out, work[:0])
    for a in range(d if height == 1 else 0):
        half_precision = 0.5 * terms.precisions[s, k, 0, a]
        for i in range(count):
            out[i] -= half_precision * work[a, i] * work[a, i]
    for a in range(0, d if height > 1 else 0, 2):
        for b in range(0, a + 1, 4):
            (u0, u1, u2, u3), (l0, l1, l2, l3) = _four(whitener, a, b), _four(whitener, a + 1, b)
            for i in range(count):
                r0, r1, r2, r3 = work[b, i], work[b + 1, i], work[b + 2, i], work[b + 3, i]
                above, below = (upper[i], lower[i]) if b else (0.0, 0.0)
                upper[i] = above + u0 * r0 + u1 * r1 + u2 * r2 + u3 * r3
                lower[i] = below + l0 * r0 + l1 * r1 + l2 * r2 + l3 * r3
        for i in range(count):
            out[i] -= 0.5 * (upper[i] * upper[i] + lower[i] * lower[i])
    for i in range(len(gaps)):
        if gaps[i] < 0:
            out[i] = 0.0


@vector_kernel
def block_gather(
    values: Floats,
    patterns: Ints,
    first: int,
    terms: Terms,
    s: int,
    k: int,
    posteriors: Floats,
    sums: Floats,
    work: Floats,
) -> None:
    """Add up to `BLOCK` rows from `first` on to `sums`, the statistics of component `k` of start `s`."""
    count, mean, upper, lower = len(posteriors), terms.means[s, k], work[-1], work[-2]
    full, d = len(sums) > SCATTER + 1, len(mean)
    _subtract(values, first, count, mean, work)
    gaps = patterns[first : first + count]
    if len(gaps):
        for i in range(count):
            work[-3, i] = posteriors[i] if gaps[i] >= 0 else 0.0
        posteriors = work[-3, :count]
        _complete(work, gaps, terms.precisions[s, k], posteriors, upper[:0], sums[SCATTER:])
    total = 0.0
    for i in range(count):
        total += posteriors[i]
    for a in range(d):
        sums[COUNT, a] += total
        sums[ORIGIN, a] += total * mean[a]
    for a in range(0 if full else d):
        linear = square = 0.0
        for i in range(count):
            linear += posteriors[i] * work[a, i]
            square += posteriors[i] * work[a, i] * work[a, i]
        sums[RESIDUAL, a] += linear
        sums[SCATTER, a] += square
    for a in range(0, d if full else 0, 2):
        above = below = 0.0
        for i in range(count):
            one, other = posteriors[i] * work[a, i], posteriors[i] * work[a + 1, i]
            upper[i], lower[i], above, below = one, other, above + one, below + other
        sums[RESIDUAL, a] += above
        if a + 1 < d:
            sums[RESIDUAL, a + 1] += below
        for b in range(0, a + 1, 4):
            u0 = u1 = u2 = u3 = l0 = l1 = l2 = l3 = 0.0
            for i in range(count):
                r0, r1, r2, r3 = work[b, i], work[b + 1, i], work[b + 2, i], work[b + 3, i]
                u0, u1, u2, u3 = (
                    u0 + upper[i] * r0,
                    u1 + upper[i] * r1,
                    u2 + upper[i] * r2,
                    u3 + upper[i] * r3,
                )
                l0, l1, l2, l3 = (
                    l0 + lower[i] * r0,
                    l1 + lower[i] * r1,
                    l2 + lower[i] * r2,
                    l3 + lower[i] * r3,
                )
            _add_four(sums, a, b, (u0, u1, u2, u3))
            _add_four(sums, a + 1, b, (l0, l1, l2, l3))


@kernel
def log_densities(values: Floats, patterns: Ints, first: int, terms: Terms, out: Floats) -> None:
    work = workspace(len(values))
    for s in range(out.shape[0]):
        for at in range(0, out.shape[2], BLOCK):
            for k in range(out.shape[1]):
                block_log_density(values, patterns, first + at, terms, s, k, out[s, k, at : at + BLOCK], work)


@kernel
def gather(values: Floats, patterns: Ints, first: int, terms: Terms, posteriors: Floats) -> Floats:
    starts, components, height, d = terms.whiteners.shape
    sums, work = np.zeros((starts, components, SCATTER + height, d)), workspace(d)
    for s in range(starts):
        for at in range(0, posteriors.shape[2], BLOCK):
            for k in range(components):
                block = posteriors[s, k, at : at + BLOCK]
                block_gather(values, patterns, first + at, terms, s, k, block, sums[s, k], work)
    return sums


@kernel
def moments(sums: Floats) -> tuple[Floats, Floats, Floats]:
    """Each component's count, mean, and scatter about that mean. All are 0 for one that no row visits."""
    starts, components, height, d = sums.shape
    height -= SCATTER
    counts, means = np.zeros((starts, components)), np.zeros((starts, components, d))
    scatters = np.zeros((starts, components, height, d))
    for s in range(starts):
        for k in range(components):
            own = sums[s, k]
            if own[COUNT, 0] < _UNVISITED:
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
