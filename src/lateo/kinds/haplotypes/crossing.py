"""The best of several starts, improved with the phases that the others got right.

Rare haplotypes tie a few genotypes into a *cluster*, whose phases hardly affect the others'. With dozens of
clusters no start gets them all right, but each is right in some start. Taking each from the better of two is
the partition crossover of Whitley, Hains and Howe (2009, GECCO 11:915).
"""

from dataclasses import replace
from operator import itemgetter

import numpy as np
from scipy.special import xlogy

from lateo.arrays import Floats, Ints
from lateo.em.ascent import Ascent, climb
from lateo.em.fit import Fit, Start
from lateo.em.runner import Runner
from lateo.em.settings import Settings
from lateo.formats.genotypes.calls import distinct_codes
from lateo.kinds.haplotypes.model import VANISHING, Haplotypes
from lateo.kinds.haplotypes.pairs import TooManyPairs, union
from lateo.kinds.haplotypes.schema import CROSSING
from lateo.records import StageHistory

# Genotypes are linked by the pairs whose posteriors differ by so much, if those share a haplotype of under
# so many copies. Slight differences decide some clusters, but through untyped loci they join all in one.
_FINE, _COARSE = (0.002, 2.5), (0.1, 1.5)
# In copies: what every haplotype gets in a new start, since EM never moves a frequency off zero.
_REVIVED = 1e-3


def crossed(fit: Fit, settings: Settings, runner: Runner) -> Fit:
    """Each start in turn is crossed with the best before it, so more starts never end lower."""
    if not isinstance(fit.model, Haplotypes):
        return fit
    starts, reached, history = list(fit.starts), fit.reached[:, 0].copy(), list(fit.history)
    ascents: dict[int, Ascent] = {}
    for later in np.flatnonzero(np.isfinite(reached))[1:].tolist():
        if (np.abs(fit.reached[:later] - reached[later]) < settings.same_optimum).any():
            continue
        best = int(reached[:later].argmax())
        better, worse = (later, best) if reached[later] > reached[best] else (best, later)
        if not (child := _child(starts[better], starts[worse], settings)):
            continue
        ascent = climb(*child, settings, runner, restarts=[later])
        if ascent.objective[0] > reached[better] + settings.same_optimum:
            ascents[later], starts[later] = ascent, Start(child.model, ascent.parameters)
            reached[later] = ascent.objective[0]
            for own in ascent.history:
                earlier = history[later]
                own.stages = [*earlier.stages, StageHistory(name=CROSSING, objective=earlier.objective)]
                history[later] = own
    fit = replace(fit, starts=starts, reached=reached[:, None], history=history)
    if (best := int(reached.argmax())) not in ascents:
        return fit
    outcome = {name: value for name, value in vars(ascents[best]).items() if name != "history"}
    return replace(fit, **outcome, best_restart=np.array([best]), model=starts[best].model)


def _child(better: Start, worse: Start, settings: Settings) -> Start | None:
    """A start with the phases of `worse` in the clusters that gain by them, if any do."""
    try:
        model, own, other = _in_one_model(better, worse)
    except TooManyPairs:
        return None
    swap = _Swap(model, own, other)
    _, counts = max(
        (swap.gaining(*scale, settings.same_optimum) for scale in (_FINE, _COARSE)), key=itemgetter(0)
    )
    if counts is None:
        return None
    copies = counts.clip(0) + _REVIVED * model.weights.min()
    return Start(model, copies[None] / copies.sum())


class _Swap:
    """Of the posteriors under one's own frequencies for those under the other's."""

    def __init__(self, model: Haplotypes, own: Floats, other: Floats) -> None:
        self._pairs, self._genotypes = model.pairs, len(model.weights)
        self._weights = model.weights[model.pairs.owners]
        self._before, self._after = model.pairs.chances(own)[0], model.pairs.chances(other)[0]
        self._counts = np.append(0, model.pairs.counts(self._before * self._weights, model.size))
        self._copies = np.append(np.inf, np.minimum(own, other) / model.genotypes.one_copy)

    def gaining(self, least_change: float, rare: float, least_gain: float) -> tuple[float, Floats | None]:
        """What the clusters that gain do together, and the haplotypes' counts once those are swapped."""
        pairs, counts = self._pairs, self._counts
        if not len(moved := np.flatnonzero(np.abs(self._after - self._before) > least_change)):
            return 0.0, None
        links, sides = np.nonzero(self._copies[pairs.members[moved]] < rare)
        clusters = _clusters(pairs.owners[moved[links]], pairs.members[moved[links], sides], self._genotypes)
        picks = np.flatnonzero(np.bincount(pairs.owners[moved], minlength=self._genotypes)[pairs.owners])
        of_pair, members, ways = clusters[pairs.owners[picks]], pairs.members[picks], pairs.ways[picks]
        before, after, weights = self._before[picks], self._after[picks], self._weights[picks]
        cells, places = distinct_codes((of_pair[:, None] * len(counts) + members).ravel())
        of_cell, held = np.divmod(cells, len(counts))
        changes = np.bincount(places, (weights * (after - before)).repeat(members.shape[1])) * (held > 0)

        # EM's lower bound is the counts' n log n, and the posteriors' entropy.
        old, new = counts[held], (counts[held] + changes).clip(0)
        gains = np.bincount(of_cell, xlogy(new, new) - xlogy(old, old))
        gains += np.bincount(of_pair, weights * (xlogy(before, before / ways) - xlogy(after, after / ways)))
        if not (is_taken := gains > least_gain).any():
            return 0.0, None
        return gains @ is_taken, (counts + np.bincount(held, changes * is_taken[of_cell], len(counts)))[1:]


def _in_one_model(better: Start, worse: Start) -> tuple[Haplotypes, Floats, Floats]:
    """A model that has the haplotypes of both, and each one's frequencies in it."""
    one, other = better.model, worse.model
    assert isinstance(one, Haplotypes) and isinstance(other, Haplotypes)
    if one is other:
        return one, better.parameters[0], worse.parameters[0]
    frequencies = np.append(better.parameters, worse.parameters)
    (kept,) = np.nonzero(frequencies > VANISHING * one.genotypes.one_copy)
    haplotypes, places = union(one.haplotypes[:0], np.vstack([one.haplotypes, other.haplotypes])[kept])
    both = np.zeros((2, len(haplotypes)))
    both[(kept >= one.size).astype(int), places] = frequencies[kept]
    return Haplotypes(one.genotypes, haplotypes), both[0], both[1]


def _clusters(genotypes: Ints, haplotypes: Ints, count: int) -> Ints:
    """For each of `count` genotypes, the first that a chain of these links joins it to."""
    firsts = np.arange(count)
    while True:
        by_haplotype = np.full(haplotypes.max(initial=0) + 1, count)
        np.minimum.at(by_haplotype, haplotypes, firsts[genotypes])
        if (by_haplotype[haplotypes] == firsts[genotypes]).all():
            return firsts
        np.minimum.at(firsts, genotypes, by_haplotype[haplotypes])
        firsts = firsts[firsts]
