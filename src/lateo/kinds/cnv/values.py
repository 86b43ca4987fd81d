"""Which of a table's columns hold the measurements, and whether those are ratios or depths."""

import re
from typing import Literal, NamedTuple

import numpy as np

from lateo.arrays import Floats, Ints
from lateo.formats.tables.cells import listed, match_key
from lateo.formats.tables.read import Sheet
from lateo.formats.tracks.sites import BAF
from lateo.formats.tracks.table import GenomeTable, not_negative
from lateo.kinds.cnv.bins import Platform

_OF_SEQUENCING = "log2_copy_ratio", "log2_TNratio_corrected"  # GATK's and ichorCNA's
LOG2 = "log2", "log2_ratio", "log2ratio", "log_ratio", "log_r_ratio", "lrr", "logr", *_OF_SEQUENCING
DEPTH = "depth", "reads", "count", "coverage", "counts", "read_count", "mean_coverage", "average_coverage"
EXPECTED, MAPPABILITY = ("expected_depth", "expected"), ("mappability", "map")
SAMPLE = "sample", "sample_id", "sample_name"
GC = "gc", "gc_content", "%gc", "gc_bias"
KNOWN = *EXPECTED, *GC, *MAPPABILITY, *BAF, "weight", "sex", "copy_number", "minor_copy_number"

# PennCNV's and ichorCNA's columns are named after their sample.
_OWN_RATIO = re.compile(r"(.+)\.(Log R Ratio|logR)", re.IGNORECASE)
_NAMES_NO_SAMPLE = re.compile(r"value|score|ratio|signal|column \d+", re.IGNORECASE)
# As CNVkit, DNAcopy, GATK and ichorCNA name them.
_OF_SEGMENTS = (
    "probes",
    "num.mark",
    "num_probes",
    "num_points_copy_ratio",
    "seg.mean",
    "segment_mean",
    "seg.median.logR",
)
# Far beyond any true ratio, so a larger value is a depth or a code.
_LARGEST_LOG2 = 100
_LOG2_OF_DEPTH = 2.5  # no sample's median ratio is so far from 1
_LOG2_OF_RATIO = 0.5  # and most are this near
_LINEAR_RATIOS = 0.8, 1.25  # where their median lies
_UNEVEN_WIDTHS = 2  # the ratio of the ninth decile to the first, beyond which bins are not windows
_WIDTHS_OF_SEGMENTS = 8  # the same ratio; bins of equal mappability differ far less
_NARROWEST_WINDOW = 100  # bases. An array's probes have 25 to 60; reads are counted in more
_ROWS_SAMPLED = 10_000  # enough for a median or a decile
_QDNASEQ_NO_READS, _NO_READS = -1022, -20  # the log2 of the smallest float; and CNVkit's milder mark

Scale = Literal["log2", "ratio", "depth"]


class Column(NamedTuple):
    """One that holds measurements."""

    sample: str | None
    """If the column is named after one."""
    position: int
    baf: int | None


def find_columns(table: GenomeTable, named: str | None, wants_depth: bool) -> list[Column]:
    sheet, baf = table.sheet, table.sheet.find(*BAF)
    if (column := sheet.find(*_OF_SEGMENTS)) is not None and not named:
        message = "This column shows that the rows are segments. Give their bins, such as CNVkit's .cnr."
        raise sheet.error(message, None, column)
    if named:
        return [Column(None, sheet.require(named), baf)]
    log2, depth = sheet.find(*LOG2), sheet.find(*DEPTH)
    if log2 is None and sheet.find("cor.gc") is not None:
        log2 = sheet.find("copy")
    if depth is not None and (log2 is None or wants_depth):
        return [Column(None, depth, baf)]
    if log2 is not None:
        return [Column(None, log2, baf)]
    if own := {
        match[1]: at for at, name in enumerate(sheet.columns) if (match := _OWN_RATIO.fullmatch(name))
    }:
        return [Column(name, at, sheet.find(f"{name}.B Allele Freq")) for name, at in own.items()]
    found = table.value_columns("log2", "depth", known=KNOWN)
    if len(found) == 1:
        return [
            Column(None if _NAMES_NO_SAMPLE.fullmatch(name := sheet.name(found[0])) else name, found[0], baf)
        ]
    names = listed(map(sheet.name, found))
    if baf is not None or any(_NAMES_NO_SAMPLE.fullmatch(sheet.name(at)) for at in found):
        raise sheet.error(f"Any of {names} could hold the ratios or depths. Name one in `value_column`.")
    message = (
        f"Each of the columns {names} was taken for a sample. If they are not, name one in `value_column`."
    )
    sheet.source.warn("columns_as_samples", message)
    return [Column(sheet.name(at), sheet.require(sheet.name(at)), None) for at in found]


