"""What genome tools write above their tables."""

import re
from pathlib import Path
from typing import NamedTuple

from lateo.formats.source import Source
from lateo.formats.tables.open import MAX_LINE_CHARACTERS, container, open_text

# A SAM header, as GATK writes it or a spreadsheet saves it; a genome browser's lines; and comments that do
# not name the columns.
_ABOVE = re.compile(
    r'"?@[A-Z]{2}"?[\t,;]|'
    r"#?(track|browser)( |$)|##|#(?!.*(?i:\b(chr(om|omosome|s)?|contig|seqnames)\b))"
)
_MOST_LINES = 1_000_000  # one for each contig of a draft assembly


class Preamble(NamedTuple):
    lines: list[str]
    following: str
    """The first line after them."""

    def value(self, pattern: str) -> str | None:
        """The first group of the first line that matches."""
        return next((found[1] for line in self.lines if (found := re.match(pattern, line))), None)


def read_preamble(source: Source) -> Preamble:
    lines: list[str] = []
    if not isinstance(source.content, Path) or container(source.content) not in ("plain", "gzip"):
        return Preamble(lines, "")
    with open_text(source) as text:
        # An Illumina report has sections, of which the table is the last.
        in_sections = False
        while (line := text.readline(MAX_LINE_CHARACTERS)) and len(lines) < _MOST_LINES:
            in_sections = in_sections or line.startswith("[Header]")
            if not (in_sections or _ABOVE.match(line) or (lines and line.isspace())):
                break
            in_sections = in_sections and not line.startswith("[Data]")
            lines.append(line.rstrip()[:1000])
    return Preamble(lines, line.strip())
