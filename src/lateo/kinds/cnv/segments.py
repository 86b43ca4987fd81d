"""From posteriors to segments of one copy number, each with its quality."""

from dataclasses import dataclass
from itertools import pairwise
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from lateo.arrays import Bools, Floats, Ints
from lateo.kinds.cnv.bins import Bins
from lateo.kinds.cnv.copies import UNKNOWN
from lateo.kinds.cnv.levels import FRACTIONS, LEVEL, PURITY, RESPONSE
from lateo.kinds.cnv.schema import CnvOptions
from lateo.kinds.cnv.signals import SPREAD
from lateo.kinds.cnv.solutions import SUBCLONAL_SHARE, Survey
from lateo.kinds.cnv.track import Track
from lateo.models.smoothing import RESTART, runs

Codes: TypeAlias = NDArray[np.int8]

TYPES = None, "loss", "gain", "loh"
NORMAL, LOSS, GAIN, LOH = range(4)

_BEST_QUALITY = 99  # the usual cap on Phred scores in VCF
_SHORTEST_LOH = 3_000_000  # among homozygous SNPs. Shorter runs of those are inherited by everyone
_HIGHEST_LOG2 = 40  # so that a copy number is a whole number in a float
_FRACTIONS = 0.05, 0.95  # of a subclonal change
_HIDDEN = 0.5  # changes that waves may hide, for each that is seen
_SLIGHT = 0.6  # of one copy's step
# In copies: two solutions agree within the first, and one claims nothing within the second.
_SAME_COPIES, _NO_CHANGE = 0.25, 0.1


@dataclass(frozen=True)
class Segments:
    """One sample's. They share out its observed bins, in order."""

    bins: Ints
    """Where each observed bin is in `Bins`."""
    bin_log2: Floats
    bin_baf: Floats | None
    probability: Floats
    """By bin: the posterior probability of its segment's copy numbers."""
    edges: Ints
    type: Ints
    """Places in `TYPES`."""
    is_changed: Bools
    """From the sample's base."""
    copy_number: Floats
    """NaN where the normal number is not known."""
    minor_copy_number: Floats
    cell_fraction: Floats
    mean_copies: Floats
    """Over the tumour cells."""
    log2: Floats
    expected_log2: Floats
    """NaN for a total loss or an amplification, which have no one level."""
    quality: Floats


