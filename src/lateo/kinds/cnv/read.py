"""Bins from a table and the files beside it: checked, and sorted by sample, chromosome and position."""

from dataclasses import replace

import numpy as np

from lateo.arrays import Bools, Floats, Ints
from lateo.em.runner import Runner
from lateo.formats.source import Sources
from lateo.formats.tables.cells import MISSING, listed, quoted
from lateo.formats.tables.read import Sheet
from lateo.formats.tracks.chromosomes import AUTOSOME, UNPLACED, Y, arrange, highest_number, key_of
from lateo.formats.tracks.table import (
    GenomeTable,
    genome_keys,
    not_negative,
    read_genome_table,
)
from lateo.kinds.cnv import beside
from lateo.kinds.cnv.beside import Places
from lateo.kinds.cnv.bins import Bins
from lateo.kinds.cnv.schema import LIMITS, CnvOptions, Sex
from lateo.kinds.cnv.snps import read_snps
from lateo.kinds.cnv.values import (
    DEPTH,
    EXPECTED,
    GC,
    LOG2,
    MAPPABILITY,
    SAMPLE,
    Column,
    Scale,
    find_columns,
    platform,
    read_values,
    refuse_unfit_bins,
)

_SEXES: dict[str, Sex] = {"f": "female", "female": "female", "m": "male", "male": "male"}

# With a value, in each sample.
_LEAST_BINS = 5
_UNLIKE_DEPTHS = 100  # times; columns further apart hold different things, such as lengths and fractions
# A bin without reads counts as this fraction of its expected depth.
_LEAST_RATIO = 2.0**-10
_LEAST_MAPPABILITY = 0.5  # below it, depth says more of repeats elsewhere than of the bin
# Human X is three times as long as chromosome 22; and one copy of it, or none of Y, lies far below the rest.
_LONGER_THAN_22, _FAR_BELOW = 2, 0.75
# The commonest level is taken for normal. On so few autosomes, one so far from 0 may be a single change's.
_FEW_AUTOSOMES, _OFF_CENTRE = 3, 0.25


