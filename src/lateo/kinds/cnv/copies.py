"""The copy numbers that a genome may hold, and how likely each is before the data are seen.

Copies are (total, minor allele's). A sample's *base* is its commonest total, with the alleles as even as
can be, unless it is *skewed* by so many copies of the minor allele fewer.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from lateo.arrays import Floats, Ints

UNKNOWN = -1
"""The minor allele's copies, without allele fractions."""
MOST_GAINED = 4
"""Any more is an amplification."""
LEAST_RATIO = 1 / 8
"""Stray reads and background keep a total loss from minus infinity."""

# Each further copy that is gained or lost makes a change about a third as common. Gains are a little rarer
# than losses, and rarer still in a genome that has doubled, which mostly sheds copies.
_PER_COPY, _GAINS, _TOTAL_LOSS = 0.3, 0.7, 0.6
_BEFORE_DOUBLING = 0.7  # such changes, for each one after it


class Changes(NamedTuple):
    """In each, some tumour cells have `copies`, and the rest have `others`."""

    copies: Ints
    others: Ints
    shares: Floats


@cache
def clonal(base: int, normal: int, by_allele: bool, skew: int = 0) -> Changes:
    """Every copy number, by ascending total. The base's own share is 0."""
    totals = range(base + MOST_GAINED + 1)
    copies = np.array([(total, minor) for total in totals for minor in range(total // 2, -1, -1)])
    shares = _shares(copies, own := np.array([base, base // 2 - skew]), normal)
    if not (own % 2).any() if skew else base == 2 * normal:
        # One change before the doubling shows as two.
        before = (copies % 2 == 0).all(axis=1)
        shares[before] = np.maximum(
            shares[before], _BEFORE_DOUBLING * _shares(copies[before] // 2, own // 2, normal)
        )
    shares[0] *= _TOTAL_LOSS
    if not by_allele:
        shares = np.bincount(copies[:, 0], shares * (copies[:, 0] != base)).astype(np.float64)
        copies = np.array([(total, UNKNOWN) for total in totals])
    return Changes(copies, copies, shares / shares.sum())


@cache
def subclonal(base: int, normal: int, by_allele: bool, furthest: int, skew: int = 0) -> Changes:
    """One more step away from the base, in some cells. A loss of heterozygosity counts as one."""
    copies, _, shares = clonal(base, normal, by_allele, skew)
    steps = steps_between(copies, own := copies[shares.argmin()])
    is_neutral_loss = (copies[:, 0] == base) & (steps == 2)
    follows = (steps_between(copies[:, None], copies) == 1) & (steps[:, None] == steps + 1)
    follows = follows & (steps <= furthest)[:, None] | is_neutral_loss[:, None] & (copies == own).all(axis=1)
    changed, other = np.nonzero(follows)
    weights = shares[changed] * _PER_COPY ** steps[other]
    return Changes(copies[changed], copies[other], weights / weights.sum())


def steps_between(one: Ints, other: Ints) -> Ints:
    """How many single copies must be gained or lost."""
    total, minor = np.moveaxis(one - other, -1, 0)
    return np.asarray(np.abs(total - minor) + np.abs(minor))


def _shares(copies: Ints, base: Ints, normal: int) -> Floats:
    steps, gains = steps_between(copies, base), _GAINS * min(normal / base[0], 1)
    return np.asarray(_PER_COPY**steps * (steps > 0) * np.where(copies[:, 0] > base[0], gains, 1))
