"""Compiling kernels ahead of need, by running each kind's example."""

import logging
import os
import time
from contextlib import AbstractContextManager, nullcontext

import lateo
from lateo.kinds import all_kinds

log = logging.getLogger(__name__)


def warm(turn: AbstractContextManager[object] | None = None) -> bool:
    """Whether every example ran. `turn` is held around each, so that jobs can come between them."""
    all_ran = True
    for kind in all_kinds().values():
        with turn or nullcontext():
            try:
                result = lateo.fit(
                    kind.name, kind.example["input"], threads=1, **kind.example.get("options", {})
                )
                list(result.tables.values())
            except Exception:
                log.exception("An example failed", extra={"kind": kind.name})
                all_ran = False
        # Locks are not fair: without a pause this thread would take its turn again before a waiting job.
        time.sleep(0.01)
    return all_ran


if __name__ == "__main__":
    os.nice(19)
    raise SystemExit(not warm())
