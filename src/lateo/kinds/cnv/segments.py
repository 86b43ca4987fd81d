"""From posteriors to segments of one copy number, each with its quality."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from lateo.arrays import Bools, Floats, Ints
from lateo.kinds.cnv.model import LEVEL, RESPONSE
from lateo.kinds.cnv.read import Bins
from lateo.kinds.cnv.schema import CnvOptions
from lateo.kinds.cnv.track import AMPLIFIED, CHANGES, NEUTRAL, Track
from lateo.latent.chain import RESTART, runs

_BEST_QUALITY = 99


@dataclass(frozen=True)
class Segments:
    """One sample's. They share out its observed bins, in order."""

    bins: Ints
    """Where each observed bin is in `Bins`."""
    probability: Floats
    """By bin: the posterior probability of its segment's state."""
    edges: Ints
    direction: Ints
    """-1 for a loss, 1 for a gain, and 0 where neither is claimed."""
    copy_number: Floats
    """NaN where the normal number is not known."""
    log2: Floats
    quality: Floats


def segment(
    data: Bins, track: Track, posteriors: Floats, parameters: Floats, options: CnvOptions
) -> Segments:
    """Each bin takes its likeliest direction, then its likeliest state in that. Weak changes are undone."""
    normal, reference = track.copies[:, track.regions]
    # With one copy to lose, both states of loss are the same.
    single = normal == 1
    posteriors[1, single] += posteriors[0, single]
    posteriors[0, single] = 0
    loss, neutral, gain = (
        posteriors[:NEUTRAL].sum(axis=0),
        posteriors[NEUTRAL],
        posteriors[NEUTRAL + 1 :].sum(axis=0),
    )
    direction = np.where(np.maximum(loss, gain) > neutral, np.where(gain > loss, 1, -1), 0)
    doubt = np.choose(direction + 1, [neutral + gain, loss + gain, neutral + loss])

    starts = track.moves == RESTART
    edges = runs(direction, starts)
    candidates = (direction[edges[:-1]] != 0) & (np.diff(edges) >= options.min_bins)
    doubts, rate = np.minimum.reduceat(doubt, edges[:-1]), options.false_discovery_rate
    sound = candidates & (doubts <= rate)
    # Calls are taken, surest first, while the expected share of false ones stays within the rate.
    ranked = np.flatnonzero(candidates & (normal[edges[:-1]] > 0))
    ranked = ranked[doubts[ranked].argsort(kind="stable")]
    sound[ranked] = doubts[ranked].cumsum() <= rate * np.arange(1, len(ranked) + 1)
    direction *= np.repeat(sound, np.diff(edges))
    states, altered = np.full(len(direction), NEUTRAL), np.flatnonzero(direction)
    states[altered] = (posteriors[:, altered] * (np.sign(CHANGES)[:, None] == direction[altered])).argmax(
        axis=0
    )
    states = _absorb_slivers(states, direction, starts, doubt, options)

    edges = runs(states, starts)
    first, values = edges[:-1], data.log2[track.bins]
    log2 = np.array([np.median(values[low:high]) for low, high in pairwise(edges)])
    normal, reference, state = normal[first], reference[first], states[first]
    ratio = 2 ** ((log2 - track.centre - parameters[LEVEL]) / parameters[RESPONSE])
    measured = np.rint((ratio * reference - (1 - options.purity) * normal) / options.purity)
    copies = np.where(
        state == AMPLIFIED, np.maximum(measured, normal + 3), np.maximum(normal + CHANGES[state], 0)
    )
    known = normal > 0
    return Segments(
        track.bins,
        posteriors[states, np.arange(len(states))],
        edges,
        direction[first] * known,
        np.where(known, copies, np.nan),
        log2,
        np.where(known & (state != NEUTRAL), _quality(doubt, edges), np.nan),
    )


def _quality(doubt: Floats, edges: Ints) -> Floats:
    """Phred-scaled. That a stretch holds no such change is no likelier than that its surest bin does not."""
    least = np.minimum.reduceat(doubt, edges[:-1])
    return np.round(-10 * np.log10(np.maximum(least, 10 ** (-_BEST_QUALITY / 10))), 1)


def _absorb_slivers(states: Ints, direction: Ints, starts: Bools, doubt: Floats, options: CnvOptions) -> Ints:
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
