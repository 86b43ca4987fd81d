"""A finished fit, as users, exports, figures and reports read it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from lateo.records import FitSummary, History, Notice, Provenance

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True)
class Result:
    """Tables, histories and artifacts may be loaded on first use."""

    kind: str
    fit: FitSummary
    tables: Mapping[str, "pl.DataFrame"]
    warnings: Sequence[Notice]
    provenance: Provenance = field(repr=False)
    history: Sequence[History] = field(repr=False)
    artifacts: Mapping[str, "pl.DataFrame"] = field(repr=False)
    label: str | None = None
    job_id: str | None = None
