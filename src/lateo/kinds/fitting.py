"""The steps between a request and the driver that are the same for every kind."""

from typing import Any

from lateo.arrays import Floats
from lateo.columns import Table
from lateo.em.report import Report
from lateo.em.settings import Settings
from lateo.kinds.kind import Outcome
from lateo.kinds.schema import Options
from lateo.records import Notice


def settings_for(options: Options, restarts: int, tolerance: float, start: Floats | None = None) -> Settings:
    """The request's settings, with the kind's `restarts` and `tolerance` where it left those open."""
    return Settings(
        options.seed,
        options.restarts or restarts,
        options.tolerance or tolerance,
        options.max_iterations,
        options.accelerate,
        start,
    )


def conclude(
    report: Report,
    settings: Settings,
    tables: dict[str, Table],
    warnings: list[Notice],
    artifacts: dict[str, Table] | None = None,
    **defaults: Any,
) -> Outcome:
    """The driver's report joined with a kind's own tables, warnings and settled options."""
    return Outcome(
        report.fit,
        tables | report.tables,
        report.history,
        report.warnings + warnings,
        {"restarts": settings.restarts, "tolerance": settings.tolerance, **defaults},
        artifacts or {},
    )
