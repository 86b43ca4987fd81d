"""Runs the comparisons of the kinds named, or of all, and puts their rows in docs/real-data.md."""

import pkgutil
import re
import sys
from importlib import import_module
from pathlib import Path

from benchmarks.harness import scratch

HERE = Path(__file__).parent
PAGE = HERE.parents[1] / "docs" / "real-data.md"
KINDS = [each.name for each in pkgutil.iter_modules([str(HERE)]) if each.name != "__main__"]
_ROWS = re.compile(r"^\| Kind \| Data .*\n.*\n((?:\|.*\n)*)", re.M)

for kind in sys.argv[1:] or KINDS:
    lines = []
    with scratch() as folder:
        for row in import_module(f"verification.real_data.{kind}").rows(folder):
            lines.append(f"| `{kind}` | {' | '.join(row[:3])} | {'Yes' if row.agrees else '**No**'} |\n")
            print(lines[-1], end="", flush=True)
    table = _ROWS.search(text := PAGE.read_text())
    lines += [each for each in table[1].splitlines(keepends=True) if not each.startswith(f"| `{kind}` ")]
    lines.sort(key=lambda line: line.split("|")[1])
    PAGE.write_text(text[: table.start(1)] + "".join(lines) + text[table.end(1) :])
