"""How hard the driver works, and where its random numbers come from."""

from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np

from lateo.arrays import Floats


class Draw(IntEnum):
    """What random numbers are for. Each purpose has streams of its own."""

    START = 1
    BOOTSTRAP = 2
    PERMUTATION = 3
    SUBSAMPLE = 4


@dataclass(frozen=True)
class Settings:
    seed: int = 0
    restarts: int = 1
    tolerance: float = 1e-7
    max_iterations: int = 10_000
    accelerate: bool = True
    start: Floats | None = None
    """The first start's parameters."""
    stream: tuple[int, ...] = ()
    """Sets one fit's random numbers apart from those of the job's other fits."""
    first_fit: int | None = 1
    """The first block's row in the `fits` table. None marks a side calculation, which leaves no history."""

    def rng(self, draw: Draw, index: int = 0) -> np.random.Generator:
        """A generator that depends on these keys alone, so threads and workers change no result."""
        child = np.random.SeedSequence(self.seed, spawn_key=(*self.stream, draw, index))
        return np.random.Generator(np.random.PCG64(child))

    def aside(self, *stream: int) -> "Settings":
        """Settings for a side calculation, such as the fit under a null hypothesis."""
        return replace(self, start=None, stream=(*self.stream, *stream), first_fit=None)

    @property
    def same_optimum(self) -> float:
        """Starts whose objectives are closer than this are taken to have reached the same optimum."""
        return max(1e-4, 4 * self.tolerance)
