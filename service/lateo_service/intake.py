"""A submission's way from its client to a sandbox. The API's own process never parses it."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import Annotated, Any, TypeAlias

from fastapi import Depends, Header, Request, UploadFile

from lateo_service.auth import Writer
from lateo_service.bodies import parse
from lateo_service.context import BaseUrl
from lateo_service.sandbox.inside import reading_for
from lateo_service.sandbox.pool import Call, Sandboxes
from lateo_service.submission import Submission
from lateo_store.admission import Admitted
from lateo_store.store import Store

_HELD_BYTES = 64 << 10
# Room for small files and a kind's code, and for JSON, which grows many times over as Python's objects.
_LEAST_MEMORY_BYTES = 384 << 20
_MEMORY_PER_BYTE = 64


@dataclass(frozen=True)
class Body:
    """A request's body, which a sandbox can read while the request lasts."""

    content: bytes | Path
    size: int

    def parse(self, store: Store) -> Any:
        content = self.content if isinstance(self.content, bytes) else self.content.read_bytes()
        return parse(content, store.settings.max_nesting)


@asynccontextmanager
async def received(request: Request) -> AsyncIterator[Body]:
    with SpooledTemporaryFile(_HELD_BYTES) as spool:
        # This writes on a thread once the body has gone to disk.
        writer = UploadFile(spool)  # type: ignore[arg-type]
        async for chunk in request.stream():
            await writer.write(chunk)
        size = spool.tell()
        spool.seek(0)
        # The file has no name, so nothing is left of it whichever process is killed.
        yield Body(
            spool.read() if size <= _HELD_BYTES else Path(f"/proc/{os.getpid()}/fd/{spool.fileno()}"), size
        )


@dataclass(frozen=True)
class Intake:
    project_id: str
    base_url: str
    idempotency_key: str | None

    async def submit(self, request: Request, is_batch: bool) -> str:
        """Give the id of the job or batch that the request's body makes."""
        sandboxes: Sandboxes = request.app.state.sandboxes
        async with received(request) as body:
            memory = _LEAST_MEMORY_BYTES + _MEMORY_PER_BYTE * body.size
            # A client that sends a key will ask again, and should then find the work done.
            will_retry = self.idempotency_key is not None
            call = Call("submit", partial(self._accept, body, is_batch), memory, outlives_client=will_retry)
            async with sandboxes.answer(request, call) as admitted:
                for lane in admitted.lanes:
                    request.app.state.store.doorbell.ring(lane)
                return admitted.id

    def _accept(self, body: Body, is_batch: bool, store: Store) -> Admitted:
        submission = Submission(store, self.project_id, self.base_url, self.idempotency_key, reading_for)
        return submission.accept(body.parse(store), is_batch)


async def _intake(
    caller: Writer,
    base_url: BaseUrl,
    idempotency_key: Annotated[
        str | None,
        Header(min_length=1, max_length=255, description="A repeat with the same key makes nothing new"),
    ] = None,
) -> Intake:
    return Intake(caller.project_id, base_url, idempotency_key)


Submitting: TypeAlias = Annotated[Intake, Depends(_intake)]
