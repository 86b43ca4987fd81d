"""Uploads."""

import asyncio
import hashlib
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Query, Request
from fastapi.concurrency import run_in_threadpool

from lateo.errors import InputError
from lateo.wire import Upload
from lateo_service.auth import Writer
from lateo_service.context import TheStore
from lateo_service.problems import Refusal
from lateo_store import uploads
from lateo_store.store import Store

_BLOCK_BYTES = 1 << 20
_BODY = {
    "required": True,
    "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
}

router = APIRouter(prefix="/v1", tags=["files"])


@router.post("/files", status_code=201, openapi_extra={"requestBody": _BODY})
async def upload_file(
    request: Request,
    store: TheStore,
    caller: Writer,
    name: Annotated[str, Query(min_length=1, max_length=255, description="Shown in messages")] = "upload",
) -> Upload:
    """Store the body, which is the file itself, for jobs to name as `{"file": id}`."""
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise Refusal(415, "multipart", "Send the file itself as the body, as `curl --data-binary` does.")
    return await receive_file(store, caller.project_id, name, request.stream())


@router.delete("/files/{file_id}", status_code=204)
def delete_file(file_id: str, store: TheStore, caller: Writer) -> None:
    """Erase a file that no job uses."""
    uploads.delete_upload(store, caller.project_id, file_id)


async def receive_file(store: Store, project_id: str, name: str, chunks: AsyncIterator[bytes]) -> Upload:
    with store.files.draft() as draft:
        sha256 = await _write(draft, chunks)
        if draft.stat().st_size == 0:
            raise InputError(f"{name}: The file is empty.")
        return await run_in_threadpool(uploads.add_upload, store, project_id, name, draft, sha256)


async def _write(path: Path, chunks: AsyncIterator[bytes]) -> str:
    """One block is hashed and written on another thread while the next arrives."""
    digest = hashlib.sha256()
    with path.open("wb") as file:

        def absorb(block: list[bytes]) -> None:
            whole = b"".join(block)
            digest.update(whole)
            file.write(whole)

        absorbing: asyncio.Future[None] | None = None
        block, size = [], 0
        try:
            async for chunk in chunks:
                block.append(chunk)
                if (size := size + len(chunk)) >= _BLOCK_BYTES:
                    if absorbing is not None:
                        await absorbing
                    absorbing = asyncio.get_running_loop().run_in_executor(None, absorb, block)
                    block, size = [], 0
        finally:
            if absorbing is not None:
                await absorbing
        absorb(block)
    return digest.hexdigest()
