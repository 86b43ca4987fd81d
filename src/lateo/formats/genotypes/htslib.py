"""VCF and BCF files, opened by htslib through pysam.

Text reaches it through a pipe. So it is decoded and held to a size like any other input, htslib sees no name
of a file to look for an index beside, and each fault has its row.
"""

import os
import re
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, TextIO, TypeAlias

from lateo.errors import InputError, LimitError
from lateo.formats.genotypes.options import LIMITS
from lateo.formats.source import Source
from lateo.formats.tables.cells import as_text, is_whole_number, quoted
from lateo.formats.tables.open import MAX_LINE_CHARACTERS, file_of, open_bytes, open_text, refuse_larger

if TYPE_CHECKING:
    from pysam import VariantFile, VariantRecord

Wanted: TypeAlias = Callable[[str, str, int], bool]
"""Judges a record by its name, chromosome and position."""
Records: TypeAlias = Iterator[tuple[int | None, "VariantRecord"]]
"""Each with its row, if the file is text."""
_Lines: TypeAlias = Iterator[tuple[int, str]]

FIXED_COLUMNS = ("#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT")
BCF_SIGNATURE = b"BCF\x02"
CALL = re.compile(r"[/|]?(\d{1,4}|\.)(?:([/|])(\d{1,4}|\.))?", re.ASCII)
NOT_A_CALL = "is not a haploid or diploid genotype."
# It reads earlier versions' genotypes too. With no other definitions, htslib takes every value as text.
_VERSION = "##fileformat=VCFv4.4\n"
# bgzip starts each block with the first of these, and ends a file with an empty block (SAM spec., 4.1).
_BGZF_START = re.compile(rb"\x1f\x8b\x08\x04.{6}\x06\x00BC", re.DOTALL)
_BGZF_END = b"\x1b\x00\x03" + bytes(9)


def record_name(name: str | None, chromosome: str, position: int) -> str:
    return name if name and name != "." else f"{chromosome}:{position}"


@contextmanager
def open_vcf(source: Source, wanted: Wanted) -> Iterator[tuple[list[str], Records]]:
    """The samples' ids, and the wanted records."""
    try:
        import pysam
    except ImportError:
        raise source.error(
            "VCF and BCF files need pysam, which has no build for Windows. Send the file to a lateo service, "
            "use WSL, or convert it with `plink2 --make-bed`."
        ) from None
    refuse_truncated(source)
    with open_bytes(source) as stream:
        is_binary = stream.read(len(BCF_SIGNATURE)) == BCF_SIGNATURE
    verbosity = pysam.set_verbosity(0)
    try:
        with (_open_binary if is_binary else _open_text)(source, wanted, pysam.VariantFile) as opened:
            yield opened
    finally:
        pysam.set_verbosity(verbosity)


def refuse_truncated(source: Source) -> None:
    """A file that was cut between two of bgzip's blocks is still a sound gzip file."""
    with file_of(source).open("rb") as file:
        if _BGZF_START.match(file.read(16)):
            file.seek(-len(_BGZF_END), os.SEEK_END)
            if file.read() != _BGZF_END:
                raise source.error("The file is truncated: it lacks bgzip's end marker. Copy it again.")


@contextmanager
def _open_binary(
    source: Source, wanted: Wanted, opener: "type[VariantFile]"
) -> Iterator[tuple[list[str], Records]]:
    refuse_larger(source, source.max_bytes)
    try:
        with file_of(source).open("rb") as file, opener(file.fileno()) as variants:
            if not (ids := list(variants.header.samples)):
                raise source.error("The file has no samples.")
            kept = (
                each
                for each in variants
                if wanted(record_name(each.id, each.chrom, each.pos), each.chrom, each.pos)
            )
            yield ids, ((None, record) for record in kept)
    except (OSError, ValueError, IndexError) as problem:
        if isinstance(problem, InputError):
            raise
        raise source.error("The BCF file is damaged. Copy it again.") from None


