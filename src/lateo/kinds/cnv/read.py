"""Bins from a table: checked, and sorted by sample, chromosome and position."""

from dataclasses import dataclass
from pathlib import PurePath

import numpy as np

from lateo.arrays import Bools, Floats, Ints
from lateo.em.runner import Runner
from lateo.errors import LimitError
from lateo.kinds.cnv.chromosomes import AUTOSOMES, Chromosomes, arrange
from lateo.kinds.cnv.schema import LIMITS, CnvOptions, Sex
from lateo.records import Notice
from lateo.source import Sources
from lateo.tables.cells import MISSING, quoted
from lateo.tables.read import Sheet, read_table

_CHROMOSOME = "chromosome", "chrom", "chr", "contig", "seqnames"
_POSITION, _START, _END = ("position", "pos", "maploc"), ("start", "chromStart"), ("end", "chromEnd", "stop")
_LOG2 = "log2", "log2_ratio", "log2ratio", "log_ratio", "logratio", "log_r_ratio", "lrr", "logr"
_DEPTH, _EXPECTED = ("depth", "reads", "count", "coverage"), ("expected_depth", "expected")
_SEXES: dict[str, Sex] = {"f": "female", "female": "female", "m": "male", "male": "male"}

_LEAST_BINS = 5
_LARGEST_LOG2 = 100
# A bin without reads counts as this fraction of its expected depth.
_LEAST_RATIO = 2.0**-10


@dataclass(frozen=True)
class Bins:
    samples: list[str]
    sexes: list[Sex | None]
    edges: Ints
    """Where each sample's bins begin, and where the last one's end."""
    chromosomes: Chromosomes
    row: Ints
    """Each bin's row of data in the input, counting from 1."""
    chromosome: Ints
    start: Ints
    end: Ints
    log2: Floats
    """NaN where it is missing or has no weight."""
    weight: Floats | None
    expected_depth: Floats | None

    @property
    def seconds(self) -> float:
        return 0.02 * len(self.samples) + 5e-6 * len(self.row)


def read(sources: Sources, options: CnvOptions, runner: Runner) -> Bins:
    sheet = read_table(sources["bins"], expect=(*_CHROMOSOME, *_POSITION, *_START, *_LOG2, *_DEPTH))
    _check_limit(sheet, "bins", sheet.height)
    sample, samples = _samples(sheet, options)
    chromosome, chromosomes = _chromosomes(sheet)
    start, end = _coordinates(sheet)
    runner.tick()
    weight = None if sheet.find("weight") is None else _not_negative(sheet, sheet.require("weight"))
    values, expected = _measurements(sheet)
    if weight is not None:
        values[~(weight > 0)] = np.nan

    rows = _placed(sheet, (chromosome >= 0) & ~np.isnan(start + end))
    key = (sample[rows] * len(chromosomes.names) + chromosome[rows]) * (LIMITS["position"] + 1)
    key += start[rows].astype(np.int64)
    if not (key[1:] > key[:-1]).all():
        order = key.argsort()
        # Repeated positions are ordered by what they hold, so that the order of the rows changes nothing.
        repeats = not np.diff(key[order]).all()
        rows = rows[np.lexsort((values[rows], end[rows], key)) if repeats else order]
    bins = Bins(
        samples,
        _sexes(sheet, options, sample, samples),
        np.searchsorted(sample[rows], np.arange(len(samples) + 1)),
        chromosomes,
        rows + 1,
        chromosome[rows],
        start[rows].astype(np.int64),
        end[rows].astype(np.int64),
        values[rows],
        None if weight is None else weight[rows],
        None if expected is None else expected[rows],
    )
    for index in range(len(samples)):
        _finish_sample(sheet, bins, index)
    return bins


def _check_limit(sheet: Sheet, what: str, count: int) -> None:
    if count > LIMITS[what]:
        raise sheet.source.error(
            f"There are {count:,} {what}; a job may have {LIMITS[what]:,}.", kind=LimitError
        )


def _refuse(sheet: Sheet, wrong: Bools, column: int, message: str) -> None:
    if wrong.any():
        raise sheet.error(message, int(wrong.argmax()), column)


def _samples(sheet: Sheet, options: CnvOptions) -> tuple[Ints, list[str]]:
    named = options.sample_column
    column = sheet.require(named) if named else sheet.find("sample", "sample_id", "sample_name")
    if column is None:
        stem = PurePath((sheet.source.file_name or "").removesuffix(".gz")).stem
        return np.zeros(sheet.height, np.int64), [stem or "sample"]
    codes, samples = sheet.groups(column)
    _check_limit(sheet, "samples", len(samples))
    return codes, samples


