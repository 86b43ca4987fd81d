"""A family that only chains need: a state of one exact value."""

from dataclasses import replace
from typing import Any, Self

import numpy as np

from lateo.arrays import Bools, Floats, Ints
from lateo.families.compound import Compound
from lateo.families.gaussian import Gaussian
from lateo.families.part import Quantity
from lateo.families.summed import Summed


class PointMass(Compound):
    """The first state emits one exact value, such as a meter's 0, and has no parameters."""

    def __init__(self, others: Gaussian | Summed, at_mass: Bools) -> None:
        """To `others`, the rows that are `at_mass` are missing."""
        super().__init__([others])
        self.others, self.at_mass, self.components = others, at_mass, others.components + 1
        self._values = others.data.values if isinstance(others, Gaussian) else others.values[None]
        self._elsewhere = np.asarray(~np.isnan(self._values).all(axis=0))

    def prepare(self, parameters: Floats) -> Any:
        return self.others.prepare(parameters)

    def log_densities(self, terms: Any, first: int, out: Floats) -> None:
        rows = slice(first, first + out.shape[2])
        self.others.log_densities(terms, first, logs := np.empty(out[:, 1:].shape))
        out[:, 0] = np.where(self._elsewhere[rows], -np.inf, 0)
        out[:, 1:] = np.where(self.at_mass[rows], -np.inf, logs)

    def gather(self, terms: Any, first: int, posteriors: Floats) -> Floats:
        return self.others.gather(terms, first, np.ascontiguousarray(posteriors[:, 1:]))

    def maximise(self, statistics: Floats, parameters: Floats, fixed: Bools) -> Floats:
        return self.others.maximise(statistics, parameters, fixed)

    def score(self, statistics: Floats, parameters: Floats) -> Floats:
        return self.others.score(statistics, parameters)

    def start(self, rng: np.random.Generator, restart: int) -> tuple[Floats, Floats]:
        shares, parameters = self.others.start(rng, restart)
        return np.r_[1, shares] / 2, parameters

    def take(self, rows: Ints) -> Self:
        return type(self)(self.others.take(rows), self.at_mass[rows])

    def simulate(self, rng: np.random.Generator, parameters: Floats, labels: Ints) -> Self:
        others, seen = self.others, self.at_mass | self._elsewhere
        cells = np.where(seen & (labels > 0), np.where(self.at_mass, 1, self._values), np.nan)
        blank = (
            others.on(replace(others.data, values=cells))
            if isinstance(others, Gaussian)
            else others.on(cells[0])
        )
        return type(self)(blank.simulate(rng, parameters, labels - 1), seen & (labels == 0))

    def cumulative(self, parameters: Floats, labels: Ints) -> Floats:
        return self.others.cumulative(parameters, np.maximum(labels - 1, 0))

    def tail_probability(self, parameters: Floats, labels: Ints) -> Floats:
        return self.others.tail_probability(parameters, np.maximum(labels - 1, 0))

    def collapsed(self, parameters: Floats, counts: Floats) -> Bools:
        return self.others.collapsed(parameters, counts[:, 1:])

    def order(self, parameters: Floats) -> Ints:
        return np.pad(self.others.order(parameters) + 1, ((0, 0), (1, 0)))

    def permuted(self, parameters: Floats, order: Ints) -> Floats:
        return self.others.permuted(parameters, order[:, 1:] - 1)

    def quantities(self) -> list[Quantity]:
        return [each._replace(component=each.component + 1) for each in self.others.quantities()]
