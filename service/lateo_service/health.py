"""Whether the service is alive, and whether a job would run. These need no key."""

import time
from collections import Counter
from functools import lru_cache
from typing import Literal

from fastapi import APIRouter
from pydantic import BaseModel, Field

from lateo import __version__
from lateo_service.context import TheStore
from lateo_service.problems import Refusal
from lateo_store import roster
from lateo_store.settings import LANES
from lateo_store.store import Store

_FILE_CHECK_SECONDS = 2

router = APIRouter(tags=["health"])


class Health(BaseModel):
    status: Literal["ok"] = "ok"
    version: str = __version__


class Readiness(Health):
    workers: dict[str, int] = Field(description="Living workers in each lane")
    warm: bool = Field(description="Whether every worker has loaded every kind's kernels")


@router.get("/healthz")
async def get_health() -> Health:
    return Health()


@router.get("/readyz")
def get_readiness(store: TheStore) -> Readiness:
    """Ready means that an accepted job will run: database, file store and a worker in each lane are there."""
    workers = roster.living(store)
    counts = Counter[str](worker.lane for worker in workers)
    if empty := [lane for lane in LANES if not counts[lane]]:
        raise Refusal(503, "no_worker", f"No worker is running for {' or '.join(empty)} jobs.")
    _check_files(store, int(time.monotonic() / _FILE_CHECK_SECONDS))
    return Readiness(workers=counts, warm=all(worker.warm for worker in workers))


@lru_cache(maxsize=1)
def _check_files(store: Store, period: int) -> None:
    """Once a period, since anyone may ask and a check writes a file."""
    store.files.check()
