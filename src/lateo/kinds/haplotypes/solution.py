"""One population's fit, cut down to the haplotypes that it needs."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lateo.arrays import Bools, Floats, Ints
from lateo.em.boundary import settle_boundaries
from lateo.em.fit import Fit
from lateo.em.runner import Runner
from lateo.em.search import search
from lateo.em.settings import Settings
from lateo.formats.genotypes.calls import UNTYPED, Codes, Genotypes
from lateo.kinds.haplotypes.crossing import crossed
from lateo.kinds.haplotypes.insertion import Insertion, Start, enumerated
from lateo.kinds.haplotypes.model import VANISHING, Haplotypes
from lateo.kinds.haplotypes.pairs import Pairs, TooManyPairs, pairs_among, ragged_take, too_many_pairs, union
from lateo.kinds.haplotypes.patterns import AlleleSets, patterns_among, suits_patterns
from lateo.kinds.haplotypes.registry import PatternHaplotypes, PatternInsertion
from lateo.kinds.haplotypes.sampling import Sampled

# Monte Carlo EM cannot test a frequency of exactly 0, and leaves such haplotypes this many copies.
_VANISHING_IF_SAMPLED = 1e-2
_LEVEL = 1e-4  # in log units: starts this close have reached equally good optima


@dataclass(frozen=True)
class Solution:
    """Haplotypes come commonest first."""

    fit: Fit
    listed: Haplotypes
    """The best start's model, or a list of some of its pairs if it has no list of its own."""
    kept: Ints
    """Each haplotype's place in that model."""
    frequencies: Floats
    pairs: Pairs
    listed_shares: Floats | None = None
    """Of each genotype's likelihood, where its unlikely pairs are too many to list."""

    @property
    def genotypes(self) -> Genotypes:
        return self.listed.genotypes

    @cached_property
    def haplotypes(self) -> Codes:
        return self.listed.haplotypes[self.kept]

    @cached_property
    def posteriors(self) -> Floats:
        return self.pairs.chances(self.frequencies)[0]

    @cached_property
    def copies(self) -> Floats:
        """The expected number of each pair."""
        return self.posteriors * self.genotypes.weights[self.pairs.owners]

    @cached_property
    def arbitrary(self) -> Bools:
        """Marks haplotypes that others could replace at no cost, which the information alone cannot see."""
        return self._differ_between_starts() | self._unshared() | self._untyped_somewhere()

    def pairs_of(self, others: Genotypes) -> Pairs:
        """The pairs of these haplotypes that explain merged genotypes from outside the fit."""
        if isinstance(model := self.fit.model, Sampled):
            return model.sampler.pairs(others, self.haplotypes, self.frequencies)
        if suits_patterns(others):
            loci = [AlleleSets.of(others, locus) for locus in range(len(others.loci))]
            return patterns_among(loci, self.haplotypes).spelt_out(self.frequencies)[0]
        return pairs_among(others, self.haplotypes)

    def _differ_between_starts(self) -> Bools:
        fit, chromosomes = self.fit, self.genotypes.chromosomes
        # Starts that are this level cannot be half a standard error apart on one optimum.
        allowed = 0.45 * np.sqrt(np.maximum(self.frequencies, self.genotypes.one_copy) / chromosomes)
        differ = np.zeros(len(self.kept), np.bool_)
        for each in np.flatnonzero(fit.reached[:, 0] > fit.reached.max() - _LEVEL).tolist():
            model, (frequencies,) = fit.starts[each].model, fit.starts[each].parameters
            if model is fit.model:
                theirs = frequencies[self.kept]
            else:
                assert isinstance(model, Haplotypes | Sampled | PatternHaplotypes)
                places = union(self.haplotypes, model.haplotypes)[1]
                theirs = np.asarray(np.bincount(places, frequencies, len(differ))[: len(differ)], float)
            differ |= np.abs(theirs - self.frequencies) > allowed
        return differ

    def _unshared(self) -> Bools:
        """Two haplotypes that only one genotype holds could swap alleles, unless its phase is known."""
        if self.genotypes.has_families:
            return np.zeros(len(self.kept), np.bool_)
        members, in_all = self.pairs.members, np.append(np.inf, self.frequencies * self.genotypes.chromosomes)
        is_alone = self.copies > 0.999 * np.maximum(in_all[members[:, 0]], in_all[members[:, 1]])
        if self.genotypes.phases is not None:
            is_alone &= np.count_nonzero(self.genotypes.phases, axis=0)[self.pairs.owners] == 0
        alone = members[is_alone] - 1
        swappable = (self.haplotypes[alone[:, 0]] != self.haplotypes[alone[:, 1]]).sum(axis=1) > 1
        return np.bincount(alone[swappable].ravel(), minlength=len(self.kept)) > 0

    def _untyped_somewhere(self) -> Bools:
        """A haplotype whose carriers are all untyped at a locus could have any allele there."""
        genotypes, pairs = self.genotypes, self.pairs
        most_untyped = np.zeros(len(self.kept))
        for locus, untyped in zip(genotypes.loci, genotypes.calls == UNTYPED, strict=True):
            if len(locus.alleles) > 1 and untyped.any():
                picks = ragged_take(pairs.starts, np.flatnonzero(untyped))[1]
                own = replace(pairs, members=pairs.members[picks])
                most_untyped = np.maximum(most_untyped, own.counts(self.copies[picks], len(self.kept)))
        return np.asarray(most_untyped > 0.999 * self.frequencies * genotypes.chromosomes)


