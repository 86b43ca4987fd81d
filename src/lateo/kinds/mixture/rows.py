"""A table's rows as a mixture sees them, the form of a model for them, and a fitted model as it is stored."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self

import numpy as np
from pydantic import Field

from lateo.arrays import Floats, Ints
from lateo.families.schema import CovarianceName
from lateo.formats.variables import CONTINUOUS, Variable
from lateo.kinds.latent.state import State
from lateo.kinds.mixture.schema import MixturePrior


class Form(NamedTuple):
    """All that sets one candidate model apart from another."""

    components: int
    """A point mass counts, and noise does not."""
    covariance: CovarianceName
    types: tuple[str, ...]
    heavy_tails: bool = False
    noise: bool = False
    piles: Literal["censored", "repeated", "point_mass"] = "censored"
    """Exact repeats are values beyond a limit; or a value that each component has its own chance of; or,
    where whole rows repeat, a component."""

    @property
    def continuous(self) -> list[int]:
        """The columns that share one Gaussian or t."""
        return [at for at, kind in enumerate(self.types) if kind in CONTINUOUS]

    @property
    def fitted_components(self) -> int:
        return self.components - (self.piles == "point_mass")

    @property
    def numbers(self) -> Ints:
        """What users call each of the model's components: a point mass is the first, and noise is 0."""
        mass = int(self.piles == "point_mass")
        return np.array([*range(1 + mass, 1 + self.components), *[1] * mass, *[0] * self.noise])


@dataclass(frozen=True)
class Rows:
    variables: list[Variable]
    covariates: list[Variable]
    predictors: list[Variable]
    weights: Floats | None = None
    labels: Ints | None = None
    """Each row's class, or −1."""

    def __len__(self) -> int:
        return len(self.variables[0].values)

    @property
    def total(self) -> float:
        return len(self) if self.weights is None else float(self.weights.sum())

    def take(self, rows: Ints) -> Self:
        return replace(
            self,
            variables=[each.take(rows) for each in self.variables],
            covariates=[each.take(rows) for each in self.covariates],
            predictors=[each.take(rows) for each in self.predictors],
            weights=None if self.weights is None else self.weights[rows],
            labels=None if self.labels is None else self.labels[rows],
        )


class MixtureState(State):
    format: int = 3
    form: Form
    classes: list[str] = Field(default_factory=list)
    """The labels of the first components."""
    mean_weights: list[float] = Field(default_factory=list)
    """Over the fitted rows, if the weights depend on covariates."""
    total: float
    prior: MixturePrior | None = None
