"""The M-step of covariances that share some of volume, shape and orientation (Celeux and Govaert 1995).

A covariance is D diag(a) Dᵀ. The columns of D are its axes. The variances a have the volume as their
geometric mean, and the shape as their ratios.
"""

import math
from typing import NamedTuple

import numpy as np

from lateo.arrays import Floats, Ints
from lateo.compiled.jit import kernel

# A shared shape and free volumes are fitted in turn. That is convex in their logs, and takes 5 to 20 turns.
_MOST_TURNS, _SETTLED = 200, 1e-10
# Each sweep gains most of what is left to gain from turning shared axes.
_SWEEPS = 2


class Shared(NamedTuple):
    volume: bool
    shape: bool
    axes: bool


@kernel
def _variances(spreads: Floats, counts: Floats, shared: Shared, out: Floats) -> None:
    """The best (component, axis) variances, given the rows' own `spreads` along the axes."""
    components, d = spreads.shape
    rows, volumes, shape = counts.sum(), np.ones(components), np.empty(d)
    if not shared.shape:
        common = 0.0
        for k in range(components):
            logs = 0.0
            for i in range(d):
                logs += math.log(spreads[k, i])
            volumes[k] = math.exp(logs / d)
            common += counts[k] * volumes[k] / rows
        for k in range(components):
            for i in range(d):
                out[k, i] = spreads[k, i] * (common / volumes[k] if shared.volume else 1.0)
        return
    for _ in range(_MOST_TURNS):
        change = 0.0
        for i in range(d):
            shape[i] = 0.0
            for k in range(components):
                shape[i] += counts[k] * spreads[k, i] / (volumes[k] * rows)
        if shared.volume:
            break
        for k in range(components):
            volume = 0.0
            for i in range(d):
                volume += spreads[k, i] / (shape[i] * d)
            change, volumes[k] = max(change, abs(volume / volumes[k] - 1)), volume
        if not change > _SETTLED:
            break
    for k in range(components):
        for i in range(d):
            out[k, i] = volumes[k] * shape[i]


@kernel
def _eigenvectors(matrix: Floats) -> Floats:
    """As rows, by ascending eigenvalue."""
    for value in matrix.flat:
        if not math.isfinite(value):
            return np.full_like(matrix, np.nan)
    return np.linalg.eigh(matrix)[1].T.copy()


@kernel
def shared_axes(covariances: Floats) -> Floats:
    """The eigenvectors, as rows, that these matrices have in common. A blend of them has no others."""
    components, d, _ = covariances.shape
    blend = np.zeros((d, d))
    for k in range(components):
        size = 0.0
        for a in range(d):
            size += covariances[k, a, a]
        # Unequal weights keep two components' differences from cancelling.
        weight = math.sqrt(k + 2) / size
        for a in range(d):
            for b in range(d):
                blend[a, b] += weight * covariances[k, a, b]
    return _eigenvectors(blend)


@kernel
def _turn(axes: Floats, along: Floats, variances: Floats, counts: Floats) -> None:
    """One sweep of plane rotations, each the best for its pair of axes, as in Flury and Gautschi (1986).

    `along` is each component's own covariance in the frame of the axes, and is kept so.
    """
    components, d = variances.shape
    for i in range(d):
        for j in range(i):
            by_cosine = by_sine = 0.0
            for k in range(components):
                weight = counts[k] * (1 / variances[k, j] - 1 / variances[k, i])
                by_cosine += weight * (along[k, i, i] - along[k, j, j]) / 2
                by_sine += weight * along[k, i, j]
            angle = math.atan2(by_sine, by_cosine) / 2
            c, s = math.cos(angle), math.sin(angle)
            for b in range(d):
                axes[i, b], axes[j, b] = c * axes[i, b] + s * axes[j, b], c * axes[j, b] - s * axes[i, b]
            for k in range(components):
                for b in range(d):
                    one, other = along[k, i, b], along[k, j, b]
                    along[k, i, b], along[k, j, b] = c * one + s * other, c * other - s * one
                for b in range(d):
                    one, other = along[k, b, i], along[k, b, j]
                    along[k, b, i], along[k, b, j] = c * one + s * other, c * other - s * one


@kernel
def _unpacked(vector: Floats, entries: Ints) -> Floats:
    matrices = np.empty(entries.shape)
    for k in range(entries.shape[0]):
        for a in range(entries.shape[1]):
            for b in range(entries.shape[2]):
                matrices[k, a, b] = vector[entries[k, a, b]]
    return matrices


@kernel
def constrain(parameters: Floats, counts: Floats, old: Floats, entries: Ints, shared: Shared) -> None:
    """Replace each component's own covariance by one that obeys the structure, and is no worse than `old`."""
    components, height, d = entries.shape
    spreads, variances = np.empty((components, d)), np.empty((components, d))
    axes = np.empty((components, d, d))
    for s in range(len(parameters)):
        own = _unpacked(parameters[s], entries)
        if height > 1:
            common = shared_axes(_unpacked(old[s], entries)) if shared.axes else axes[0]
            for k in range(components):
                frame = common if shared.axes else _eigenvectors(own[k])
                turned = frame @ own[k] @ frame.T
                # Assigning whole arrays would take 10 s longer to compile.
                for a in range(d):
                    for b in range(d):
                        axes[k, a, b], own[k, a, b] = frame[a, b], turned[a, b]
        sweeps = _SWEEPS if height > 1 and shared.axes else 0
        for sweep in range(sweeps + 1):
            for k in range(components):
                for i in range(d):
                    spreads[k, i] = own[k, i if height > 1 else 0, i]
            _variances(spreads, counts[s], shared, variances)
            if sweep < sweeps:
                _turn(axes[0], own, variances, counts[s])
        for k in range(components):
            frame = axes[0 if shared.axes else k]
            for a in range(d):
                if height == 1:
                    parameters[s, entries[k, 0, a]] = variances[k, a]
                    continue
                for b in range(a + 1):
                    entry = 0.0
                    for i in range(d):
                        entry += frame[i, a] * variances[k, i] * frame[i, b]
                    parameters[s, entries[k, a, b]] = entry
