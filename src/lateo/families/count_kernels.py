"""Densities of counts, compiled. They are written about their largest value, as Loader (2000) does, so that
large counts lose no digits.

Parameters are (vector, component), and histograms are (vector, component, level).
"""

import math

import numpy as np

from lateo.arrays import Floats
from lateo.compiled.jit import kernel
from lateo.em.kernels import ROUNDING
from lateo.families.floors import UNVISITED

# Poisson to within rounding, even for the largest counts.
_LEAST_DISPERSION = 1e-14
# From here on, four terms of Stirling's series are exact to rounding.
_STIRLING_FROM = 30.0
_HALF_LOG_2PI = math.log(2 * math.pi) / 2
# Newton's step for a log dispersion: the factor over which the slope is differenced, the longest step, and
# the shares of it that are tried in turn.
_NUDGE, _LONGEST_STEP, _BACKTRACKING = 1.001, 2.0, (1.0, 0.25, 0.03)
_NO_ROWS = 1e-16  # at a level, in a component: too few to show in a sum


@kernel
def _deviance(count: float, mean: float, gap: float) -> float:
    """count × ln(count / mean) + mean − count. `gap` is mean − count, which may be known more exactly."""
    v = gap / (mean + count)
    square = v * v
    if square < 1e-3:
        return gap * v - 2 * count * v * square * (1 / 3 + square * (1 / 5 + square * (1 / 7 + square / 9)))
    return count * math.log(count / mean) + gap if count else gap


@kernel
def _stirling(z: float) -> float:
    """ln Γ(z) less Stirling's formula."""
    if z <= _STIRLING_FROM:
        return math.lgamma(z) - (z - 0.5) * math.log(z) + z - _HALF_LOG_2PI
    inverse = 1 / (z * z)
    return (1 / 12 - inverse * (1 / 360 - inverse * (1 / 1260 - inverse / 1680))) / z


@kernel
def _stirling_slope(z: float) -> float:
    """A small z is raised to the series' range, by ψ(z) = ψ(z + 1) − 1 / z."""
    raised, slope = z, 0.0
    while 0 < raised <= _STIRLING_FROM:
        slope -= 1 / raised
        raised += 1
    if raised > z:
        slope += math.log(raised / z) + 0.5 / z - 0.5 / raised
    inverse = 1 / (raised * raised)
    return slope - inverse * (1 / 12 - inverse * (1 / 120 - inverse * (1 / 252 - inverse / 240)))


@kernel
def log_peaks(levels: Floats) -> Floats:
    """The most that a Poisson's log density can be at each level."""
    peaks = np.empty(len(levels))
    for at in range(len(levels)):
        peaks[at] = -math.log(levels[at]) / 2 - _HALF_LOG_2PI - _stirling(levels[at]) if levels[at] else 0.0
    return peaks


@kernel
def poisson_below_peaks(levels: Floats, rates: Floats) -> Floats:
    table = np.empty((*rates.shape, len(levels)))
    for s in range(rates.shape[0]):
        for k in range(rates.shape[1]):
            for at in range(len(levels)):
                table[s, k, at] = -_deviance(levels[at], rates[s, k], rates[s, k] - levels[at])
    return table


@kernel
def _below_peak(level: float, mean: float, size: float) -> float:
    """A negative binomial's log density, less the level's peak, plus `_stirling(size)`."""
    stretch, gap = (level + size) / (mean + size), (mean - level) * size / (mean + size)
    deviance = _deviance(level, mean * stretch, gap) + _deviance(size, size * stretch, -gap)
    return _stirling(level + size) - math.log1p(level / size) / 2 - deviance


@kernel
def negative_binomial_below_peaks(levels: Floats, means: Floats, dispersions: Floats) -> Floats:
    table = np.empty((*means.shape, len(levels)))
    for s in range(means.shape[0]):
        for k in range(means.shape[1]):
            size = 1 / dispersions[s, k]
            shared = _stirling(size)
            for at in range(len(levels)):
                table[s, k, at] = _below_peak(levels[at], means[s, k], size) - shared
    return table


@kernel
def _height(levels: Floats, histogram: Floats, mean: float, dispersion: float) -> float:
    """Q, but for the peaks."""
    size, total = 1 / dispersion, 0.0
    shared = _stirling(size)
    for at in range(len(levels)):
        if histogram[at] > _NO_ROWS:
            total += histogram[at] * (_below_peak(levels[at], mean, size) - shared)
    return total


@kernel
def _log_slope(levels: Floats, histogram: Floats, mean: float, dispersion: float) -> float:
    size, total = 1 / dispersion, 0.0
    shared = _stirling_slope(size)
    for at in range(len(levels)):
        if histogram[at] > _NO_ROWS:
            level = levels[at]
            by_size = level / (2 * size * (size + level)) + _stirling_slope(level + size) - shared
            total -= histogram[at] * (
                by_size - _deviance(mean + size, level + size, level - mean) / (mean + size)
            )
    return total * size


@kernel
def log_slopes(levels: Floats, histograms: Floats, means: Floats, dispersions: Floats) -> Floats:
    """The derivative of Q by the log of each dispersion."""
    slopes = np.empty(means.shape)
    for s in range(means.shape[0]):
        for k in range(means.shape[1]):
            slopes[s, k] = _log_slope(levels, histograms[s, k], means[s, k], dispersions[s, k])
    return slopes


@kernel
def raise_dispersions(levels: Floats, histograms: Floats, means: Floats, dispersions: Floats) -> None:
    """Move each dispersion uphill by a step of Newton's, in place."""
    for s in range(means.shape[0]):
        for k in range(means.shape[1]):
            histogram, mean, old = histograms[s, k], means[s, k], dispersions[s, k]
            rows = histogram.sum()
            if not rows >= UNVISITED:
                continue
            slope = _log_slope(levels, histogram, mean, old)
            bend = slope - _log_slope(levels, histogram, mean, old * _NUDGE)
            step = slope * math.log(_NUDGE) / bend if bend > 0 else np.sign(slope)
            step = max(-_LONGEST_STEP, min(step, _LONGEST_STEP))
            # A step too short to show in Q is taken on trust, so that the fit ends where the slope is zero.
            floor = _height(levels, histogram, mean, old) - ROUNDING * rows
            for share in _BACKTRACKING:
                trial = max(old * math.exp(share * step), _LEAST_DISPERSION)
                if _height(levels, histogram, mean, trial) >= floor:
                    dispersions[s, k] = trial
                    break
