"""The kinds of job. Each folder here lists its own in `KINDS`, so a new kind is one new folder."""

from collections.abc import Mapping
from functools import cache
from importlib import import_module
from pkgutil import iter_modules

from lateo.errors import InputError
from lateo.kinds.kind import Kind


@cache
def all_kinds() -> Mapping[str, Kind]:
    folders = (
        import_module(f"{__name__}.{module.name}") for module in iter_modules(__path__) if module.ispkg
    )
    return {kind.name: kind for folder in folders for kind in folder.KINDS}


def get_kind(name: str) -> Kind:
    if name not in all_kinds():
        raise InputError(f"There is no kind '{name}'. Choose from {', '.join(all_kinds())}.", "/kind")
    return all_kinds()[name]
