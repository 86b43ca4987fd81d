"""Estimation as a library call, in this process and with no server."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from typing import Any

from lateo.columns import Table, to_frame
from lateo.em.runner import Runner
from lateo.errors import InputError
from lateo.formats.source import Source
from lateo.kinds import get_kind
from lateo.kinds.engine import execute, recorded
from lateo.kinds.kind import Outcome
from lateo.kinds.own import OWN_MODEL
from lateo.kinds.own.estimate import estimate
from lateo.kinds.own.schema import ModelOptions
from lateo.kinds.stored import model_of
from lateo.models.own import Model
from lateo.present.progress import Watcher, watching
from lateo.records import Provenance
from lateo.request import preview as previewing
from lateo.request.inputs import (
    any_inputs,
    any_sources,
    input_sources,
    main_index,
    named_inputs,
    plain,
)
from lateo.request.validation import validated
from lateo.request.wire import Preview
from lateo.result import LazyTables, Result, opened


def fit(
    kind: str,
    input: Any,
    *,
    threads: int | None = None,
    progress: Watcher | bool | None = None,
    **options: Any,
) -> Result:
    """Fit a model, as a job of this `kind` with these `options` would.

    `input` maps the kind's input names to paths, records, data frames or arrays. A kind's first input may
    be given alone. `{"file": path, "encoding": ..., "sheet": ...}` says how to read a file. `model_from`
    takes an earlier result, or its saved folder. A long fit shows its progress in a terminal or a notebook,
    unless `progress` is false. A function given there is called instead, and stops the fit by raising.

    >>> fit("abo", {"counts": {"A": 186, "B": 38, "AB": 13, "O": 284}}).tables["frequencies"]
    """
    chosen = get_kind(kind)
    sources = input_sources(chosen, named_inputs(chosen, input))
    sources |= _model_from(kind, options)
    checked = validated(chosen.options, "options", plain(options))
    with watching(progress) as watch:
        result = _result(kind, *execute(chosen, sources, checked, Runner(threads, watch)))
    return replace(result, index=main_index(chosen, input))


def preview(input: Any, kind: str | None = None, **options: Any) -> Preview:
    """The kinds that suit an input, and how `fit` would read it with these `options`. Nothing is fitted."""
    sources = any_sources(any_inputs(input)) | _model_from(kind, options)
    return previewing.preview(sources, kind, plain(options))


def _model_from(kind: str | None, options: dict[str, Any]) -> dict[str, Source]:
    """The earlier model as a source. The option is left with its name, as in a request."""
    if (earlier := options.get("model_from")) is None:
        return {}
    name = earlier.job_id if isinstance(earlier, Result) else str(earlier)
    if isinstance(earlier, str | PathLike):
        try:
            earlier = opened(earlier)
        except InputError as error:
            raise InputError(f"model_from: {error}", "/options/model_from") from None
    if not isinstance(earlier, Result) or earlier.kind != kind or "state" not in earlier.artifacts:
        raise InputError(f"model_from: Give the result of an earlier {kind} fit.", "/options/model_from")
    options["model_from"] = name or "result"
    state = model_of(earlier.kind, earlier.artifacts["state"], earlier.provenance.options)
    return {"model_from": Source("model_from", state)}


def fit_model(
    model: Model | Sequence[Model],
    *,
    threads: int = 1,
    progress: Watcher | bool | None = None,
    **options: Any,
) -> Result:
    """Fit a `lateo.Model` of your own, with the options that every kind takes. Of several, BIC chooses one.

    With more `threads` than one, the model's methods are called from several at once.
    """
    checked = validated(ModelOptions, "options", plain(options))
    models = model if isinstance(model, Sequence) else [model]
    with watching(progress) as watch:
        runner = Runner(threads, watch)
        return _result(
            OWN_MODEL.name, *recorded(lambda: estimate(models, checked, runner), {}, checked, runner)
        )


def _result(kind: str, outcome: Outcome, provenance: Provenance) -> Result:
    tables, artifacts = _frames(outcome.tables), _frames(outcome.artifacts)
    return Result(kind, outcome.fit, tables, outcome.warnings, provenance, outcome.history, artifacts)


def _frames(tables: Mapping[str, Table]) -> LazyTables:
    return LazyTables(tables, lambda name: to_frame(tables[name]))