@contextmanager
def _open_text(
    source: Source, wanted: Wanted, opener: "type[VariantFile]"
) -> Iterator[tuple[list[str], Records]]:
    sent: deque[tuple[int, str]] = deque()

    def feed(pipe: int) -> None:
        with suppress(BrokenPipeError), open(pipe, "w", encoding="utf-8") as out:
            out.write(header)
            for row, line in lines:
                if not line.isspace() and _is_wanted(source, row, line, ids, wanted):
                    sent.append((row, line))
                    out.write(line.rstrip() + "\n")

    def records(variants: "VariantFile") -> Records:
        try:
            for record in variants:
                yield sent.popleft()[0], record
        except (OSError, ValueError):
            raise _fault(source, *sent[0], ids) from None
        feeding.result()

    with open_text(source) as text, ThreadPoolExecutor(1) as thread:
        lines = _numbered_lines(source, text)
        header, ids = _header(source, lines)
        reading, writing = os.pipe()
        feeding = thread.submit(feed, writing)
        with open(reading, "rb") as pipe:  # noqa: PTH123
            try:
                variants = opener(pipe.fileno())
            except (OSError, ValueError):
                raise source.error("The lines that begin with ## are not a VCF header.") from None
            try:
                yield ids, records(variants)
            finally:
                with suppress(OSError):
                    variants.close()


def _numbered_lines(source: Source, text: TextIO) -> _Lines:
    for row, line in enumerate(iter(lambda: text.readline(MAX_LINE_CHARACTERS), ""), 1):
        if len(line) == MAX_LINE_CHARACTERS:
            raise source.error(f"A line may have {MAX_LINE_CHARACTERS:,} characters.", row, kind=LimitError)
        yield row, line


def _header(source: Source, lines: _Lines) -> tuple[str, list[str]]:
    """A header for htslib, and the samples' ids."""
    row, line = next(((row, line) for row, line in lines if line.strip() and line[:2] != "##"), (None, ""))
    names = [as_text(name) or "" for name in line.rstrip().split("\t")]
    ids = names[len(FIXED_COLUMNS) :]
    if tuple(name.upper() for name in names[: len(FIXED_COLUMNS)]) != FIXED_COLUMNS or not ids:
        message = f"Expected {', '.join(FIXED_COLUMNS)} and then the samples, separated by tabs."
        raise source.error(message, row)
    source.check_limit(len(ids), LIMITS["samples"], "samples")
    columns: dict[str, int] = {}
    for column, name in enumerate(ids, len(FIXED_COLUMNS) + 1):
        if not name:
            raise source.error(f"The sample in column {column} has no id.", row)
        if columns.setdefault(name, column) != column:
            raise source.error(
                f"The id {quoted(name)} is in columns {columns[name]} and {column}.", row, name
            )
    return _VERSION + "\t".join([*FIXED_COLUMNS, *map(str, range(len(ids)))]) + "\n", ids


def _is_wanted(source: Source, row: int, line: str, ids: list[str], wanted: Wanted) -> bool:
    """htslib would pass over surplus samples, and take any position."""
    chromosome, position, name, *_ = [*line.split("\t", 3), "", ""]
    if not chromosome:
        raise source.error("The record has no chromosome.", row, "#CHROM")
    if not is_whole_number(position):
        raise source.error(f"{quoted(position)} is not a position.", row, "POS")
    if not wanted(record_name(name, chromosome, int(position)), chromosome, int(position)):
        return False
    if (samples := line.rstrip().count("\t") + 1 - len(FIXED_COLUMNS)) < 1:
        raise source.error("This record ends before its samples.", row, FIXED_COLUMNS[samples - 1])
    if samples != len(ids):
        message = f"This record has {samples:,} samples, but the header has {len(ids):,}."
        raise source.error(message, row, ids[min(samples, len(ids) - 1)])
    return True


def _fault(source: Source, row: int, line: str, ids: list[str]) -> InputError:
    """htslib does not say which sample it stumbled on."""
    *_, keys, cells = line.rstrip().split("\t", len(FIXED_COLUMNS))
    for sample, cell in zip(ids, cells.split("\t"), strict=True):
        if cell.count(":") > keys.count(":"):
            return source.error(f"{quoted(cell)} has more values than FORMAT names.", row, sample)
        if keys.startswith("GT") and not CALL.fullmatch(call := cell.partition(":")[0]):
            return source.error(f"{quoted(call)} {NOT_A_CALL}", row, sample)
    return source.error("This is not a VCF record.", row)
