"""Work that will be tried again, so that a failure is logged and ends no thread."""

import logging
import time
from collections.abc import Callable
from threading import Thread

from lateo_store.errors import DATABASE_UNAVAILABLE

log = logging.getLogger(__name__)


def attempt(chore: Callable[[], object]) -> None:
    try:
        chore()
    except DATABASE_UNAVAILABLE as error:
        log.warning("The database is unavailable (%s)", type(error).__name__)
    except Exception:
        log.exception("A worker's chore failed")


def every(seconds: float, chore: Callable[[], object]) -> None:
    def repeat() -> None:
        while True:
            attempt(chore)
            time.sleep(seconds)

    Thread(target=repeat, daemon=True).start()
