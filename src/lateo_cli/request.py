"""Requests from what is typed: arguments, a JSON file, or a sheet with a row for each job."""

import difflib
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError
from pydantic.fields import FieldInfo

from lateo.errors import InputError
from lateo.formats.source import Source
from lateo.kinds import get_kind
from lateo.request.validation import validated
from lateo.request.wire import JobRequest
from lateo_cli.terminal import say

_LABEL_COLUMNS = ("label", "sample", "sample_id", "sample_name", "id", "name")


@dataclass
class Request:
    """A job's request, whose files are still local paths."""

    kind: str
    input: dict[str, Any] = field(default_factory=dict)
    options: dict[str, Any] = field(default_factory=dict)
    label: str | None = None
    tags: dict[str, str] = field(default_factory=dict)
    webhook_url: str | None = None
    rerun_of: str | None = None
    reading: dict[str, str] = field(default_factory=dict)
    """The `encoding` and `sheet` of files that do not state their own."""

    def add_input(self, name: str, value: Any, folder: Path = Path()) -> None:
        value = as_input(name, value, self.reading, folder)
        if isinstance(value, list) and name in get_kind(self.kind).folders:
            value = [folder / Path(each).expanduser() if isinstance(each, str) else each for each in value]
        self.input[name] = value

    def add_option(self, name: str, text: str, folder: Path = Path()) -> None:
        """The option's own type decides whether `1,2` is a list, and whether `7` is a number."""
        _option(self.kind, name)
        if text.startswith("@") and text.endswith(".json"):
            self.options[name] = _parse_json((folder / text[1:]).read_bytes(), text[1:])
            return
        words = [word.strip() for word in text.split(",")]
        lists = [words, [each for word in words for each in _spelt_out(word)]]
        readings: list[Any] = [*lists, text] if "," in text else [text, *lists]
        if (literal := _literal(text)) != text:
            readings.insert(0, literal)
        fitting = (each for each in readings if _fits(self.kind, name, each))
        self.options[name] = literal if isinstance(literal, list | dict) else next(fitting, literal)

    def inputs(self) -> dict[str, Any]:
        if not self.input:
            first = next(iter(get_kind(self.kind).input.model_fields))
            raise InputError(f"Give the data, as --input {first}=PATH.", "/input")
        return self.input

    def paths(self) -> Iterator[Path]:
        entries = (entry.get("file") for entry in self.input.values() if isinstance(entry, dict))
        return (entry for entry in entries if isinstance(entry, Path))


def as_input(name: str, value: Any, reading: dict[str, str], folder: Path = Path()) -> Any:
    """What was given for an input, where a text is a path or JSON."""
    if isinstance(value, str):
        is_json = value.startswith(("{", "[")) and not (len(value) < 200 and (folder / value).exists())
        value = _parse_json(value, name) if is_json else {"file": value}
    if isinstance(value, dict) and isinstance(value.get("file"), str):
        return reading | value | {"file": folder / Path(value["file"]).expanduser()}
    return value


def reading_of(encoding: str | None, worksheet: str | None) -> dict[str, str]:
    return {name: value for name, value in {"encoding": encoding, "sheet": worksheet}.items() if value}


def read_request(
    kind: str,
    inputs: Sequence[str | None],
    options: Sequence[str],
    label: str | None,
    tags: Sequence[str],
    encoding: str | None,
    worksheet: str | None,
) -> Request:
    reading = reading_of(encoding, worksheet)
    request = (
        _from_file(Path(kind), reading) if kind.lower().endswith(".json") else Request(kind, reading=reading)
    )
    names = list(get_kind(request.kind).input.model_fields)
    named = [
        each if each.partition("=")[0].isidentifier() and "=" in each else f"{names[0]}={each}"
        for each in inputs
        if each is not None
    ]
    for name in get_kind(request.kind).folders:
        if len(repeated := [each for each in named if each.startswith(f"{name}=")]) > 1:
            request.add_input(name, [each.partition("=")[2] for each in repeated])
            named = [each for each in named if each not in repeated]
    for name, value in pairs(named, "--input").items():
        if name not in names:
            raise InputError(f"{request.kind} has no input '{name}'. It has {', '.join(names)}.", "/input")
        request.add_input(name, value)
    for name, value in pairs(options, "--option").items():
        request.add_option(name.replace("-", "_"), value)
    request.label = label or request.label
    request.tags |= pairs(tags, "--tag")
    return request


