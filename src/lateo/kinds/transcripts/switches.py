"""The start for variational Bayes under a sparse prior: a choice of which transcripts take the reads."""

import numpy as np

from lateo.arrays import Floats
from lateo.kinds.transcripts.block_kernels import Blocks, work_for
from lateo.kinds.transcripts.blocks import widened
from lateo.kinds.transcripts.likelihood import Likelihood
from lateo.kinds.transcripts.sums import times
from lateo.kinds.transcripts.switch_kernels import improve

# Random points to search from: as many as make this many entries in all, which is about a third of a second.
_ENTRIES_FOR_DRAWS, _MOST_DRAWS = 600_000, 50
# Lopsided draws. On real data, flat ones kept leading back to the same optimum.
_DRAW_SHAPE = 0.1
_BLOCKS_BETWEEN_TICKS = 2000


def searched(
    likelihood: Likelihood, blocks: Blocks, prior: float, shares: Floats, rng: np.random.Generator | None
) -> Floats:
    """Counts at the best optimum that each block reaches from `shares`, or from points that `rng` draws."""
    rates = likelihood.stepped(shares, 2)

    def search(blocks: Blocks, start: Floats) -> None:
        sums, work, count = times(likelihood.weights, rates), work_for(blocks), len(blocks.member_starts) - 1
        for first in range(0, count, _BLOCKS_BETWEEN_TICKS):
            likelihood.tick()
            some = first, min(first + _BLOCKS_BETWEEN_TICKS, count)
            improve(blocks, some, likelihood.reads, prior, start, rates, sums, work)

    search(blocks, rates)
    blocks = widened(likelihood, blocks, times(likelihood.weights, rates))
    if rng is not None:
        for _ in range(min(_ENTRIES_FOR_DRAWS // likelihood.weights.nnz, _MOST_DRAWS)):
            search(blocks, likelihood.stepped(rng.gamma(_DRAW_SHAPE, size=len(rates)) + 1e-6, 2))
    search(blocks, rates)
    return likelihood.stepped(rates, 1)
