"""The mixture's E-step, fused: a block of rows goes from densities to statistics while it is in cache."""

import numpy as np

from lateo.arrays import Floats, Ints
from lateo.jit import vector_kernel
from lateo.latent.exponential import exp
from lateo.latent.gaussian_kernels import BLOCK, SCATTER, Terms, block_gather, block_log_density, workspace
from lateo.latent.logarithm import log

# Posteriors below e to this power are taken as 0, since denormal products are a hundred times slower.
_NEGLIGIBLE = -300.0


@vector_kernel
def _posteriors(
    values: Floats,
    patterns: Ints,
    first: int,
    count: int,
    terms: Terms,
    s: int,
    log_weights: Floats,
    out: Floats,
    work: Floats,
) -> None:
    """Fill `out[component]` with joint densities relative to the largest, then its log, then their total."""
    components = len(log_weights)
    top, total = out[components], out[components + 1]
    for i in range(count):
        top[i], total[i] = -np.inf, 0.0
    for k in range(components):
        joint, log_weight = out[k, :count], log_weights[k]
        block_log_density(values, patterns, first, terms, s, k, joint, work)
        for i in range(count):
            joint[i] += log_weight
            top[i] = joint[i] if joint[i] > top[i] else top[i]
    for k in range(components):
        for i in range(count):
            gap = out[k, i] - top[i]
            out[k, i] = relative = exp(-np.inf if gap < _NEGLIGIBLE else gap)
            total[i] += relative


@vector_kernel
def expect(
    values: Floats, patterns: Ints, weights: Floats, first: int, last: int, terms: Terms, log_weights: Floats
) -> tuple[Floats, Floats]:
    """Each start's statistics and log-likelihood over these rows. `weights` is empty if all are 1."""
    starts, components, height, d = terms.whiteners.shape
    sums, log_likelihood = np.zeros((starts, components, SCATTER + height, d)), np.zeros(starts)
    work, joint = workspace(d), workspace(components)
    top, total, ones = joint[components], joint[components + 1], np.ones(BLOCK)
    for s in range(starts):
        for at in range(first, last, BLOCK):
            count = min(BLOCK, last - at)
            _posteriors(values, patterns, at, count, terms, s, log_weights[s], joint, work)
            gained, own = 0.0, weights[at : at + count] if len(weights) else ones
            for i in range(count):
                gained += own[i] * (top[i] + log(total[i]))
                total[i] = own[i] / total[i]
            log_likelihood[s] += gained
            for k in range(components):
                posteriors = joint[k, :count]
                for i in range(count):
                    posteriors[i] *= total[i]
                block_gather(values, patterns, at, terms, s, k, posteriors, sums[s, k], work)
    return sums, log_likelihood


@vector_kernel
def assign(
    values: Floats,
    patterns: Ints,
    first: int,
    terms: Terms,
    log_weights: Floats,
    out: Floats,
    at: int,
    count: int,
) -> None:
    """Score rows from `first` on under one start, into the columns of `out` from `at` on.

    Its rows are each component's posterior, then the largest of those, its component, and the log density.
    """
    # A literal 0 would compile every callee a second time.
    components, only = len(log_weights), len(terms.means) - 1
    work, joint = workspace(len(values)), workspace(components)
    top, total = joint[components], joint[components + 1]
    for done in range(0, count, BLOCK):
        size = min(BLOCK, count - done)
        _posteriors(values, patterns, first + done, size, terms, only, log_weights, joint, work)
        span = slice(at + done, at + done + size)
        largest, best, logs = out[components, span], out[components + 1, span], out[components + 2, span]
        for i in range(size):
            logs[i] = top[i] + log(total[i])
            largest[i], best[i] = 1 / total[i], 0.0
        for k in range(components - 1, -1, -1):
            posteriors = out[k, span]
            for i in range(size):
                posteriors[i] = joint[k, i] * largest[i]
                best[i] = k if joint[k, i] == 1 else best[i]
