"""The normal depths, GC content and mappability that may be given beside the bins, matched to them."""

from typing import NamedTuple

import numpy as np

from lateo.arrays import Floats, Ints
from lateo.formats.source import Source
from lateo.formats.tables.read import Sheet
from lateo.formats.tracks.chromosomes import AUTOSOME, UNPLACED, Chromosomes, X, Y
from lateo.formats.tracks.table import genome_keys, read_genome_table
from lateo.kinds.cnv.regions import pseudoautosomal_edges
from lateo.kinds.cnv.values import DEPTH, GC, KNOWN, LOG2, SAMPLE, read_values

_LEAST_MATCHED = 0.5  # of the bins; with fewer, the file is for other bins or another genome
_ONE_COPY = 0.75  # of the autosomes' depth, below which a normal has one X
_UNREADABLE = 0.02  # of the usual depth


class Places(NamedTuple):
    """Of the rows of the bins' table. An unplaced row's chromosome is -1."""

    chromosomes: Chromosomes
    chromosome: Ints
    start: Ints
    end: Ints


def read_share(sheet: Sheet, column: int) -> Floats:
    """GC content or mappability, as a fraction. HMMcopy's -1 marks a gap in the assembly."""
    values = sheet.numbers(column, missing=True)
    sheet.refuse(values > 100, "This is neither a fraction nor a percentage.", column)
    values[values < 0] = np.nan
    return values / 100 if np.nanmax(values, initial=0) > 1.5 else values


def read_track(source: Source, names: tuple[str, ...], bins: Places) -> Floats:
    """Each bin's mean of the track's values over it, or NaN."""
    table = read_genome_table(source, names)
    columns = table.value_columns(*names)
    if len(columns) > 1:
        table.sheet.require(*names)
    values, places = read_share(table.sheet, columns[0]), table.places_among(bins.chromosomes)
    rows = np.flatnonzero((places >= 0) & ~np.isnan(values))
    starts, first = np.unique(genome_keys(places[rows], table.start[rows]), return_index=True)
    rows = rows[first]
    widths = np.minimum(table.end[rows] - table.start[rows], np.diff(starts, append=np.inf))
    knots = np.r_[-1, np.column_stack([starts, starts + widths]).ravel()]

    def over_bins(by_row: Floats) -> Floats:
        running = np.r_[0, np.column_stack([np.zeros(len(rows)), by_row]).ravel().cumsum()]
        low, high = (
            np.interp(genome_keys(bins.chromosome, each), knots, running) for each in (bins.start, bins.end)
        )
        return np.asarray(high - low)

    covered = over_bins(widths)
    _refuse_few(source, covered > 0, bins)
    return np.asarray(over_bins(widths * values[rows]) / np.where(covered > 0, covered, np.nan))


def read_reference(source: Source, bins: Places) -> tuple[Floats, Floats | None]:
    """The depth that two copies give in each bin, as the median of the normals; and any GC content."""
    table = read_genome_table(source, DEPTH)
    sheet, places = table.sheet, table.places_among(bins.chromosomes)
    keys = genome_keys(places, np.nan_to_num(table.start))
    distinct, first, place = np.unique(keys, return_index=True, return_inverse=True)
    normals = []
    name = sheet.find(*SAMPLE)
    sample = np.zeros(sheet.height, np.int64) if name is None else sheet.groups(name)[0]
    for column in table.value_columns(*DEPTH, *LOG2, known=KNOWN):
        values, scale = read_values(sheet, column)
        if scale == "log2":
            raise sheet.error("A reference holds depths, but these are log2 ratios.", None, column)
        for rows in np.split(sample.argsort(kind="stable"), np.bincount(sample).cumsum()[:-1]):
            depths = np.full(len(distinct), np.nan)
            depths[place[rows]] = values[rows]
            normals.append(
                _as_two_copies(source, depths, places[first], table.start[first], table.end[first], bins)
            )
    panel = np.column_stack(normals)
    is_known = ~np.isnan(panel).all(axis=1)
    expected = np.full(len(distinct), np.nan)
    expected[is_known] = np.nanmedian(panel[is_known], axis=1)

    row = distinct.searchsorted(own := genome_keys(bins.chromosome, bins.start)).clip(max=len(distinct) - 1)
    widths = (table.end - table.start)[first[row]]
    is_matched = (distinct[row] == own) & (own >= 0)
    _refuse_few(source, is_matched & (widths == bins.end - bins.start), bins)
    expected = np.where(is_matched & (expected[row] > _UNREADABLE), expected[row], np.nan)
    gc = sheet.find(*GC)
    return expected, None if gc is None else read_share(sheet, gc)[first[row]]


def _as_two_copies(
    source: Source, depths: Floats, chromosome: Ints, start: Floats, end: Floats, bins: Places
) -> Floats:
    """One normal's depths over their median, with a male's X and Y doubled, and a female's Y unknown."""
    roles = np.append(bins.chromosomes.roles, -1)[chromosome]

    def median(chosen: np.ndarray) -> float:
        own = depths[chosen]
        return float(np.median(own[own > 0])) if (own > 0).any() else np.nan

    if np.isnan(usual := median(roles == AUTOSOME if (roles == AUTOSOME).any() else roles >= 0)):
        raise source.error("A normal has no reads on the bins' chromosomes.")
    depths = depths / usual
    x, y = np.flatnonzero(roles == X), roles == Y
    if median(x) < _ONE_COPY:
        first, last = pseudoautosomal_edges(start[x].astype(np.int64), end[x].astype(np.int64), depths[x])
        for part in x[:first], x[first:last], x[last:]:
            depths[part] *= 2 if median(part) < _ONE_COPY else 1
        depths[y] *= 2
    elif len(x):
        depths[y] = np.nan
    return depths


def _refuse_few(source: Source, is_matched: np.ndarray, bins: Places) -> None:
    is_placed = np.append(bins.chromosomes.roles, UNPLACED)[bins.chromosome] != UNPLACED
    if (share := is_matched[is_placed].sum() / max(is_placed.sum(), 1)) < _LEAST_MATCHED:
        raise source.error(
            f"It matches only {share:.0%} of the bins. It must be for the same bins and assembly."
        )
