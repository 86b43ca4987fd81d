"""A table whose rows have places in a genome, whichever tool wrote it."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import PurePath

import numpy as np

from lateo.arrays import Floats, Ints
from lateo.formats.source import Source
from lateo.formats.tables.cells import MISSING, as_number, listed, match_key
from lateo.formats.tables.read import Sheet, read_table
from lateo.formats.tables.sheet import number_labels
from lateo.formats.tracks.chromosomes import Chromosomes
from lateo.formats.tracks.preamble import Preamble, read_preamble
from lateo.formats.tracks.wig import DECLARATION, read_wig

MOST_ROWS, MOST_CHROMOSOMES, LAST_POSITION = 50_000_000, 100_000, 2**32

_CHROMOSOME = "chromosome", "chrom", "chr", "contig", "seqnames", "chrs", "space"
_POSITION = "position", "pos", "maploc"
_START, _END = ("start", "chromStart", "loc.start"), ("end", "chromEnd", "stop", "loc.end")
_INTERVAL = "target", "interval"
# Columns that only tools which count from 1 write: GRanges, QDNAseq, HMMcopy and ichorCNA.
_COUNTS_FROM_ONE = "seqnames", "feature", "cor.gc", "log2_TNratio_corrected"
_LABELS = "", "id", "name", "snp_name", "snp", "probe", "gene", "feature", "index", "row"
_ANNOTATIONS = *_LABELS, "width", "length", "strand"
_BED_LINE = re.compile(r"\S+\s+\d+\s+\d+(\s|$)")
_NEIGHBOURS_SAMPLED, _CELLS_SAMPLED = 10_000, 50  # enough to show what most are like


@dataclass(frozen=True)
class GenomeTable:
    sheet: Sheet
    name: str
    """The sample's, if the file states it, or else the file's."""
    has_header: bool
    chromosome: Ints
    """Each row's place in `labels`, or -1."""
    labels: list[str]
    start: Floats
    """0-based and half-open; NaN where missing."""
    end: Floats

    def places_among(self, chromosomes: Chromosomes) -> Ints:
        """Each row's chromosome among these, or -1 if it has no such place."""
        places = np.append(chromosomes.places_of(self.labels), -1)[self.chromosome]
        return np.where(np.isnan(self.start + self.end), -1, places)

    def other_numbers(self, known: Collection[str] = ()) -> list[int]:
        """The columns of numbers that are unused, and have neither an annotation's name nor a known one."""
        sheet, names = self.sheet, {*map(match_key, (*_ANNOTATIONS, *_POSITION, *_START, *_END, *known))}
        unused = [
            at
            for at, name in enumerate(sheet.columns)
            if at not in sheet.source.used and match_key(name) not in names
        ]
        found = [at for at in unused if _begins_with_numbers(sheet, at) or sheet.is_numeric(at)]
        # In BED, the fourth of five columns or more is a name.
        return found if self.has_header or len(sheet.columns) < 5 else [at for at in found if at > 3]

    def value_columns(self, *names: str, known: Collection[str] = ()) -> list[int]:
        """The one with such a name, or else every other column of numbers. There is at least one."""
        if (named := self.sheet.find(*names)) is not None:
            return [named]
        if not (found := self.other_numbers(known)):
            self.sheet.require(*names)
        if len(found) > 1 and not self.has_header:
            columns = listed(map(self.sheet.name, found))
            raise self.sheet.error(f"Any of {columns} could hold the values. Add a header, or keep only one.")
        return found


def read_genome_table(source: Source, expect: Collection[str] = ()) -> GenomeTable:
    preamble = read_preamble(source)
    has_header = not (DECLARATION.match(preamble.following) or _BED_LINE.match(preamble.following))
    if has_header:
        sheet = read_table(
            source, (*_CHROMOSOME, *_POSITION, *_START, *_INTERVAL, *expect), preamble=len(preamble.lines)
        )
    elif DECLARATION.match(preamble.following):
        sheet = read_wig(source, MOST_ROWS)
    else:
        header, is_spaced = ("chromosome", "start", "end"), "\t" not in preamble.following
        sheet = read_table(source, header=header, whitespace=is_spaced, preamble=len(preamble.lines))
    source.check_limit(sheet.height, MOST_ROWS, "bins")
    chromosome = sheet.find(*_INTERVAL) if sheet.find(*_CHROMOSOME) is None else None
    if chromosome is None:
        codes, labels = chromosome_codes(sheet, chromosome := sheet.require(*_CHROMOSOME))
        start, end = _coordinates(sheet, preamble, has_header)
    else:
        codes, labels, start, end = _intervals(sheet, sheet.use(chromosome))
    stem = PurePath((source.file_name or "").removesuffix(".gz")).stem
    name = preamble.value(r'"?@RG.*\bSM:([^\t,;"]+)') or stem or "sample"
    sheet.assign("position", "It places each row on its chromosome.", *source.used)
    sheet.assign("chromosome", "It names each row's chromosome.", chromosome)
    return GenomeTable(sheet, name, has_header, codes, labels, start, end)


