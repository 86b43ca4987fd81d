"""Where a fit's parts run, and how the caller follows and stops it."""

import os
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import Context, ContextVar, copy_context
from dataclasses import dataclass, field
from functools import cache
from typing import Protocol, TypeAlias, TypeVar, cast

import psutil

from lateo.compiled.waiting import while_compiling
from lateo.records import History, Progress

T = TypeVar("T")
U = TypeVar("U")
Place: TypeAlias = tuple[int, ...]
"""Names a part in every run of a fit: its round and index, after those of the parts that it is within."""

# Handing work to another thread costs about 0.1 ms, so shorter rounds stay on this one.
_THREADS_WORTH_SECONDS = 0.002
_REPORT_EVERY_SECONDS = 0.1  # as often as an eye can follow
_LIVE_TRACES = 200  # more curves than a figure can show
_COMPILING = Progress(activity="compiling for this machine, which is done only once")

# This is 1 within spread work, so what is nested in it stays on its own thread.
_threads: ContextVar[int] = ContextVar("threads", default=1)
_active: ContextVar["Runner | None"] = ContextVar("runner", default=None)


@dataclass
class Scope:
    """A fit or a part, whose rounds come in the same order in every run."""

    place: Place = ()
    rounds: int = 0
    began: float = field(default_factory=time.monotonic)


current_scope: ContextVar[Scope | None] = ContextVar("scope", default=None)
"""For a runner that numbers rounds. The tasks of `spread` come in no fixed order, so they have none."""


@contextmanager
def within(scope: Scope | None) -> Iterator[None]:
    token = current_scope.set(scope)
    try:
        yield
    finally:
        current_scope.reset(token)


class Traced(Protocol):
    def histories(self) -> list[History]: ...


class Runner:
    """Runs a fit's rounds on this process's threads. A subclass may share them between machines.

    `watch` is called several times a second, from any of the fit's threads. It stops the fit by raising.
    """

    def __init__(self, threads: int | None = None, watch: Callable[[Progress], None] | None = None) -> None:
        self.threads = threads or usable_cores()
        self.progress = Progress()
        self._watch = watch
        self._next_report = 0.0
        self._traces: deque[Traced] = deque(maxlen=_LIVE_TRACES)
        self._in_part = False
        self._items: int | None = None

    @contextmanager
    def active(self) -> Iterator[None]:
        """Let `spread` use this runner's threads, and `tick` reach it."""
        threads, runner = _threads.set(self.threads), _active.set(self)
        waiting = while_compiling.set(_compiling)
        try:
            yield
        finally:
            _threads.reset(threads)
            _active.reset(runner)
            while_compiling.reset(waiting)

    def round(
        self, activity: str, part: Callable[[int], T], count: int, seconds: float, items: int | None = None
    ) -> list[T]:
        """The results of `part(0)` to `part(count - 1)`, which take roughly `seconds` of one core in all.

        A part may run on another machine, which reaches it by running the same fit up to this call, or be
        taken from an earlier attempt. So a part depends only on the request and on earlier rounds, changes
        nothing that others read, and returns something picklable; and `count` and `seconds` never depend on
        the clock or the number of threads.
        Where parts are bundles of `items`, such as bootstrap replicates, progress counts those.
        """
        if self._in_part:
            return [part(index) for index in range(count)]
        self.report(activity, 0, items or count)
        if count == 1:
            return [part(0)]
        self._in_part, self._items = True, items
        try:
            return self.run_parts(activity, part, count, seconds)
        finally:
            self._in_part, self._items = False, None

    def run_parts(self, activity: str, part: Callable[[int], T], count: int, seconds: float) -> list[T]:
        """Run an outermost round of several parts."""
        finished: list[int] = []

        def counted(index: int) -> T:
            outcome = part(index)
            finished.append(index)
            self.report(activity, len(finished), count)
            return outcome

        if seconds < _THREADS_WORTH_SECONDS:
            return [counted(index) for index in range(count)]
        return spread(counted, count)

    def report(self, activity: str, done: int | None = None, total: int | None = None) -> None:
        """Say what the fit is doing. Long work calls this or `tick` often, so that it can be stopped."""
        if self._items and total and done is not None:
            done, total = done * self._items // total, self._items
        self.progress = Progress(activity=activity, done=done, total=total)
        self.tick()

    def tick(self, iteration: int | None = None, objective: float | None = None) -> None:
        if self._watch is not None and (now := time.monotonic()) >= self._next_report:
            self._next_report = now + _REPORT_EVERY_SECONDS
            self._watch(self.progress.model_copy(update={"iteration": iteration, "objective": objective}))

    def follow(self, trace: Traced) -> None:
        self._traces.append(trace)

    def history(self) -> list[History]:
        """The latest starts' histories so far. Another thread may ask while the fit runs."""
        latest = {
            (each.fit, each.restart): each for trace in list(self._traces) for each in trace.histories()
        }
        return list(latest.values())


def tick() -> None:
    """Let the fit that this code is part of report its progress, or be stopped."""
    if (runner := _active.get()) is not None:
        runner.tick()


@contextmanager
def _compiling() -> Iterator[None]:
    runner = _active.get() or Runner(1)
    before, runner.progress, runner._next_report = runner.progress, _COMPILING, 0
    try:
        runner.tick()
        yield
    finally:
        if runner.progress is _COMPILING:
            runner.progress = before


def spread(task: Callable[[int], T], count: int) -> list[T]:
    """The results of `task(0)` to `task(count - 1)`, in order, computed on the active runner's threads.

    Cut the work by the size of the data, never by the number of threads, and sums come out the same always.
    """
    if current_scope.get() is not None:
        with within(None):
            return spread(task, count)
    threads = _threads.get()
    if min(threads, count) <= 1:
        return [task(index) for index in range(count)]
    waiting = deque(range(count))
    results: dict[int, T] = {}
    runner = _active.get()

    def drain() -> None:
        _threads.set(1)
        _active.set(runner)
        while_compiling.set(_compiling)
        while True:
            try:
                index = waiting.popleft()
            except IndexError:
                return
            try:
                results[index] = task(index)
            except BaseException:
                waiting.clear()
                raise

    helpers = [_pool(threads - 1).submit(Context().run, drain) for _ in range(min(threads, count) - 1)]
    try:
        copy_context().run(drain)
    finally:
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    return [results[index] for index in range(count)]


def side_by_side(first: Callable[[], T], second: Callable[[], U]) -> tuple[T, U]:
    """The results of two tasks that run no round, computed at once if there is a thread to spare."""
    one, other = spread(lambda index: second() if index else first(), 2)
    return cast(T, one), cast(U, other)


@cache
def usable_cores() -> int:
    process = psutil.Process()
    return len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else os.cpu_count() or 1


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads, thread_name_prefix="lateo")
