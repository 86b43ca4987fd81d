"""Requests for a mixture."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from lateo.families.schema import (
    LINEAR,
    STRUCTURE_NAMED,
    STRUCTURES,
    CovarianceName,
    GaussianPrior,
    Structure,
)
from lateo.formats.source import MAX_COLUMNS
from lateo.kinds.latent.schema import ColumnType, LatentOptions, Names
from lateo.kinds.schema import Schema, TableInput

LIMITS = {
    "columns": MAX_COLUMNS,
    "components": 200,
    "candidates": 500,
    "parameters": 1_000_000,
    "rows_times_components": 250_000_000,
}
DEFAULT_COMPONENTS = range(1, 10)

Count = Annotated[int, Field(ge=1, le=LIMITS["components"])]


class MixtureInput(Schema):
    data: TableInput = Field(description="A table with a row for each item and a column for each measurement")


class MixtureStart(Schema):
    weights: list[Annotated[float, Field(gt=0)]] = Field(
        min_length=1,
        max_length=LIMITS["components"],
        description="One for each component; scaled to sum to 1",
    )
    means: list[list[float]] | list[float] = Field(description="Components × columns")
    covariances: list[list[list[float]]] | list[float] = Field(
        description="Components × columns × columns, whatever the covariance family"
    )


class MixturePrior(GaussianPrior):
    weight_concentration: float = Field(
        1.0,
        ge=1e-12,
        le=1e12,
        description="The Dirichlet's. Well under 1, it empties components that are not needed",
    )


class MixtureOptions(LatentOptions):
    reading = "columns", "id_column", "weight_column"

    components: (
        Count | Annotated[list[Count], Field(min_length=1, max_length=LIMITS["candidates"])] | None
    ) = Field(
        None,
        description="The number of components, or a list to choose among. Default: 1 to 9, or more if needed",
    )
    covariance: (
        CovarianceName
        | Literal["auto"]
        | Annotated[list[CovarianceName], Field(min_length=1, max_length=20)]
        | None
    ) = Field(
        None,
        description="Fit plain Gaussians with this covariance family, a list to choose among, or `auto` for "
        "all 14. Default: choose the whole model, or `full` if `components` is one number",
    )
    columns: Names | None = Field(
        None, description="The columns to cluster. Default: all but ids, times, codes, labels and free text"
    )
    types: ColumnType | dict[str, ColumnType] | None = Field(
        None,
        description="The distribution of every column, or of some by name. Default: by their values and BIC",
    )
    noise: bool | None = Field(None, description="Whether outliers get a uniform component. Default: by BIC")
    label_column: str | None = Field(None, description="The column that gives some or all rows' classes")
    id_column: str | None = Field(None, description="The column that names each row")
    weight_column: str | None = Field(
        None, description="The column that says how many observations a row stands for"
    )
    criterion: Literal["bicc", "bic", "icl"] = Field(
        "bicc",
        description="What chooses among candidates: BIC corrected for small tables, plain BIC, or ICL, which "
        "favours well-separated clusters. `vb` uses the ELBO",
    )
    method: Literal["em", "vb"] = Field("em", description="Maximum likelihood, or variational Bayes")
    prior: MixturePrior | None = Field(None, description="For `vb`. The default is scaled to the data")
    start: MixtureStart | None = Field(None, description="The first start's parameters")

    @property
    def settled_prior(self) -> MixturePrior | None:
        return (self.prior or MixturePrior()) if self.method == "vb" else None

    @property
    def counts(self) -> list[int]:
        if isinstance(self.components, list):
            return sorted(set(self.components))
        if self.components is None:
            return [len(self.start.weights)] if self.start else list(DEFAULT_COMPONENTS)
        return [self.components]

    @property
    def structures(self) -> list[Structure]:
        """Those that may be fitted."""
        if self.covariance is None and self.only_gaussian:
            return [STRUCTURES[0]]
        if self.covariance is None or self.covariance == "auto":
            return list(LINEAR if self.method == "vb" else STRUCTURES)
        names = [self.covariance] if isinstance(self.covariance, str) else self.covariance
        return list(dict.fromkeys(STRUCTURE_NAMED[name] for name in names))

    @property
    def only_gaussian(self) -> bool:
        """A prior or a start is given in a Gaussian's terms."""
        return self.method == "vb" or self.start is not None

    @property
    def plain(self) -> bool:
        """Whether nothing but Gaussians is to be tried unless an option asks for it."""
        return self.only_gaussian or self.covariance is not None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for name in "types", "noise", "label_column", "covariates", "predictors":
            if self.only_gaussian and getattr(self, name) not in (None, False, "gaussian"):
                raise ValueError(f"`vb` and `start` are for plain Gaussians, so they cannot go with `{name}`")
        if self.method == "vb" and not all(each.linear for each in self.structures):
            raise ValueError(
                "`vb` needs a `covariance` that has a name in words, such as `full`, `tied` or `diag`"
            )
        if self.method == "em" and self.prior is not None:
            raise ValueError("`prior` needs `method: vb`")
        if self.method == "vb" and (self.replicates() or self.criterion == "icl"):
            raise ValueError(
                "`vb` has its own intervals and choice of model: use no bootstrap or `criterion`"
            )
        if self.start and self.counts != [len(self.start.weights)]:
            raise ValueError(
                f"`start` has {len(self.start.weights)} weights, so `components` must be that number"
            )
        if (candidates := len(self.counts) * (len(self.structures) if self.covariance else 1)) > LIMITS[
            "candidates"
        ]:
            raise ValueError(f"At most {LIMITS['candidates']} models can be compared, not {candidates}")
        return self
