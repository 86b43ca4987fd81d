"""Requests for a hidden Markov model."""

from typing import Annotated, Literal, Self, TypeAlias

from pydantic import Field, model_validator

from lateo.families.schema import STRUCTURE_NAMED, CovarianceName, GaussianPrior
from lateo.formats.source import MAX_COLUMNS
from lateo.kinds.latent.schema import ColumnType, LatentOptions
from lateo.kinds.schema import Schema, TableInput

LIMITS = {
    "columns": MAX_COLUMNS,
    "states": 64,
    "symbols": 10_000,
    "count": 10**15,
    "parameters": 100_000,
    "steps_times_transitions": 50_000_000,
    "lags": 50,
    "forecast_rows": 1_000_000,
    "rows_times_states": 250_000_000,
}
DEFAULT_STATES, MOST_BY_DEFAULT = range(1, 5), 8
"""More than the first are tried one by one, for as long as the most fit best."""

Emission: TypeAlias = ColumnType
Piece: TypeAlias = Literal[
    "initial", "transition", "means", "covariances", "rates", "dispersions", "probabilities"
]
PIECES: dict[Emission, tuple[Piece, ...]] = {
    "gaussian": ("means", "covariances"),
    "student_t": ("means", "covariances"),
    "poisson": ("rates",),
    "negative_binomial": ("means", "dispersions"),
    "categorical": ("probabilities",),
}
"""What `start` may say of a family. The later pieces need the first."""

Count = Annotated[int, Field(ge=1, le=LIMITS["states"])]
Probabilities = list[Annotated[float, Field(ge=0, le=1)]]
Positives = list[Annotated[float, Field(ge=1e-100, le=1e100)]]
Duration = Annotated[
    str,
    Field(
        max_length=40,
        pattern=r"^([1-9][0-9]*(\.[0-9]+)?|0\.0*[1-9][0-9]*) (year|month|week|day|hour|minute|second)s?$",
    ),
]
Concentration = Annotated[float, Field(ge=0.01, le=1e12)]


class HmmInput(Schema):
    data: TableInput = Field(description="A table with a row for each observed step of each sequence")


class HmmStart(Schema):
    """Any of the parameters. A probability of 0 is structural: it stays 0 in every start."""

    initial: Probabilities | None = Field(None, description="The first state's probabilities")
    transition: list[Probabilities] | None = Field(None, description="From × to; each row sums to 1")
    means: list[list[float]] | list[float] | None = Field(None, description="States × columns")
    covariances: list[list[list[float]]] | list[float] | None = Field(
        None, description="States × columns × columns. For `student_t`, the squares of the scales"
    )
    rates: Positives | None = Field(None, description="For `poisson`")
    dispersions: Positives | None = Field(None, description="For `negative_binomial`")
    probabilities: list[Probabilities] | None = Field(None, description="States × symbols, in sorted order")

    @property
    def given(self) -> dict[str, list[object]]:
        return {name: value for name, value in self if value is not None}


class HmmPrior(GaussianPrior):
    initial_concentration: Concentration = Field(1.0, description="The Dirichlet's, for the first state")
    transition_concentration: Concentration = Field(
        1.0, description="The Dirichlet's, for each row of transitions"
    )
    emission_concentration: Concentration = Field(
        1.0, description="The Dirichlet's, for each state's symbols"
    )


