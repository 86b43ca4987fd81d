"""Jobs side by side: their data, fits, options and estimates."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any, NamedTuple

import polars as pl
from fastapi import Query, Response

from lateo.kinds import get_kind
from lateo.report.excerpts import excerpt
from lateo.report.numbers import estimates
from lateo.report.parts import facts
from lateo.result import Result
from lateo_service.auth import Reader
from lateo_service.context import TheStore
from lateo_service.dashboard.pages import page, page_router
from lateo_service.dashboard.tables import MOST_SELECTED
from lateo_service.sandbox.responses import sandboxed
from lateo_store import jobs

_MOST_ABREAST = 12
_ROWS_OF_EACH = 30

router = page_router()


class Row(NamedTuple):
    name: str
    values: list[Any]
    """One for each job, or None where it has none."""

    @property
    def differs(self) -> bool:
        return any(value != self.values[0] for value in self.values)


class Estimates(NamedTuple):
    table: str
    column: str
    rows: pl.DataFrame
    """The columns that name a row, and then for job 0 the columns `0`, `0_se`, `0_ci_low` and `0_ci_high`."""
    is_whole: bool


@router.get("/compare")
@sandboxed("view")
def compare_jobs(
    store: TheStore, caller: Reader, job: Annotated[list[str], Query(min_length=1, max_length=MOST_SELECTED)]
) -> Response:
    found = {id: jobs.find_summary(store, caller.project_id, id) for id in sorted(job)}
    done = [each for each in found.values() if each and each.status == "succeeded"]
    results = [jobs.get_result(store, caller.project_id, each.id).result() for each in done]
    abreast = results[:_MOST_ABREAST]
    digests = {frozenset(each["sha256"] for each in result.provenance.inputs.values()) for result in abreast}
    return page(
        "compare.html",
        caller,
        jobs=done,
        left_out=len(found) - len(done),
        results=abreast,
        inputs=_rows(result.provenance.inputs for result in abreast),
        fits=_rows({fact.label: fact for fact in facts(result.fit)} for result in abreast),
        options=_rows(result.provenance.options for result in abreast),
        same_data=len(digests) == 1,
        estimates=_estimates(abreast) if abreast else None,
        tables=tables_of(results),
    )


def tables_of(results: Iterable[Result]) -> dict[str, str]:
    """What each table that any of these has holds, by its name."""
    return {name: get_kind(result.kind).tables[name] for result in results for name in result.tables}


def _rows(each_jobs: Iterable[Mapping[str, Any]]) -> list[Row]:
    columns = list(each_jobs)
    names = dict.fromkeys(name for column in columns for name, value in column.items() if value is not None)
    return [Row(name, [column.get(name) for column in columns]) for name in names]


def _estimates(results: Sequence[Result]) -> Estimates | None:
    """From the first table with standard errors, if every job has it and its rows can be matched."""
    layouts = (
        (name, estimates(results[0].scan(name).collect_schema().names())) for name in results[0].tables
    )
    name, column = next(((name, next(iter(found))) for name, found in layouts if found), ("", ""))
    if not all(name in each.tables and column in each.scan(name).collect_schema() for each in results):
        return None
    tables = [result.scan(name) for result in results]
    if not (keys := _keys(tables, column)):
        return None
    as_text = pl.col(keys).cast(pl.String)
    excerpts = [excerpt(result, name, _ROWS_OF_EACH) for result in results]
    rows = pl.concat(each.rows.select(as_text) for each in excerpts).unique(maintain_order=True)
    for position, table in enumerate(tables):
        errors = estimates(table.collect_schema().names())[column]
        renamed = {str(position): column} | {f"{position}_{each}": each for each in errors}
        own = table.select(as_text, **renamed).join(rows.lazy(), keys, "semi", nulls_equal=True)
        if (matched := own.collect(engine="streaming")).select(keys).is_duplicated().any():
            return None
        rows = rows.join(matched, keys, "left", nulls_equal=True, maintain_order="left")
    return Estimates(name, column, rows, all(each.height <= _ROWS_OF_EACH for each in excerpts))


def _keys(tables: Sequence[pl.LazyFrame], estimate: str) -> list[str]:
    """The columns that name a row in every job. A first one that only names each job's sample is left out."""
    schemas = [table.collect_schema() for table in tables]
    before = schemas[0].names()[: schemas[0].names().index(estimate)]
    keys = [name for name in before if all(name in each and not each[name].is_float() for each in schemas)]
    if len(keys) > 1:
        counts = pl.collect_all(
            (table.select(pl.col(keys[0]).n_unique()) for table in tables), engine="streaming"
        )
        return keys[1:] if all(count.item() <= 1 for count in counts) else keys
    return keys
