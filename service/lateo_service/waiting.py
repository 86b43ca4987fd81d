"""`Prefer: wait`: one poller of the database serves every request that is waiting for something to end."""

import asyncio
import logging
import re
import time
from contextlib import suppress
from dataclasses import dataclass, field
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

    async def wait(self, id: str, seconds: float, since: float) -> None:
        """Return when this job or batch has ended or is gone, or after so long, or at shutdown."""
        if self.closed:
            return
        waiter = _Waiter(id, since, asyncio.get_running_loop(), asyncio.Event())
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
    request: Request
    seconds: float
    since: float = field(default_factory=time.monotonic)

    async def until_ended(self, id: str) -> None:
        """Or until the client hangs up, as one does whose own timeout is shorter than its wait."""
        if not self.seconds:
            return
        watcher: Watcher = self.request.app.state.watcher
        ended = asyncio.create_task(watcher.wait(id, self.seconds, self.since))
        hung_up = asyncio.create_task(self._hang_up())
        try:
            await asyncio.wait([ended, hung_up], return_when=asyncio.FIRST_COMPLETED)
        finally:
            ended.cancel()
            hung_up.cancel()

    def status(self, ended: bool) -> int:
        """Of the answer to a submission."""
        return 200 if self.seconds and ended else 202

    async def _hang_up(self) -> None:
        while (await self.request.receive())["type"] != "http.disconnect":
            pass


async def _preference(
    request: Request,
    prefer: Annotated[
        str, Header(description="`wait=SECONDS` holds the answer until it ends", examples=["wait=2"])
    ] = "",
) -> Preference:
    seconds = float(asked[1]) if (asked := _WAIT.search(prefer)) else 0
    return Preference(request, min(seconds, request.app.state.store.settings.max_wait_seconds))


Waiting: TypeAlias = Annotated[Preference, Depends(_preference)]