def read(sources: Sources, options: CnvOptions, runner: Runner) -> Bins:
    table = read_genome_table(sources["bins"], (*LOG2, *DEPTH))
    sheet = table.sheet
    sample, samples = _samples(table, options)
    columns = find_columns(table, options.value_column, "reference" in sources)
    sheet.assign("value", "It holds the ratios or depths.", *(each.position for each in columns))
    sheet.assign("baf", "Its name shows that it holds B-allele fractions.", *(each.baf for each in columns))
    if len(samples) > 1 and len(columns) > 1:
        raise sheet.error("Both the rows and the columns name samples. Name one column in `value_column`.")
    sheet.source.check_limit(len(columns), LIMITS["samples"], "samples")
    sheet.source.check_limit(len(columns) * sheet.height, LIMITS["bins"], "bins")
    sexes = _sexes(sheet, options, sample, samples) * len(columns)
    if len(columns) > 1 or samples == [table.name]:
        samples = [each.sample or table.name for each in columns]
    values, scale = _values(sheet, columns)
    runner.tick()

    places = _places(table, values[0] if scale != "log2" else 2 ** values[0], options)
    covariates = _covariates(sources, sheet, places)
    expected = _expected_depths(sources, sheet, places, scale, covariates)
    is_raw = scale == "depth" and expected is None
    if not options.value_column:
        refuse_unfit_bins(table, is_raw)
    if is_raw:
        _leave_out_gaps(sheet, values, places, covariates)
    if scale != "log2":
        expected = np.ones(sheet.height) if expected is None else expected
        values /= np.where(expected > 0, expected, np.nan)
    weight = None if sheet.find("weight") is None else not_negative(sheet, sheet.require("weight"))
    if weight is not None:
        values[:, ~(weight > 0)] = np.nan

    rows = _placed(sheet, places)
    sequence = sample * len(places.chromosomes.names) + places.chromosome
    rows = _in_order(rows, sequence, places.start, places.end, values[0])

    def by_bin(by_row: np.ndarray) -> np.ndarray:
        return by_row[rows] if len(columns) == 1 else np.tile(by_row[rows], len(columns))

    counts = np.bincount(sample[rows], minlength=len(samples) // len(columns))
    bins = Bins(
        samples=samples,
        sexes=sexes,
        edges=np.r_[0, np.tile(counts, len(columns)).cumsum()],
        chromosomes=places.chromosomes,
        row=by_bin(np.arange(1, sheet.height + 1)),
        chromosome=by_bin(places.chromosome),
        start=by_bin(places.start),
        end=by_bin(places.end),
        log2=values[:, rows].ravel(),
        weight=None if weight is None else by_bin(weight),
        expected_depth=None if expected is None else by_bin(expected),
        platform=platform(sheet, scale, places.start[rows], places.end[rows]),
        has_diploid_reference=is_raw or "reference" in sources,
        covariates={name: by_bin(each) for name, each in covariates.items()},
        snps=[],
        seconds=0,
    )
    for index in range(len(samples)):
        _finish_sample(sheet, bins, index, options)
    snps = read_snps(sources, sheet, columns, bins, options, runner)
    seconds = (0.05 * len(samples) + 2.5e-6 * len(bins.row)) * (1 + options.replicates() / 3)
    return replace(bins, snps=snps, seconds=seconds * (3 if any(snps) else 1))


def _samples(table: GenomeTable, options: CnvOptions) -> tuple[Ints, list[str]]:
    sheet, named = table.sheet, options.sample_column
    column = sheet.require(named) if named else sheet.find(*SAMPLE)
    if column is None:
        return np.zeros(sheet.height, np.int64), [table.name]
    sheet.assign("sample", "It names each row's sample.", column)
    codes, samples = sheet.groups(column)
    sheet.source.check_limit(len(samples), LIMITS["samples"], "samples")
    return codes, samples


def _values(sheet: Sheet, columns: list[Column]) -> tuple[Floats, Scale]:
    """(column, row)"""
    values, scales = zip(*(read_values(sheet, each.position) for each in columns), strict=True)
    if len({each == "log2" for each in scales}) > 1:
        names = listed(sheet.name(each.position) for each in columns)
        raise sheet.error(f"Of {names}, some are log2 ratios and some are not. Name one in `value_column`.")
    if len(columns) > 1 and scales[0] != "log2":
        usual = [np.median(each[each > 0]) for each in values if (each > 0).any()] or [1]
        if max(usual) > _UNLIKE_DEPTHS * min(usual):
            names = listed(sheet.name(each.position) for each in columns)
            raise sheet.error(f"{names} differ too much to be samples' depths. Name one in `value_column`.")
    return np.stack(values), "depth" if "depth" in scales else scales[0]


def _places(table: GenomeTable, signal: Floats, options: CnvOptions) -> Places:
    coded = options.normal_ploidy == 2 and _has_codes(table, signal)
    if coded:
        message = "Chromosomes 23 and 24 were taken for X and Y. If they are autosomes, name them otherwise."
        table.sheet.source.warn("numbered_sex_chromosomes", message)
    chromosomes, places = arrange(table.labels, coded)
    chromosome = np.where(np.isnan(table.start + table.end), -1, np.append(places, -1)[table.chromosome])
    return Places(
        chromosomes, chromosome, *(np.nan_to_num(each).astype(np.int64) for each in (table.start, table.end))
    )


def _has_codes(table: GenomeTable, signal: Floats) -> bool:
    """Whether 23 to 26 stand for X, Y, their shared part and the mitochondrion.

    Medaka have 24 autosomes, zebrafish 25 and sheep 26, so the lengths or levels must look human too.
    """
    if not 23 <= (highest := highest_number(table.labels)) <= 26:
        return False
    keys = np.array([*map(key_of, table.labels), ""])
    rows = {
        number: np.isin(table.chromosome, np.flatnonzero(keys == number)) for number in ("22", "23", "24")
    }
    last = {number: np.nanmax(table.end[own], initial=0) for number, own in rows.items()}
    levels = [np.nanmedian(np.r_[signal[rows[number]], np.inf]) for number in ("23", "24")]
    is_long = last["23"] > _LONGER_THAN_22 * last["22"] if highest > 24 else last["23"] >= last["22"]
    return bool(is_long or min(levels) < _FAR_BELOW * np.nanmedian(signal))


def _covariates(sources: Sources, sheet: Sheet, places: Places) -> dict[str, Floats]:
    found = {}
    for key, names in ("gc", GC), ("mappability", MAPPABILITY):
        if key in sources:
            found[key] = beside.read_track(sources[key], names, places)
        elif (column := sheet.find(*names)) is not None:
            found[key] = beside.read_share(sheet, column)
    return found


def _expected_depths(
    sources: Sources, sheet: Sheet, places: Places, scale: Scale, covariates: dict[str, Floats]
) -> Floats | None:
    """A reference that has the bins' GC content adds it to the covariates."""
    column = None if scale == "log2" else sheet.find(*EXPECTED)
    if "reference" not in sources:
        return None if column is None else not_negative(sheet, column)
    if scale == "log2" or column is not None:
        raise sheet.error("These values already have a reference. Give raw depths, or leave `reference` out.")
    expected, gc = beside.read_reference(sources["reference"], places)
    if gc is not None:
        covariates.setdefault("gc", gc)
    return expected


def _leave_out_gaps(sheet: Sheet, depths: Floats, places: Places, covariates: dict[str, Floats]) -> None:
    """Without a normal to compare with, a bin that reads cannot map to would pass for a loss."""
    if "gc" not in covariates:
        message = "Raw depths were not corrected for GC content. Give `gc` or `reference`."
        sheet.source.warn("uncorrected_depths", message)
    if covariates:
        is_gap = ~(covariates.get("gc", np.ones(1)) > 0) | ~(
            covariates.get("mappability", np.ones(1)) >= _LEAST_MAPPABILITY
        )
        reason = f"are gaps in the assembly, or have a mappability under {_LEAST_MAPPABILITY}"
    else:
        is_gap = np.asarray(~(depths > 0).any(axis=0))
        reason = "have no reads. Only `gc` or `reference` can tell a total loss from a gap in the assembly"
    depths[:, is_gap] = np.nan
    if count := np.count_nonzero(is_gap & (np.append(places.chromosomes.roles, Y)[places.chromosome] < Y)):
        sheet.source.warn("unmappable_bins", f"{count:,} bins were not called, since they {reason}.")


def _placed(sheet: Sheet, places: Places) -> Ints | slice:
    """The rows that have a place on a chromosome. A slice spares a tidy table its copies."""
    is_placed: Bools = places.chromosome >= 0
    if not is_placed.all():
        message = (
            f"{np.count_nonzero(~is_placed):,} rows have no chromosome or position, and were left out. The "
            f"first is row {sheet.row(int(is_placed.argmin()))}."
        )
        sheet.source.warn("unplaced_bins", message)
    if count := np.count_nonzero(places.chromosomes.roles == UNPLACED):
        on_contig = places.chromosome >= len(places.chromosomes.names) - count
        names = listed(places.chromosomes.names[-count:])
        message = f"{np.count_nonzero(on_contig):,} rows are on unplaced contigs, and were left out: {names}."
        sheet.source.warn("unplaced_contigs", message)
        is_placed &= ~on_contig
    return slice(None) if is_placed.all() else np.flatnonzero(is_placed)


def _in_order(rows: Ints | slice, sequence: Ints, start: Ints, end: Ints, values: Floats) -> Ints | slice:
    key = genome_keys(sequence[rows], start[rows])
    if (key[1:] > key[:-1]).all():
        return rows
    order = key.argsort()
    # Repeated positions are ordered by what they hold, so that the order of the rows changes nothing.
    if not np.diff(key[order]).all():
        order = np.lexsort((values[rows], end[rows], key))
    return np.arange(len(sequence))[rows][order]


def _sexes(sheet: Sheet, options: CnvOptions, sample: Ints, samples: list[str]) -> list[Sex | None]:
    """Each sample's own, from the column, or else the option's."""
    if (column := sheet.find("sex")) is None:
        return [options.sex] * len(samples)
    codes, labels = sheet.categories(column)
    for code, label in enumerate(labels):
        if label.lower() not in _SEXES.keys() | MISSING:
            sheet.refuse(codes == code, f"{quoted(label)} is not female, male, F or M.", column)
    choices: list[Sex | None] = [None, "female", "male"]
    by_row = np.array([choices.index(_SEXES.get(label.lower())) for label in [*labels, ""]])[codes]
    by_sample = np.zeros(len(samples), np.int64)
    np.maximum.at(by_sample, sample, by_row)
    differs = (by_row > 0) & (by_row != by_sample[sample])
    sheet.refuse(differs, "The sample has another sex elsewhere.", column)
    return [choices[index] or options.sex for index in by_sample]


def _finish_sample(sheet: Sheet, bins: Bins, index: int, options: CnvOptions) -> None:
    """Check that the sample can be fitted, and turn depth ratios into log2 ratios about their median."""
    own = slice(*bins.edges[index : index + 2])
    values, name = bins.log2[own], quoted(bins.samples[index])
    seen = ~np.isnan(values)
    if seen.sum() < _LEAST_BINS:
        raise sheet.error(
            f"Sample {name} has {seen.sum()} bins with a value; it needs at least {_LEAST_BINS}."
        )
    autosomal = seen & (bins.chromosomes.roles[bins.chromosome[own]] == AUTOSOME)
    if bins.expected_depth is not None:
        if not (usual := np.median(values[autosomal if autosomal.any() else seen])):
            raise sheet.error(f"Most bins of sample {name} have no reads. Use wider bins.")
        values[:] = np.log2(np.maximum(values / usual, _LEAST_RATIO))
    elif autosomal.any() and not options.ploidy:
        autosomes = np.count_nonzero(np.bincount(bins.chromosome[own][autosomal]))
        if autosomes <= _FEW_AUTOSOMES and abs(usual := np.median(values[autosomal])) > _OFF_CENTRE:
            raise sheet.error(
                f"The median log2 ratio of sample {name} is {usual:.2f}. Either most of these bins are "
                "changed, or the ratios are not centred, and they are on too few chromosomes to tell. Give "
                "the whole genome's bins, or their mean copy number as `ploidy`."
            )