def solve(
    genotypes: Genotypes, settings: Settings, runner: Runner, sampled: bool, start: Start | None = None
) -> Fit:
    """The best of `settings.restarts` fits to these merged genotypes."""
    return settle_boundaries(all_starts(genotypes, settings, runner, sampled, start), settings, runner)


def all_starts(
    genotypes: Genotypes, settings: Settings, runner: Runner, sampled: bool, start: Start | None = None
) -> Fit:
    """As `solve`, before the best one's least frequencies are tried at 0."""
    if suits_patterns(genotypes):
        return search(PatternInsertion(genotypes, start), settings, runner)
    if sampled:
        try:
            return search(Insertion(genotypes, start, sampled), settings, runner)
        except TooManyPairs:
            raise too_many_pairs("raise `tolerance`, so that fewer need to be drawn") from None
    problem, first = enumerated(genotypes, start) or (Insertion(genotypes, start, sampled), None)
    return crossed(search(problem, replace(settings, start=first), runner), settings, runner)


def cut_down(fit: Fit) -> Solution:
    listed, shares = fit.model, None
    if isinstance(listed, Sampled):
        listed = listed.sampler.listed(listed.haplotypes, fit.parameters[0], listed.anchors)
    elif isinstance(listed, PatternHaplotypes):
        pairs, shares = listed.patterns.spelt_out(fit.parameters[0])
        listed = Haplotypes(listed.genotypes, listed.haplotypes, pairs)
    assert isinstance(listed, Haplotypes)
    (estimates,), genotypes = fit.parameters, listed.genotypes
    copy = min(genotypes.one_copy, 1 / genotypes.chromosomes)
    vanishing = estimates < copy * (_VANISHING_IF_SAMPLED if fit.model.stochastic else VANISHING)
    if estimates[vanishing].any():
        needed = np.bincount(listed.pairs.likeliest(estimates).ravel(), minlength=1 + len(estimates))[1:]
        estimates = np.where(vanishing & (needed == 0), 0, estimates)
    pairs, kept = listed.pairs.trimmed(estimates, 0.0)
    # Rounding leaves haplotypes that tie in the order of their alleles, whatever the seed.
    ranked = np.lexsort([*listed.haplotypes[kept].T[::-1], -estimates[kept].round(7)])
    numbers = np.append(0, ranked.argsort() + 1).astype(np.int32)
    kept = kept[ranked]
    frequencies = estimates[kept] / estimates[kept].sum()
    return Solution(fit, listed, kept, frequencies, replace(pairs, members=numbers[pairs.members]), shares)
