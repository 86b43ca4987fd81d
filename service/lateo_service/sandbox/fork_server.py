"""The process from which sandboxes are forked. It has imported the code, so each starts in milliseconds.

It takes orders on its standard input, a socket. multiprocessing's own fork server listens at a path instead,
which fails where TMPDIR is long or is cleaned, and its children outlive a parent that is killed.
"""

import gc
import os
import shutil
import signal
import socket
import sys
import warnings
from contextlib import suppress
from importlib import import_module
from tempfile import mkdtemp

from lateo.kinds import all_kinds
from lateo_service.sandbox.inside import serve

MESSAGE_BYTES = 32


def take_orders(orders: socket.socket) -> None:
    """An order with files starts a sandbox, and gets its id. One with an id ends it, and gets its code."""
    folders: dict[int, str] = {}

    def end(pid: int) -> int:
        os.kill(pid, signal.SIGKILL)
        _, status = os.waitpid(pid, 0)
        shutil.rmtree(folders.pop(pid), ignore_errors=True)
        return os.waitstatus_to_exitcode(status)

    try:
        while (received := socket.recv_fds(orders, MESSAGE_BYTES, 2))[0]:
            message, files, *_ = received
            if files:
                answer = _fork(orders, files, folder := mkdtemp(prefix="lateo-"))
                folders[answer] = folder
            else:
                answer = end(int(message))
            orders.send(b"%d" % answer)
    finally:
        for pid in list(folders):
            end(pid)


def _fork(orders: socket.socket, files: list[int], folder: str) -> int:
    channel, entry_file = files
    if (pid := os.fork()) == 0:
        try:
            orders.close()
            serve(socket.socket(fileno=channel), entry_file, folder)
        finally:
            os._exit(1)
    for file in files:
        os.close(file)
    return pid


if __name__ == "__main__":
    # A service manager may signal every process. This one ends when the API does, however that ends.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    # Collecting garbage among the imports would add a third to their time.
    gc.set_threshold(500_000)
    import_module("lateo_service.app")
    for kind in all_kinds().values() if "--warm" in sys.argv else []:
        kind.load_computation()
        kind.load_presentation()
    # Importing polars starts threads that tidy its memory and files. They sleep, as nothing here uses polars.
    warnings.filterwarnings("ignore", ".* is multi-threaded", DeprecationWarning)
    # Each full collection would otherwise walk every library's heap, and copy its pages.
    gc.freeze()
    with suppress(ConnectionError):
        take_orders(socket.socket(fileno=sys.stdin.fileno()))
    os._exit(0)
