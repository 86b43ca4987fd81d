"""Starting worker processes, replacing those that end, and stopping them all."""

import logging
import os
import secrets
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from threading import Event, Thread

from lateo_store.settings import Lane, Settings

_POLL_SECONDS = 0.1
_LEAST_LIFE_SECONDS = 2
_STOP_SECONDS = 8

log = logging.getLogger(__name__)


class _Child:
    def __init__(self, *arguments: str) -> None:
        self.arguments = arguments
        self.began = time.monotonic()
        self.told_to_warm = False
        # -P keeps the current folder off the path.
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", *arguments],
            stdin=subprocess.PIPE,
            bufsize=0,
            env=os.environ | _thread_limits(),
            process_group=0,
        )

    def tell_to_warm(self) -> None:
        if not self.told_to_warm and self.process.stdin:
            self.told_to_warm = True
            with suppress(BrokenPipeError):
                self.process.stdin.write(b".")


def _thread_limits() -> dict[str, str]:
    # A fit uses its own threads, so BLAS need not start any.
    limits = {"OPENBLAS_NUM_THREADS": "1", "POLARS_MAX_THREADS": os.environ.get("LATEO_THREADS")}
    return {name: value for name, value in limits.items() if value}


@contextmanager
def supervised(settings: Settings, counts: Mapping[Lane, int]) -> Iterator[None]:
    """Keep so many workers running in each lane. They also stop by themselves if this process is killed."""
    prefix = f"{socket.gethostname()}-{secrets.token_hex(3)}"
    children = [
        _Child("lateo_worker.celery_worker", lane, f"{prefix}-{lane}-{number + 1}")
        for lane, count in counts.items()
        for number in range(count)
    ]
    # Compiling happens once, in a process of its own, where it holds no lock that a job needs.
    compiler = _Child("lateo_worker.warm") if settings.warm and children else None
    stopping = Event()

    def keep_running() -> None:
        while not stopping.wait(_POLL_SECONDS):
            for index, child in enumerate(children):
                code = child.process.poll()
                if code is not None and time.monotonic() - child.began > _LEAST_LIFE_SECONDS:
                    log.warning(
                        "Worker ended with code %s; replacing it", code, extra={"worker": child.arguments[-1]}
                    )
                    children[index] = _Child(*child.arguments)
                elif compiler is not None and compiler.process.poll() is not None:
                    child.tell_to_warm()

    keeper = Thread(target=keep_running, name="supervisor", daemon=True)
    keeper.start()
    try:
        yield
    finally:
        stopping.set()
        keeper.join()
        _stop([*children, compiler] if compiler else children)


def _stop(children: list[_Child]) -> None:
    for child in children:
        child.process.terminate()
    deadline = time.monotonic() + _STOP_SECONDS
    for child in children:
        try:
            child.process.wait(max(deadline - time.monotonic(), 0))
        except subprocess.TimeoutExpired:
            child.process.kill()
            child.process.wait()
