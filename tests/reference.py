"""Where the public data with independently computed answers is, if it is there at all."""

import os
from pathlib import Path

REFERENCE = Path(os.environ.get("LATEO_REFERENCE_DIR", Path(__file__).parents[2] / "shared" / "reference"))
