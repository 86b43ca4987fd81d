"""The proportions and frequencies as ADMIXTURE's .Q and .P files."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import polars as pl

from lateo.errors import InputError
from lateo.records import PlainResult


def can_write(name: str, results: Sequence[PlainResult]) -> bool:
    return len(results) == 1


def _write(table: str, column: pl.Expr, results: Sequence[PlainResult], path: Path) -> None:
    if len(results) > 1:
        raise InputError("These files name no samples or sites, so each job needs its own.")
    values = results[0].scan(table).select(column).collect().to_numpy()
    rows = pl.DataFrame(values.reshape(-1, results[0].tables["components"].height), orient="row")
    rows.write_csv(path, include_header=False, separator=" ", float_precision=6, float_scientific=False)


WRITERS = {
    "ancestry.Q": partial(_write, "proportions", pl.col("proportion")),
    # ADMIXTURE counts a BIM file's second allele, and `frequencies` its first.
    "ancestry.P": partial(_write, "frequencies", 1 - pl.col("frequency")),
}
