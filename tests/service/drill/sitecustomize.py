"""With this folder on PYTHONPATH, lateo has one more kind: `drill`, which misbehaves on request."""

from pathlib import Path

import lateo.kinds

lateo.kinds.__path__.append(str(Path(__file__).with_name("kinds")))