def chromosome_codes(sheet: Sheet, column: int) -> tuple[Ints, list[str]]:
    codes, labels = sheet.categories(column)
    sheet.source.check_limit(len(labels), MOST_CHROMOSOMES, "chromosomes")
    named = [index for index, label in enumerate(labels) if label.lower() not in MISSING]
    renumbered = np.full(len(labels) + 1, -1)
    renumbered[named] = range(len(named))
    return renumbered[codes], [labels[index] for index in named]


def not_negative(sheet: Sheet, column: int) -> Floats:
    values = sheet.numbers(column, missing=True)
    sheet.refuse(values < 0, "The number cannot be negative.", column)
    return values


def bases(sheet: Sheet, column: int) -> Floats:
    values = not_negative(sheet, column)
    sheet.refuse(values > np.floor(values), "A position is a whole number of bases.", column)
    sheet.refuse(values > LAST_POSITION, f"A position may be at most {LAST_POSITION:,}.", column)
    return values


def genome_keys(chromosome: Ints, position: Ints | Floats) -> Ints:
    """One number for each place, in genome order."""
    return np.asarray(chromosome * (LAST_POSITION + 1) + position.astype(np.int64))


def _begins_with_numbers(sheet: Sheet, column: int) -> bool:
    """Mostly. So a mistyped cell is refused, and does not make its column one of words."""
    cells = sheet.sample(column, _CELLS_SAMPLED)
    return 2 * sum(as_number(cell) is not None for cell in cells) > len(cells)


def _coordinates(sheet: Sheet, preamble: Preamble, has_header: bool) -> tuple[Floats, Floats]:
    if sheet.find(*_START) is None or (sheet.find(*_END) is None and sheet.find(*_POSITION) is not None):
        start = np.maximum(bases(sheet, sheet.require(*_POSITION)) - 1, 0)
        return start, start + 1
    start, end = (bases(sheet, sheet.require(*names)) for names in (_START, _END))
    sheet.refuse(end < start, "The bin ends before it starts.", sheet.require(*_END))
    gaps = start[1:_NEIGHBOURS_SAMPLED] - end[: min(len(end), _NEIGHBOURS_SAMPLED) - 1]
    is_stated = preamble.value('"?(@)') or sheet.find(*_COUNTS_FROM_ONE) is not None
    if has_header and not (start == 0).any() and (is_stated or _counts_from_one(start, end)):
        # HMMcopy's bins end where the next ones start.
        overlap = bool(is_stated) and np.count_nonzero(gaps == 0) > len(gaps) / 2
        start, end = start - 1, end - overlap
    return start, np.maximum(end, start + 1)


def _intervals(sheet: Sheet, column: int) -> tuple[Ints, list[str], Floats, Floats]:
    """As in chr1:101-200, which GATK's DepthOfCoverage and PureCN write. They count from 1."""
    parts = sheet.text(column).str.extract_groups(r"^(.+):([0-9]{1,10})(?:-([0-9]{1,10}))?$").struct.unnest()
    names, first, last = parts.get_columns()
    start, end = first.cast(float).to_numpy() - 1, last.fill_null(first).cast(float).to_numpy()
    is_sound = (start >= 0) & (start < end) & (end <= LAST_POSITION)
    sheet.refuse(~is_sound, "Write a bin's place as in chr1:101-200.", column)
    codes, labels = number_labels(names.to_list())
    sheet.source.check_limit(len(labels), MOST_CHROMOSOMES, "chromosomes")
    return codes, labels, start, end


def _counts_from_one(start: Floats, end: Floats) -> bool:
    """Whether most bins are followed by one that starts a base after they end."""
    starts, ends = start[:_NEIGHBOURS_SAMPLED], end[:_NEIGHBOURS_SAMPLED]
    return bool(np.isin(ends + 1, starts).sum() > max(len(ends) / 2, np.isin(ends, starts).sum()))
