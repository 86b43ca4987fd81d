"""Recognises a file that was given under the wrong input's name, to say which is the right one."""

import re
import zipfile
from contextlib import suppress
from pathlib import Path

from lateo.errors import InputError
from lateo.formats.source import Source
from lateo.formats.tables.open import open_bytes
from lateo.kinds.transcripts.gff import FEATURE_LINE

_GLANCE_BYTES = 1 << 16
# How a file starts, what it then is, and the inputs that may take it. The first is the one to advise.
_FORMATS: list[tuple[str, str, tuple[str, ...]]] = [
    # GATK's tables have a SAM header too.
    (
        r"\A(BAM\x01|CRAM[\x01-\x04]|@(HD|SQ|PG)\t(?!(.*\n)+CONTIG\t))",
        "a file of alignments",
        ("alignments",),
    ),
    (FEATURE_LINE.pattern, "a GTF or GFF3 file", ("genes",)),
    (r"\A%%MatrixMarket", "a matrix of counts", ("counts",)),
    (r"\A\d+\r?\n\d+\r?\n[^\d\s]", "salmon's classes", ("classes",)),
    (r"\A(\d+\t\d+\r?\n)*+\d+\t\d+(,\d+)+\r?\n", "kallisto's classes", ("classes", "counts")),
    (r"\Atranscript_id\tgene_id\tlength\t", "RSEM's table of estimates", ("lengths", "genes")),
    (r"\A(Name\tLength\tEffectiveLength|target_id\tlength)\t", "a table of estimates", ("lengths",)),
    (r"\A(?i:read_id[\t,;]transcript_id)", "a table of reads", ("assignments",)),
    (r"\A(?i:transcript_id[\t,;]gene_id)\r?$", "a gene map", ("genes",)),
    (r"\A[>@].*\n[ACGTNUacgtnu]+\r?$", "a file of sequences", ()),
]
_READS = ("alignments", "assignments", "classes", "quantifications")


def input_for(source: Source) -> str | None:
    found = _recognised(source, source.content) if isinstance(source.content, Path) else None
    return found and next(iter(found[1]), "alignments")


def refuse_misplaced(source: Source) -> None:
    if not isinstance(source.content, Path) or (found := _recognised(source, source.content)) is None:
        return
    what, inputs = found
    if not inputs:
        raise source.error(f"This is {what}. Align the reads to transcripts, and give those as `alignments`.")
    if source.key not in inputs:
        beside = (
            ", beside the reads or their classes" if source.key in _READS and inputs[0] not in _READS else ""
        )
        raise source.error(f"This is {what}. Give it as `{inputs[0]}`{beside}, not as `{source.key}`.")


def _recognised(source: Source, path: Path) -> tuple[str, tuple[str, ...]] | None:
    with suppress(zipfile.BadZipFile, NotImplementedError, ValueError), zipfile.ZipFile(path) as archive:
        is_workbook = not {"[Content_Types].xml", "mimetype"}.isdisjoint(archive.namelist())
        return None if is_workbook else ("a zip file, so perhaps of output folders", ("quantifications",))
    with suppress(InputError), open_bytes(source) as stream:
        start = stream.read(_GLANCE_BYTES).decode("latin-1")
        return next((each[1:] for each in _FORMATS if re.search(each[0], start, re.MULTILINE)), None)
    return None
