"""A finished fit, as users, exports, figures and reports read it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from lateo import saved
from lateo.errors import InputError, LateoError
from lateo.kinds import result_kind
from lateo.present import display
from lateo.present.progress import in_notebook
from lateo.present.prose.references import cited_in
from lateo.records import FitSummary, History, Notice, PlainResult, Provenance

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl
    from plotly.graph_objects import Figure

T = TypeVar("T")


@dataclass(frozen=True)
class Result(PlainResult):
    """A finished fit, which can put itself into words, figures and files."""

    index: "pd.Index | None" = field(default=None, repr=False, compare=False)
    """That of the input, if it was a pandas data frame."""

    @property
    def headline(self) -> str:
        """The answer in a sentence or two."""
        return result_kind(self.kind).headline(self)

    @property
    def methods(self) -> str:
        """A methods paragraph for a paper, and then the references that it cites, one on each line."""
        paragraph = result_kind(self.kind).methods(self)
        return "\n".join([paragraph, "", *cited_in(paragraph)]).rstrip()

    def scan(self, name: str) -> "pl.LazyFrame":
        if isinstance(self.tables, LazyTables) and self.tables.scan:
            return self.tables.scan(name)
        return super().scan(name)

    def to_pandas(self, name: str | None = None) -> "pd.DataFrame":
        """A table, or the main one. One that lists the input's rows has the input's index."""
        frame = self.tables[name or next(iter(self.tables))].to_pandas()
        if self.index is not None and "row" in frame:
            frame.index = self.index[frame["row"].to_numpy() - 1]
        return frame

    def figures(self, **picks: Any) -> "dict[str, Figure]":
        """plotly figures by name. Keywords choose from the dashboard's menus, as in `sample="S2"`."""
        from lateo.report.plotly_figures import plotly_figures

        with _drawing():
            return plotly_figures(self, picks)

    def save(self, folder: str | PathLike[str], format: str = "csv") -> None:
        """Write the folder that `lateo fit --out` would, for `lateo.load` and `model_from`."""
        (path := Path(folder).expanduser()).mkdir(parents=True, exist_ok=True)
        for name, table in self.tables.items():
            saved.write_frame(table, format, path / f"{name}.{format}")
        files = saved.listing(format, self.tables, saved.write_details(self, path), history=True)
        saved.write_document(saved.document(self, {}) | files, path)

    def export(self, name: str, path: str | PathLike[str]) -> None:
        """Write a file in another tool's format, such as `quant.sf`."""
        check_exports(self.kind, [name])
        result_kind(self.kind).export(name, [self], Path(path).expanduser())

    def report(self, path: str | PathLike[str]) -> None:
        """Write one self-contained HTML file with the results, figures, provenance and methods."""
        from lateo.report import render_report

        with _drawing():
            Path(path).expanduser().write_text(render_report(self), "utf-8")

    def __str__(self) -> str:
        return display.as_text(self, self.headline)

    def _repr_html_(self) -> str:
        return display.as_html(self, self.headline)

    def _ipython_display_(self) -> None:
        from IPython.display import display as show

        show({"text/plain": str(self), "text/html": self._repr_html_()}, raw=True)
        # In a terminal plotly would open a browser.
        if in_notebook():
            with suppress(NoSuchTable):
                show(*self.figures().values())


class NoSuchTable(LateoError, KeyError):
    """The result has no table of this name."""

    __str__ = Exception.__str__


@contextmanager
def _drawing() -> Iterator[None]:
    try:
        yield
    except NoSuchTable:
        raise NoSuchTable("This result was saved without all that its figures need. Fit it again.") from None


def load(folder: str | PathLike[str]) -> Result:
    """The result that `Result.save` or a command's `--out` wrote to a folder."""
    result = opened(folder)
    tables, artifacts = (
        LazyTables(each, dict(each).__getitem__) for each in (result.tables, result.artifacts)
    )
    return replace(result, tables=tables, artifacts=artifacts, history=list(result.history))


def opened(folder: str | PathLike[str]) -> Result:
    """As `load`, but each file is read only when it is first needed."""
    import polars as pl

    path = Path(folder).expanduser()

    def reading(read: Callable[..., T], *arguments: Any) -> T:
        try:
            return read(*arguments)
        except InputError:
            raise
        except (OSError, ValueError, LookupError, TypeError, pl.exceptions.PolarsError) as error:
            problem = f"{path} does not hold one saved result, or its files have changed"
            raise InputError(f"{problem}. Give a folder from `--out` or `result.save`.") from error

    def described(found: saved.Folder) -> Result:
        return Result(
            found.job["kind"],
            FitSummary(**found.summary["fit"]),
            LazyTables(found.tables, partial(reading, found.table)),
            [Notice(**each) for each in found.summary["warnings"]],
            Provenance(**found.summary["provenance"]),
            LazyHistory(partial(reading, found.history)),
            LazyTables(found.artifacts, partial(reading, found.artifact)),
            found.job["label"],
            found.job["id"],
        )

    return reading(lambda: described(saved.Folder(path)))


def check_exports(kind: str, names: Iterable[str]) -> None:
    exports = result_kind(kind).exports
    if unknown := [name for name in names if name not in exports]:
        raise InputError(f"{kind} has no export '{unknown[0]}'. It has {', '.join(exports) or 'none'}.")


def stack(tables: "Sequence[tuple[str | None, str | None, pl.DataFrame]]") -> "pl.DataFrame":
    """Several jobs' tables, each given after its job's id and label, as one that leads with those."""
    import numpy as np
    import polars as pl

    job_ids, labels, frames = zip(*tables, strict=True)
    stacked: pl.DataFrame = pl.concat(frames, how="diagonal_relaxed").clone()
    owner = np.repeat(np.arange(len(frames)), [len(frame) for frame in frames])
    for position, (column, values) in enumerate({"job_id": job_ids, "label": labels}.items()):
        while column in stacked.columns:
            column = f"job_{column}"
        stacked.insert_column(position, pl.Series(column, values, pl.String).gather(owner))
    return stacked


class LazyTables(Mapping[str, "pl.DataFrame"]):
    """Tables that are loaded when first asked for, and pickled whole."""

    def __init__(
        self,
        names: Iterable[str],
        load: "Callable[[str], pl.DataFrame]",
        scan: "Callable[[str], pl.LazyFrame] | None" = None,
    ) -> None:
        self._frames: dict[str, pl.DataFrame | None] = dict.fromkeys(names)
        self._load = load
        self.scan = scan

    def __getitem__(self, name: str) -> "pl.DataFrame":
        if name not in self._frames:
            raise NoSuchTable(f"There is no table {name!r}. This result has {', '.join(self) or 'none'}.")
        if (frame := self._frames[name]) is None:
            frame = self._frames[name] = self._load(name)
        return frame

    def __contains__(self, name: object) -> bool:
        return name in self._frames

    def __iter__(self) -> Iterator[str]:
        return iter(self._frames)

    def __len__(self) -> int:
        return len(self._frames)

    def __repr__(self) -> str:
        return f"<tables {', '.join(self)}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


class LazyHistory(Sequence[History]):
    """Histories that are loaded when first asked for, and pickled whole."""

    def __init__(self, load: Callable[[], list[History]]) -> None:
        self._load = load

    @cached_property
    def _loaded(self) -> list[History]:
        return self._load()

    def __getitem__(self, index: Any) -> Any:
        return self._loaded[index]

    def __len__(self) -> int:
        return len(self._loaded)

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (self._loaded,)