def _chromosomes(sheet: Sheet) -> tuple[Ints, Chromosomes]:
    """Each row's chromosome, or -1."""
    column = sheet.require(*_CHROMOSOME)
    codes, labels = sheet.categories(column)
    _check_limit(sheet, "chromosomes", len(labels))
    named = [index for index, label in enumerate(labels) if label.lower() not in MISSING]
    chromosomes, places = arrange([labels[index] for index in named])
    place = np.full(len(labels) + 1, -1)
    place[named] = places
    if chromosomes.numbered_sex:
        message = "Chromosomes 23 and 24 were taken for X and Y. If they are autosomes, name them otherwise."
        sheet.source.notices.append(Notice(code="numbered_sex_chromosomes", message=message))
    return place[codes], chromosomes


def _coordinates(sheet: Sheet) -> tuple[Floats, Floats]:
    """0-based and half-open; NaN where missing."""

    def bases(names: tuple[str, ...]) -> Floats:
        column = sheet.require(*names)
        values = _not_negative(sheet, column)
        _refuse(sheet, values > np.floor(values), column, "A position is a whole number of bases.")
        _refuse(
            sheet, values > LIMITS["position"], column, f"A position may be at most {LIMITS['position']:,}."
        )
        return values

    if sheet.find(*_START) is None or (sheet.find(*_END) is None and sheet.find(*_POSITION) is not None):
        start = np.maximum(bases(_POSITION) - 1, 0)
        return start, start + 1
    start, end = bases(_START), bases(_END)
    _refuse(sheet, end < start, sheet.require(*_END), "The bin ends before it starts.")
    return start, np.maximum(end, start + 1)


def _measurements(sheet: Sheet) -> tuple[Floats, Floats | None]:
    """Log2 ratios; or depths over expected depths, and those."""
    if sheet.find(*_LOG2) is None and sheet.find(*_DEPTH) is not None:
        depth, expected = (_not_negative(sheet, sheet.require(*names)) for names in (_DEPTH, _EXPECTED))
        return depth / np.where(expected > 0, expected, np.nan), expected
    column = sheet.require(*_LOG2)
    values = sheet.numbers(column, missing=True)
    message = "This is too large for a log2 ratio. Leave a missing value empty; name depths `depth`."
    _refuse(sheet, np.abs(values) > _LARGEST_LOG2, column, message)
    return values, None


def _not_negative(sheet: Sheet, column: int) -> Floats:
    values = sheet.numbers(column, missing=True)
    _refuse(sheet, values < 0, column, "The number cannot be negative.")
    return values


def _placed(sheet: Sheet, placed: Bools) -> Ints:
    if not placed.all():
        message = (
            f"{np.count_nonzero(~placed):,} rows have no chromosome or position, and were left out. The "
            f"first is row {sheet.row(int(placed.argmin()))}."
        )
        sheet.source.notices.append(Notice(code="unplaced_bins", message=message))
    return np.flatnonzero(placed)


def _sexes(sheet: Sheet, options: CnvOptions, sample: Ints, samples: list[str]) -> list[Sex | None]:
    if options.sex or (column := sheet.find("sex")) is None:
        return [options.sex] * len(samples)
    codes, labels = sheet.categories(column)
    for code, label in enumerate(labels):
        if label.lower() not in _SEXES.keys() | MISSING:
            _refuse(sheet, codes == code, column, f"{quoted(label)} is not female, male, F or M.")
    choices: list[Sex | None] = [None, "female", "male"]
    by_row = np.array([choices.index(_SEXES.get(label.lower())) for label in [*labels, ""]])[codes]
    by_sample = np.zeros(len(samples), np.int64)
    np.maximum.at(by_sample, sample, by_row)
    _refuse(
        sheet, (by_row > 0) & (by_row != by_sample[sample]), column, "The sample has another sex elsewhere."
    )
    return [choices[index] for index in by_sample]


def _finish_sample(sheet: Sheet, bins: Bins, index: int) -> None:
    """Check that there is enough to fit, and turn depth ratios into log2 ratios about their median."""
    own = slice(*bins.edges[index : index + 2])
    values, name = bins.log2[own], quoted(bins.samples[index])
    seen = ~np.isnan(values)
    if seen.sum() < _LEAST_BINS:
        raise sheet.error(
            f"Sample {name} has {seen.sum()} bins with a value; it needs at least {_LEAST_BINS}."
        )
    if bins.expected_depth is not None:
        autosomal = seen & (bins.chromosomes.regions[bins.chromosome[own]] == AUTOSOMES)
        if not (usual := np.median(values[autosomal if autosomal.any() else seen])):
            raise sheet.error(f"Most bins of sample {name} have no reads. Use wider bins.")
        values[:] = np.log2(np.maximum(values / usual, _LEAST_RATIO))
