"""The records of a VCF or BCF file. Their samples' cells stay text until some of their values are wanted."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import NamedTuple, TextIO, TypeAlias

import numpy as np

from lateo.arrays import Bools, Ints
from lateo.errors import InputError
from lateo.formats.genotypes.htslib import BCF_SIGNATURE, FIXED_COLUMNS, open_bcf, refuse_truncated
from lateo.formats.genotypes.options import LIMITS
from lateo.formats.source import Source
from lateo.formats.tables.cells import as_text, is_whole_number, quoted
from lateo.formats.tables.open import open_bytes, open_text, read_lines

Wanted: TypeAlias = Callable[[str, str, int], bool]
"""Judges a record by its name, chromosome and position."""
_Line: TypeAlias = tuple[int | None, bytes]
"""With its row, if the file is text."""

_BLOCK_CHARACTERS = 1 << 18  # which stay in cache from decoding to counting


class Record(NamedTuple):
    source: Source
    ids: list[str]
    row: int | None
    name: str
    chromosome: str
    position: int
    alleles: list[str]
    """REF, and then those of ALT."""
    filters: str
    keys: tuple[str, ...]
    """Of FORMAT."""
    text: bytes
    """The samples' cells."""

    def error(self, message: str, sample: int, side: int = 0) -> InputError:
        located = message if self.row else f"At {quoted(self.name)}, {message}"
        return self.source.error(located, self.row, self.ids[sample])

    def cells(self, *keys: str) -> tuple[list[str], Ints]:
        """The distinct values of these keys, joined by colons, and which each sample has. A dot is none."""
        from lateo.formats.genotypes.kernels import distinct_cells

        places, is_wanted = _places(self.keys, keys)
        by_sample, spans = distinct_cells(np.frombuffer(self.text, np.uint8), is_wanted, len(self.ids))
        cells = [self.text[start:end].decode(errors="replace") for start, end in spans.tolist()]
        if not cells or "\t" in "".join(cells):
            count = self.text.count(b"\t") + 1
            message = f"This record has {count:,} samples, but the header has {len(self.ids):,}."
            raise self.error(message, min(count, len(self.ids) - 1))
        for code, cell in enumerate(cells):
            if cell.count(":") >= len(self.keys):
                message = f"{quoted(cell)} has more values than FORMAT names."
                raise self.error(message, int((by_sample == code).argmax()))
            if len(self.keys) > 1:
                values = cell.split(":")
                cells[code] = ":".join([values[at] if at < len(values) else "." for at in places])
        return cells, by_sample


@lru_cache(100)
def _places(keys: tuple[str, ...], wanted: tuple[str, ...]) -> tuple[list[int], Bools]:
    places = [keys.index(key) for key in wanted if key in keys]
    return places, np.isin(range(len(keys)), places)


def _name(name: str, chromosome: str, position: int) -> str:
    return name if name and name != "." else f"{chromosome}:{position}"


@contextmanager
def open_vcf(
    source: Source, keys: Collection[str], wanted: Wanted
) -> Iterator[tuple[list[str], Iterator[Record]]]:
    """The samples' ids, and the wanted records. They may lack any but these keys of FORMAT."""

    def is_wanted(name: str, chromosome: str, position: int) -> bool:
        return wanted(_name(name, chromosome, position), chromosome, position)

    refuse_truncated(source)
    with open_bytes(source) as stream:
        is_binary = stream.read(len(BCF_SIGNATURE)) == BCF_SIGNATURE
    if is_binary:
        with open_bcf(source, keys, is_wanted) as (ids, texts):
            yield ids, _records(source, ids, ((None, text.rstrip()) for text in texts), wanted)
    else:
        with open_text(source) as text:
            ids = _header(source, lines := _lines(source, text))
            yield ids, _records(source, ids, lines, wanted)


def _lines(source: Source, text: TextIO) -> Iterator[_Line]:
    """Those that are not empty."""
    row = 0
    while block := read_lines(source, text, _BLOCK_CHARACTERS).encode(errors="replace"):
        start = 0
        while start < len(block):
            if (end := block.find(b"\n", start)) < 0:
                end, message = len(block), f"{source.name} has no line end after its last record."
                source.warn("unfinished_line", f"{message} Was it cut short?")
            row, line, start = row + 1, block[start:end].rstrip(), end + 1
            if line:
                yield row, line


def _header(source: Source, lines: Iterator[_Line]) -> list[str]:
    """The samples' ids."""
    row, line = next((each for each in lines if not each[1].startswith((b"##", b'"##'))), (None, b""))
    names = [as_text(name) or "" for name in line.decode().split("\t")]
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
    return ids


def _records(source: Source, ids: list[str], lines: Iterable[_Line], wanted: Wanted) -> Iterator[Record]:
    for row, line in lines:
        *fixed, text = line.split(b"\t", len(FIXED_COLUMNS))
        if len(fixed) < len(FIXED_COLUMNS):
            raise source.error("This record ends before its samples.", row, FIXED_COLUMNS[len(fixed)])
        # A spreadsheet puts quotes around a field that has commas.
        fields = b"\t".join(fixed).replace(b'"', b"").decode().split("\t")
        chromosome, place, name, reference, others, _, filters, _, keys = fields
        if not chromosome:
            raise source.error("The record has no chromosome.", row, "#CHROM")
        if not is_whole_number(place):
            raise source.error(f"{quoted(place)} is not a position.", row, "POS")
        if wanted(name := _name(name, chromosome, position := int(place)), chromosome, position):
            written = [reference] if others == "." else [reference, *others.split(",")]
            if not all(written) or "." in written:
                raise source.error("REF or ALT has an empty allele.", row, "ALT")
            # Bases may be in either case.
            alleles = [allele.upper() if allele.isalpha() else allele for allele in written]
            if len(set(alleles)) < len(alleles):
                raise source.error("REF and ALT list an allele twice.", row, "ALT")
            yield Record(
                source,
                ids,
                row,
                name,
                chromosome,
                position,
                alleles,
                filters,
                tuple(keys.split(":")),
                text,
            )
