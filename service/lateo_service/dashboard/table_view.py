"""A table as a reader has searched, sorted and paged it."""

import re
from dataclasses import dataclass
from decimal import Decimal

import polars as pl
from pydantic import BaseModel, Field

from lateo.formats.tracks.chromosomes import arrange

PAGE_ROWS = 12
_SHOWN_NUMBER = re.compile(r"(>?)(-?\d[\d,]*(?:\.\d+)?(?:e[-+]?\d{1,3})?)", re.ASCII)
_NUMBER_WIDTH = 15  # digits, more than any number in a name has


class Paging(BaseModel):
    page: int = Field(1, ge=1)
    sort: int | None = Field(None, ge=0, description="A column's position")
    descending: bool = False
    find: str = Field("", max_length=200)


@dataclass(frozen=True)
class TablePage:
    name: str
    rows: pl.DataFrame
    paging: Paging
    before: int
    total: int
    """The rows that were found, on all pages."""
    pages: int


def table_page(name: str, rows: pl.LazyFrame, paging: Paging) -> TablePage:
    total = _found(rows, paging.find).select(pl.len()).collect().item()
    pages = max(-(-total // PAGE_ROWS), 1)
    paging = paging.model_copy(update={"page": min(paging.page, pages)})
    before = (paging.page - 1) * PAGE_ROWS
    return TablePage(
        name, arranged(rows, paging).slice(before, PAGE_ROWS).collect(), paging, before, total, pages
    )


def arranged(rows: pl.LazyFrame, paging: Paging) -> pl.LazyFrame:
    """The rows of every page."""
    found = _found(rows, paging.find)
    if paging.sort is None or paging.sort >= len(rows.collect_schema()):
        return found
    key = _natural_key(rows, paging.sort)
    return found.sort(key, descending=paging.descending, nulls_last=True, maintain_order=True)


def _found(rows: pl.LazyFrame, wanted: str) -> pl.LazyFrame:
    if not wanted:
        return rows
    # Columns go by position, since polars reads some names as patterns. Any digits occur in a job's id.
    schema = enumerate(rows.collect_schema().items())
    holds = (_holds(pl.nth(position), type, wanted) for position, (name, type) in schema if name != "job_id")
    return rows.filter(pl.any_horizontal(holds))


def _holds(column: pl.Expr, type: pl.DataType, wanted: str) -> pl.Expr:
    """Whether a cell shows this text. A decimal number finds those that round to it."""
    if type == pl.Boolean:
        return column == (wanted.lower() == "yes") if wanted.lower() in ("yes", "no") else pl.lit(False)
    if not type.is_numeric():
        return column.cast(pl.String).str.contains(f"(?i){pl.escape_regex(wanted)}")
    if (shown := _SHOWN_NUMBER.fullmatch(wanted.lower().replace("−", "-"))) is None:
        return pl.lit(False)
    above, digits = shown[1], shown[2].replace(",", "")
    if type.is_integer():
        return pl.lit(False) if above else column.cast(pl.String).str.contains(digits, literal=True)
    if above:
        return column.is_between(float(digits), 1, closed="none")
    half_unit = Decimal(5).scaleb(int(Decimal(digits).as_tuple().exponent) - 1)
    return column.cast(pl.Float64).is_between(
        float(Decimal(digits) - half_unit), float(Decimal(digits) + half_unit)
    )


def _natural_key(rows: pl.LazyFrame, position: int) -> pl.Expr:
    """Chromosomes go in genome order, and other text with 9 before 10."""
    name, type = list(rows.collect_schema().items())[position]
    if type.is_numeric() or type == pl.Boolean:
        return pl.nth(position)
    text = pl.nth(position).cast(pl.String)
    if name == "chromosome":
        labels = rows.select(text.drop_nulls().unique()).collect().to_series().to_list()
        return text.replace_strict(labels, arrange(labels)[1], default=None, return_dtype=pl.Int64)
    padded = text.str.to_lowercase().str.replace_all("[0-9]+", "0" * _NUMBER_WIDTH + "$0")
    return padded.str.replace_all(f"0+([0-9]{{{_NUMBER_WIDTH}}})", "$1")
