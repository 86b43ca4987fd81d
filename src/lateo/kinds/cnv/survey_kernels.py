"""How well each purity explains a sample's pieces (Van Loo et al. 2010 give the expected values)."""

import math
from typing import NamedTuple

import numpy as np

from lateo.arrays import Floats, Ints
from lateo.compiled.jit import kernel
from lateo.kinds.cnv.copies import LEAST_RATIO

_BACKGROUND_SD = 0.06  # of the depth that is left where no copy is, as a share of the normal depth
_FAR = 60  # squared standard errors, at which a density no longer counts


class Evidence(NamedTuple):
    """By piece."""

    mean: Floats
    """Less the base's level."""
    variance: Floats
    by_share: Floats
    """(piece, share of the minor allele): the likelihood of its allele fractions."""
    odds: Floats
    """Of a change."""
    viability: Floats
    """How likely a cell is to survive its total loss."""


@kernel
def densities(evidence: Evidence, copies: Floats, base: int, normal: int, point: Floats) -> Floats:
    """(piece, row of `copies`), at a point (purity, response, slack). Copies are the tumour cells' mean."""
    (purity, response, slack), found = point, np.zeros((len(evidence.mean), len(copies)))
    from_normal, cells = (1 - purity) * normal, evidence.by_share.shape[1] - 1
    for state in range(len(copies)):
        total, minor = copies[state]
        mixed = max(purity * total + from_normal, LEAST_RATIO * normal)
        level = response * math.log2(mixed / (purity * base + from_normal))
        own_variance = (slack * level) ** 2 + (total == 0) * (_BACKGROUND_SD * normal / mixed) ** 2
        is_floor = mixed == LEAST_RATIO * normal
        cell = round(2 * cells * min((purity * max(minor, 0) + 1 - purity) / mixed, 0.5))
        for piece in range(len(found)):
            residual, variance = evidence.mean[piece] - level, evidence.variance[piece] + own_variance
            square = 0.0 if is_floor and residual < 0 else residual * residual / variance
            if square < _FAR:
                density = math.exp(-square / 2) / math.sqrt(2 * math.pi * variance)
                density *= 1.0 if is_floor else evidence.by_share[piece, cell]
                found[piece, state] = density * (evidence.viability[piece] if total < 1 else 1.0)
    return found


@kernel
def log_likelihoods(
    evidence: Evidence,
    copies: Floats,
    shares: Floats,
    groups: Ints,
    base: int,
    normal: int,
    points: Floats,
    strays: Floats,
    subclonal_share: float,
) -> Floats:
    """(point, [no subclone, each subclone]).

    A row of `copies` is in group 0 if it is the base, 1 if it is clonal, and else in its subclone's; those
    come last, in order. `strays` is each piece's weighted density as a change at any level.
    """
    count = groups[-1]
    logs, sums = np.zeros((len(points), count)), np.empty(count + 1)
    product, none_clonal = np.empty(count), np.empty(count)
    for index in range(len(points)):
        found = densities(evidence, copies, base, normal, points[index])
        product[:] = none_clonal[:] = 1
        for piece in range(len(found)):
            sums[:] = 0
            for state in range(len(copies)):
                sums[groups[state]] += shares[state] * found[piece, state]
            for subclone in range(count):
                share = subclonal_share if subclone else 0.0
                other = sums[0] + evidence.odds[piece] * (share * sums[subclone + 1] + strays[piece])
                whole = other + evidence.odds[piece] * (1 - share) * sums[1]
                none_clonal[subclone] *= other / whole
                product[subclone] *= whole
                if not 1e-200 < product[subclone] < 1e200:
                    logs[index, subclone] += math.log(product[subclone])
                    product[subclone] = 1
        for subclone in range(count):
            logs[index, subclone] += math.log(product[subclone])
            # A subclone with no clone around it is only a lower purity.
            logs[index, subclone] += math.log(1 - none_clonal[subclone]) if subclone else 0.0
    return logs
