"""The style and scripts that draw a result. plotly.js comes from the plotly wheel."""

import base64
import hashlib
import re
from functools import cache
from importlib.resources import files
from pathlib import Path

STATIC = Path(__file__).with_name("static")
PLOTLY = Path(str(files("plotly") / "package_data" / "plotly.min.js"))


def source_hash(source: str) -> str:
    """How a Content-Security-Policy names an inline script or style."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


@cache
def plotly_style_ids() -> list[str]:
    """The ids under which plotly.js adds its bundled style sheets, which differ between its releases."""
    return re.findall(r'getElementById\("([0-9a-f]{64})"\)', PLOTLY.read_text("utf-8"))
