"""One line that says how far some work has got, in a terminal or a notebook."""

import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event, Lock, Thread
from typing import TypeAlias

from lateo.present.display import printable
from lateo.records import Progress

Watcher: TypeAlias = Callable[[Progress], None]

_PATIENCE_SECONDS = 1.0  # which need no explanation
_REDRAW_SECONDS, _BAR_CHARACTERS = 0.2, 20


def in_notebook() -> bool:
    shell = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()
    return hasattr(shell, "kernel")


@contextmanager
def watching(progress: Watcher | bool | None, delay: float = _PATIENCE_SECONDS) -> Iterator[Watcher | None]:
    """The caller's own function, or one that draws the line. By default that is only for a person to see."""
    if progress is None:
        progress = in_notebook() or bool(sys.stderr and sys.stderr.isatty())
    if not isinstance(progress, bool):
        yield progress
    elif progress:
        line = _Line(delay)
        try:
            yield line.move
        finally:
            line.erase()
    else:
        yield None


class _Line:
    """It has a thread of its own, so that its clock runs while the work is silent."""

    def __init__(self, delay: float) -> None:
        self._began, self._delay = time.monotonic(), delay
        self._latest, self._width = Progress(activity="starting"), 0
        self._ended, self._drawing = Event(), Lock()
        self._clock = Thread(target=self._keep_time, daemon=True)
        self._clock.start()

    def move(self, progress: Progress) -> None:
        is_news, self._latest = progress.activity != self._latest.activity, progress
        if is_news:
            self._draw()

    def erase(self) -> None:
        self._ended.set()
        self._clock.join()
        if self._width:
            print(f"\r{'':{self._width}}\r", end="", file=sys.stderr, flush=True)

    def _keep_time(self) -> None:
        while not self._ended.wait(_REDRAW_SECONDS):
            self._draw()

    def _draw(self) -> None:
        if (seconds := time.monotonic() - self._began) >= self._delay:
            text = _described(self._latest, seconds)[: shutil.get_terminal_size().columns - 1]
            # A carriage return is the one control that notebooks and terminals both obey.
            with self._drawing:
                print(f"\r{text:{self._width}}", end="", file=sys.stderr, flush=True)
                self._width = max(len(text), self._width)


def _described(progress: Progress, seconds: float) -> str:
    parts = [f"{seconds:.0f} s", printable(progress.activity or "")]
    if progress.total and progress.total > 1:
        share = min((progress.done or 0) / progress.total, 1)
        parts.append(f"[{'#' * round(share * _BAR_CHARACTERS):{_BAR_CHARACTERS}}] {share:.0%}")
    if progress.iteration is not None:
        parts.append(f"iteration {progress.iteration:,}")
    return "  ".join(parts)
