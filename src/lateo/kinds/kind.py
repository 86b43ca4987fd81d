"""What a kind of job is: a request schema, and the one shape of outcome that all kinds return."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, Protocol

from typing_extensions import TypeVar

from lateo.kinds.schema import Options, Schema
from lateo.kinds.stored import as_it_was, current
from lateo.records import FitSummary, History, Notice, PlainResult

if TYPE_CHECKING:
    from lateo.columns import Table
    from lateo.em.runner import Runner
    from lateo.formats.source import Source, Sources
    from lateo.present.figures.figure import Figure

FIT_TABLES = {
    "checks": "Tests of whether the model describes the data, where any were made",
    "fits": "How each fit ended",
    "optima": "The distinct optima that the starts reached, and how many reached each",
}


class Data(Protocol):
    """A kind's input, read and checked."""

    @property
    def seconds(self) -> float:
        """Roughly how long the fit will take one core with the options given. It chooses the job's lane."""


@dataclass(frozen=True)
class Outcome:
    fit: "FitSummary"
    tables: "dict[str, Table]"
    history: "list[History]"
    warnings: "list[Notice]"
    defaults: dict[str, Any] = field(default_factory=dict)
    """Options that the request left open, as they were settled, for the provenance."""
    artifacts: "dict[str, Table]" = field(default_factory=dict)
    """Kept for exports and figures but not listed. The one named `state` is what `model_from` copies."""


@dataclass(frozen=True)
class Export:
    """A file in another tool's format."""

    description: str
    media_type: str = "text/plain; charset=utf-8"


class Ranking(NamedTuple):
    """Which rows of a long table matter most, for a report that shows only some."""

    words: str
    columns: Sequence[str]
    """To sort by, where the table has them. A minus sign before one puts its largest values first."""


FIT_RANKINGS = {
    "checks": Ranking("any that failed, and then the smallest p-values", ["passed", "p_value"]),
    "models": Ranking("the best", ["-chosen", "bicc", "bic", "-elbo"]),
    "fits": Ranking("the chosen fit, and then the first", ["-chosen"]),
}

OwnOptions = TypeVar("OwnOptions", bound=Options, default=Options)
OwnData = TypeVar("OwnData", bound=Data, default=Any)


@dataclass(frozen=True)
class Computation(Generic[OwnOptions, OwnData]):
    read: "Callable[[Sources, OwnOptions, Runner], OwnData]"
    """Checks the input in full, or raises `InputError`. The API does so too, for small inputs."""
    estimate: "Callable[[OwnData, OwnOptions, Runner], Outcome]"
    estimate_together: "Callable[[Mapping[str, OwnData], OwnOptions, Runner], dict[str, Outcome]] | None" = (
        None
    )
    """For tiny jobs with the same options: the outcomes of any that it can fit in one go, by their names.

    Each is bit for bit what `estimate` gives.
    """
    recognise: "Callable[[Source], str | None]" = lambda source: None
    """For previews: the input that a file is, if its format says so. Otherwise it is tried as the first."""
    appeals: "Callable[[OwnData], bool] | None" = None
    """For previews: with this, the kind goes before others that read the same columns, or after if false."""
    appeals_unread: bool = False
    """Whether it goes before them when its reader refuses the input."""


@dataclass(frozen=True)
class Presentation:
    headline: "Callable[[PlainResult], str]"
    """The answer in a sentence or two of plain words."""
    methods: "Callable[[PlainResult], str]"
    """A methods paragraph with citations, ready for a paper."""
    figures: "Callable[[PlainResult], Iterable[Figure]]"
    writers: "Mapping[str, Callable[[Sequence[PlainResult], Path], None]]" = field(default_factory=dict)
    """Each writes one job's export, or a batch's, or raises `InputError` if these results cannot make it."""
    can_write: "Callable[[str, Sequence[PlainResult]], bool]" = lambda name, results: True
    """Whether these results hold what an export needs. It must not read a long table."""


@dataclass(frozen=True, kw_only=True)
class ResultKind:
    """How to read and present a result. Every process imports these, so code is loaded when first needed."""

    name: str
    title: str
    description: str
    tables: Mapping[str, str]
    """What each table holds, by name. The first is the main answer."""
    load_presentation: Callable[[], Presentation]
    exports: Mapping[str, Export] = field(default_factory=dict)
    rankings: Mapping[str, Ranking] = field(default_factory=dict)
    """By table. A report shows the first rows of any other."""

    def headline(self, result: PlainResult) -> str:
        cautions = []
        if result.fit.stop_reason in ("max_iterations", "objective_fell"):
            cautions.append("The fit did not converge, so these numbers are not final.")
        if result.fit.model_check == "failed":
            cautions.append("The model does not describe these data, so its numbers may mislead.")
        return " ".join([*cautions, self._presentation.headline(current(result))])

    def methods(self, result: PlainResult) -> str:
        return as_it_was(self._presentation.methods(current(result)), result)

    def figures(self, result: PlainResult) -> "Iterable[Figure]":
        return self._presentation.figures(current(result))

    def exports_of(self, results: Sequence[PlainResult]) -> dict[str, Export]:
        can_write, results = self._presentation.can_write, [current(result) for result in results]
        return {name: export for name, export in self.exports.items() if can_write(name, results)}

    def export(self, name: str, results: Sequence[PlainResult], path: Path) -> None:
        self._presentation.writers[name]([current(result) for result in results], path)

    @cached_property
    def _presentation(self) -> Presentation:
        return self.load_presentation()


@dataclass(frozen=True, kw_only=True)
class Kind(ResultKind, Generic[OwnOptions]):
    """A kind of job."""

    input: type[Schema]
    options: type[OwnOptions]
    load_computation: Callable[[], Computation[OwnOptions, Any]]
    example: Mapping[str, Any]
    """The `input`, `options` and `label` of a small request that works as it stands."""
    limits: Mapping[str, int] = field(default_factory=dict)
    folders: Mapping[str, Collection[str]] = field(default_factory=dict)
    """Inputs that are a zip of folders, with patterns for the names of the files that are read in them."""
    reads_any_table: bool = False
    """If so, a preview lists it after the kinds that know the file's layout."""

    @cached_property
    def computation(self) -> Computation[OwnOptions, Data]:
        return self.load_computation()
