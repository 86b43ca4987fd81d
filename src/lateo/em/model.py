"""What a model supplies to the driver.

Parameters travel as an array of shape (rows, size). Each row is one parameter vector for one block of the
data, and `blocks[row]` says which. Rows never affect each other, so one compiled call can serve many
populations or many starts.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, Literal, NamedTuple, Self, TypeVar

import numpy as np

from lateo.arrays import Bools, Floats, Ints
from lateo.em.settings import Seed, generator

Statistics = TypeVar("Statistics")


class Segment(NamedTuple):
    """A run of parameters with one constraint.

    A covariance is its lower triangle, row by row. Real parameters should be scaled to be of order 1.
    """

    constraint: Literal["simplex", "positive", "real", "covariance"]
    size: int


class Model(ABC, Generic[Statistics]):
    segments: Sequence[Segment]
    observations: float
    """How many terms a block's objective sums, at most. Rounding error grows with it."""
    seconds_per_step: float
    """Roughly what one row's E-step and M-step take one core. Estimated from sizes, never timed."""
    blocks: int = 1
    fixed: Bools | None = None
    """Marks parameters that `maximise` holds at a set value, such as structural zeros."""
    plain_steps: int = 2
    """Iterations to take before accelerating."""
    stochastic: bool = False
    """`expect` samples, so the objective may fall, nothing is accelerated, and `gap` decides when to stop."""
    compiled_passes: Callable[[int, Any], tuple[Ints, Floats]] | None = None
    """`kernels.iterate` bound to a step, where that costs less than Python's calls do."""

    @abstractmethod
    def start(self, rng: np.random.Generator, restart: int) -> Floats:
        """A starting point: one vector for all blocks, or a row for each. `restart` counts from 0."""

    def seeded_start(self, seed: Seed, restart: int) -> Floats:
        """Override this to remember starts that do not depend on the data."""
        return self.start(generator(seed), restart)

    @abstractmethod
    def expect(self, parameters: Floats, blocks: Ints) -> tuple[Statistics, Floats]:
        """The E-step, and each row's objective at `parameters`.

        An accelerated guess keeps its signs, but its simplexes may not sum to exactly 1, and its covariances
        may not be positive definite. A row that cannot be evaluated gets a non-finite objective.
        """

    @abstractmethod
    def maximise(self, statistics: Statistics, parameters: Floats, blocks: Ints) -> Floats:
        """New parameters that raise Q. A non-finite row ends that start as degenerate."""

    def score(self, statistics: Statistics, parameters: Floats, blocks: Ints) -> Floats:
        """The gradient of Q, ignoring constraints. Standard errors need this."""
        raise NotImplementedError

    def information(self, parameters: Floats, blocks: Ints) -> tuple[Floats, Floats] | None:
        """The complete and the missing information, (rows, size, size), where they have a closed form."""
        return None

    def leap(self, statistics: Statistics, parameters: Floats, blocks: Ints) -> Floats:
        """Override this to accelerate by a step of the model's own. It is kept if the objective rises."""
        raise NotImplementedError

    def gap(self, statistics: Statistics, parameters: Floats, blocks: Ints) -> Floats | None:
        """A bound on each row's objective left to gain, to stop on in place of Aitken's estimate."""
        return None

    def degenerate(self, parameters: Floats, blocks: Ints) -> Bools:
        """Marks ended starts that owe their objective to a collapse. They never beat a sound one."""
        return np.zeros(len(parameters), np.bool_)

    def canonical(self, parameters: Floats) -> Floats:
        """Each row with its exchangeable components in a standard order."""
        return parameters

    def in_user_units(self, parameters: Floats) -> Floats:
        """Each row as histories show it."""
        return parameters

    def resample(self, rng: np.random.Generator, parameters: Floats) -> Self:
        """This model on one bootstrap sample. `parameters` is the fit, for a parametric bootstrap."""
        raise NotImplementedError

    def reopened(self, parameters: Floats) -> Floats:
        """A start from a fit to other data. EM never moves a probability off zero, so none is left there."""
        return self.normalised(np.where(self.probabilities, np.maximum(parameters, 1e-4), parameters))

    @cached_property
    def spans(self) -> list[tuple[str, slice]]:
        """Each segment's constraint and place."""
        spans, end = [], 0
        for constraint, size in self.segments:
            spans.append((str(constraint), slice(end, end := end + size)))
        return spans

    @cached_property
    def size(self) -> int:
        return sum(segment.size for segment in self.segments)

    @cached_property
    def probabilities(self) -> Bools:
        """Marks the free entries of simplexes."""
        return self._free("simplex")

    @cached_property
    def non_negative(self) -> Bools:
        return self._free("simplex", "positive")

    @property
    def parameter_count(self) -> int:
        """Free parameters in a block, as BIC counts them."""
        sums = sum(bool(self.probabilities[span].any()) for _, span in self.spans)
        return self.size - sums - (0 if self.fixed is None else int(self.fixed.sum()))

    def normalised(self, parameters: Floats) -> Floats:
        """A copy with the free entries of each simplex scaled so that it sums to 1."""
        scaled = parameters.copy()
        for _, span in self.spans:
            if (free := self.probabilities[span]).any():
                entries = scaled[:, span]
                share = 1 - entries[:, ~free].sum(axis=1, keepdims=True)
                entries[:, free] *= share / entries[:, free].sum(axis=1, keepdims=True)
        return scaled

    def _free(self, *constraints: str) -> Bools:
        marks = np.zeros(self.size, np.bool_)
        for constraint, span in self.spans:
            marks[span] = constraint in constraints
        return marks if self.fixed is None else marks & ~self.fixed


@dataclass(frozen=True)
class Stage:
    """One leg of a start: a model of one block, a warm start and, unless it is to converge, a step budget."""

    name: str
    model: Model[Any]
    parameters: Floats
    steps: int | None = None


class Staged(ABC):
    """A problem whose every start works through models of its own."""

    seconds_per_start: float

    @abstractmethod
    def stages(self, rng: np.random.Generator, restart: int) -> Generator[Stage, Floats, None]:
        """Yields each stage and is sent the parameters at which it ended. The last one is the fit."""