class Decoding:
    """Each bin takes its likeliest direction from the base, then its likeliest state in that."""

    def __init__(
        self,
        data: Bins,
        survey: Survey,
        track: Track,
        posteriors: Floats,
        parameters: Floats,
        options: CnvOptions,
    ) -> None:
        self.data, self.survey, self.track, self.options = data, survey, track, options
        self.posteriors, self.parameters = posteriors, parameters
        self.levels, self.states, self.profile = track.levels, track.levels.states, survey.profile
        self.starts: Bools = track.moves == RESTART
        self.means = self.levels.means(parameters[None, :SPREAD])[0] + track.centres[:, None]
        # By region and state:
        self.totals, others = self.levels.totals
        self.minors = np.where((self.levels.normal == 2)[:, None], self.states.changes.copies[:, 1], 0)
        self.fractions = np.r_[np.ones(self.states.amplified + 1), parameters[FRACTIONS:SPREAD]]
        self.mean_copies = others + self.fractions * (self.totals - others)
        self._merge_alike(np.stack([self.totals, self.minors, others], axis=2))

    def segments(self) -> Segments:
        track, states = self.track, self._states()
        edges = runs(states, self.starts)
        first, state = edges[:-1], states[edges[:-1]]
        region, values = track.region_at(first), self.profile.log2
        log2 = np.array([np.median(values[low:high]) for low, high in pairwise(edges)])
        totals, minors = self.totals[region, state].astype(float), self.minors[region, state].astype(float)
        mean_copies, is_amplified = self.mean_copies[region, state], state == self.states.amplified
        mixed = self._mixed_copies(log2, region)
        measured = (mixed - (1 - self.parameters[PURITY]) * self.levels.normal[region]) / self.parameters[
            PURITY
        ]
        least = self.totals[region, self.states.amplified - 1] + 1
        totals[is_amplified] = mean_copies[is_amplified] = np.maximum(np.rint(measured), least)[is_amplified]
        if track.alleles and is_amplified.any():
            minors[is_amplified] = self._minor_copies(edges, mixed, totals, region)[is_amplified]
        # Subclonal changes share a state if they are about as common, but each has a fraction of its own.
        fractions, others = self.fractions[state], self.levels.totals[1, region, state]
        is_partial = ~is_amplified & (totals != others)
        fractions[is_partial] = ((measured - others)[is_partial] / (totals - others)[is_partial]).clip(
            *_FRACTIONS
        )
        mean_copies[is_partial] = (others + fractions * (totals - others))[is_partial]
        is_called = track.is_called[region]
        types = _types(totals, minors, self.levels.normal[region]) * is_called
        probability, doubt = self._confidence(states, edges, types)
        same_copies, same_type = self._agreement(mean_copies, region)
        probability *= np.repeat(same_copies, np.diff(edges))
        probability *= 1 - self._chance_of_hidden_change(states)
        doubt = np.maximum(1 - (1 - doubt) * same_type, 10 ** (-_BEST_QUALITY / 10))
        is_changed = is_called & (state != self.states.base)
        return Segments(
            bins=self.profile.bins,
            bin_log2=values,
            bin_baf=self.profile.alleles.by_bin(len(values)) if self.profile.alleles else None,
            probability=probability,
            edges=edges,
            type=types,
            is_changed=is_changed,
            copy_number=np.where(is_called, totals, np.nan),
            minor_copy_number=np.where(is_called & (minors != UNKNOWN) & bool(track.alleles), minors, np.nan),
            cell_fraction=np.where(is_changed | (types > 0), fractions, np.nan),
            mean_copies=np.where(is_called, mean_copies, np.nan),
            log2=log2,
            expected_log2=np.select(
                [self.levels.is_outer[region, state], is_partial], [np.nan, log2], self.means[region, state]
            ),
            quality=np.where(types, np.round(-10 * np.log10(doubt), 1) + 0.0, np.nan),
        )

    def ploidy_variance(self, lengths: Floats) -> float:
        """Of the autosomes' mean copy number, with each bin standing for so many bases.

        A doubt about one end of a change is shared by the bins there, and by no others.
        """
        own, copies = self.posteriors[:, : len(lengths)], self.mean_copies[0]
        unsure = np.flatnonzero(own.max(axis=0) < 1 - 1e-4)
        variances = np.maximum(copies**2 @ own[:, unsure] - (copies @ own[:, unsure]) ** 2, 0)
        stretch = np.cumsum(np.diff(unsure, prepend=-2) > 1)
        return float((np.bincount(stretch, lengths[unsure] * variances**0.5) ** 2).sum() / lengths.sum() ** 2)

    def _merge_alike(self, meanings: Ints) -> None:
        """Where normal cells have one copy, several states mean the same. One of them takes it all."""
        for own, meaning in zip(
            np.split(self.posteriors, self.track.edges[1:-1], axis=1), meanings, strict=True
        ):
            owners = {tuple(meaning[self.states.base]): self.states.base}
            for state in range(len(meaning)):
                is_apart = meaning[state, 0] != meaning[state, 2]
                if not is_apart and (owner := owners.setdefault(tuple(meaning[state]), state)) != state:
                    own[owner] += own[state]
                    own[state] = 0

    def _states(self) -> Codes:
        """Weak changes are undone."""
        base, (copies, _, _) = self.states.base, self.states.changes
        ways = np.select([copies[:, 0] < copies[base, 0], copies[:, 0] > copies[base, 0]], [LOSS, GAIN], LOH)
        ways[base] = NORMAL
        direction, doubt = np.zeros(len(self.starts), np.int8), np.ones(len(self.starts))
        suspects = np.flatnonzero(self.posteriors[base] < 0.5)
        by_way = (np.arange(len(TYPES))[:, None] == ways) @ self.posteriors[:, suspects]
        direction[suspects] = likeliest = by_way.argmax(axis=0)
        doubt[suspects] = (by_way * (np.arange(len(TYPES))[:, None] != likeliest)).sum(axis=0)
        direction *= self._sound(direction, doubt)
        states, altered = np.full(len(direction), base, np.int8), np.flatnonzero(direction)
        states[altered] = (self.posteriors[:, altered] * (ways[:, None] == direction[altered])).argmax(axis=0)
        return _absorb_slivers(states, direction, self.starts, doubt, self.options)

    def _sound(self, direction: Codes, doubt: Floats) -> Bools:
        """Marks the bins of the changes that are kept."""
        edges, rate = runs(direction, self.starts), self.options.false_discovery_rate
        first, lengths = edges[:-1], np.diff(edges)
        candidates = (direction[first] != NORMAL) & (lengths >= self.options.min_bins)
        if self.track.alleles and self.track.alleles.homozygous:
            bins = self.profile.bins
            bases = self.data.end[bins[edges[1:] - 1]] - self.data.start[bins[first]]
            candidates &= (direction[first] != LOH) | (bases >= _SHORTEST_LOH)
        doubts = np.maximum(np.minimum.reduceat(doubt, first), self._chance_of_waves(edges))
        sound = candidates & (doubts <= rate)
        # Calls are taken, surest first, while the expected share of false ones stays within the rate.
        ranked = np.flatnonzero(candidates & self.track.is_called[self.track.region_at(first)])
        ranked = ranked[doubts[ranked].argsort(kind="stable")]
        sound[ranked] = doubts[ranked].cumsum() <= rate * np.arange(1, len(ranked) + 1)
        return np.repeat(sound, lengths)

    def _chance_of_waves(self, edges: Ints) -> Floats:
        """By stretch. The chain takes the waves as known, and every level as exact, so it cannot say this.

        It matters where waves are high, or a change is slight.
        """
        pieces, track = self.profile.between(edges), self.track
        bases = self.means[track.region_at(edges[:-1]), self.states.base]
        log_odds = self.profile.log_odds_of_change(pieces, bases) + self.survey.log_readiness
        if track.alleles:
            share = self.levels.shares(self.parameters[None, :SPREAD])[0, self.states.base]
            with np.errstate(divide="ignore"):
                by_alleles = -np.log(track.alleles.odds_of(share, edges, track.spread))
            log_odds += np.maximum(by_alleles, 0)
        is_slight = np.abs(pieces.mean - bases) < _SLIGHT * self.levels.solution.step(
            self.levels.normal_ploidy
        )
        return np.asarray(expit(-log_odds) * (is_slight | (track.waves is not None)))

    def _chance_of_hidden_change(self, states: Codes) -> Floats | float:
        """By bin: that what was taken off as a wave was a change.

        Allele fractions would have shown a clonal one, but perhaps not one in half of the cells.
        """
        if (waves := self.track.waves) is None or not self.states.altered_share:
            return 0.0
        cell_fraction, hidden = (0.5, SUBCLONAL_SHARE) if self.track.alleles else (1, _HIDDEN)
        step = cell_fraction * self.levels.solution.step(self.levels.normal_ploidy)
        log_odds = step * (np.abs(waves) - step / 2) / self.profile.pieces.waves.height**2
        log_odds += np.log(hidden * self.states.altered_share)
        return np.asarray(expit(log_odds) * (states == self.states.base))

    def _mixed_copies(self, log2: Floats, region: Ints) -> Floats:
        """The copies in the mean cell that give these ratios."""
        level, response, purity = self.parameters[[LEVEL, RESPONSE, PURITY]]
        ratio = 2 ** np.minimum((log2 - self.track.centres[region] - level) / response, _HIGHEST_LOG2)
        at_base = purity * self.levels.solution.base / self.levels.normal_ploidy + 1 - purity
        return np.asarray(ratio * at_base * self.levels.reference[region])

    def _minor_copies(self, edges: Ints, mixed: Floats, totals: Floats, region: Ints) -> Floats:
        """As each segment's own SNPs show them."""
        alleles, purity = self.track.alleles, self.parameters[PURITY]
        assert alleles
        measured = (alleles.likeliest_shares(edges, self.track.spread) * mixed - (1 - purity)) / purity
        minors = np.nan_to_num(np.rint(measured).clip(0, totals // 2), nan=UNKNOWN)
        return np.where(self.levels.normal[region] == 2, minors, 0)

    def _confidence(self, states: Codes, edges: Ints, types: Ints) -> tuple[Floats, Floats]:
        """Each bin's probability; and for each segment, that even its surest bin is of another type."""
        probability, doubt, waves = np.empty(len(states)), np.ones(len(types)), self._chance_of_waves(edges)
        state_types = _types(self.totals, self.minors, self.levels.normal[:, None])
        for index, ((low, high), region) in enumerate(
            zip(pairwise(edges), self.track.region_at(edges[:-1]), strict=True)
        ):
            state, own = states[low], self.posteriors[:, low:high]
            floor = waves[index] if state != self.states.base else 0
            alike = (self.totals[region] == self.totals[region, state]) & (
                self.minors[region] == self.minors[region, state]
            )
            probability[low:high] = np.minimum(alike @ own, 1 - floor)
            if types[index]:
                doubt[index] = max(((state_types[region] != types[index]) @ own).min(), floor)
        return probability, doubt

    def _agreement(self, mean_copies: Floats, region: Ints) -> tuple[Floats, Floats]:
        """By segment: the probability of the solutions that give it the same copies, and the same type."""
        (chosen, *rivals), normal = self.survey.solutions, self.levels.normal[region]
        ploidy = self.levels.normal_ploidy
        ratio = np.maximum(chosen.mixed(mean_copies, normal), 0) / chosen.mixed(chosen.base, ploidy)
        other_copies, other_type = np.zeros((2, len(region)))
        for rival in rivals:
            mixed = ratio ** (chosen.response / rival.response) * rival.mixed(rival.base, ploidy)
            theirs = np.maximum((mixed - (1 - rival.purity) * normal) / rival.purity, 0)
            other_copies += rival.probability * (np.abs(theirs - mean_copies) > _SAME_COPIES)
            signs = [
                np.sign(each - normal) * (np.abs(each - normal) > _NO_CHANGE)
                for each in (theirs, mean_copies)
            ]
            other_type += rival.probability * (signs[0] != signs[1])
        return 1 - other_copies, 1 - other_type


def _types(totals: Floats | Ints, minors: Floats | Ints, normal: Ints) -> Ints:
    return np.select(
        [totals < normal, totals > normal, (minors == 0) & (normal == 2)], [LOSS, GAIN, LOH], NORMAL
    )


def _absorb_slivers(
    states: Codes, direction: Codes, starts: Bools, doubt: Floats, options: CnvOptions
) -> Codes:
    """A piece of a change that would not be a call by itself joins the longest piece of that change."""
    edges = runs(states, starts)
    lengths, pieces = np.diff(edges), states[edges[:-1]]
    change = np.searchsorted(runs(direction, starts), edges[:-1], side="right") - 1
    weak = (np.minimum.reduceat(doubt, edges[:-1]) > options.false_discovery_rate) | (
        lengths < options.min_bins
    )
    ranked = np.lexsort((lengths, ~weak, change))
    leaders = ranked[np.r_[np.diff(change) > 0, True]]
    return np.repeat(np.where(weak, pieces[leaders[change]], pieces), lengths)
