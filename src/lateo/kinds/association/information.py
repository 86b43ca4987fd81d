"""The joint fit's observed information, in closed form (Louis 1982)."""

import numpy as np
from scipy.linalg import block_diag
from scipy.sparse import csr_array, diags_array

from lateo.arrays import Floats, Ints
from lateo.em.information import Information, diagonalise
from lateo.kinds.association.model import Expected, Response

# Less information than this about a direction leaves it out of the errors: its own would exceed 30.
_LEAST_INFORMATION = 1e-3
# Rarer haplotypes' frequencies are taken as known, which hardly changes a coefficient's error.
_LEAST_FREE_COPIES, _MOST_FREE = 0.1, 400


def joint_information(response: Response, parameters: Floats, expected: Expected) -> Information:
    """About the response's `parameters`, and then the logarithms of the commoner frequencies."""
    members = response.rows.pairs.members
    held = _tallied(np.arange(len(members)).repeat(members.shape[1]), members.ravel(), np.ones(members.size))
    counts = (expected.copies @ held)[1:]
    free = np.argsort(-counts, kind="stable")[: min(np.sum(counts >= _LEAST_FREE_COPIES), _MOST_FREE)]
    missing = _missing(response, parameters, expected, held[:, 1 + free])

    own = response.derivatives(parameters, expected.posteriors)[1]
    complete = block_diag(own, np.diag(counts[free]))
    sizes, axes = np.linalg.eigh(own)
    # What one frequency gains, the largest loses.
    trades = np.vstack([-counts[free[1:]] / counts[free[0]], np.eye(len(free) - 1)])
    directions = block_diag(axes[:, sizes > _LEAST_INFORMATION], trades)[None]
    return diagonalise(
        directions.mT @ complete @ directions, directions.mT @ missing @ directions, directions
    )


def _missing(response: Response, parameters: Floats, expected: Expected, held: csr_array) -> Floats:
    """The variance of each unit's score over its pairs, summed. A frequency's score is the copies `held`."""
    rows, (posteriors, copies, _) = response.rows, expected
    shares = copies / np.bincount(rows.cell_of_pair, copies).clip(1e-300)[rows.cell_of_pair]
    by_cell = _tallied(rows.cell_of_pair, np.arange(len(copies)), shares) @ held
    scores, each_row = response.scores(parameters), np.arange(len(posteriors))
    mean_scores = (rows.by_unit(posteriors, each_row) @ scores).toarray()
    mean_counts = rows.by_unit(posteriors, rows.cells) @ by_cell

    of_scores = (scores.T @ (diags_array(posteriors) @ scores)).toarray() - mean_scores.T @ mean_scores
    of_counts = (held.T @ (diags_array(copies) @ held) - mean_counts.T @ mean_counts).toarray()
    crossed = (by_cell.T @ (_tallied(rows.cells, each_row, posteriors) @ scores)).toarray()
    crossed -= mean_counts.T @ mean_scores
    return np.block([[of_scores, crossed.T], [crossed, of_counts]])


def _tallied(rows: Ints, columns: np.ndarray, values: Floats) -> csr_array:
    return csr_array((values, (rows, columns)))
