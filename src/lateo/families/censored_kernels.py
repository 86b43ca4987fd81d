"""A Gaussian row in which some cells are known only to lie beyond a limit.

Their chance and moments come from expectation propagation (Cunningham, Hennig and Lacoste-Julien 2011). That
is exact for one such cell, or for uncorrelated ones.
"""

import math

import numpy as np
from numpy.typing import NDArray

from lateo.arrays import Floats, Ints
from lateo.compiled.jit import kernel
from lateo.families.gaussian_kernels import COUNT, ORIGIN, RESIDUAL, SCATTER, Terms, invert

_HALF_LOG_2PI = 0.5 * math.log(2 * math.pi)
# From this many SDs out, so many terms of Laplace's continued fraction are exact to rounding.
_FAR, _FRACTION_TERMS = 5.0, 40
# In SDs. The log of the chance is then right to the square of this.
_SETTLED, _MOST_SWEEPS = 1e-9, 100
_NO_WEIGHT = 1e-16  # too little to show in a sum


@kernel
def _positive_part(z: float) -> tuple[float, float, float]:
    """The log chance that N(z, 1) is positive, and its mean and variance if so."""
    if z > -_FAR:
        chance = 0.5 * math.erfc(-z / math.sqrt(2))
        hazard = math.exp(-0.5 * z * z - _HALF_LOG_2PI) / chance
        return math.log(chance), z + hazard, 1 - hazard * (z + hazard)
    rest = 0.0
    for term in range(_FRACTION_TERMS, 1, -1):
        rest = term / (rest - z)
    mean = 1 / (rest - z)
    return -0.5 * z * z - _HALF_LOG_2PI - math.log(mean - z), mean, mean * (rest - mean)


@kernel
def _truncate(mean: Floats, covariance: Floats, sides: Floats, size: int, sweeps: int, room: Floats) -> float:
    """Condition the leading coordinates, in place, on having the signs of `sides`; 0 is either.

    Returns the log chance of that.
    """
    precisions, pulls, shares, column, total = room[0], room[1], room[2], room[3], 0.0
    for a in range(size):
        precisions[a] = pulls[a] = shares[a] = 0.0
    for _ in range(sweeps):
        change = 0.0
        for a in range(size):
            if sides[a] == 0:
                continue
            now, spread = mean[a], covariance[a, a]
            # The cavity is this coordinate without its own limit.
            variance = 1 / (1 / spread - precisions[a])
            centre, deviation = variance * (now / spread - pulls[a]), math.sqrt(variance)
            log_chance, shift, narrowing = _positive_part(sides[a] * centre / deviation)
            new, narrow = sides[a] * shift * deviation, narrowing * variance
            precisions[a], pulls[a] = 1 / narrow - 1 / variance, new / narrow - centre / variance
            total += (math.log(narrow / spread) + new * new / narrow - now * now / spread) / 2
            shares[a] = (
                log_chance - (math.log(narrowing) + new * new / narrow - centre * centre / variance) / 2
            )
            change = max(change, abs(new - now) / deviation, abs(narrow - spread) / variance)
            for b in range(size):
                column[b] = covariance[b, a] / spread
            for b in range(size):
                mean[b] += column[b] * (new - now)
                for c in range(size):
                    covariance[b, c] -= column[b] * column[c] * (spread - narrow)
        if not change > _SETTLED:
            break
    for a in range(size):
        total += shares[a]
    return total


@kernel
def censored_rows(
    values: Floats,
    patterns: Ints,
    limits: Floats,
    sides: NDArray[np.int8],
    rows: Ints,
    first: int,
    terms: Terms,
    joint: Floats,
    sums: Floats,
) -> None:
    """Add these rows' log chances to `joint`; or, given `sums`, gather them with `joint` as weights.

    `values` is NaN where a cell is censored or missing. `limits` and `sides` are for its last columns.
    Neighbours among `rows` with the same of its `patterns` share a matrix inversion.
    """
    vectors, components, height, d = terms.precisions.shape
    means, precisions, skipped, gathering = terms.means, terms.precisions, d - len(sides), len(sums) > 0
    absent, signs, edges, beyond = np.empty(d, np.int64), np.empty(d), np.empty(d), np.empty(d)
    residual, room, matrices = np.empty(d), np.empty((4, d)), np.zeros((4, d, d))
    block, whitener, given_the_rest, conditional = matrices[0], matrices[1], matrices[2], matrices[3]
    for s in range(vectors):
        for k in range(components):
            # A literal 0 would compile `invert` a second time.
            known = size = zero = int(np.int64(0))
            for row in rows:
                weight = joint[s, k, row - first]
                if gathering and weight < _NO_WEIGHT:
                    continue
                if patterns[row] != known:
                    known, size = patterns[row], zero
                    for b in range(skipped, d):
                        if np.isnan(values[b, row]):
                            absent[size], size = b, size + 1
                    for a in range(size):
                        for b in range(a + 1):
                            is_entry = height > 1 or a == b
                            entry = precisions[s, k, min(absent[a], height - 1), absent[b]]
                            block[a, b] = entry if is_entry else 0.0
                    invert(block, size, whitener, given_the_rest)
                for b in range(d):
                    residual[b] = 0.0 if np.isnan(values[b, row]) else values[b, row] - means[s, k, b]
                censored = 0
                for a in range(size):
                    signs[a], room[0, a] = sides[absent[a] - skipped, row], 0.0
                    edges[a] = limits[absent[a] - skipped, row] if signs[a] else 0.0
                    censored += signs[a] != 0
                    for b in range(d if height > 1 else 0):
                        room[0, a] -= precisions[s, k, absent[a], b] * residual[b]
                for a in range(size):
                    beyond[a] = means[s, k, absent[a]] - edges[a]
                    for b in range(size):
                        conditional[a, b] = given_the_rest[a, b]
                        beyond[a] += conditional[a, b] * room[0, b]
                sweeps = _MOST_SWEEPS if censored > 1 and height > 1 else 1
                log_chance = _truncate(beyond, conditional, signs, size, sweeps, room)
                if not gathering:
                    joint[s, k, row - first] += log_chance
                    continue
                for a in range(size):
                    residual[absent[a]] = beyond[a] + edges[a] - means[s, k, absent[a]]
                    for b in range(0 if height > 1 else a, a + 1):
                        sums[s, k, SCATTER + min(absent[a], height - 1), absent[b]] += (
                            weight * conditional[a, b]
                        )
                for a in range(d):
                    sums[s, k, COUNT, a] += weight
                    sums[s, k, ORIGIN, a] += weight * means[s, k, a]
                    sums[s, k, RESIDUAL, a] += weight * residual[a]
                    for b in range(0 if height > 1 else a, a + 1):
                        sums[s, k, SCATTER + min(a, height - 1), b] += weight * residual[a] * residual[b]
