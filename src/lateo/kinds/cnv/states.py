"""The states of one sample's chain: the copy numbers near its base, and any others that its pieces show."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from lateo.arrays import Bools, Floats, Ints
from lateo.kinds.cnv.copies import UNKNOWN, Changes, clonal, steps_between, subclonal
from lateo.kinds.cnv.solutions import SUBCLONAL_SHARE, Solution, Survey, mean_copies

FRACTION_REACH = 0.1
"""How far a subclonal state may move from the piece that showed it. Further, it would take up offsets."""
_ALTERED_AT_START = 1e-3  # so that a change at a chromosome's start needs evidence, as one inside it does
_BACK_TO_BASE = 9  # the most that the odds may be that a change ends at the base, and not in another change
_ALWAYS_WITHIN = 2  # copies of the base
_AMPLIFIED_BY, _AMPLIFIED_SHARE = 3, 0.04  # copies beyond the other states; its share of the changes
_FRACTIONS_TRIED = np.linspace(0.2, 0.8, 13)  # beyond these, a change is like none, or a clonal one
# A subclonal state needs a piece of so many bins that has these odds against every clonal one.
_SUBCLONAL_BINS, _SUBCLONAL_ODDS = 10, 100
_SAME_SUBCLONE, _MOST_SUBCLONAL = 0.27, 8  # cell fractions that are nearer share a state


@dataclass(frozen=True, eq=False)
class States:
    """The clonal states by ascending total, then one for all higher totals, then the subclonal."""

    changes: Changes
    fractions: Floats
    """The first guess of each subclonal state's share of the tumour cells."""
    altered_share: float
    """Of the genome; 0 for a germline sample."""

    @classmethod
    def of(cls, survey: Survey, solution: Solution) -> Self:
        copies, _, shares = clonal(solution.base, survey.normal, survey.by_allele, solution.skew)
        as_clonal = survey.densities(solution, copies) * np.where(
            shares, shares * survey.odds_of_change[:, None], 1
        )
        kept = steps_between(copies, copies[shares.argmin()]) <= _ALWAYS_WITHIN
        if not solution.is_germline or survey.by_allele:
            kept[as_clonal.argmax(axis=1)[as_clonal.any(axis=1)]] = True
        # No total is left out below the highest.
        for total in range(highest := copies[kept, 0].max()):
            kept[np.where(copies[:, 0] == total, shares, -1).argmax()] |= not kept[
                copies[:, 0] == total
            ].any()
        whole = np.r_[copies[kept], [(highest + _AMPLIFIED_BY, UNKNOWN)]]
        partial, fractions = _subclones(survey, solution, as_clonal.sum(axis=1))
        shares = np.r_[shares[kept], _AMPLIFIED_SHARE, partial.shares]
        changes = Changes(np.r_[whole, partial.copies], np.r_[whole, partial.others], shares / shares.sum())
        return cls(changes, fractions, 0.0 if solution.is_germline else survey.altered)

    @property
    def shares(self) -> Floats:
        """How common each is among changes."""
        return self.changes.shares

    @cached_property
    def altered(self) -> Bools:
        return np.asarray(self.shares > 0)

    @cached_property
    def base(self) -> int:
        return int(self.altered.argmin())

    @property
    def amplified(self) -> int:
        return len(self.shares) - len(self.fractions) - 1

    @cached_property
    def initial(self) -> Floats:
        altered = np.clip(self.altered_share, _ALTERED_AT_START, 0.5)
        return np.asarray(np.where(self.altered, altered * self.shares, 1 - altered))

    @cached_property
    def destinations(self) -> Floats:
        """(from, to): where a state that is left leads."""
        back = np.clip(self.initial[self.base] / (1 - self.initial[self.base]), 1, _BACK_TO_BASE)
        odds = np.where(self.altered, self.shares, back) * (1 - np.eye(len(self.shares)))
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))


def _subclones(survey: Survey, solution: Solution, as_clonal: Floats) -> tuple[Changes, Floats]:
    """A state for each group of pieces that lie between the same two copy numbers, about as far along."""
    changes = subclonal(solution.base, survey.normal, survey.by_allele, _ALWAYS_WITHIN, solution.skew)
    found = np.stack(
        [survey.densities(solution, mean_copies(changes, each)) for each in _FRACTIONS_TRIED], axis=2
    )
    found *= changes.shares[:, None] * SUBCLONAL_SHARE * survey.odds_of_change[:, None, None]
    bins = survey.profile.pieces.bins[survey.weighed]
    is_subclonal = (found.mean(axis=2).sum(axis=1) > _SUBCLONAL_ODDS * as_clonal) & (bins >= _SUBCLONAL_BINS)
    chosen: list[tuple[int, float]] = []
    for piece in sorted(np.flatnonzero(is_subclonal), key=lambda each: -bins[each]):
        change = int(found[piece].sum(axis=1).argmax())
        fraction = float(_FRACTIONS_TRIED[found[piece, change].argmax()])
        if all(change != other or abs(fraction - theirs) >= _SAME_SUBCLONE for other, theirs in chosen):
            chosen.append((change, fraction))
    kept: Ints = np.array([change for change, _ in chosen[:_MOST_SUBCLONAL]], np.int64)
    fractions = np.array([fraction for _, fraction in chosen[:_MOST_SUBCLONAL]])
    return Changes(
        changes.copies[kept], changes.others[kept], SUBCLONAL_SHARE * changes.shares[kept]
    ), fractions
