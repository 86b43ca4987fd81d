"""From a checked request to its outcome: the one path that workers and `lateo.fit` share."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache
from importlib.metadata import version

from lateo.em.blas import one_blas_thread
from lateo.em.runner import Runner
from lateo.formats.source import Source, Sources
from lateo.kinds.kind import Kind, Outcome
from lateo.kinds.schema import Options
from lateo.records import Notice, Provenance
from lateo.version import __version__

_COLUMNS_NAMED = 50  # in a warning, which a wide matrix would otherwise fill


def execute(kind: Kind, sources: Sources, options: Options, runner: Runner) -> tuple[Outcome, Provenance]:
    def work() -> Outcome:
        runner.report("reading")
        return kind.computation.estimate(kind.computation.read(sources, options, runner), options, runner)

    return recorded(work, sources, options, runner)


def execute_together(
    kind: Kind, jobs: Mapping[str, Sources], options: Options, runner: Runner
) -> dict[str, tuple[Outcome, Provenance]]:
    """What `execute` gives, for those of these jobs that their kind can fit in one go."""
    if (estimate := kind.computation.estimate_together) is None:
        return {}
    with runner.active(), one_blas_thread():
        data = {name: kind.computation.read(sources, options, runner) for name, sources in jobs.items()}
        outcomes = estimate(data, options, runner)
    return {name: _with_provenance(outcome, jobs[name], options) for name, outcome in outcomes.items()}


def recorded(
    work: Callable[[], Outcome], sources: Sources, options: Options, runner: Runner
) -> tuple[Outcome, Provenance]:
    with runner.active(), one_blas_thread():
        return _with_provenance(work(), sources, options)


def _with_provenance(outcome: Outcome, sources: Sources, options: Options) -> tuple[Outcome, Provenance]:
    about_input = [notice for source in sources.values() for notice in _notices(source)]
    provenance = Provenance(
        version=__version__,
        options=options.model_dump(mode="json") | outcome.defaults,
        inputs={key: source.describe() for key, source in sources.items()},
        libraries=_libraries(),
    )
    return replace(outcome, warnings=outcome.warnings + about_input), provenance


def _notices(source: Source) -> list[Notice]:
    if not source.unused_columns:
        return source.notices
    names = ", ".join(source.unused_columns[:_COLUMNS_NAMED])
    if (more := len(source.unused_columns) - _COLUMNS_NAMED) > 0:
        names += f" and {more} more"
    message = f"These columns of {source.name} were not used: {names}."
    return [*source.notices, Notice(code="unused_columns", message=message)]


@cache
def _libraries() -> dict[str, str]:
    return {name: version(name) for name in ("numpy", "scipy", "numba", "polars")}
