"""Allele frequencies as a model for the driver. Each population is a block."""

from functools import lru_cache, partial
from typing import Self

import numpy as np

from lateo.arrays import Floats, Ints
from lateo.em.model import Model, Segment
from lateo.em.settings import Seed, generator
from lateo.kinds.alleles import kernels
from lateo.kinds.alleles.system import System


# Most jobs have the same seed, and drawing its starts again took a tenth of a small one's time.
@lru_cache(1000)
def _start(seed: Seed, alleles: int) -> Floats:
    return generator(seed).dirichlet(np.ones(alleles))


class GeneCounting(Model[Floats]):
    # Most tables converge in a dozen plain steps. Acceleration is for those that creep towards a boundary.
    plain_steps = 20

    def __init__(self, system: System, counts: Floats) -> None:
        self.system = system
        self.counts = counts
        self.people: Floats = counts.sum(axis=1)
        self.blocks = len(counts)
        self.size = len(system.alleles)
        self.segments = [Segment("simplex", self.size)]
        self.probabilities = self.non_negative = np.ones(self.size, np.bool_)
        self.observations = self.people.max()
        self.seconds_per_step = 5e-8 + 1e-8 * len(system.genotypes.first)
        self.compiled_passes = partial(kernels.passes, (counts, np.empty(0), system.genotypes))

    def start(self, rng: np.random.Generator, restart: int) -> Floats:
        # One draw serves all populations, so each one's result is the same as if it had been sent alone.
        return rng.dirichlet(np.ones(self.size))

    def seeded_start(self, seed: Seed, restart: int) -> Floats:
        return _start(seed, self.size)

    def expect(self, parameters: Floats, blocks: Ints) -> tuple[Floats, Floats]:
        return kernels.count_genes(parameters, self.counts, blocks, self.system.genotypes)

    def maximise(self, statistics: Floats, parameters: Floats, blocks: Ints) -> Floats:
        return kernels.shares(statistics)

    def score(self, statistics: Floats, parameters: Floats, blocks: Ints) -> Floats:
        return np.divide(statistics, parameters, out=np.zeros_like(parameters), where=parameters > 0)

    def information(self, parameters: Floats, blocks: Ints) -> tuple[Floats, Floats]:
        return kernels.information(parameters, self.counts, blocks, self.system.genotypes)

    def resample(self, rng: np.random.Generator, parameters: Floats) -> Self:
        drawn = rng.multinomial(self.people.astype(np.int64), self.counts / self.people[:, None])
        return type(self)(self.system, drawn.astype(float))
