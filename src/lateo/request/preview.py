"""How an input would be read, found by giving it to each kind's own reader."""

import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from lateo.em.runner import Runner
from lateo.errors import Cancelled, InputError, LimitError
from lateo.formats.glance import Glance, Workbook
from lateo.formats.source import Source, Sources
from lateo.formats.tables.open import content_size
from lateo.formats.tables.read import read_table
from lateo.kinds import all_kinds, get_kind
from lateo.kinds.kind import Kind
from lateo.records import Progress
from lateo.request.chance import may_be_chance
from lateo.request.columns import columns_of, first_rows, role_options, words
from lateo.request.validation import validated
from lateo.request.wire import Preview, Problem

# A reader that has found no fault in a large file after this long is stopped.
_LARGE_BYTES, _PATIENCE_SECONDS = 8 << 20, 0.3


@dataclass
class _Attempt:
    kind: Kind
    source: Source
    glance: Glance
    appeal: int
    error: InputError | None = None

    @property
    def suits(self) -> bool:
        """A reader that knew the layout suits the file, even if something is still wrong with it."""
        return self.error is None or self.glance.has_own_format or bool(self.glance.roles)

    @property
    def rank(self) -> tuple[int, ...]:
        """A known format, then a known layout, then any table, and last a layout that may fit by chance."""
        is_refused = self.error is not None
        if self.kind.reads_any_table:
            return 2, is_refused, -self.appeal
        # Any layout may have an id or a trait beside it.
        used = {at for at in self.source.used if self.glance.roles.get(at, ("",))[0] not in ("id", "trait")}
        has_slip = self.error is not None and self.error.pointer != "/options/trait_column"
        tier = 0 if self.glance.has_own_format else 3 if may_be_chance(self.glance, used, has_slip) else 1
        return (
            tier,
            is_refused,
            isinstance(self.error, LimitError),
            -len(used & self.glance.roles.keys()),
            -len(used),
            -self.appeal,
        )


def preview(sources: Sources, kind: str | None, options: Mapping[str, Any]) -> Preview:
    """An input under a name that a kind lacks is tried as that kind's main one."""
    asked, workbooks = get_kind(kind) if kind else None, {key: Workbook() for key in sources}
    given = {key: each for key, each in sources.items() if key != "model_from"}
    is_large = any(
        isinstance(each.content, Path) and content_size(each.content, _LARGE_BYTES) > _LARGE_BYTES
        for each in given.values()
    )
    attempts: dict[str, _Attempt] = {}
    for each in sorted(all_kinds().values(), key=lambda each: each.reads_any_table):
        is_no_table = any(attempt.glance.has_own_format for attempt in attempts.values())
        if each is asked or not (each.reads_any_table and is_no_table):
            own = (sources, options) if asked in (None, each) else (given, {})
            attempts[each.name] = _attempt(each, *own, workbooks, is_large)
    suited = sorted((each for each in attempts.values() if each.suits), key=lambda each: each.rank)
    if is_own_format := bool(suited) and suited[0].glance.has_own_format:
        suited = [each for each in suited if each.glance.has_own_format]
    shown = attempts[kind] if kind else next(iter(suited), None)
    # With no kind to suit it, the least demanding reader says what is wrong.
    told = shown or next(each for each in attempts.values() if each.kind.reads_any_table)
    source, glance = told.source, told.glance
    if glance.table is None and not is_own_format:
        with suppress(InputError):
            read_table(source)
    roles = role_options(shown.kind) if shown else []
    return Preview(
        kinds=[each.kind.name for each in suited],
        inputs={each.kind.name: each.source.key for each in [*suited, *filter(None, [shown])]},
        kind=shown.kind.name if shown else None,
        sheets=glance.workbook.sheets,
        sheet=glance.workbook.chosen,
        columns=columns_of(glance, roles, options, is_read=told.error is None),
        roles=roles,
        rows=first_rows(source, glance),
        whole=glance.is_whole,
        warnings=source.notices,
        problem=told.error and Problem.of_input([told.error]),
    )


def _attempt(
    kind: Kind, given: Sources, options: Mapping[str, Any], workbooks: Mapping[str, Workbook], is_large: bool
) -> _Attempt:
    names = kind.input.model_fields
    main = next(
        key for key in (*sorted(given.keys() - names), *names) if key in given and key != "model_from"
    )
    recognised = kind.computation.recognise(given[main])
    name = main if main in names else recognised or next(iter(names))
    name = main if name in given else name
    glance = Glance(
        workbooks[main],
        [word for each in options.values() for word in words(each)],
        has_own_format=recognised is not None,
    )
    fresh = (
        replace(each, key=name if key == main else key, columns=[], used=set(), notices=[])
        for key, each in given.items()
    )
    sources = {each.key: each for each in fresh}
    sources[name].glance = glance
    appeals = kind.computation.appeals
    attempt = _Attempt(kind, sources[name], glance, appeal=int(appeals is not None))
    deadline = time.process_time() + _PATIENCE_SECONDS

    def watch(_: Progress) -> None:
        if is_large and time.process_time() > deadline:
            raise Cancelled

    try:
        validated(kind.input, "input", _as_request(sources))
        checked = validated(kind.options, "options", dict(options))
        with (runner := Runner(1, watch)).active():
            data = kind.computation.read(sources, checked, runner)
        if appeals and not appeals(data):
            attempt.appeal = -1
    except Cancelled:
        glance.is_whole = False
    except InputError as error:
        # What is said of a whole column, such as that it is constant, may not hold beyond the part read.
        is_of_column = error.row is None and error.column is not None
        if glance.is_whole or not (is_of_column and glance.roles):
            attempt.error, attempt.appeal = error, int(kind.computation.appeals_unread)
    return attempt


def _as_request(sources: Sources) -> dict[str, Any]:
    return {
        key: each.content if isinstance(each.content, list | dict) else {"file": each.name}
        for key, each in sources.items()
        if key != "model_from"
    }
