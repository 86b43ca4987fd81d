"""The best of several starts, improved with the phases that the others got right.

Rare haplotypes tie a few genotypes into a *cluster*, whose phases hardly affect the others'. With dozens of
clusters no start gets them all right, but each is right in some start. Taking each from the better of two is
the partition crossover of Whitley, Hains and Howe (2009, GECCO 11:915).
"""

from dataclasses import replace

import numpy as np
from scipy.special import xlogy

from lateo.arrays import Floats, Ints
from lateo.em.ascent import Ascent, climb
from lateo.em.fit import Fit, Start
from lateo.em.runner import Runner
from lateo.em.settings import Settings
from lateo.formats.genotypes.calls import ABSENT, Codes, distinct_codes
from lateo.kinds.haplotypes.model import VANISHING, Haplotypes
from lateo.kinds.haplotypes.pairs import TooManyPairs, union
from lateo.kinds.haplotypes.schema import CROSSING
from lateo.records import StageHistory

# The least differences in a pair's posterior that count, which starts take in turn. Slight ones decide some
# clusters, but through untyped loci they join all in one.
_LEAST_CHANGES = 0.002, 0.1
# In copies. A commoner haplotype is in many clusters, and one copy more or less matters little to any.
_RARE = 2.5
# In copies: what every haplotype gets in a new start, since EM never moves a frequency off zero.
_REVIVED = 1e-3


def crossed(fit: Fit, settings: Settings, runner: Runner) -> Fit:
    """Each start in turn is crossed with the best before it, so more starts never end lower."""
    starts, reached, history = list(fit.starts), fit.reached[:, 0].copy(), list(fit.history)
    ascents: dict[int, Ascent] = {}
    for later in np.flatnonzero(np.isfinite(reached))[1:].tolist():
        if (np.abs(fit.reached[:later] - reached[later]) < settings.same_optimum).any():
            continue
        best = int(reached[:later].argmax())
        better, worse = (later, best) if reached[later] > reached[best] else (best, later)
        least_change = _LEAST_CHANGES[later % len(_LEAST_CHANGES)]
        if not (child := _child(starts[better], starts[worse], least_change, settings.same_optimum)):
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


def _child(better: Start, worse: Start, least_change: float, least_gain: float) -> Start | None:
    """A start with the phases of `worse` in the clusters that gain by them, if any do."""
    try:
        model, own, other = _in_one_model(better, worse)
    except TooManyPairs:
        return None
    pairs, genotypes = model.pairs, len(model.weights)
    before, after, weights = pairs.chances(own)[0], pairs.chances(other)[0], model.weights[pairs.owners]
    if not len(moved := np.flatnonzero(np.abs(after - before) > least_change)):
        return None
    is_rare = np.append(False, np.minimum(own, other) < _RARE * model.genotypes.one_copy)
    links, sides = np.nonzero(is_rare[pairs.members[moved]])
    clusters = _clusters(pairs.owners[moved[links]], pairs.members[moved[links], sides], genotypes)
    counts = np.append(0, pairs.counts(before * weights, model.size))

    # What each cluster would do to the haplotypes' counts
    picks = np.flatnonzero(np.bincount(pairs.owners[moved], minlength=genotypes)[pairs.owners])
    of_pair, members, ways = clusters[pairs.owners[picks]], pairs.members[picks], pairs.ways[picks]
    before, after, weights = before[picks], after[picks], weights[picks]
    cells, places = distinct_codes((of_pair[:, None] * len(counts) + members).ravel())
    of_cell, held = np.divmod(cells, len(counts))
    changes = np.bincount(places, (weights * (after - before)).repeat(members.shape[1])) * (held != ABSENT)

    # EM's lower bound is the counts' n log n, and the posteriors' entropy.
    old, new = counts[held], (counts[held] + changes).clip(0)
    gains = np.bincount(of_cell, xlogy(new, new) - xlogy(old, old))
    gains += np.bincount(of_pair, weights * (xlogy(before, before / ways) - xlogy(after, after / ways)))
    if not (is_taken := gains > least_gain).any():
        return None
    counts += np.bincount(held, changes * is_taken[of_cell], len(counts))
    copies = counts[1:].clip(0) + _REVIVED * model.weights.min()
    return Start(model, copies[None] / copies.sum())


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


def _clusters(genotypes: Ints, haplotypes: Codes, count: int) -> Ints:
    """For each of `count` genotypes, the first that a chain of these links joins it to."""
    firsts = np.arange(count)
    while True:
        by_haplotype = np.full(haplotypes.max(initial=0) + 1, count)
        np.minimum.at(by_haplotype, haplotypes, firsts[genotypes])
        if (by_haplotype[haplotypes] == firsts[genotypes]).all():
            return firsts
        np.minimum.at(firsts, genotypes, by_haplotype[haplotypes])
        firsts = firsts[firsts]
