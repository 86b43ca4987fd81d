"""The project's jobs, and a batch's combined results."""

from dataclasses import dataclass
from typing import Annotated, Any, get_args

from fastapi import Depends, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError

from lateo.kinds import get_kind
from lateo.kinds.kind import Export
from lateo.report.parts import saved_name
from lateo.request.wire import ENDED, Batch, Status
from lateo_service.auth import Reader
from lateo_service.context import TheStore
from lateo_service.dashboard.compare import tables_of
from lateo_service.dashboard.pages import page, page_router
from lateo_service.dashboard.tables import MOST_SELECTED
from lateo_service.sandbox.responses import sandboxed
from lateo_store import batches, jobs
from lateo_store.store import Store

_PAGE_JOBS = 25
_FILTERS = ("search", "status", "kind", "doubtful", "batch", "cursor")

router = page_router()


@dataclass(frozen=True)
class ShownBatch:
    batch: Batch
    doubtful: int
    tables: dict[str, str]
    exports: dict[str, Export]
    stem: str


async def _given(request: Request) -> dict[str, Any]:
    # A form sends its empty fields too.
    given = {name: value for name in _FILTERS if (value := request.query_params.get(name, "").strip())}
    return given | {"tag": tags} if (tags := request.query_params.getlist("tag")) else given


@router.get("/")
@sandboxed("view")
def show_jobs(store: TheStore, caller: Reader, given: Annotated[dict[str, Any], Depends(_given)]) -> Response:
    try:
        wanted = jobs.JobFilter.model_validate({**given, "limit": _PAGE_JOBS})
    except ValidationError as invalid:
        findings = [each | {"loc": ("query", *each["loc"])} for each in invalid.errors()]
        raise RequestValidationError(findings) from None
    found = jobs.list_jobs(store, caller.project_id, wanted)
    shown = _shown_batch(store, caller.project_id, wanted.batch) if wanted.batch else None
    return page(
        "jobs.html",
        caller,
        found=found,
        shown=shown,
        wanted=wanted,
        filters={name: value for name, value in given.items() if name != "cursor"},
        statuses=get_args(Status),
        unfinished=any(job.status not in ENDED for job in found.jobs),
        most_selected=MOST_SELECTED,
    )


def _shown_batch(store: Store, project_id: str, batch_id: str) -> ShownBatch:
    """Its tables and exports go by two of the succeeded jobs of each kind, once it has ended."""
    batch = batches.get_batch(store, project_id, batch_id)
    samples: dict[str, list[str]] = {}
    if batch.status == "ended":
        for job in jobs.list_jobs(store, project_id, jobs.JobFilter(batch=batch_id, status="succeeded")).jobs:
            samples.setdefault(job.kind, []).append(job.id)
    results = [jobs.get_result(store, project_id, id).result() for ids in samples.values() for id in ids[:2]]
    exports = get_kind(*samples).exports_of(results) if len(samples) == 1 else {}
    doubtful = batches.count_doubtful(store, batch_id)
    return ShownBatch(
        batch, doubtful, tables_of(results), exports, saved_name("batch", batch.label, batch.id)
    )
