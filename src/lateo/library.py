"""Estimation as a library call, in this process and with no server."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from lateo.columns import Table, to_frame
from lateo.em.runner import Runner
from lateo.engine import execute
from lateo.errors import InputError
from lateo.kinds import get_kind
from lateo.kinds.kind import Kind
from lateo.kinds.schema import FileReference, Schema
from lateo.records import Progress
from lateo.result import LazyTables, Result
from lateo.source import Source
from lateo.tables.frames import as_frame
from lateo.validation import to_input_error

Checked = TypeVar("Checked", bound=Schema)


def fit(
    kind: str,
    input: Any,
    *,
    threads: int | None = None,
    progress: Callable[[Progress], None] | None = None,
    **options: Any,
) -> Result:
    """Fit a model, as a job of this `kind` with these `options` would.

    `input` maps the kind's input names to paths, records, data frames or arrays. A kind's first input may
    be given alone. `{"file": path, "encoding": ..., "sheet": ...}` says how to read a file. `model_from`
    takes an earlier result. `progress` is called as the fit runs, and stops it by raising.

    >>> fit("abo", {"counts": {"A": 186, "B": 38, "AB": 13, "O": 284}}).tables["frequencies"]
    """
    chosen = get_kind(kind)
    sources = input_sources(chosen, named_inputs(chosen, input))
    if (earlier := options.get("model_from")) is not None:
        if not isinstance(earlier, Result) or earlier.kind != kind or "state" not in earlier.artifacts:
            raise InputError(f"model_from: Give the result of an earlier {kind} fit.", "/options/model_from")
        sources["model_from"] = Source("model_from", earlier.artifacts["state"])
        options["model_from"] = earlier.job_id or "result"
    checked = _validate(chosen.options, "options", plain(options))
    outcome, provenance = execute(chosen, sources, checked, Runner(threads, progress))
    tables, artifacts = _frames(outcome.tables), _frames(outcome.artifacts)
    return Result(kind, outcome.fit, tables, outcome.warnings, provenance, outcome.history, artifacts)


def named_inputs(kind: Kind, given: Any) -> dict[str, Any]:
    """`given` by input name, where the kind's first input may have been given alone."""
    names = kind.input.model_fields
    if isinstance(given, Mapping) and not names.keys().isdisjoint(given):
        return dict(given)
    return {next(iter(names)): given}


def plain(value: Any) -> Any:
    """`value` with NumPy's arrays and numbers, ranges and tuples as JSON would hold them."""
    if isinstance(value, Mapping):
        return {key: plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain(each) for each in value]
    return value.tolist() if hasattr(value, "tolist") else value


def input_sources(kind: Kind, given: dict[str, Any]) -> dict[str, Source]:
    frames = {key: frame for key, value in given.items() if (frame := as_frame(value)) is not None}
    request: dict[str, Any] = {
        key: [] if key in frames else _as_request(value) for key, value in given.items()
    }
    sources = {}
    for key, value in _validate(kind.input, "input", request):
        if isinstance(value, FileReference):
            path = Path(value.file).expanduser()
            sources[key] = Source(key, path, path.name, value.encoding, value.sheet)
            if not path.is_file():
                raise InputError(f"{key}: There is no file at {path}.", f"/input/{key}")
        elif key in frames:
            sources[key] = Source(key, frames[key])
        elif value is not None:
            sources[key] = Source(key, value)
    return sources


def _frames(tables: Mapping[str, Table]) -> LazyTables:
    return LazyTables(tables, lambda name: to_frame(tables[name]))


def _as_request(value: Any) -> Any:
    if isinstance(value, str | os.PathLike):
        value = {"file": value}
    if isinstance(value, Mapping) and "file" in value:
        return {**value, "file": os.fspath(value["file"])}
    return plain(value)


def _validate(schema: type[Checked], name: str, value: dict[str, Any]) -> Checked:
    try:
        return schema.model_validate(value)
    except ValidationError as invalid:
        finding = invalid.errors()[0]
        finding["loc"] = (name, *finding["loc"])
        raise to_input_error(finding, {name: value}) from None
