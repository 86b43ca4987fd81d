"""`Prefer: wait`: one poller of the database serves every request that is waiting for something to end."""

import asyncio
import logging
import re
import time
from contextlib import suppress
from dataclasses import dataclass
from threading import Event, Thread
from typing import Annotated, TypeAlias

from fastapi import Depends, Header, Request

from lateo_store.jobs import still_going
from lateo_store.store import Store

# The pause is a share of the youngest wait's age, so that polling adds about that share to any job's time.
_SHARE_OF_AGE = 0.02
_LEAST_PAUSE = 0.0015
_MOST_PAUSE = 0.1
_WAIT = re.compile(r'(?:^|,)\s*wait\s*=\s*"?([0-9]+(?:\.[0-9]+)?)', re.IGNORECASE)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Waiter:
    id: str
    since: float
    loop: asyncio.AbstractEventLoop
    woken: asyncio.Event


class Watcher:
    def __init__(self, store: Store) -> None:
        self.closed = False
        self._store = store
        self._waiters: set[_Waiter] = set()
        self._joined = Event()
        Thread(target=self._poll, name="watcher", daemon=True).start()

    async def wait(self, id: str, seconds: float, age: float = 0) -> None:
        """Return when this job or batch has ended or is gone, or after so long, or at shutdown."""
        if seconds <= 0 or self.closed:
            return
        waiter = _Waiter(id, time.monotonic() - age, asyncio.get_running_loop(), asyncio.Event())
        self._waiters.add(waiter)
        self._joined.set()
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await waiter.woken.wait()
        finally:
            self._waiters.discard(waiter)

    def close(self) -> None:
        self.closed = True

    def _poll(self) -> None:
        pause = None
        while True:
            self._joined.wait(pause)
            self._joined.clear()
            time.sleep(_LEAST_PAUSE)
            waiters = self._waiters.copy()
            going = {each.id for each in waiters}
            try:
                going = still_going(self._store, going) if going and not self.closed else set()
            except Exception as error:
                log.warning("Could not look for ended jobs (%s)", type(error).__name__)
                time.sleep(_MOST_PAUSE)
            for waiter in waiters:
                if waiter.id not in going:
                    self._waiters.discard(waiter)
                    waiter.loop.call_soon_threadsafe(waiter.woken.set)
            youngest = max((each.since for each in waiters if each.id in going), default=None)
            pause = youngest and min((time.monotonic() - youngest) * _SHARE_OF_AGE, _MOST_PAUSE)


@dataclass(frozen=True)
class Preference:
    watcher: Watcher
    seconds: float

    async def until_ended(self, id: str) -> None:
        await self.watcher.wait(id, self.seconds)


async def _preference(
    request: Request,
    prefer: Annotated[
        str, Header(description="`wait=SECONDS` holds the answer until it ends", examples=["wait=2"])
    ] = "",
) -> Preference:
    seconds = float(asked[1]) if (asked := _WAIT.search(prefer)) else 0
    state = request.app.state
    return Preference(state.watcher, min(seconds, state.store.settings.max_wait_seconds))


Waiting: TypeAlias = Annotated[Preference, Depends(_preference)]
