"""A preview's columns and rows, from what a reader noted."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from lateo.errors import InputError
from lateo.formats.glance import Glance
from lateo.formats.source import Source
from lateo.formats.tables.cells import match_key
from lateo.formats.tables.open import container, open_text
from lateo.kinds.kind import Kind
from lateo.request.wire import GLANCED_ROWS, ColumnRole, RoleOption

_ROLE_OF_LIST = {
    "columns": "measurement",
    "loci": "locus",
    "covariates": "covariate",
    "predictors": "predictor",
}
_CELL_CHARACTERS, _TEXT_CHARACTERS = 200, 1 << 16  # more than a screen shows
_USED, _UNUSED = ("used", "Its name or its values show what it holds."), ("unused", "Nothing needs it.")


def role_options(kind: Kind) -> list[RoleOption]:
    """An option named `x_column` gives one column the role `x`."""
    return [
        RoleOption(
            role=_ROLE_OF_LIST.get(name, name.removesuffix("_column")),
            option=name,
            many=name in _ROLE_OF_LIST,
        )
        for name in kind.options.model_fields
        if name in _ROLE_OF_LIST or name.endswith("_column")
    ]


def columns_of(
    glance: Glance, roles: Sequence[RoleOption], options: Mapping[str, Any], is_read: bool
) -> list[ColumnRole]:
    """Unless the table `is_read` to its end, a column that has no role yet may still be due one."""
    if (table := glance.table) is None or glance.has_own_format:
        return []
    named = {
        match_key(name): (each.role, f"It is named in `{each.option}`.")
        for each in roles
        for name in words(options.get(each.option))
    }
    columns = []
    for position in range(len(table.columns)):
        name = table.name(position)
        found, asked = glance.roles.get(position), named.get(match_key(name))
        if asked and not (found and found[0] == asked[0]):
            found = asked
        otherwise = _USED if position in table.source.used else _UNUSED
        role, reason = found or (otherwise if is_read else (None, None))
        columns.append(
            ColumnRole(column=name, role=role, reason=reason, value=glance.loci.get(position, name))
        )
    return columns


def words(option: Any) -> list[str]:
    """The texts in an option's value, which may name columns."""
    return [
        each for each in (option if isinstance(option, list | dict) else [option]) if isinstance(each, str)
    ]


def first_rows(source: Source, glance: Glance) -> list[list[str | None]]:
    """A table's cells as they were written, or else the lines of a text."""
    if glance.table is not None and not glance.has_own_format:
        rows = glance.table.first_rows(GLANCED_ROWS)
        return [[cell and cell[:_CELL_CHARACTERS] for cell in row] for row in rows]
    if isinstance(source.content, Path) and container(source.content) in ("plain", "gzip"):
        with suppress(InputError), open_text(source) as stream:
            if "\0" not in (text := stream.read(_TEXT_CHARACTERS)):
                return [[line[:_CELL_CHARACTERS]] for line in text.splitlines()[:GLANCED_ROWS]]
    return []
