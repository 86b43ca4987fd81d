"""With this folder on PYTHONPATH, lateo has one more kind: `drill`, which misbehaves on request."""

import os
import signal
from pathlib import Path

import lateo.kinds

lateo.kinds.__path__.append(str(Path(__file__).with_name("kinds")))

if os.environ.get("DRILL_DIES_AT_THE_DOORBELL"):
    from lateo_store.doorbell import Doorbell

    Doorbell.ring = lambda _, lane: lane == "long" and os.kill(os.getpid(), signal.SIGKILL)
