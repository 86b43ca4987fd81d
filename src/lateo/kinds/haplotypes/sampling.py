"""Monte Carlo EM, for genotypes with too many pairs to list."""

from typing import NamedTuple

import numpy as np

from lateo.arrays import Floats, Ints
from lateo.em.model import Model, Segment
from lateo.kinds.haplotypes.genotypes import Codes, Genotypes
from lateo.kinds.haplotypes.model import Haplotypes
from lateo.kinds.haplotypes.pairs import Pairs, pairs_among

_BATCHES = 5
_FIRST_DRAWS = 32
# The one-sided 95% point of Student's t for the mean of the batches
_CONFIDENCE = 2.132


class Step(NamedTuple):
    counts: Floats
    most_gain: float
    """An upper confidence bound on what the step adds to Q."""


class Sampled(Model[Step]):
    """One start's model. An E-step keeps at most `draws` pairs of each genotype, and is exact for the rest.

    `draws` grows by a third after any step whose gain could be noise, and the fit ends when the gain is
    surely small (Caffo, Jank and Jones 2005, JRSS B 67:235).
    """

    stochastic = True

    def __init__(
        self, genotypes: Genotypes, haplotypes: Codes, anchors: Codes, rng: np.random.Generator
    ) -> None:
        """`anchors` is a pair for each genotype. It is never left out, so no likelihood is estimated as 0."""
        self.genotypes, self.haplotypes, self._anchors, self._rng = genotypes, haplotypes, anchors, rng
        self.segments = [Segment("simplex", len(haplotypes))]
        self.observations = float(genotypes.weights.sum())
        self.seconds_per_step = 2e-8 * _BATCHES * _FIRST_DRAWS * genotypes.calls.size
        self.draws = self._next_draws = _FIRST_DRAWS
        self.frequency_errors, self.objective_error = np.zeros(len(haplotypes)), 0.0

    def start(self, rng: np.random.Generator, restart: int) -> Floats:
        return rng.dirichlet(np.ones(self.size))

    def expect(self, parameters: Floats, blocks: Ints) -> tuple[Step, Floats]:
        (frequencies,), self.draws = parameters, self._next_draws
        batches, objectives = np.empty((_BATCHES, self.size)), np.empty(_BATCHES)
        for batch in range(_BATCHES):
            listed = self.listed(frequencies, self._rng)
            (batches[batch],), (objectives[batch],) = listed.expect(parameters, blocks)
        self._anchors = listed.pairs.members[listed.pairs.likeliest(listed.pairs.chances(frequencies)[0])]

        # A haplotype that no batch drew has a small count, and must be able to come back.
        counts = np.maximum(batches.mean(axis=0), frequencies * self.genotypes.chromosomes / 100 + 1e-60)
        variances = (batches - batches[0]).var(axis=0, ddof=1) / _BATCHES
        gains = batches @ np.log(counts / counts.sum() / frequencies)
        doubt = _CONFIDENCE * gains.std(ddof=1) / np.sqrt(_BATCHES)
        # The step is fitted to the very draws that judge it, which flatters it by about this much.
        optimism = (variances / counts).sum()
        if gains.mean() - optimism - doubt <= 0:
            self._next_draws += self.draws // 3
        self.frequency_errors = np.sqrt(variances) / counts.sum()
        self.objective_error = float((objectives - objectives[0]).std(ddof=1) / np.sqrt(_BATCHES))
        return Step(counts, gains.mean() + doubt), objectives.mean(keepdims=True)

    def maximise(self, statistics: Step, parameters: Floats, blocks: Ints) -> Floats:
        return np.asarray(statistics.counts[None] / statistics.counts.sum())

    def gap(self, statistics: Step, parameters: Floats, blocks: Ints) -> Floats:
        return np.array([statistics.most_gain])

    def listed(self, frequencies: Floats, rng: np.random.Generator) -> Haplotypes:
        """The model on one weighted sample of the pairs, over which every sum is unbiased."""
        drawn = self.sample(self.genotypes, self.haplotypes, frequencies, rng)
        anchors = self._anchors
        others = (np.sort(drawn.members) != np.sort(anchors)[drawn.owners]).any(axis=1)
        starts = np.append(0, others.cumsum())[drawn.starts]
        members = np.insert(drawn.members[others], starts[:-1], anchors, axis=0)
        ways = np.insert(
            drawn.ways[others], starts[:-1], 1 + (anchors[:, 0] != anchors[:, 1]) * anchors.all(axis=1)
        )
        pairs = Pairs(drawn.depth, starts + np.arange(len(starts)), members, ways)
        return Haplotypes(self.genotypes, self.haplotypes, pairs)

    def sample(
        self, genotypes: Genotypes, haplotypes: Codes, frequencies: Floats, rng: np.random.Generator
    ) -> Pairs:
        def thin(pairs: Pairs, padded: Floats) -> Pairs:
            return pairs.sampled(padded, self.draws, rng)

        return pairs_among(genotypes, haplotypes, frequencies, thin)
