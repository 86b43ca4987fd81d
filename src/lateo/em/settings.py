"""How hard the driver works, and where its random numbers come from."""

import hashlib
import struct
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.random.bit_generator import ISeedSequence
from numpy.typing import NDArray

from lateo.arrays import Floats

Seed: TypeAlias = tuple[int, ...]

# A likelihood ratio of 1.0001, which no one could interpret.
_INDISTINCT = 1e-4


class Draw(IntEnum):
    """What random numbers are for. Each purpose has streams of its own."""

    START = 1
    BOOTSTRAP = 2
    PERMUTATION = 3
    SUBSAMPLE = 4


class _HashedKeys(ISeedSequence):
    """Seeds a generator with a hash. NumPy's own `SeedSequence` took a seventh of a small job's time."""

    def __init__(self, *keys: int) -> None:
        self._hash = hashlib.shake_128(struct.pack(f"<{len(keys)}Q", *keys))

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> NDArray[Any]:
        return np.frombuffer(self._hash.digest(n_words * np.dtype(dtype).itemsize), dtype)


def generator(seed: Seed) -> np.random.Generator:
    return np.random.Generator(np.random.PCG64(_HashedKeys(*seed)))  # type: ignore[arg-type]


@dataclass(frozen=True)
class Settings:
    seed: int = 0
    restarts: int = 1
    tolerance: float = 1e-7
    max_iterations: int = 10_000
    accelerate: bool = True
    uncertainty: Literal["information", "bootstrap", "none"] = "information"
    bootstraps: int = 0
    force_errors: bool = True
    """Compute the information however long it takes."""
    exact_zeros: bool = True
    """Try small probabilities at exactly 0. Without this, only one that is stuck near 0 is seen to."""
    criterion: Literal["bic", "bicc", "icl"] = "bic"
    values_per_row: int = 1
    """For `bicc`."""
    survey: bool = True
    """Give the full search only to candidates that could win."""
    target: float | None = None
    """An objective that the fit is of no use without. A climb that is too slow to reach it is cut short."""
    start: Floats | None = None
    """The first start's parameters."""
    stream: tuple[int, ...] = ()
    """Sets one fit's random numbers apart from those of the job's other fits."""
    first_fit: int | None = 1
    """The first data set's row in the `fits` table. None marks a side calculation, which has no history."""

    def seed_for(self, draw: Draw, index: int = 0) -> Seed:
        """It depends on these keys alone, so threads and workers change no result."""
        return self.seed, *self.stream, draw, index

    def rng(self, draw: Draw, index: int = 0) -> np.random.Generator:
        return generator(self.seed_for(draw, index))

    def for_sample(self, index: int, start: Floats | None = None) -> "Settings":
        """Settings for one of a job's independent fits, counting from 0."""
        return replace(self, start=start, stream=(index,), first_fit=index + 1)

    def aside(self, *stream: int) -> "Settings":
        """Settings for a side calculation, such as the fit under a null hypothesis."""
        return replace(self, start=None, stream=(*self.stream, *stream), first_fit=None)

    @property
    def same_optimum(self) -> float:
        """Starts whose objectives are closer than this are taken to have reached the same optimum."""
        # Each may be a tolerance short, by an estimate that may itself be off by a factor of two.
        return max(_INDISTINCT, 4 * self.tolerance)
