"""The reads that a transcript could lose to one whose count is 0. Errors take such zeros as given."""

import numpy as np
from scipy import sparse

from lateo.arrays import Bools, Floats
from lateo.em.intervals import Z_95
from lateo.kinds.transcripts.likelihood import Likelihood
from lateo.kinds.transcripts.sums import Matrix

FEWEST_READS = 10
"""From which the normal approximation is trusted."""
_LEAST_REACH = Z_95 * FEWEST_READS**0.5  # fewer reads cannot move even so small a count out of its interval


def transfers(likelihood: Likelihood, counts: Floats, is_zero: Bools) -> Matrix:
    """(column, pair): the most that one column can give to a zero within a 95% likelihood interval.

    The giver's entry is positive and the taker's negative. The likelihood is taken to second order.
    """
    weights, (sums, gradient) = likelihood.weights, likelihood.shared(counts)
    givers = np.flatnonzero(counts >= FEWEST_READS)
    most = np.minimum(likelihood.reach, Z_95**2 / 2 / np.maximum(1 - gradient, 1e-100))
    takers = np.flatnonzero(is_zero & (most > _LEAST_REACH))
    if not (len(givers) and len(takers)):
        return sparse.csr_array((len(counts), 0))
    by_class, of_takers = likelihood.reads / sums**2, weights[:, takers].T.tocsr()
    of_takers.data *= by_class[of_takers.indices]
    shared = (of_takers @ weights[:, givers]).tocoo()
    giver, taker = givers[shared.col], takers[shared.row]
    squares = sparse.csr_array((weights.data**2, weights.indices, weights.indptr), weights.shape)
    own = np.asarray(by_class @ squares)
    slope = np.maximum(1 - gradient[taker], 0)
    curvature = np.maximum(own[giver] + own[taker] - 2 * shared.data, 0)
    with np.errstate(divide="ignore"):
        reads = np.minimum(Z_95**2 / (slope + np.sqrt(slope**2 + Z_95**2 * curvature)), counts[giver])
    # No count's interval is narrower than a binomial one.
    matters = reads**2 > Z_95**2 * counts[giver] * (1 - counts[giver] / likelihood.total)
    giver, taker, reads = giver[matters], taker[matters], reads[matters]
    places = np.r_[giver, taker], np.tile(np.arange(len(reads)), 2)
    return sparse.csr_array((np.r_[reads, -reads], places), (len(counts), len(reads)))
