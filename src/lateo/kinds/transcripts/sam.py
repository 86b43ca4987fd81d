"""A SAM or BAM file against transcripts: its header, and its alignments in batches. oxbow parses both."""

import gzip
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from io import SEEK_END
from typing import Any, BinaryIO

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lateo.arrays import Floats
from lateo.errors import InputError
from lateo.formats.genotypes.htslib import is_bgzf, refuse_truncated
from lateo.formats.source import Source
from lateo.formats.tables.cells import quoted
from lateo.formats.tables.open import container, file_of, open_bytes, refuse_larger
from lateo.kinds.transcripts.classes import check_limit
from lateo.kinds.transcripts.lines import Names
from lateo.kinds.transcripts.placement_kernels import ALIGNMENT, REVERSE, SECOND, TRANSCRIPT_SHIFT

# Flags, from section 1.4 of the SAM specification.
_PAIRED, _UNALIGNED, _MATE_UNALIGNED, _REVERSE, _SECOND = 0x1, 0x4, 0x8, 0x10, 0x80
_SECONDARY, _FAILED, _SUPPLEMENTARY = 0x100, 0x200, 0x800
# Each batch repeats the names of its transcripts, so small ones are slow.
BATCH_ROWS = 1 << 20
_GLANCE_ROWS = 20_000
# The longest human transcripts have about a third of this.
_LONGEST_TRANSCRIPT = 1_000_000
_CHROMOSOME = r"(?i)^chr(omosome)?_?(\d{1,2}|[XYZW]|[IVX]{1,5})$"
# A larger share of reads that skip introns, or whose other places were left out, is no accident.
_NO_ACCIDENT = 0.05
# A score, and what a point of it is worth. An edit costs what bowtie2 charges a mismatch: the log of the odds
# against one given wrong base, at an error rate of 0.7%.
_SCORES = {"AS": 1, "NM": -6, "nM": -6}
# How STAR, bowtie2 and BWA, and minimap2 mark a read that fits as well somewhere else.
_AMBIGUITY = {
    ("NH",): pl.col("NH") > 1,
    ("AS", "XS"): pl.col("XS") >= pl.col("AS"),
    ("s1", "s2"): pl.col("s2") >= pl.col("s1"),
}
_NO_SIGN = ("NH",), _AMBIGUITY["NH",]


@dataclass(frozen=True)
class Batch:
    alignments: NDArray[Any]
    unaligned: int
    """Fragments with no read aligned."""