def read_values(sheet: Sheet, column: int) -> tuple[Floats, Scale]:
    """A usual name says what a column holds. Under any other, values that are never negative are not logs."""
    name = match_key(sheet.name(column))
    if name in map(match_key, DEPTH):
        return not_negative(sheet, column), "depth"
    values = sheet.numbers(column, missing=True)
    seen = values[~np.isnan(values)]
    usual = np.median(seen[:: 1 + len(seen) // _ROWS_SAMPLED]) if len(seen) else 0
    if usual > 0 and seen.min() >= 0 and not (name in map(match_key, LOG2) or "log" in name):
        return values, "ratio" if _LINEAR_RATIOS[0] < usual < _LINEAR_RATIOS[1] else "depth"
    values[values == _QDNASEQ_NO_READS] = _NO_READS
    message = "This is too large for a log2 ratio. Leave a missing value empty; name depths `depth`."
    sheet.refuse(np.abs(values) > _LARGEST_LOG2, message, column)
    # CNVkit also writes a ratio as the depth, if it knows no other.
    is_coverage = usual > _LOG2_OF_DEPTH or (abs(usual) > _LOG2_OF_RATIO and _is_log_of_depth(sheet, values))
    return (2**values, "depth") if is_coverage else (values, "log2")


def platform(sheet: Sheet, scale: Scale, start: Ints, end: Ints) -> Platform | None:
    """Unless the file is a sequencing tool's, ratios that are not in adjoining windows are an array's.

    The bins are in order.
    """
    if scale == "depth" or sheet.find(*DEPTH, *_OF_SEQUENCING) is not None or _is_cnvkit(sheet):
        return "reads"
    is_window = (start[1:] == end[:-1]) & (np.diff(start) >= _NARROWEST_WINDOW)
    return None if 2 * np.count_nonzero(is_window) > len(is_window) else "array"


def refuse_unfit_bins(table: GenomeTable, is_raw_depth: bool) -> None:
    """Segments hide the noise that tells a change from none, and a target's depth is mostly its bait's."""
    # A chromosome's last window is cut short, and a small contig has no other.
    sheet, inner = table.sheet, np.flatnonzero(np.diff(table.chromosome) == 0)
    inner = inner[:: 1 + len(inner) // _ROWS_SAMPLED]
    if np.isnan(widths := (table.end[inner] - table.start[inner])).all():
        return
    narrow, wide = np.nanquantile(widths, [0.1, 0.9])
    abut = np.mean(table.start[inner + 1] == table.end[inner]) > 0.5
    if abut and wide > _WIDTHS_OF_SEGMENTS * narrow:
        raise sheet.error(
            "The rows join end to end but differ widely in length, as segments do. Give their bins, "
            "or windows of one width. If they are bins, name their column in `value_column`."
        )
    if is_raw_depth and (_is_cnvkit(sheet) or wide > _UNEVEN_WIDTHS * narrow):
        raise sheet.error(
            "This is the coverage of targets, not ratios, and it varies with each target's capture. Give a "
            "normal's coverage as `reference`, or CNVkit's .cnr. For a whole genome, set `value_column`."
        )


def _is_cnvkit(sheet: Sheet) -> bool:
    return sheet.find("gene") is not None and sheet.find("log2") is not None


def _is_log_of_depth(sheet: Sheet, values: Floats) -> bool:
    """As in CNVkit's .cnn."""
    if (column := sheet.find("depth")) is None or not sheet.is_numeric(column):
        return False
    depth = sheet.head(1000).numbers(column, missing=True)
    has_reads = depth > 0
    return bool(has_reads.any() and np.allclose(2 ** values[:1000][has_reads], depth[has_reads], rtol=0.01))
