"""The API under uvicorn."""

import gc
import signal
import socket
from types import FrameType

import uvicorn

from lateo_service.app import create_app
from lateo_store.store import Store
from lateo_store.uploads import clear_interrupted

_SHUTDOWN_SECONDS = 5


class _Server(uvicorn.Server):
    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        # Requests that are waiting for a job get their answer now, not a broken connection later.
        state = self.config.app.state  # type: ignore[union-attr]
        state.watcher.close()
        state.sandboxes.close()
        super().handle_exit(sig, frame)


def run_api(store: Store, listener: socket.socket) -> None:
    """Serve until SIGINT or SIGTERM, and then return."""
    config = uvicorn.Config(
        create_app(store),
        log_config=None,
        access_log=False,
        server_header=False,
        ws="none",
        timeout_keep_alive=75,
        timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
    )
    server = _Server(config)
    # uvicorn raises the signal again once it has stopped, which would end the process before its workers.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, server.handle_exit)
    # Connects to the broker now, so that the first job does not wait for that.
    store.doorbell.ring("short")
    clear_interrupted(store)
    # Each full collection would otherwise walk every library's heap.
    gc.freeze()
    # The command put off collecting while it imported.
    gc.set_threshold(2000)
    server.run([listener])
