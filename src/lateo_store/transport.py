"""A Celery broker for one machine: a message is a file, and a named pipe wakes whoever waits for one.

kombu's own filesystem transport polls, and lets a reader see a message that is half written.
"""

import os
import select
from contextlib import suppress
from functools import cache
from pathlib import Path
from queue import Empty
from typing import Any

from kombu.transport import virtual
from kombu.utils.json import dumps, loads

from lateo_store.ids import new_id

_WAIT_SECONDS = 1
_MOST_WAITING = 64


class Channel(virtual.Channel):
    def _put(self, queue: str, message: Any, **_: Any) -> None:
        folder = self._folder(queue)
        pipe = _pipe(folder)
        # Every message says the same, so more than a few waiting would only slow their readers.
        if len(list(folder.glob("*.message"))) >= _MOST_WAITING:
            return
        draft = folder / new_id()
        draft.write_text(dumps(message))
        draft.rename(draft.with_suffix(".message"))
        with suppress(BlockingIOError):
            os.write(pipe, b".")

    def _get(self, queue: str, timeout: float | None = None) -> Any:
        folder = self._folder(queue)
        if select.select([_pipe(folder)], [], [], _WAIT_SECONDS)[0]:
            with suppress(BlockingIOError):
                os.read(_pipe(folder), 1)
        for path in folder.glob("*.message"):
            # Of several readers, only one can remove the file. A power cut may leave it empty.
            with suppress(FileNotFoundError, ValueError):
                text = path.read_text()
                path.unlink()
                return loads(text)
        raise Empty

    def _folder(self, queue: str) -> Path:
        connection: Any = self.connection
        return Path(connection.client.transport_options["folder"], queue)


class Transport(virtual.Transport):
    Channel = Channel
    driver_type = driver_name = "folder"
    polling_interval = 0


@cache
def _pipe(folder: Path) -> int:
    folder.mkdir(exist_ok=True)
    with suppress(FileExistsError):
        os.mkfifo(folder / "wake")
    return os.open(folder / "wake", os.O_RDWR | os.O_NONBLOCK)
