"""The mixture's E-step, fused: a block of rows goes from densities to statistics while it is in cache."""

import math

import numpy as np

from lateo.arrays import Floats, Ints
from lateo.jit import kernel, vector_kernel
from lateo.latent.exponential import exp
from lateo.latent.gaussian_kernels import BLOCK, SCATTER, Terms, block_gather, block_log_density, workspace

# Posteriors below e to this power are taken as 0, since denormal products are a hundred times slower.
_NEGLIGIBLE = -300.0
# Each total is between 1 and the number of components, so a product of this many cannot overflow.
_FACTORS = 128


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
    top, total = joint[components], joint[components + 1]
    for s in range(starts):
        for at in range(first, last, BLOCK):
            count = min(BLOCK, last - at)
            _posteriors(values, patterns, at, count, terms, s, log_weights[s], joint, work)
            gained = 0.0
            if len(weights):
                own = weights[at : at + count]
                for i in range(count):
                    gained += own[i] * (top[i] + math.log(total[i]))
                for i in range(count):
                    total[i] = own[i] / total[i]
            else:
                for part in range(0, count, _FACTORS):
                    product, factors = 1.0, total[part : min(part + _FACTORS, count)]
                    for i in range(len(factors)):
                        product *= factors[i]
                    gained += math.log(product)
                for i in range(count):
                    gained += top[i]
                    total[i] = 1 / total[i]
            log_likelihood[s] += gained
            for k in range(components):
                posteriors = joint[k, :count]
                for i in range(count):
                    posteriors[i] *= total[i]
                block_gather(values, patterns, at, terms, s, k, posteriors, sums[s, k], work)
    return sums, log_likelihood


@kernel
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
    components = len(log_weights)
    work, joint = workspace(len(values)), workspace(components)
    for done in range(0, count, BLOCK):
        size = min(BLOCK, count - done)
        _posteriors(values, patterns, first + done, size, terms, 0, log_weights, joint, work)
        for i in range(size):
            column, total, best = at + done + i, joint[components + 1, i], 0
            for k in range(components):
                out[k, column] = joint[k, i] / total
                best = k if joint[k, i] > joint[best, i] else best
            out[components, column], out[components + 1, column] = out[best, column], best
            out[components + 2, column] = joint[components, i] + math.log(total)
