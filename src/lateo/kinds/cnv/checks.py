"""Whether the copy numbers that were called explain a sample."""

import numpy as np

from lateo.kinds.cnv.segments import Decoding, Segments
from lateo.records import Check

# The model fails if over a fifth of the autosomes lie clearly more than a tenth of a copy from their state.
_ASTRAY_COPIES, _ASTRAY_SDS, _MOST_ASTRAY = 0.1, 3, 0.2
# It also fails if nearly all that is changed is subclonal, as under too high a purity; unless little is.
_MOST_SUBCLONAL, _MUCH_CHANGED = 0.75, 0.1
_ADVICE = (
    "Much of the genome lies between copy numbers. Check any `purity`, `ploidy` or `response` that you gave, "
    "and correct for GC content."
)


def checks(decoding: Decoding, segments: Segments, sample: str) -> list[Check]:
    profile, solution = decoding.profile, decoding.levels.solution
    if not profile.autosomal:
        return []
    # The first pieces were found without the states, so they can show a level that no state has.
    edges = np.union1d(profile.pieces.edges, segments.edges)
    own, segment = profile.between(edges), segments.edges.searchsorted(edges[:-1], "right") - 1
    off, step = (
        np.abs(own.mean - segments.expected_log2[segment]),
        solution.step(decoding.levels.normal_ploidy),
    )
    shares = own.bins * (edges[1:] <= profile.autosomal) / profile.autosomal
    astray = float(shares[(off > _ASTRAY_COPIES * step) & (off > _ASTRAY_SDS * own.variance**0.5)].sum())
    changed, subclonal = (
        shares[each[segment]].sum() for each in (segments.is_changed, segments.cell_fraction < 1)
    )
    subclonal = float(subclonal / max(changed, _MUCH_CHANGED))
    return [
        Check("levels", astray <= _MOST_ASTRAY, astray, subject=sample, advice=_ADVICE),
        Check("subclonal_share", subclonal <= _MOST_SUBCLONAL, subclonal, subject=sample, advice=_ADVICE),
    ]
