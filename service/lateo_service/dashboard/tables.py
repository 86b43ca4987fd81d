"""The pages and files of one job's table, and of several jobs' tables stacked."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import polars as pl
from fastapi import Query, Response
from pydantic import Field

from lateo_service.auth import Reader
from lateo_service.context import TheStore
from lateo_service.dashboard.pages import page, page_router
from lateo_service.dashboard.table_view import Paging, arranged, table_page
from lateo_service.downloads import Format, table_response
from lateo_service.sandbox.responses import sandboxed
from lateo_service.stacking import stacked
from lateo_store import batches, jobs
from lateo_store.store import Store

MOST_SELECTED = 100
"""Their ids must fit in an address."""

router = page_router()


class Saving(Paging):
    format: Format = "csv"


class Stacking(Saving):
    job: list[str] = Field([], max_length=MOST_SELECTED)
    batch: str = ""


@router.get("/jobs/{job_id}/tables/{name}")
@sandboxed("view")
def show_table(
    job_id: str, name: str, store: TheStore, caller: Reader, paging: Annotated[Paging, Query()]
) -> Response:
    rows = jobs.get_result(store, caller.project_id, job_id).scan(name)
    return page("table_page.html", caller, shown=table_page(name, rows, paging))


@router.get("/jobs/{job_id}/tables/{name}/file")
@sandboxed("download")
def save_table(
    job_id: str, name: str, store: TheStore, caller: Reader, saving: Annotated[Saving, Query()]
) -> Response:
    rows = jobs.get_result(store, caller.project_id, job_id).scan(name)
    return table_response(arranged(rows, saving), name, saving.format)


@router.get("/stack/{name}")
@sandboxed("view")
def show_stack(name: str, store: TheStore, caller: Reader, wanted: Annotated[Stacking, Query()]) -> Response:
    with _stack(store, caller.project_id, name, wanted) as rows:
        return page("table_page.html", caller, shown=table_page(name, rows, wanted))


@router.get("/stack/{name}/file")
@sandboxed("download")
def save_stack(name: str, store: TheStore, caller: Reader, wanted: Annotated[Stacking, Query()]) -> Response:
    with _stack(store, caller.project_id, name, wanted) as rows:
        return table_response(arranged(rows, wanted), name, wanted.format)


@contextmanager
def _stack(store: Store, project_id: str, name: str, wanted: Stacking) -> Iterator[pl.LazyFrame]:
    results = (
        batches.batch_results(store, project_id, wanted.batch, partial=True)
        if wanted.batch
        else (jobs.get_result(store, project_id, id) for id in wanted.job)
    )
    with TemporaryDirectory() as folder:
        yield stacked(results, name, Path(folder), for_workbook=wanted.format == "xlsx" and not wanted.find)
