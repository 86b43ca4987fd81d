"""One job: its page, and the state and figures that the page then asks for."""

from collections.abc import Iterable
from typing import Annotated, Any

from fastapi import Query, Response
from pydantic import FiniteFloat

from lateo.kinds import get_kind
from lateo.present.figures.convergence import convergence_so_far
from lateo.present.figures.figure import Figure
from lateo.report.parts import figures_of, plot_json, saved_name
from lateo.request.wire import ENDED
from lateo_service.auth import Reader
from lateo_service.context import TheStore, json_response
from lateo_service.dashboard.pages import page, page_router
from lateo_service.dashboard.report import details_of
from lateo_service.dashboard.table_view import Paging, table_page
from lateo_service.sandbox.responses import sandboxed
from lateo_store import jobs
from lateo_store.errors import NotFound
from lateo_store.results import HISTORIES

router = page_router()


@router.get("/jobs/{job_id}")
@sandboxed("view")
def show_job(job_id: str, store: TheStore, caller: Reader) -> Response:
    job = jobs.get_summary(store, caller.project_id, job_id)
    kind = get_kind(job.kind)
    origin = job.rerun_of and jobs.find_summary(store, caller.project_id, job.rerun_of)
    about: dict[str, Any] = {"job": job, "kind": kind, "origin": origin}
    if job.status != "succeeded":
        ended = job.status in ENDED
        climbed = not ended or jobs.get_history_json(store, caller.project_id, job_id) != b"[]"
        figure = convergence_so_far([]) if climbed else None
        return page("job_without_result.html", caller, **about, figure=figure, ended=ended)
    stored = jobs.get_result(store, caller.project_id, job_id)
    result = stored.result()
    main = next(iter(result.tables))
    return page(
        "job.html",
        caller,
        **about,
        result=result,
        figures=figures_of(result),
        row_counts={name: entry["row_count"] for name, entry in stored.entries().items()},
        shown=table_page(main, stored.scan(main), Paging()),
        exports=kind.exports_of([result]),
        details=details_of(job),
        stem=saved_name(job.kind, job.label, job.id),
    )


@router.get("/jobs/{job_id}/state")
def get_state(job_id: str, store: TheStore, caller: Reader) -> Response:
    """Pages ask for this again and again. Six event streams would use up a browser's connections."""
    return json_response(jobs.get_summary(store, caller.project_id, job_id))


@router.get("/jobs/{job_id}/figures/{name}")
@sandboxed("view")
def draw_figure(
    job_id: str,
    name: str,
    store: TheStore,
    caller: Reader,
    pick: Annotated[tuple[int, ...], Query()] = (),
    window: Annotated[tuple[FiniteFloat, FiniteFloat] | None, Query()] = None,
) -> Response:
    figures: Iterable[Figure]
    job = jobs.get_summary(store, caller.project_id, job_id)
    if job.status == "succeeded":
        figures = figures_of(jobs.get_result(store, caller.project_id, job_id).result())
    else:
        so_far = HISTORIES.validate_json(jobs.get_history_json(store, caller.project_id, job_id))
        figures = [convergence_so_far(so_far)]
    for figure in figures:
        if figure.name == name:
            plot = plot_json(figure, figure.view(pick, window), saved_name(job.kind, job.label, job.id))
            return Response(plot, media_type="application/json")
    raise NotFound(f"figure '{name}'")
