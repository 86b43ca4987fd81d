"""Profile-likelihood limits: how far each frequency can go before the likelihood has lost 1.92 log units.

Q bounds the log-likelihood from below, so a step to the end of Q's own interval never leaves the allowed
region. Repeating that pushes the frequency steadily to its limit, which makes it a climb like any other.
"""

import numpy as np

from lateo.arrays import Floats, Ints
from lateo.em.ascent import climb
from lateo.em.fit import Fit
from lateo.em.intervals import Z_95
from lateo.em.kernels import CONVERGED, MAX_ITERATIONS
from lateo.em.model import Model
from lateo.em.runner import Runner, spread
from lateo.em.settings import Settings
from lateo.kinds.alleles.kernels import push_to_limits
from lateo.kinds.alleles.model import GeneCounting

_SETTINGS = Settings(tolerance=1e-7)
_VALUES_TOGETHER = 50_000


class _Pushing(Model[Floats]):
    """A block for each population, allele and end."""

    plain_steps, observations = 10, 1

    def __init__(self, model: GeneCounting, floors: Floats) -> None:
        self.model, self.floors, self.segments = model, floors, model.segments

    def start(self, rng: np.random.Generator, restart: int) -> Floats:
        raise NotImplementedError

    def expect(self, parameters: Floats, blocks: Ints) -> tuple[Floats, Floats]:
        return push_to_limits(parameters, self.model.counts, self.floors, blocks, self.model.system.genotypes)

    def maximise(self, statistics: Floats, parameters: Floats, blocks: Ints) -> Floats:
        return statistics


def profile_limits(model: GeneCounting, fit: Fit, runner: Runner) -> Floats:
    """([low, high], population, allele). They are measured from the maximum, so need a converged fit."""
    pushing, alleles = _Pushing(model, fit.objective - Z_95**2 / 2), model.size
    # EM cannot leave zero by itself. Half a copy among all the zeros costs at most half a log unit.
    starts = np.where(fit.parameters > 0, fit.parameters, 0.25 / alleles / model.people[:, None])
    count, together = 2 * starts.size, _VALUES_TOGETHER // alleles

    def limits(chunk: int) -> Floats:
        blocks = np.arange(chunk * together, min(count, (chunk + 1) * together))
        ascent = climb(pushing, starts[blocks // (2 * alleles)], _SETTINGS, runner, blocks)
        # Once under way, only rounding at the limit makes this objective fall or fail.
        arrived = (ascent.stops != MAX_ITERATIONS) & (ascent.iterations > 0)
        return np.where(arrived, ascent.parameters[blocks - blocks[0], blocks // 2 % alleles], np.nan)

    found = np.concatenate(spread(limits, -(-count // together))).reshape(-1, alleles, 2)
    return np.where((fit.stops == CONVERGED)[:, None], found.transpose(2, 0, 1), np.nan)
