"""A form's fields for data, empty or with the example's or an earlier job's."""

import csv
import io
import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

from lateo.kinds import all_kinds
from lateo.kinds.kind import Kind
from lateo.kinds.schema import Schema, input_form
from lateo.request.wire import Upload
from lateo_service.dashboard.json_schema import alternatives
from lateo_store.store import Store
from lateo_store.uploads import upload_key

_EDITABLE_BYTES = 1 << 20  # beyond which a browser's text box is slow


@dataclass(frozen=True)
class InputField:
    name: str
    position: int
    description: str
    pasteable: bool
    required: bool = False
    usual: bool = False
    text: str = ""
    start: Mapping[str, Any] = field(default_factory=dict)
    """An earlier job's input, as sources.js keeps one: `files` and their `reading`, or the `json` that is
    sent while `text` is not edited."""


def input_fields(kind: Kind, given: Mapping[str, Mapping[str, Any]]) -> list[InputField]:
    """`given` has the `text` or `start` of some."""
    return [
        replace(
            each,
            usual=each.required or each.name in (*kind.example["input"], *given),
            **given.get(each.name, {}),
        )
        for each in _fields(kind.input)
    ]


@cache
def any_kinds_fields() -> list[InputField]:
    """A file of a kind that is not known yet, and those that may be dropped with it."""
    each_kinds = [_fields(kind.input) for kind in all_kinds().values()]
    main = {fields[0].name for fields in each_kinds}
    further = {each.name: each for fields in each_kinds for each in fields if each.name not in main}
    return [InputField("input", 0, "", pasteable=True, required=True, usual=True), *further.values()]


def of_example(kind: Kind) -> dict[str, dict[str, Any]]:
    """As text, to edit and to learn the layout from."""
    return {name: {"text": _as_csv(table)} for name, table in kind.example["input"].items()}


def of_earlier(store: Store, name: str, value: Any, uploads: Mapping[str, Upload]) -> dict[str, Any]:
    """What was pasted or sent inline can be edited, unless it is large."""
    as_sent = json.dumps(value)
    if input_form(value) != "file":
        if len(as_sent) <= _EDITABLE_BYTES:
            return {"text": _as_csv(value), "start": {"json": as_sent}}
        return {"start": {"files": [{"name": f"The earlier job's {len(value):,} rows", "json": as_sent}]}}
    upload = uploads[value["file"]]
    if upload.name == f"pasted {name}" and upload.size <= _EDITABLE_BYTES:
        with store.files.open(upload_key(upload.id)) as file:
            return {"text": file.read().decode(errors="replace"), "start": {"json": as_sent}}
    reading = {how: value[how] for how in ("sheet", "encoding") if value.get(how)}
    return {"start": {"files": [{"name": upload.name, "id": upload.id}], "reading": reading}}


def _fields(inputs: type[Schema]) -> list[InputField]:
    schema = inputs.model_json_schema()
    return [
        InputField(
            name,
            position,
            each.get("description", ""),
            any(form.get("type") == "array" for form in alternatives(each)),
            name in schema.get("required", []),
        )
        for position, (name, each) in enumerate(schema["properties"].items())
    ]


def _as_csv(table: list[dict[str, Any]] | dict[str, Any]) -> str:
    records = [table] if isinstance(table, dict) else table
    names = list(dict.fromkeys(name for record in records for name in record))
    writer = csv.DictWriter(text := io.StringIO(), names, lineterminator="\n")
    writer.writeheader()
    writer.writerows(records)
    return text.getvalue()
