"""The binary forms of VCF: bgzip's blocks, and BCF, whose records htslib writes out as text through pysam."""

import os
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from lateo.errors import InputError
from lateo.formats.source import Source
from lateo.formats.tables.open import file_of, refuse_larger

if TYPE_CHECKING:
    from pysam import VariantFile

FIXED_COLUMNS = ("#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT")
BCF_SIGNATURE = b"BCF\x02"
# bgzip starts each block with the first of these, and ends a file with an empty block (SAM spec., 4.1).
_BGZF_START = re.compile(rb"\x1f\x8b\x08\x04.{6}\x06\x00BC", re.DOTALL)
_BGZF_END = b"\x1b\x00\x03" + bytes(9)


def is_bgzf(source: Source) -> bool:
    with file_of(source).open("rb") as file:
        return bool(_BGZF_START.match(file.read(16)))


def refuse_truncated(source: Source) -> None:
    """A file that was cut between two of bgzip's blocks is still a sound gzip file."""
    if is_bgzf(source):
        with file_of(source).open("rb") as file:
            file.seek(-len(_BGZF_END), os.SEEK_END)
            if file.read() != _BGZF_END:
                raise source.error("The file is truncated: it lacks bgzip's end marker. Copy it again.")


@contextmanager
def open_bcf(
    source: Source, keys: Collection[str], wanted: Callable[[str, str, int], bool]
) -> Iterator[tuple[list[str], Iterator[bytes]]]:
    """The samples' ids, and the wanted records with only these keys of FORMAT."""
    try:
        import pysam
    except ImportError:
        raise source.error(
            "BCF files need pysam, which has no build for Windows. Send the file to a lateo service, use "
            "WSL, or convert it to VCF."
        ) from None

    def lines(variants: "VariantFile") -> Iterator[bytes]:
        for record in variants:
            if wanted(record.id or ".", record.chrom, record.pos):
                if 0 < len(others := [key for key in record.format if key not in keys]) < len(record.format):
                    for key in others:
                        del record.format[key]
                yield str(record).encode()

    refuse_larger(source, source.max_bytes)
    verbosity = pysam.set_verbosity(0)
    try:
        # Given no name, htslib looks for no index beside the file.
        with file_of(source).open("rb") as file, pysam.VariantFile(file.fileno()) as variants:
            if not (ids := list(variants.header.samples)):
                raise source.error("The file has no samples.")
            yield ids, lines(variants)
    except (OSError, ValueError, IndexError) as problem:
        if isinstance(problem, InputError):
            raise
        raise source.error("The BCF file is damaged. Copy it again.") from None
    finally:
        pysam.set_verbosity(verbosity)
