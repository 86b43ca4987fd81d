"""The pieces of a request that mixtures and hidden Markov models share."""

from collections.abc import Collection
from typing import Literal, NamedTuple, TypeAlias

from pydantic import BaseModel, ConfigDict, Field

MAX_COLUMNS = 1000
MAX_PARAMETERS_WITH_ERRORS = 4000
_ERROR_SECONDS = 30

CovarianceName: TypeAlias = Literal[
    "full",
    "tied",
    "diag",
    "tied_diag",
    "spherical",
    "tied_spherical",
    "VVV",
    "EEE",
    "VVI",
    "EEI",
    "VII",
    "EII",
]


class Structure(NamedTuple):
    """A family of covariance matrices, under scikit-learn's name where it has one, and mclust's."""

    name: CovarianceName
    mclust: str
    shape: Literal["full", "diagonal", "spherical"]
    tied: bool


STRUCTURES = (
    Structure("full", "VVV", "full", False),
    Structure("tied", "EEE", "full", True),
    Structure("diag", "VVI", "diagonal", False),
    Structure("tied_diag", "EEI", "diagonal", True),
    Structure("spherical", "VII", "spherical", False),
    Structure("tied_spherical", "EII", "spherical", True),
)
STRUCTURE_NAMED = {name: each for each in STRUCTURES for name in (each.name, each.mclust)}


class GaussianPrior(BaseModel):
    """A Normal–Wishart prior in the data's own units. What is left out is scaled to the data."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    mean: list[float] | None = Field(None, description="Where means are expected. Default: the data's mean")
    mean_precision: float = Field(
        0.01, ge=1e-12, le=1e12, description="How many rows the prior mean is worth"
    )
    degrees_of_freedom: float | None = Field(
        None, gt=0, le=1e12, description="The Wishart's; more than the columns less one. Default: columns + 2"
    )
    inverse_scale: list[list[float]] | None = Field(
        None,
        description="The inverse of the Wishart's scale matrix. Default: the data's covariance, divided by "
        "the number of components to the power 2 / columns",
    )


class ErrorBudget(NamedTuple):
    """What standard errors from the information matrix would cost, and whether to pay."""

    parameters: int
    seconds: float
    """To fill the matrix, on one core."""
    forced: bool

    @property
    def total_seconds(self) -> float:
        """With the two eigendecompositions, or 0 if the errors are to be skipped."""
        total = self.seconds + 1.5e-9 * self.parameters**3
        affordable = self.parameters <= MAX_PARAMETERS_WITH_ERRORS and (self.forced or total < _ERROR_SECONDS)
        return total if affordable else 0.0

    def excuse(self) -> str | None:
        if self.total_seconds:
            return None
        remedy = (
            "`force_errors: true`"
            if self.parameters <= MAX_PARAMETERS_WITH_ERRORS
            else "`uncertainty: bootstrap`"
        )
        return (
            f"Standard errors for {self.parameters:,} parameters would take long, so they were left out. "
            f"Set {remedy} to get them."
        )


def refuse_fitting_options(options: BaseModel, allowed: Collection[str]) -> None:
    """For a validator: with `model_from` nothing is fitted, so an option that steers a fit is a mistake."""
    for name, field in type(options).model_fields.items():
        if name not in allowed and getattr(options, name) != field.default:
            raise ValueError(f"`{name}` has no effect with `model_from`, which fits nothing")
