"""Compiling kernels ahead of need, by running each kind's example with each of its methods."""

import logging
import os
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import Any, get_args

import lateo
from lateo.kinds import all_kinds
from lateo.kinds.kind import Kind

log = logging.getLogger(__name__)


def warm(turn: AbstractContextManager[object] | None = None) -> bool:
    """Whether every example ran. `turn` is held around each, so that jobs can come between them."""
    all_ran = True
    for kind, options in _examples():
        with turn or nullcontext():
            try:
                result = lateo.fit(kind.name, kind.example["input"], threads=1, **options)
                list(result.tables.values())
            except Exception:
                log.exception("An example failed", extra={"kind": kind.name})
                all_ran = False
        # Locks are not fair: without a pause this thread would take its turn again before a waiting job.
        time.sleep(0.01)
    return all_ran


def _examples() -> Iterator[tuple[Kind, dict[str, Any]]]:
    """Every kind's usual method comes before any other."""
    usual = [(kind, kind.example.get("options", {})) for kind in all_kinds().values()]
    yield from usual
    for kind, options in usual:
        if field := kind.options.model_fields.get("method"):
            others = (method for method in get_args(field.annotation) if method != field.default)
            yield from ((kind, options | {"method": method}) for method in others)


if __name__ == "__main__":
    os.nice(19)
    raise SystemExit(not warm())