def read_sheet(path: Path, common: Request) -> list[Request]:
    """Columns are named for the kind's inputs and options. One may hold labels, and the rest become tags."""
    from lateo.formats.tables.read import read_table

    kind = get_kind(common.kind)
    known = [*kind.input.model_fields, *kind.options.model_fields]
    source = Source("sheet", path, path.name)
    sheet = read_table(source, [*known, *_LABEL_COLUMNS])
    columns = {name: position for name in known if (position := sheet.find(name)) is not None}
    if not columns:
        raise sheet.error(f"No column is named for an input or option of {kind.name}, such as '{known[0]}'.")
    cells = {name: sheet.text(position).to_list() for name, position in columns.items()}
    label_column = sheet.find(*_LABEL_COLUMNS)
    labels = [None] * sheet.height if label_column is None else sheet.text(label_column).to_list()
    tags = {name: sheet.text(at).to_list() for at, name in enumerate(source.columns) if at not in source.used}
    for name in tags:
        for meant in difflib.get_close_matches(name.lower(), known, 1, 0.85):
            raise sheet.error(f"Did you mean '{meant}'? Rename the column either way.", None, name)
    for notice in source.notices:
        say(notice.message)
    if tags:
        say(f"{path.name}: These columns are kept as tags: {', '.join(tags)}.")

    requests = []
    for index, label in enumerate(labels):
        own_tags = {name: values[index] for name, values in tags.items() if values[index] is not None}
        request = replace(common, input=dict(common.input), options=dict(common.options), webhook_url=None)
        request.label, request.tags = label or f"row {sheet.row(index)}", common.tags | own_tags
        try:
            _fill(request, {name: values[index] for name, values in cells.items()}, path.parent)
        except InputError as error:
            at_fault = columns.get((error.pointer or "").removeprefix("/options/").partition("/")[0])
            raise sheet.error(error.message, index, at_fault) from None
        for missing in (file for file in request.paths() if not file.exists()):
            raise sheet.error(f"There is no file at {missing}.", index)
        requests.append(request)
    return requests


def _fill(request: Request, cells: dict[str, str | None], folder: Path) -> None:
    kind = get_kind(request.kind)
    for name, text in cells.items():
        if text is not None:
            add = request.add_input if name in kind.input.model_fields else request.add_option
            add(name, text, folder)
    validated(kind.options, "options", request.options)


def _from_file(path: Path, reading: dict[str, str]) -> Request:
    given = validated(JobRequest, None, _parse_json(path.read_bytes(), path.name))
    if not isinstance(given.input, dict) or not isinstance(given.options, dict):
        raise InputError(f"{path.name}: `input` and `options` must be objects.")
    for name in given.options:
        _option(given.kind, name)
    request = Request(
        given.kind, {}, given.options, given.label, given.tags, given.webhook_url, given.rerun_of, reading
    )
    for name, value in given.input.items():
        request.add_input(name, value, path.parent)
    return request


def _option(kind: str, name: str) -> FieldInfo:
    options = get_kind(kind).options.model_fields
    if name not in options:
        hint = "".join(f" Did you mean {each}?" for each in difflib.get_close_matches(name, options, 1))
        message = f"{kind} has no option '{name}'.{hint} `lateo kinds {kind}` lists them."
        raise InputError(message, f"/options/{name}")
    return options[name]


def pairs(arguments: Sequence[str], flag: str) -> dict[str, str]:
    values: dict[str, str] = {}
    for name, equals, value in (argument.partition("=") for argument in arguments):
        if not equals:
            hint = " The folder for results is --out." if flag == "--option" else ""
            raise InputError(f"{flag} {name}: Write it as NAME=VALUE.{hint}")
        if name in values:
            raise InputError(f"{flag} {name}: Give each name once.")
        values[name] = value
    return values


def _parse_json(text: str | bytes, name: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name}: This is not valid JSON: {error}.") from None


def _literal(text: str) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    return text


def _spelt_out(word: str) -> list[Any]:
    """One item of a list, or the numbers of a range such as `2-5`."""
    if ends := re.fullmatch(r"(\d{1,4})-(\d{1,4})", word):
        return list(range(int(ends[1]), int(ends[2]) + 1)) or [word]
    return [_literal(word)]


def _fits(kind: str, option: str, value: Any) -> bool:
    with suppress(ValidationError):
        _adapter(kind, option).validate_python(value, strict=True)
        return True
    return False


@cache
def _adapter(kind: str, option: str) -> TypeAdapter[Any]:
    return TypeAdapter(_option(kind, option).annotation or Any)
