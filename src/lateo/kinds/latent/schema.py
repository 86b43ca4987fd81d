"""The options that mixtures and hidden Markov models share."""

from collections.abc import Collection
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from lateo.formats.source import MAX_COLUMNS
from lateo.kinds.schema import Options

ColumnType = Literal[
    "gaussian",
    "student_t",
    "lognormal",
    "gamma",
    "von_mises",
    "poisson",
    "negative_binomial",
    "zero_inflated_poisson",
    "zero_inflated_negative_binomial",
    "categorical",
]
Names = Annotated[list[str], Field(min_length=1, max_length=MAX_COLUMNS)]
Transform = Literal["log", "arcsinh"]


class LatentOptions(Options):
    reading: ClassVar[tuple[str, ...]]
    """The options that say how to read the rows, which also apply with `model_from`."""

    missing: list[float | str] | None = Field(
        None,
        max_length=100,
        description="Codes that mean missing. Default: a sentinel such as -99 is recognised",
    )
    transform: Transform | dict[str, Transform] | None = Field(
        None, description="Model every continuous column, or some by name, on this scale"
    )
    cofactor: float = Field(1, gt=0, description="What values are divided by before `arcsinh`")
    covariates: Names | None = Field(
        None, description="Columns on which a mixture's weights, or a chain's transitions, depend"
    )
    predictors: Names | None = Field(
        None, description="Columns on which each component's or state's means depend"
    )
    survey: bool = Field(
        True, description="Give a short search to candidates that cannot win. Turn off to search all in full"
    )
    force_errors: bool = Field(False, description="Compute standard errors even if that takes long")
    model_from: str | None = Field(
        None, description="An earlier job, whose model is applied to these rows without a fit"
    )

    @classmethod
    def for_scoring(cls) -> Collection[str]:
        return (*cls.reading, "missing", "model_from", "seed")

    @model_validator(mode="after")
    def _has_effect(self) -> Self:
        if self.model_from is not None:
            for name, field in type(self).model_fields.items():
                if name not in self.for_scoring() and getattr(self, name) != field.default:
                    raise ValueError(f"`{name}` has no effect with `model_from`, which fits nothing")
        if self.errors == "none" and self.force_errors:
            raise ValueError("`force_errors` asks for errors, and `uncertainty: none` for none")
        return self
