"""Blocks of strongly coupled transcripts: Newton sweeps over them, and their covariances."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from lateo.arrays import Bools, Floats, Ints
from lateo.kinds.transcripts import block_kernels as kernels
from lateo.kinds.transcripts.block_kernels import Blocks
from lateo.kinds.transcripts.classes import Matrix
from lateo.kinds.transcripts.likelihood import Likelihood

# Each round joins the blocks of the last: (the least coupling that joins two, the most transcripts in one).
_SWEEP_ROUNDS = ((0.1, 128), (0.1, 256))
_COVARIANCE_ROUNDS = ((0.1, 128), (0.05, 256))
_SWEEPS = 8
_STALLED = 0.7
_ENTANGLED = 0.5


def newton_sweeps(likelihood: Likelihood, costs: Floats, counts: Floats, aim: float) -> Floats:
    """`counts` moved towards the maximum of Σ n ln(w·x) − costs·x, or until the slack is about `aim`."""
    counts, reach = counts.copy(), likelihood.reach / costs
    sums, gradient = likelihood.shared(counts)
    blocks = _singles(likelihood, (counts > 0) | (gradient > costs))
    for least, widest in _SWEEP_ROUNDS:
        blocks = _joined(likelihood, blocks, sums, least, widest)
        settled, slack = aim / len(blocks.member_starts), np.inf
        for _ in range(_SWEEPS):
            before, slack = (
                slack,
                kernels.sweep(blocks, likelihood.reads, costs, reach, settled, counts, sums),
            )
            if not slack > aim:
                return counts
        if slack < _STALLED * before:
            break
    return counts


@dataclass(frozen=True)
class Covariance:
    """H⁻¹ block by block: the covariance of the counts if their total were Poisson."""

    matrix: Matrix
    block: Ints
    """By column, counting from 1; 0 for a column that is held at zero."""
    entangled: Bools
    """Marks columns whose block grew too wide to take in all that it is strongly coupled with."""


def covariance(likelihood: Likelihood, free: Bools, sums: Floats) -> Covariance:
    blocks = _singles(likelihood, free)
    for least, widest in _COVARIANCE_ROUNDS:
        blocks = _joined(likelihood, blocks, sums, least, widest)
    inverses = kernels.invert(blocks, likelihood.reads, sums)
    left, right, _ = kernels.couple(blocks, inverses, likelihood.reads, sums, _ENTANGLED)
    labels, sizes = _labels(blocks, len(free)), _sizes(blocks)
    in_block = sparse.csr_array((np.ones(len(blocks.members)), blocks.members, blocks.member_starts))
    rows = in_block[np.repeat(np.arange(len(sizes)), sizes)]
    by_member = sparse.csr_array(
        (np.append(inverses, []), rows.indices, np.append(rows.indptr, rows.nnz)),
        (rows.shape[0] + 1, len(free)),
    )
    row_of = np.full(len(free), rows.shape[0])
    row_of[blocks.members] = np.arange(rows.shape[0])
    return Covariance(by_member[row_of], labels + 1, np.isin(labels, np.concatenate([left, right])))


def _singles(likelihood: Likelihood, included: Bools) -> Blocks:
    return kernels.arrange(
        likelihood.rows, np.where(included, included.cumsum() - 1, -1), int(included.sum())
    )


def _joined(likelihood: Likelihood, blocks: Blocks, sums: Floats, least: float, widest: int) -> Blocks:
    inverses = kernels.invert(blocks, likelihood.reads, sums)
    left, right, strengths = kernels.couple(blocks, inverses, likelihood.reads, sums, least)
    order = np.argsort(-strengths, kind="stable")
    joined, count = kernels.join(_sizes(blocks), left[order], right[order], widest)
    labels = _labels(blocks, likelihood.weights.shape[1])
    return kernels.arrange(likelihood.rows, np.append(joined, -1)[labels], count)


def _sizes(blocks: Blocks) -> Ints:
    return np.diff(blocks.member_starts).astype(np.int64)


def _labels(blocks: Blocks, columns: int) -> Ints:
    labels, sizes = np.full(columns, -1), _sizes(blocks)
    labels[blocks.members] = np.repeat(np.arange(len(sizes)), sizes)
    return labels
