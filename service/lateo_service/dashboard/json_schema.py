"""Reading the JSON schemas that forms and the API's description are made from."""

from typing import Any, TypeAlias

JsonSchema: TypeAlias = dict[str, Any]


def alternatives(schema: JsonSchema) -> list[JsonSchema]:
    """The forms that a value may take, other than null."""
    if members := schema.get("anyOf") or schema.get("oneOf"):
        return [each for member in members for each in alternatives(member)]
    return [] if schema.get("type") == "null" else [schema]


def allowed_values(schema: JsonSchema) -> list[Any]:
    return [schema["const"]] if "const" in schema else schema.get("enum", [])


def referred_name(schema: JsonSchema) -> str:
    return str(schema.get("$ref", "")).rpartition("/")[2]
