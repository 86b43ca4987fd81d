"""One sample's observed bins, laid out as a chain."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from lateo.arrays import Bools, Floats, Ints
from lateo.kinds.cnv.alleles import Alleles
from lateo.kinds.cnv.bins import Bins
from lateo.kinds.cnv.levels import Levels
from lateo.kinds.cnv.regions import Region
from lateo.kinds.cnv.solutions import Survey
from lateo.kinds.cnv.states import States
from lateo.kinds.cnv.transitions import moves_between
from lateo.models.smoothing import RESTART, Moves

_WIDTHS_BEYOND, _NOISES_BEYOND = 1.5, 4  # how far values may lie beyond the outermost states


@dataclass(frozen=True)
class Track:
    values: Floats
    """Log2 ratios less `centres` and any waves, and held within `limits`."""
    precisions: Floats
    """Relative to the typical bin's."""
    alleles: Alleles | None
    moves: Moves
    edges: Ints
    """Where each region begins, and where the last ends."""
    distances: Floats
    """For each move after `RESTART`, in typical spacings."""
    spacing: float
    centres: Floats
    """By region."""
    is_called: Bools
    """By region."""
    levels: Levels
    limits: Floats
    """([lowest, highest], region)"""
    spread: float
    """A first guess of the allele fractions'."""
    waves: Floats | None
    """What was taken off each value, if they were high enough to matter."""

    @property
    def regions(self) -> Ints:
        return np.repeat(np.arange(len(self.centres)), np.diff(self.edges))

    def region_at(self, places: Ints) -> Ints:
        return self.edges.searchsorted(places, "right") - 1

    def less(self, log2: Floats, waves: Floats) -> Self:
        """With the waves taken off the same bins' ratios."""
        return replace(
            self, values=_centred(log2 - waves, self.edges, self.centres, self.limits), waves=waves
        )

    def thinned(self, count: int) -> Self:
        """Evenly spaced bins, at least `count` of them, as if they were neighbours. Good for trial fits."""
        return self.take(np.arange(0, len(self.values), max(1, len(self.values) // count)))

    def callable_part(self) -> Self:
        """Without the regions whose copy number is unknown, unless that is all there is."""
        count = np.diff(self.edges)[self.is_called].sum()
        return (
            self.take(np.flatnonzero(self.is_called[self.regions])) if 0 < count < len(self.values) else self
        )

    def take(self, kept: Ints) -> Self:
        by_bin = {name: getattr(self, name)[kept] for name in ("values", "precisions", "moves")}
        alleles = self.alleles and self.alleles.take(kept)
        return replace(self, **by_bin, alleles=alleles, waves=None, edges=kept.searchsorted(self.edges))


def lay_out(data: Bins, survey: Survey, regions: list[Region]) -> Track:
    profile, solution = survey.profile, survey.solutions[0]
    first, last, normal, reference = np.array(regions).T
    edges, is_called, own = np.r_[first, last[-1]], normal > 0, np.where(normal > 0, normal, survey.normal)
    states = States.of(survey, solution)
    levels = Levels(states, solution, survey.normal, own, np.where(reference, reference, own), profile.noise)
    at_base = levels.means(levels.start[None])[0, :, states.base]
    centres = np.full(len(regions), profile.centre)
    for index in np.flatnonzero(reference == 0):
        inside = profile.between(np.union1d(profile.pieces.edges, edges))
        centres[index] = inside.commonest_level(first[index], last[index]) - at_base[index]
    # Beyond the outermost states a value says no more, and heavy tails would have it say less.
    means = levels.means(levels.start[None])[0]
    reach = profile.noise * np.maximum(_WIDTHS_BEYOND * levels.widths, _NOISES_BEYOND)
    limits = np.stack([(means - reach).min(axis=1), (means + reach).max(axis=1)])

    bins = profile.bins
    moves, distances, spacing = moves_between(data.chromosome[bins], (data.start[bins] + data.end[bins]) / 2)
    moves[first] = RESTART
    if alleles := profile.alleles:
        has_two = (normal == 2)[edges.searchsorted(alleles.bin, "right") - 1]
        alleles = replace(alleles, bin=alleles.bin[has_two], cell=alleles.cell[has_two])
    return Track(
        values=_centred(profile.log2, edges, centres, limits),
        precisions=profile.precisions,
        alleles=alleles,
        moves=moves,
        edges=edges,
        distances=distances,
        spacing=spacing,
        centres=centres,
        is_called=is_called,
        levels=levels,
        limits=limits,
        spread=profile.spread,
        waves=None,
    )


def _centred(log2: Floats, edges: Ints, centres: Floats, limits: Floats) -> Floats:
    values = log2 - np.repeat(centres, np.diff(edges))
    for piece, low, high in zip(np.split(values, edges[1:-1]), *limits, strict=True):
        piece.clip(low, high, out=piece)
    return values
