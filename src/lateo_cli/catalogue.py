"""The kinds, described from their own schemas."""

import json
import textwrap
from collections.abc import Mapping
from typing import Any

from lateo.kinds import all_kinds, get_kind
from lateo.kinds.schema import Schema

_WIDTH = 100


def list_kinds() -> str:
    return _section("Kinds", {name: kind.description for name, kind in all_kinds().items()})


def describe_kind(name: str) -> str:
    kind = get_kind(name)
    sections = {
        "Inputs (--input)": _fields(kind.input),
        "Options (--option)": _fields(kind.options),
        "Tables (--table)": kind.tables,
        "Exports (--export)": {name: export.description for name, export in kind.exports.items()},
    }
    return "\n\n".join([kind.description, *(_section(*each) for each in sections.items() if each[1])])


def _fields(schema: type[Schema]) -> dict[str, str]:
    described = {}
    for name, field in schema.model_json_schema()["properties"].items():
        parts = [field.get("description", "").rstrip(".")]
        if choices := _choices(field):
            parts.append(f"Choices: {', '.join(dict.fromkeys(map(str, choices)))}")
        if field.get("default") is not None:
            parts.append(f"Default: {json.dumps(field['default'])}".replace('"', ""))
        described[name] = ". ".join(filter(None, parts))
    return described


def _choices(field: Mapping[str, Any]) -> list[Any]:
    return [*field.get("enum", []), *(each for option in field.get("anyOf", []) for each in _choices(option))]


def _section(title: str, entries: Mapping[str, str]) -> str:
    indent = max(map(len, entries)) + 4
    lines = (
        textwrap.fill(f"  {name}".ljust(indent) + text, _WIDTH, subsequent_indent=" " * indent)
        for name, text in entries.items()
    )
    return "\n".join([title, *lines])
