"""lateo with no options beside a peer, on public data that it was not developed on.

Each module is named after a kind, and has `rows(folder)`, which yields a `Row` for each data set. `folder` is
for scratch files. The data are read where Debian's packages put them.
"""

import io
import subprocess
from pathlib import Path
from typing import NamedTuple

import polars as pl

R_LIBRARY, DOCS = Path("/usr/lib/R/site-library"), Path("/usr/share/doc")


class Row(NamedTuple):
    data: str
    """What it is, whose it is, and the package that has it."""
    ours: str
    theirs: str
    """Beginning with the peer's name."""
    agrees: bool


def from_r(program, **reading):
    """The data frame that an R program ends with."""
    command = ["Rscript", "-e", f"write.csv(suppressMessages({{{program}}}), row.names = FALSE, na = '')"]
    text = subprocess.run(command, check=True, capture_output=True, timeout=40).stdout
    return pl.read_csv(io.BytesIO(text), **({"infer_schema_length": None} | reading))


def shell(folder, *commands):
    for command in commands:
        subprocess.run(["bash", "-c", command], cwd=folder, check=True, capture_output=True)
