"""The admixture model: g ~ Binomial(2, Σ_k q_ik p_jk) for person i at site j (Tang et al. 2005)."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, TypeAlias

import numpy as np

from lateo.arrays import Bools, Floats, Ints
from lateo.em.model import VectorModel
from lateo.em.segments import Segment
from lateo.kinds.ancestry import steps
from lateo.kinds.ancestry.matrix import Matrix
from lateo.kinds.ancestry.order import by_descent, known_first, matching
from lateo.kinds.ancestry.starts import Axes, start_from

Point: TypeAlias = tuple[Floats, Floats]
"""(person, component) proportions and (site, component) frequencies."""


@dataclass(eq=False)
class Admixture(VectorModel[list[Point]]):
    """A vector is the proportions and then, unless they are `given`, the frequencies."""

    matrix: Matrix
    components: int
    labels: Ints
    """Each person's known component, or −1."""
    textbook: bool = False
    """Take EM's steps in place of Newton's."""
    axes: Axes | None = None
    """What starts are made from."""
    given: Floats | None = None
    guide: Floats | None = None
    """The proportions under fewer components, whose numbers these are to keep."""
    drawn: Ints | None = None
    """In a bootstrap sample, each site's place in the data."""

    def __post_init__(self) -> None:
        people, sites, count = self.matrix.people, self.matrix.sites, self.components
        frequencies = Segment("positive", sites * count if self.given is None else 0)
        self.segments = [*[Segment("simplex", count)] * people, frequencies]
        self.observations = float(people * sites)
        self.seconds_per_step = step_seconds(self.matrix, count)

    def split(self, vector: Floats) -> Point:
        proportions, frequencies = np.split(vector.reshape(-1, self.components), [self.matrix.people])
        return proportions, frequencies if self.given is None else self.given

    def joined(self, proportions: Floats, frequencies: Floats) -> Floats:
        return np.concatenate([proportions, frequencies] if self.given is None else [proportions], axis=None)

    def start(self, rng: np.random.Generator, restart: int) -> Floats:
        if self.axes is None:
            return rng.dirichlet(np.full(self.components, 2.0), self.matrix.people).ravel()
        proportions, frequencies = start_from(
            self.axes, self.labels, self.components, rng if restart else None
        )
        return self.joined(proportions, steps.within_bounds(frequencies))

    def expect(self, parameters: Floats, datasets: Ints) -> tuple[list[Point], Floats]:
        points = [
            (steps.on_simplex(proportions), steps.within_bounds(frequencies))
            for proportions, frequencies in map(self.split, parameters)
        ]
        return points, np.array([self.matrix.log_likelihoods(*point).sum() for point in points])

    def maximise(self, statistics: list[Point], parameters: Floats) -> Floats:
        matrix, updates = self.matrix, np.empty_like(parameters)
        for (proportions, frequencies), update in zip(statistics, updates, strict=True):
            new_proportions, new_frequencies = self.split(update)
            if self.given is None:
                step = steps.em_frequencies if self.textbook else steps.newton_frequencies
                step(matrix, proportions, frequencies, new_frequencies)
            if self.textbook:
                moved = steps.em_proportions(matrix, proportions, frequencies)
            else:
                moved = steps.newton_proportions(matrix, proportions, new_frequencies)
            new_proportions[:] = np.where(self.labels[:, None] < 0, moved, proportions)
        return updates

    def canonical(self, parameters: Floats) -> Floats:
        if self.given is not None:
            return parameters
        by_component = parameters.reshape(len(parameters), -1, self.components)
        ordered = np.empty_like(by_component)
        for rows, out in zip(by_component, ordered, strict=True):
            proportions, frequencies = self.split(rows)
            order = (
                by_descent(proportions, frequencies)
                if self.guide is None
                else matching(proportions, self.guide)
            )
            rows.take(known_first(order, self.labels), axis=1, out=out)
        return ordered.reshape(parameters.shape)

    def resample(self, rng: np.random.Generator, parameters: Floats) -> Self:
        """Whole blocks are drawn, so that linked sites stay together."""
        matrix, drawn = self.matrix.resampled(rng)
        return replace(
            self, matrix=matrix, drawn=drawn, given=None if self.given is None else self.given[drawn]
        )

    def reopened(self, parameters: Floats) -> Floats:
        proportions, frequencies = self.split(parameters[0])
        return self.joined(proportions, frequencies[self.drawn] if self.given is None else frequencies)[None]

    @cached_property
    def may_vanish(self) -> Bools:
        """None is left to be tried at zero: a Newton step lands on its bound."""
        return np.zeros(self.size, np.bool_)

    @cached_property
    def non_negative(self) -> Bools:
        """None needs holding back, since `expect` brings a guess within bounds."""
        return self.may_vanish


def step_seconds(matrix: Matrix, components: int) -> float:
    return 5e-4 + matrix.people * matrix.sites * (3e-10 + 1.2e-11 * components * (components + 5))