class HmmOptions(LatentOptions):
    reading = "columns", "sequence_column", "time_column", "id_column", "forecast"

    states: Count | Annotated[list[Count], Field(min_length=1, max_length=LIMITS["states"])] | None = Field(
        None,
        description="The number of states, or a list to choose among. Default: 1 to 4, or more if needed",
    )
    emission: Emission | None = Field(
        None,
        description="The distribution of every column, given the state. Default: the best that suits each",
    )
    types: Emission | dict[str, Emission] | None = Field(
        None, description="The distribution of some columns by name, or of all as `emission` gives it"
    )
    columns: list[str] | None = Field(
        None,
        min_length=1,
        max_length=MAX_COLUMNS,
        description="The columns to model. Default: all but ids, times and codes",
    )
    sequence_column: str | None = Field(
        None, description="The column that names each row's sequence. Default: one that names subjects"
    )
    time_column: str | None = Field(
        None, description="The numbers or dates that order the rows. Default: a column that looks like a time"
    )
    time_step: Annotated[float, Field(ge=1e-100, le=1e100)] | Duration | None = Field(
        None,
        description="One transition's time: a number, or such as `1 day`. Default: the usual gap",
    )
    id_column: str | None = Field(None, description="A column to copy into `states`, and not to use")
    autoregressive: int | None = Field(
        None,
        ge=0,
        le=LIMITS["lags"],
        description="On how many rows before it a row's mean depends. Default: none, unless such rows "
        "explain the series better than any states do",
    )
    forecast: int | None = Field(
        None, ge=1, le=10_000, description="How many steps to forecast past each sequence's end"
    )
    covariance: CovarianceName = Field("full", description="For continuous columns: the covariance family")
    degrees_of_freedom: float | None = Field(
        None, ge=1, le=100, description="For `student_t`: hold them at this. Default: estimate each state's"
    )
    method: Literal["em", "vb"] = Field(
        "em", description="Maximum likelihood, or variational Bayes for `gaussian` and `categorical`"
    )
    prior: HmmPrior | None = Field(None, description="For `vb`. The default is flat, or scaled to the data")
    start: HmmStart | None = Field(None, description="The first start's parameters, and any structural zeros")
    fixed: list[Piece] | None = Field(None, description="The pieces of `start` to hold, and not estimate")

    @property
    def counts(self) -> list[int]:
        if isinstance(self.states, list):
            return sorted(set(self.states))
        if self.states is not None:
            return [self.states]
        return [len(piece) for piece in self.start.given.values()][:1] if self.start else list(DEFAULT_STATES)

    @property
    def family(self) -> Emission | None:
        """None if the data are to choose. Options that only a Gaussian has ask for one."""
        is_open = self.method == "em" and self.start is None and self.covariance == "full"
        named = self.types if isinstance(self.types, str) else self.emission
        return named or (None if is_open else "gaussian")

    @property
    def gives_emissions(self) -> bool:
        return bool(self.start and self.start.given.keys() - {"initial", "transition"})

    @property
    def settled_prior(self) -> HmmPrior | None:
        return (self.prior or HmmPrior()) if self.method == "vb" else None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        named = {self.family, *(self.types.values() if isinstance(self.types, dict) else ())}
        if self.emission not in (None, self.family):
            raise ValueError("`emission` and `types` name different distributions for all the columns")
        if self.covariance != "full" and not named & {"gaussian", "student_t", "lognormal"}:
            raise ValueError("`covariance` needs `gaussian`, `student_t` or `lognormal` emissions")
        if "student_t" not in named and self.degrees_of_freedom:
            raise ValueError("`degrees_of_freedom` needs `emission: student_t`")
        if "student_t" in named and (self.transform or self.autoregressive):
            raise ValueError("`student_t` cannot go with `transform` or `autoregressive`")
        self._check_method()
        self._check_start()
        return self

    @property
    def _is_elaborate(self) -> bool:
        return bool(self.predictors or self.autoregressive or isinstance(self.types, dict))

    def _check_method(self) -> None:
        if self.method == "em" and self.prior is not None:
            raise ValueError("`prior` needs `method: vb`")
        if self.method == "vb" and self.family not in ("gaussian", "categorical"):
            raise ValueError("`vb` needs `gaussian` or `categorical` emissions")
        if self.method == "vb" and (self.covariates or self._is_elaborate):
            raise ValueError(
                "`vb` cannot go with `covariates`, `predictors`, `autoregressive`, or `types` by name"
            )
        if self.method == "vb" and not STRUCTURE_NAMED[self.covariance].linear:
            raise ValueError(f"`vb` has no conjugate prior for `{self.covariance}`")
        if self.method == "vb" and (self.replicates() or self.fixed):
            raise ValueError("`vb` gives a posterior for every parameter: no bootstrap or `fixed`")
        foreign = GaussianPrior.model_fields if self.family == "categorical" else ["emission_concentration"]
        for name in foreign if self.prior else ():
            if getattr(self.prior, name) != HmmPrior.model_fields[name].default:
                raise ValueError(f"`prior.{name}` does not apply to `{self.family}` emissions")

    def _check_start(self) -> None:
        given, own = self.start.given if self.start else {}, PIECES.get(self.family or "gaussian", ())
        if self.gives_emissions and self._is_elaborate:
            raise ValueError(
                "With `predictors`, `autoregressive`, or `types` by name, `start` takes only `initial` and "
                "`transition`"
            )
        if self.covariates and "transition" in (self.fixed or ()):
            raise ValueError("`fixed` cannot hold `transition`, which the `covariates` are to move")
        for held in self.fixed or ():
            if held not in given:
                raise ValueError(f"`fixed` names `{held}`, so `start` must give its values")
        if self.start and not given:
            raise ValueError("`start` gives no parameter")
        for name, piece in given.items():
            if name not in ("initial", "transition", *own):
                raise ValueError(
                    f"`start.{name}` does not apply to `{self.family}`, which takes "
                    f"{' and '.join(own or ('initial', 'transition'))}"
                )
            if name in own and own[0] not in given:
                raise ValueError(f"`start.{name}` needs `start.{own[0]}`")
            if not 1 <= len(piece) <= LIMITS["states"]:
                raise ValueError(f"`start.{name}` must be for 1 to {LIMITS['states']} states")
            if self.counts != [len(piece)]:
                raise ValueError(
                    f"`start.{name}` is for {len(piece)} states, so `states` must be that number"
                )
