"""pydantic's findings, restated in plain words and as places in the user's request."""

from collections import defaultdict
from collections.abc import Sequence
from difflib import get_close_matches
from typing import Any, TypeAlias, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from lateo.errors import InputError
from lateo.kinds.schema import INPUT_FORMS

Checked = TypeVar("Checked", bound=BaseModel)
Place: TypeAlias = tuple[str | int, ...]

_FINDINGS_READ = 200  # of the millions that a long table may have
_LONGEST_NAME = 100  # beyond which it is no misspelling, and slow to compare
# By the first word of the finding's type
_FORMS = {
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    "string": "text",
    "list": "a list",
    "dict": "names with their values",
    "model": "names with their values",
}
_PROBLEMS = {
    "missing": "This is needed",
    "extra_forbidden": "There is no such field",
    "finite_number": "This must be a finite number",
    "greater_than": "This must be above {gt:,.15g}",
    "greater_than_equal": "This must be at least {ge:,.15g}",
    "less_than": "This must be below {lt:,.15g}",
    "less_than_equal": "This must be at most {le:,.15g}",
    "too_short": "This must list at least {min_length:,}",
    "too_long": "This must list at most {max_length:,}",
    "string_too_short": "This must not be empty",
    "string_too_long": "This must have at most {max_length:,} characters",
    "string_pattern_mismatch": "This must match the pattern {pattern}",
}


def validated(schema: type[Checked], name: str | None, value: Any) -> Checked:
    """`name` is the value's field in the request, or None if it is the whole request."""
    try:
        return schema.model_validate(value)
    except ValidationError as invalid:
        raise input_errors(invalid, schema, value, name)[0] from None


def input_errors(
    invalid: ValidationError, schema: type[BaseModel], value: Any, name: str | None = None
) -> list[InputError]:
    """One for each place. pydantic reports a value once for each form that it might have had."""
    above: Place = (name,) if name else ()
    places = defaultdict[Place, list[ErrorDetails]](list)
    for finding in invalid.errors()[:_FINDINGS_READ]:
        places[_place(finding, value, above)].append(finding)
    # A fault inside a list shows that a list was meant.
    outer = {place[:length] for place in places for length in range(len(place))}
    return [
        _error(place, in_plain_words(findings) + _meant(findings[0], schema))
        for place, findings in places.items()
        if place not in outer or not all(map(_form, findings))
    ]


def in_plain_words(findings: Sequence[ErrorDetails]) -> str:
    """What is wrong with one value."""
    for finding in findings:
        if not _form(finding):
            if (problem := _PROBLEMS.get(finding["type"])) is None:
                return finding["msg"].removeprefix("Value error, ")
            return problem.format(**finding.get("ctx", {}))
    return f"This must be {', or '.join(dict.fromkeys(map(_form, findings)))}"


def _form(finding: ErrorDetails) -> str:
    """The form that was expected, if the value has another."""
    first, _, rest = finding["type"].partition("_")
    if first == "literal":
        return str(finding["ctx"]["expected"])
    return _FORMS.get(first, "") if rest in ("type", "parsing", "from_float") else ""


def _meant(finding: ErrorDetails, schema: Any) -> str:
    if finding["type"] != "extra_forbidden":
        return ""
    *steps, name = finding["loc"]
    for step in steps:
        schema = getattr(getattr(schema, "model_fields", {}).get(step), "annotation", None)
    close = get_close_matches(str(name)[:_LONGEST_NAME], getattr(schema, "model_fields", {}), 1)
    return f". Did you mean `{close[0]}`?" if close else ""


def _error(place: Place, problem: str) -> InputError:
    pointer = "".join("/" + str(step).replace("~", "~0").replace("/", "~1") for step in place)
    row = column = None
    match place:
        case [*_, "input", str(), int(index), str(name)]:
            row, column = index + 1, name
    return InputError(f"{'.'.join(map(str, place)) or 'request'}: {problem}", pointer, row, column)


def _place(finding: ErrorDetails, node: Any, above: Place) -> Place:
    """`node` is the value that was validated, which tells real steps from pydantic's union labels."""
    path, steps = list(above), finding["loc"]
    for position, step in enumerate(steps):
        if path[-2:-1] == ["input"] and path[-1] == steps[position - 1] and step in INPUT_FORMS:
            continue
        if (isinstance(node, dict) and step in node) or (isinstance(node, list) and isinstance(step, int)):
            path.append(step)
            node = node[step]  # type: ignore[index]
        elif finding["type"] == "missing" and position == len(steps) - 1:
            path.append(step)
    return tuple(path)