class AlignmentFile:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.fraction_read = 0.0
        self._format, self._packing = _format_and_packing(source)
        with self._scanner(["flag"], []) as (scanner, _):
            sizes = scanner.chrom_sizes()
            check_limit(source, "transcripts", len(sizes))
        self.transcripts = Names(source, pl.Series([name for name, _ in sizes], dtype=pl.String), range(0))
        self.lengths: Floats = np.array([size for _, size in sizes], float)
        self._score = next((tag for tag in _SCORES if self._has_numbers(tag)), "AS")

        signs = (each for each in _AMBIGUITY.items() if all(map(self._has_numbers, each[0])))
        tags, ambiguous = next(signs, _NO_SIGN)
        with self._scanner(["qname", "flag", "cigar"], tags) as (scanner, _):
            first = _first_aligned(scanner)
        self._refuse_genome(first)
        self._first_reads = first.group_by(read=pl.col("qname").hash()).agg(
            ambiguous=ambiguous.fill_null(False).all()
        )

    def batches(self) -> Iterator[Any]:
        """Arrow's batches, for `compact`. pyarrow lets other threads run while oxbow fills one."""
        import pyarrow

        with self._scanner(["qname", "flag", "rname", "pos", "end"], [self._score]) as (scanner, file):
            for batch in pyarrow.RecordBatchReader.from_stream(scanner.scan(batch_size=BATCH_ROWS)):
                self.fraction_read = file.tell() / file_of(self.source).stat().st_size
                yield batch

    def compact(self, batch: Any) -> Batch:
        frame = pl.DataFrame(batch.drop_columns("rname")).unnest("tags")
        if frame["flag"].has_nulls():
            name = frame["qname"].filter(frame["flag"].is_null())[0] or "*"
            raise self.source.error(f"The file is damaged: the flag of read {quoted(name)} is not a number.")
        flags, references = frame["flag"].to_numpy(), batch["rname"]
        is_lost = (flags & (_UNALIGNED | _SECOND | _SECONDARY) == _UNALIGNED) & (
            flags & (_PAIRED | _MATE_UNALIGNED) != _PAIRED
        )
        numbers = np.append(self._numbers(references.dictionary), -1)
        transcript = numbers[pl.Series(references.indices).fill_null(-1).to_numpy()]
        kept = flags & (_UNALIGNED | _FAILED | _SUPPLEMENTARY) == 0
        start, end = (frame[name].fill_null(0).to_numpy() for name in ("pos", "end"))
        if frame["qname"].has_nulls():
            raise self.source.error(
                "Some reads have no name, so their alignments cannot be told from others'."
            )
        if (
            wrong := kept & ((transcript < 0) | (start < 1) | (end < 1) | (start > self.lengths[transcript]))
        ).any():
            name = frame["qname"][int(wrong.argmax())]
            raise self.source.error(
                f"Read {quoted(name)} has no CIGAR, or lies outside the header's transcripts."
            )

        if 0 < frame[self._score].filter(kept).null_count() < kept.sum():
            is_unscored = pl.col(self._score).is_null()
            if len(odd := frame.filter(kept).filter(is_unscored & ~is_unscored.all().over("qname"))):
                message = f"Read {quoted(odd['qname'][0])} has no readable {self._score} in one alignment"
                raise self.source.error(f"{message}, so that cannot be weighed against its others.")

        alignments = np.empty(len(flags), ALIGNMENT)
        alignments["read"] = frame["qname"].hash().to_numpy()
        sides = (flags & _REVERSE > 0) * np.uint8(REVERSE) | (flags & _SECOND > 0) * np.uint8(SECOND)
        alignments["place"] = transcript << TRANSCRIPT_SHIFT | sides
        alignments["start"], alignments["end"] = start - 1, np.maximum(start, end)
        alignments["score"] = frame[self._score].fill_null(0).to_numpy() * _SCORES[self._score]
        return Batch(alignments if kept.all() else alignments[kept], int(is_lost.sum()))

    def hides_alternatives(self, alignments: NDArray[Any]) -> bool:
        """Whether, of reads whose tags say that they fit as well elsewhere, many and most have one alignment.

        `alignments` are all those of a fair sample of reads.
        """
        own = alignments[np.isin(alignments["read"], self._first_reads["read"].to_numpy())]
        mates = pl.DataFrame({"read": own["read"], "second": own["place"] & SECOND})
        listed = mates.group_by("read").agg(once=pl.len() == pl.col("second").n_unique())
        reads = listed.join(self._first_reads, "read")
        hidden = (reads["ambiguous"] & reads["once"]).sum()
        return hidden > max(_NO_ACCIDENT * reads.height, reads["ambiguous"].sum() / 2)

    def _has_numbers(self, tag: str) -> bool:
        """In the first rows. oxbow 0.8's own list of tags never returns if one of them is malformed."""
        with suppress(InputError), self._scanner(["flag"], [tag]) as (scanner, _):
            return bool(_first_aligned(scanner)[tag].count())
        return False

    def _numbers(self, names: Any) -> NDArray[np.int32]:
        return (
            pl.Series(names)
            .cast(self._by_name, strict=False)
            .to_physical()
            .cast(pl.Int32)
            .fill_null(-1)
            .to_numpy()
        )

    @cached_property
    def _by_name(self) -> pl.Enum:
        return pl.Enum(self.transcripts.text)

    def _refuse_genome(self, first: pl.DataFrame) -> None:
        names = self.transcripts.text
        if not len(names):
            raise self.source.error(
                "The header lists no transcripts. Give aligned reads with their header, as `samtools view "
                "-h` does."
            )
        chromosomes = names.str.contains(_CHROMOSOME).to_numpy() | (self.lengths > _LONGEST_TRANSCRIPT)
        if chromosomes.any():
            sign = f"{quoted(names[int(chromosomes.argmax())])} is a chromosome"
        elif first["cigar"].str.contains("N").sum() > _NO_ACCIDENT * first.height:
            sign = "they skip introns"
        else:
            return
        raise self.source.error(
            f"These reads are aligned to a genome: {sign}. Align them to transcripts, or with STAR use "
            "`--quantMode TranscriptomeSAM` and give Aligned.toTranscriptome.out.bam."
        )

    @contextmanager
    def _scanner(self, fields: list[str], tags: Sequence[str]) -> Iterator[tuple[Any, BinaryIO]]:
        import oxbow.oxbow

        scanner = oxbow.oxbow.PyBamScanner if self._format == "BAM" else oxbow.oxbow.PySamScanner
        with file_of(self.source).open("rb") as file, _refusing_damage(self.source, self._format):
            stream = gzip.GzipFile(fileobj=file) if self._packing == "gzip" else file
            yield scanner(stream, self._packing == "bgzf", fields, [(tag, "i") for tag in tags]), file


@contextmanager
def _refusing_damage(source: Source, format: str) -> Iterator[None]:
    import pyarrow

    try:
        yield
    except BaseException as fault:
        # Rust's panics have a class that cannot be imported.
        is_panic = type(fault).__name__ == "PanicException"
        if is_panic or isinstance(fault, OSError | ValueError | pyarrow.ArrowException):
            raise source.error(f"The {format} file is truncated or damaged ({fault}).") from None
        raise


def _first_aligned(scanner: Any) -> pl.DataFrame:
    import pyarrow

    first = pl.DataFrame(pyarrow.table(scanner.scan(batch_size=_GLANCE_ROWS, limit=_GLANCE_ROWS)))
    return first.filter(pl.col("flag") & (_UNALIGNED | _SECONDARY) == 0).unnest("tags")


def _format_and_packing(source: Source) -> tuple[str, str]:
    """BAM or SAM; and plain, gzip or bgzf. Anything else is refused, as is a file whose end is missing."""
    refuse_truncated(source)
    packing = "bgzf" if is_bgzf(source) else container(file_of(source))
    if packing == "gzip":
        refuse_larger(source, source.max_bytes)
    with open_bytes(source) as stream:
        start = stream.read(4)
    if start == b"CRAM":
        raise source.error("CRAM cannot be read without its reference. Convert it with `samtools view -b`.")
    if start == b"BAM\1":
        return "BAM", packing
    if not re.match(rb"@[A-Z]{2}\t", start):
        raise source.error("This is neither BAM nor SAM with a header. `samtools view -h` keeps the header.")
    if packing == "plain":
        with file_of(source).open("rb") as file:
            file.seek(-1, SEEK_END)
            if file.read() != b"\n":
                raise source.error("The SAM file is truncated: its last line has no end. Copy it again.")
    return "SAM", packing
