"""A form's fields for options, from a kind's schema and the values to begin with."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from lateo.kinds.kind import Kind
from lateo.kinds.schema import Options
from lateo.request.columns import role_options
from lateo_service.dashboard.json_schema import JsonSchema, allowed_values, alternatives, referred_name

Holds: TypeAlias = Literal["boolean", "choice", "column", "number", "text", "json"]
Many: TypeAlias = Literal["never", "maybe", "always"]
Place: TypeAlias = Literal["first", "columns", "more", "fitting"]

_ABOUT_FITTING = {*Options.model_fields, "start", "prior", "fixed", "survey", "force_errors"}
_BOUNDS = {
    "minimum": "at least",
    "exclusiveMinimum": "above",
    "maximum": "at most",
    "exclusiveMaximum": "below",
}
_NOTABLE_BOUNDS = 1e-12, 1e12  # beyond which one only keeps the arithmetic finite


@dataclass(frozen=True)
class OptionField:
    name: str
    description: str
    place: Place
    holds: Holds
    many: Many
    by_column: bool
    """Whether it also takes a JSON object, with a value for each of some columns."""
    choices: list[str]
    """All that a choice allows, or suggestions for any other field."""
    expects: str
    """What to give instead of a value that is refused for its type or size."""
    default: str
    value: str
    keys: list[str]
    """The names in a JSON object."""


def option_fields(kind: Kind, values: Mapping[str, Any]) -> list[OptionField]:
    """Those that are required or that the example sets come first, and the rest fold away."""
    schema = kind.options.model_json_schema()
    required = schema.get("required", [])
    places: dict[str, Place] = {
        **dict.fromkeys((role.option for role in role_options(kind)), "columns"),
        **dict.fromkeys(kind.example.get("options", {}), "first"),
        **dict.fromkeys(_ABOUT_FITTING, "fitting"),
        **dict.fromkeys(required, "first"),
    }
    offered = kind.options.for_scoring() if values.get("model_from") else schema["properties"]
    fields = [
        _option(name, each, schema.get("$defs", {}), values.get(name), places.get(name, "more"))
        for name, each in sorted(schema["properties"].items(), key=lambda pair: pair[0] not in required)
        if name in offered and name != "model_from"
    ]
    return [field for field in fields if field.holds != "choice" or len(field.choices) > 1]


def _option(name: str, schema: JsonSchema, definitions: JsonSchema, value: Any, place: Place) -> OptionField:
    forms = [definitions.get(referred_name(form), form) for form in alternatives(schema)]
    lists = [form for form in forms if form.get("type") == "array"]
    mappings = [form for form in forms if form.get("additionalProperties") in forms]
    singles = [form for form in forms if form not in lists + mappings]
    items = singles + [item for form in lists for item in alternatives(form.get("items", {}))]
    types = {item.get("type") for item in items}
    many: Many = "never" if not lists else "maybe" if singles else "always"
    choices = list(dict.fromkeys(each for item in items for each in allowed_values(item)))
    holds: Holds
    if not types <= {"boolean", "integer", "number", "string"}:
        holds = "json"
    elif types == {"boolean"}:
        holds, choices = ("choice", [True, False]) if schema.get("default") is None else ("boolean", [])
    elif not lists + mappings and all(map(allowed_values, items)):
        holds = "choice"
    elif name.endswith("_column"):
        holds = "column"
    else:
        holds = "number" if types & {"integer", "number"} else "text"

    def typed(given: Any) -> str:
        if given is None:
            return ""
        return json.dumps(given, ensure_ascii=False) if holds == "json" else _as_typed(given)

    return OptionField(
        name,
        schema.get("description", ""),
        place,
        holds,
        many,
        bool(mappings),
        [typed(each) for each in choices or schema.get("examples", [])],
        "" if holds == "json" else _expects(items),
        typed(schema.get("default")),
        typed(value),
        [key for form in forms for key in form.get("properties", {})],
    )


def _expects(items: Sequence[JsonSchema]) -> str:
    numbers = [_number_in_words(item) for item in items if item.get("type") in ("integer", "number")][:1]
    words = dict.fromkeys(f"“{value}”" for item in items for value in allowed_values(item))
    forms = numbers + ([f"one of {', '.join(words)}"] if len(words) > 1 else list(words))
    return f"Give {', or '.join(forms)}." if forms else ""


def _number_in_words(schema: JsonSchema) -> str:
    least, most = _NOTABLE_BOUNDS
    bounds = [
        f"{words} {schema[key]:,.12g}"
        for key, words in _BOUNDS.items()
        if key in schema and (schema[key] == 0 or least <= abs(schema[key]) <= most)
    ]
    noun = "a whole number" if schema["type"] == "integer" else "a number with a point for any decimals"
    return f"{noun}, {' and '.join(bounds)}" if bounds else noun


def _as_typed(value: Any) -> str:
    """As a person would type it, unless that would be read back as something else."""
    if isinstance(value, list):
        words = [str(each) for each in value]
        if words and all(word and word == word.strip() and not {",", "["} & set(word) for word in words):
            return ", ".join(words)
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
