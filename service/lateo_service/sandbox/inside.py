"""A sandbox's own side: it takes calls from its socket, and answers each."""

import gc
import os
import pickle
import resource
import signal
import socket
import struct
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from lateo_service.problems import Refusal, to_refusal
from lateo_store.errors import FileLost, FileStoreUnavailable
from lateo_store.logs import configure_logs, request_id
from lateo_store.store import Store

LENGTH = struct.Struct("!Q")
"""Comes before each pickled answer."""
_ENTRY = struct.Struct("!I")

_entry_file = -1


def serve(channel: socket.socket, entry_file: int, folder: str) -> None:
    """`entry_file` is for what the API should know after a crash. `folder` is erased when this ends."""
    global _entry_file
    _entry_file = entry_file
    _prepare_process()
    tempfile.tempdir = folder
    with channel.makefile("rb") as calls:
        configure_logs(settings := pickle.load(calls))
        store = Store(settings)
        store.files.scratch = Path(folder)
        while calls.peek(1):
            # The system may have cleaned it away while this process was idle.
            Path(folder).mkdir(exist_ok=True)
            answer = pickle.dumps(_answer(store, *pickle.load(calls)))
            channel.sendall(LENGTH.pack(len(answer)) + answer)


def _answer(store: Store, call: Callable[[Store], Any], id: str | None) -> Any | Refusal:
    request_id.set(id)
    try:
        return _despite_erasure(call, store)
    except MemoryError:
        os.abort()
    # A panic in Rust is no `Exception`.
    except BaseException as error:
        return to_refusal(error)


def _despite_erasure(call: Callable[[Store], Any], store: Store) -> Any:
    """A file may be erased while it is read. Its row goes first, so a second try gives the right refusal."""
    try:
        return call(store)
    except (OSError, FileLost, FileStoreUnavailable) as error:
        # Some parsers report a missing file as a bare OSError.
        if isinstance(error, FileStoreUnavailable) and not isinstance(error.__cause__, FileNotFoundError):
            raise
    return call(store)


def _prepare_process() -> None:
    # A machine that runs out of memory should kill a sandbox first, and no core file should keep its data.
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # A stacked table holds a file open for each large part.
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    # A batch makes many small objects at once.
    gc.set_threshold(20_000)


@contextmanager
def reading_for(seconds: float, entry: int | None) -> Iterator[None]:
    """Have the system kill this sandbox after so much processor time, even inside a parser's native code.

    So a busy machine refuses no more than an idle one. Compiling or loading a kernel does not count.
    """
    from numba.core.event import install_listener

    from lateo_service.sandbox.compiling import ClockStopper

    if entry is not None:
        os.pwrite(_entry_file, _ENTRY.pack(entry), 0)
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        with install_listener("numba:compiler_lock", ClockStopper()):
            yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        os.ftruncate(_entry_file, 0)


def last_entry(entry_file: int) -> int | None:
    """The job of a batch that a sandbox was reading."""
    noted = os.pread(entry_file, _ENTRY.size, 0)
    return _ENTRY.unpack(noted)[0] if noted else None
