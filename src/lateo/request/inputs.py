"""A Python caller's inputs and options, checked as a request's would be."""

import io
import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lateo.errors import InputError
from lateo.formats.source import Source
from lateo.formats.tables.frames import as_frame, index_columns, is_pandas
from lateo.kinds import all_kinds
from lateo.kinds.kind import Kind
from lateo.kinds.schema import FileReference, input_form
from lateo.request.folders import zipped
from lateo.request.validation import validated

if TYPE_CHECKING:
    import polars as pl


def named_inputs(kind: Kind, given: Any) -> dict[str, Any]:
    """`given` by input name, where the kind's first input may have been given alone."""
    names = kind.input.model_fields
    if isinstance(given, Mapping) and not names.keys().isdisjoint(given):
        return dict(given)
    return {next(iter(names)): given}


def main_index(kind: Kind, given: Any) -> Any:
    """The index of the kind's first input, if that is from pandas."""
    main = named_inputs(kind, given).get(next(iter(kind.input.model_fields)))
    return getattr(main, "index", None) if is_pandas(main) else None


def any_inputs(given: Any) -> dict[str, Any]:
    """As `named_inputs`, where the kind is not known yet."""
    names = {name for kind in all_kinds().values() for name in kind.input.model_fields}
    is_named = isinstance(given, Mapping) and not {*names, "input"}.isdisjoint(given)
    return dict(given) if is_named else {"input": given}


def any_sources(given: Mapping[str, Any]) -> dict[str, Source]:
    """As `input_sources`, where the kind is not known yet."""
    patterns = {each for kind in all_kinds().values() for own in kind.folders.values() for each in own}
    sources = {}
    for key, value in given.items():
        if (frame := _frame(key, value)) is not None:
            sources[key] = Source(key, frame, index_columns=index_columns(value))
        elif input_form(entry := _as_request(value)) != "file":
            sources[key] = Source(key, entry)
        else:
            how = validated(FileReference, key, entry)
            if (path := Path(how.file).expanduser()).is_dir():
                sources[key] = zipped(key, [path], patterns, how.encoding)
            elif path.is_file():
                sources[key] = Source(key, path, path.name, how.encoding, how.sheet)
            else:
                raise InputError(f"There is no file at {path}.", f"/input/{key}")
    return sources


def plain(value: Any) -> Any:
    """`value` with NumPy's arrays and numbers, ranges and tuples as JSON would hold them."""
    if isinstance(value, Mapping):
        return {key: plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain(each) for each in value]
    return value.tolist() if hasattr(value, "tolist") else value


def input_sources(kind: Kind, given: dict[str, Any], uploaded: Collection[str] = ()) -> dict[str, Source]:
    """The inputs named in `uploaded` are files that a service holds, so they get no source."""
    listed = {key: value for key, value in given.items() if key in kind.folders and _are_paths(value)}
    # These are checked as one file would be.
    given = given | dict.fromkeys([*listed, *uploaded], "")
    frames = {key: frame for key, value in given.items() if (frame := _frame(key, value)) is not None}
    request: dict[str, Any] = {
        key: [] if key in frames else _as_request(value) for key, value in given.items()
    }
    sources = {}
    for key, value in validated(kind.input, "input", request):
        if key in uploaded:
            continue
        if isinstance(value, FileReference):
            paths = [Path(each).expanduser() for each in listed.get(key, [value.file])]
            sources[key] = _on_disk(kind, key, paths, value)
        elif key in frames:
            sources[key] = Source(key, frames[key], index_columns=index_columns(given[key]))
        elif value is not None:
            sources[key] = Source(key, value)
    return sources


def _frame(key: str, value: Any) -> "pl.DataFrame | None":
    # polars would make a row of each byte or line, the header included.
    if isinstance(value, bytes | io.IOBase):
        raise InputError(f"{key}: Give the file's path, not an open file or its bytes.", f"/input/{key}")
    return as_frame(value)


def _are_paths(value: Any) -> bool:
    is_list = isinstance(value, list | tuple) and len(value) > 0
    return is_list and all(isinstance(each, str | os.PathLike) for each in value)


def _on_disk(kind: Kind, key: str, paths: list[Path], how: FileReference) -> Source:
    if len(paths) == 1 and paths[0].is_file():
        return Source(key, paths[0], paths[0].name, how.encoding, how.sheet)
    if key in kind.folders:
        for path in paths:
            if not path.is_dir():
                raise InputError(f"{key}: There is no folder at {path}.", f"/input/{key}")
        return zipped(key, paths, kind.folders[key], how.encoding)
    if paths[0].is_dir():
        advice = f"Give it as `{next(iter(kind.folders))}`" if kind.folders else "Give a file"
        raise InputError(f"{key}: {paths[0]} is a folder. {advice}.", f"/input/{key}")
    raise InputError(f"{key}: There is no file at {paths[0]}.", f"/input/{key}")


def _as_request(value: Any) -> Any:
    if isinstance(value, str | os.PathLike):
        value = {"file": value}
    if isinstance(value, Mapping) and isinstance(value.get("file"), os.PathLike):
        return {**value, "file": os.fspath(value["file"])}
    return plain(value)
