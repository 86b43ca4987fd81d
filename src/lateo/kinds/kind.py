"""What a kind of job is: a request schema, and the one shape of outcome that all kinds return."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, Protocol

from lateo.kinds.schema import Options, Schema

if TYPE_CHECKING:
    from lateo.columns import Table
    from lateo.em.runner import Runner
    from lateo.records import FitSummary, History, Notice
    from lateo.result import Result
    from lateo.source import Sources


FIT_TABLES = {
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


@dataclass(frozen=True)
class Kind:
    """A kind's description. Its code is in fixed modules of `package`, imported when first needed."""

    name: str
    title: str
    description: str
    package: str
    input: type[Schema]
    options: type[Options]
    tables: Mapping[str, str]
    """What each table holds, by name. The first is the main answer."""
    example: Mapping[str, Any]
    """The `input`, `options` and `label` of a small request that works as it stands."""
    exports: Mapping[str, Export] = field(default_factory=dict)
    limits: Mapping[str, int] = field(default_factory=dict)

    def read(self, sources: "Sources", options: Options, runner: "Runner") -> Data:
        """Check the input in full, or raise `InputError`. The API does so too, for small inputs."""
        data: Data = self.module("read").read(sources, options, runner)
        return data

    def estimate(self, data: Data, options: Options, runner: "Runner") -> Outcome:
        outcome: Outcome = self.module("estimate").estimate(data, options, runner)
        return outcome

    def export(self, name: str, results: "Sequence[Result]", path: Path) -> None:
        """Write one job's export, or a batch's, or raise `InputError` if these results cannot make it."""
        writer: Callable[[Sequence[Result], Path], None] = self.module("exports").WRITERS[name]
        writer(results, path)

    def headline(self, result: "Result") -> str:
        """The answer in a sentence or two of plain words."""
        return str(self.module("prose").headline(result))

    def methods(self, result: "Result") -> str:
        """A methods paragraph with citations, ready for a paper."""
        return str(self.module("prose").methods(result))

    def module(self, name: str) -> ModuleType:
        return _module(self.package, name)


@cache
def _module(package: str, name: str) -> ModuleType:
    return import_module(f"{package}.{name}")
