"""The rows that stand for a long table."""

from typing import NamedTuple

import polars as pl

from lateo.kinds import result_kind
from lateo.kinds.kind import FIT_RANKINGS
from lateo.records import PlainResult


class Excerpt(NamedTuple):
    rows: pl.DataFrame
    height: int
    """Of the whole table."""
    which: str


def excerpt(result: PlainResult, name: str, most: int) -> Excerpt:
    """A table that fits keeps its order. A longer one gives the rows that its kind ranks highest."""
    first, height = result.head(name, most)
    ranking = {**FIT_RANKINGS, **result_kind(result.kind).rankings}.get(name)
    keys = [key for key in ranking.columns if key.lstrip("-") in first.columns] if ranking else []
    if height <= most or not (ranking and keys):
        return Excerpt(first, height, "the first")
    ranked = result.scan(name).sort(
        [key.lstrip("-") for key in keys],
        descending=[key.startswith("-") for key in keys],
        nulls_last=True,
        maintain_order=True,
    )
    return Excerpt(ranked.head(most).collect(engine="streaming"), height, ranking.words)
