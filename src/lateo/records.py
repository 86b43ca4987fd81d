"""What every fit reports about itself, whatever its kind and whichever interface asked."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias

from pydantic import BaseModel, Field

if TYPE_CHECKING:
    import polars as pl

PREVIEW_ROWS = 100
"""Of each table, in a job's document."""

StopReason: TypeAlias = Literal[
    "converged", "max_iterations", "objective_fell", "degenerate", "screened_out", "not_refitted"
]
Doubt: TypeAlias = Literal["not_converged", "failed_checks"]
DOUBTS: Mapping[Doubt, str] = {"not_converged": "Did not converge", "failed_checks": "Failed its checks"}


class FitSummary(BaseModel):
    """The chosen fits of a job, summed up. The `fits` table has a row for each."""

    method: str
    log_likelihood: float | None = Field(description="Natural log, summed over the chosen fits")
    elbo: float | None = Field(None, description="The evidence lower bound, for variational Bayes")
    stop_reason: StopReason = Field(description="`converged` only if every chosen fit met the stopping rule")
    iterations: int = Field(description="The most that any chosen fit took")
    restarts: int
    restarts_at_best: int = Field(description="Starts that reached the best optimum; the fewest of any fit")
    missing_information: float | None = Field(
        None, description="The largest fraction of missing information, which is EM's rate of convergence"
    )
    optimality_gap: float | None = Field(
        None, description="A proven bound on the log-likelihood left to gain"
    )
    model_check: Literal["passed", "failed"] | None = Field(
        None, description="Whether the model describes the data, by the table `checks`. Null if none was made"
    )

    def __setstate__(self, state: dict[Any, Any]) -> None:
        """A result that version 0.2.0 pickled has no `model_check`."""
        super().__setstate__(state | {"__dict__": {"model_check": None} | state["__dict__"]})

    @property
    def doubts(self) -> list[Doubt]:
        """Why the numbers should not be quoted as they stand."""
        doubts: list[Doubt] = [] if self.stop_reason in ("converged", "not_refitted") else ["not_converged"]
        return [*doubts, "failed_checks"] if self.model_check == "failed" else doubts


class Check(NamedTuple):
    """One test of whether a fitted model describes its data."""

    check: str
    passed: bool
    statistic: float | None = None
    p_value: float | None = None
    subject: str | None = None
    """The column, population or sample that was checked."""
    advice: str | None = None
    """What to try if it failed, as a sentence."""


class Notice(BaseModel):
    """A warning: something to know before the numbers are used."""

    code: str
    message: str


class StageHistory(BaseModel):
    """A stage that led up to a start's last one. Objectives of different stages are not comparable."""

    name: str
    objective: list[float | None]


class History(BaseModel):
    """How one start climbed."""

    fit: int | None = Field(description="Its row in the `fits` table; null for the sum over many fits")
    restart: int
    stop_reason: StopReason | None = Field(description="Null while the start is running")
    objective: list[float | None] = Field(description="The value after each iteration")
    step: list[float | None] = Field(description="The largest parameter change in each iteration")
    start_objective: float | None = Field(None, description="The value before the first iteration")
    parameters: list[list[float]] | None = Field(None, description="After each iteration, for small models")
    start_parameters: list[float] | None = None
    stages: list[StageHistory] = Field(default_factory=list)


class Provenance(BaseModel):
    """What is needed to repeat a fit."""

    version: str
    options: dict[str, Any] = Field(description="Every option, with the defaults that were used")
    inputs: dict[str, dict[str, Any]] = Field(description="Each input's name and SHA-256 digest")
    libraries: dict[str, str] = {}


class Progress(BaseModel):
    """Where a running fit has got to."""

    activity: str | None = None
    done: int | None = None
    total: int | None = None
    iteration: int | None = None
    objective: float | None = None


@dataclass(frozen=True)
class PlainResult:
    """What prose, figures and exports are made from. Its parts may be loaded on first use."""

    kind: str
    fit: FitSummary
    tables: Mapping[str, "pl.DataFrame"]
    warnings: Sequence[Notice]
    provenance: Provenance = field(repr=False)
    history: Sequence[History] = field(repr=False)
    artifacts: Mapping[str, "pl.DataFrame"] = field(repr=False)
    label: str | None = None
    job_id: str | None = None

    def scan(self, name: str) -> "pl.LazyFrame":
        """A table to filter or to stream, which a stored result need not load whole."""
        return self.tables[name].lazy()

    def head(self, name: str, rows: int) -> "tuple[pl.DataFrame, int]":
        """A table's first rows, and how many it has."""
        import polars as pl

        return self.scan(name).head(rows).collect(), self.scan(name).select(pl.len()).collect().item()
