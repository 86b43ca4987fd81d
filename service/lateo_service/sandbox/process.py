"""Sandboxes and their fork server, as the API sees them."""

import asyncio
import os
import pickle
import socket
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from tempfile import TemporaryFile
from threading import Lock
from typing import Any

import psutil

from lateo_service.sandbox.fork_server import MESSAGE_BYTES
from lateo_service.sandbox.inside import LENGTH, last_entry
from lateo_store.logs import request_id
from lateo_store.settings import Settings
from lateo_store.store import Store

# polars' memory and idle spinning grow with its threads, and several sandboxes may be at work.
_MOST_THREADS = 4


class ForkServer:
    """Its methods block."""

    def __init__(self, warm: bool) -> None:
        self._orders, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._ordering = Lock()
        threads = min(len(os.sched_getaffinity(0)), _MOST_THREADS)
        with theirs:
            # -P keeps the current folder off the path, and a group of its own keeps Ctrl-C from it.
            self._process = subprocess.Popen(
                [
                    sys.executable,
                    "-P",
                    "-m",
                    "lateo_service.sandbox.fork_server",
                    *(["--warm"] if warm else []),
                ],
                stdin=theirs.fileno(),
                env=os.environ | {"OPENBLAS_NUM_THREADS": "1", "POLARS_MAX_THREADS": str(threads)},
                process_group=0,
            )

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def order(self, message: bytes, *files: int) -> int:
        with self._ordering:
            socket.send_fds(self._orders, [message], files)
            if not (answer := self._orders.recv(MESSAGE_BYTES)):
                raise ConnectionResetError("The fork server has ended.")
        return int(answer)

    def close(self) -> None:
        self._orders.shutdown(socket.SHUT_WR)
        self._process.wait()


class Sandbox:
    _process: psutil.Process
    _answers: asyncio.StreamReader
    _calls: asyncio.StreamWriter
    first_memory: int

    def __init__(self, forks: ForkServer) -> None:
        self._forks = forks
        # Not `os.memfd_create`, which conda's Pythons lack.
        self._entry_file = TemporaryFile()  # noqa: SIM115 (it is read after the process has ended)
        self._ending: asyncio.Future[int | None] | None = None

    async def start(self, settings: Settings) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            pid = await asyncio.to_thread(
                self._forks.order, b"fork", theirs.fileno(), self._entry_file.fileno()
            )
        self._process = psutil.Process(pid)
        self.first_memory = self.memory()
        self._answers, self._calls = await asyncio.open_unix_connection(sock=ours)
        self._calls.write(pickle.dumps(settings))

    @property
    def is_alive(self) -> bool:
        return not self._answers.at_eof() and self._forks.is_alive

    @property
    def entry(self) -> int | None:
        """The job of a batch whose input it is reading, or was when it ended."""
        return last_entry(self._entry_file.fileno())

    def memory(self) -> int:
        """Resident bytes, apart from mapped files, which the system can take back."""
        try:
            used = self._process.memory_info()
        except psutil.Error:
            return 0
        return used.rss - used.shared

    async def ask(self, call: Callable[[Store], Any]) -> Any:
        """Raises `EOFError` or `ConnectionError` if the process ends first."""
        self._calls.write(pickle.dumps((call, request_id.get())))
        [length] = LENGTH.unpack(await self._answers.readexactly(LENGTH.size))
        return pickle.loads(await self._answers.readexactly(length))

    def stop(self) -> "asyncio.Future[int | None]":
        """Kill it now. The future has its exit code, once its files are erased."""
        if self._ending is None:
            with suppress(psutil.Error):
                self._process.kill()
            self._calls.close()
            self._ending = asyncio.get_running_loop().run_in_executor(None, self._exit_code)
        return self._ending

    def _exit_code(self) -> int | None:
        with suppress(ConnectionError):
            return self._forks.order(b"%d" % self._process.pid)
        return None
