"""A request's input as phenotype counts by locus and population."""

import math
from dataclasses import replace

import numpy as np

from lateo.arrays import Floats
from lateo.columns import Table
from lateo.em.runner import Runner
from lateo.errors import InputError, LimitError
from lateo.formats.genotypes.read import format_of
from lateo.formats.genotypes.samples import FEMALE, MALE, UNKNOWN_SEX
from lateo.formats.genotypes.table import open_genotype_table, shows_genotypes
from lateo.formats.source import Source, Sources
from lateo.formats.tables.read import Sheet
from lateo.kinds.alleles.batch import Batch, Counts
from lateo.kinds.alleles.built_in import BUILT_IN, namings_for
from lateo.kinds.alleles.genotypes import NO_SYSTEM, are_genotypes, from_genotypes
from lateo.kinds.alleles.layout import COLUMNS_JUDGED, COUNT_NAMES, PHENOTYPE_NAMES, holds_phenotypes
from lateo.kinds.alleles.naming import Naming
from lateo.kinds.alleles.schema import LIMITS, AllelesOptions, CountsOptions
from lateo.kinds.alleles.sexes import on_x, refuse_x_linked
from lateo.kinds.alleles.system import System
from lateo.kinds.alleles.tally import Tally, from_mapping, from_table

# A start that was typed with two decimals may miss a sum of 1 by this much.
_ROUNDED_START = 0.02
_FIRST_INBREEDING = 0.05  # beside a given start: that of first cousins' children, roughly
_BLOOD_TYPE = "ABO", "RhD"


def read(sources: Sources, options: CountsOptions, runner: Runner) -> Counts:
    source, namings = sources["counts"], namings_for(options)
    sheet = _open_table(source, sources, options)
    settled: dict[str, object] = {}
    loci: Table | None
    has_system = not isinstance(options, AllelesOptions) or options.system or options.phenotypes is not None
    if not has_system and _holds_blood_types(source, sheet):
        namings, settled["system"] = {name: BUILT_IN[name] for name in _BLOOD_TYPE}, list(_BLOOD_TYPE)
    first = next(iter(namings.values()))
    if isinstance(options, AllelesOptions) and are_genotypes(sources, sheet, first, options):
        batches, populations, loci = from_genotypes(sources, sheet, first, options, runner)
        batches = [replace(each, system=_inbred(each.system, options)) for each in batches]
    elif not has_system and not settled:
        raise InputError(NO_SYSTEM, "/options")
    else:
        batches = []
        for locus, naming in enumerate(namings.values()):
            tally = _tally(source, sheet, naming, options)
            if tally.is_hemizygous and options.inheritance is None:
                settled["inheritance"] = "x_linked"
            is_on_x = settled.get("inheritance", options.inheritance) == "x_linked"
            tally = tally.with_sexes_pooled() if is_on_x else tally
            system, counts = _counted(tally, naming, is_on_x, options, source, runner)
            populations, rows = tally.populations, np.arange(len(counts))
            batches.append(Batch(_inbred(system, options), counts, rows, np.full(len(rows), locus)))
        loci = {"locus": list(namings)} if len(namings) > 1 else None
    is_one_locus = len(batches) == 1 and not batches[0].alleles
    for name in ("start", "surface"):
        if getattr(options, name) and not is_one_locus:
            raise InputError(f"{name}: This goes with one locus. Choose it with `loci`.", f"/options/{name}")
    start = _start(batches[0].system, options)
    return Counts(batches, populations, loci, start, _seconds(batches, options, source), settled)


def _open_table(source: Source, sources: Sources, options: CountsOptions) -> Sheet | None:
    if isinstance(source.content, dict) or format_of(source, sources) != "table":
        return None
    named = options.group_column, options.phenotype_column, options.count_column, options.id_column
    return open_genotype_table(source, ["population", *PHENOTYPE_NAMES, *COUNT_NAMES, *filter(None, named)])


def _holds_blood_types(source: Source, sheet: Sheet | None) -> bool:
    """Whether the input has both ABO groups and Rh types, as in A+, or in a column each."""
    namings = [BUILT_IN[name] for name in _BLOOD_TYPE]
    names = sheet.columns if sheet else source.content if isinstance(source.content, dict) else ()
    if sum(all(naming.recognises(name.strip()) for naming in namings) for name in names) > 1:
        return True
    if sheet is None or shows_genotypes(sheet):
        return False
    filled = [at for at in range(min(len(names), COLUMNS_JUDGED)) if sheet.sample(at)]
    groups, signs = ({at for at in filled if holds_phenotypes(sheet, each, at)} for each in namings)
    return bool(groups & signs or (groups and any("rh" in sheet.columns[at].lower() for at in signs)))


def _tally(source: Source, sheet: Sheet | None, naming: Naming, options: CountsOptions) -> Tally:
    if isinstance(source.content, dict):
        return from_mapping(source, source.content, naming, options)
    if sheet is None:
        raise source.error("This is a file of genotypes. Give it to `alleles`, with no `system`.")
    return from_table(sheet, naming, options)


def _counted(
    tally: Tally, naming: Naming, is_on_x: bool, options: CountsOptions, source: Source, runner: Runner
) -> tuple[System, Floats]:
    """The locus's system, and its (population, phenotype) counts."""
    if not tally.amounts.any():
        raise source.error("Every count is zero, so there is nothing to estimate.")
    system = naming.system(tally.phenotypes)
    shape = 1 if tally.sex is None else 3, len(tally.populations), len(system.phenotypes)
    _check_size(shape[1], len(system.alleles), source)
    place = {name: position for position, name in enumerate(system.phenotypes)}
    rows = tally.population if tally.sex is None else tally.sex * shape[1] + tally.population
    cells = rows * shape[2] + np.array([place[name] for name in tally.phenotypes])[tally.phenotype]
    by_sex = np.asarray(np.bincount(cells.ravel(), tally.amounts.ravel(), math.prod(shape)), float).reshape(
        shape
    )
    counts = by_sex.sum(axis=0)
    if is_on_x:
        if tally.sex is None or by_sex[UNKNOWN_SEX].any():
            message = (
                "An X-linked locus needs each row's sex. Add a `sex` column, or name it with `sex_column`."
            )
            raise source.error(message)
        system, counts = on_x(system, by_sex, source)
    elif tally.sex is not None and options.inheritance is None:
        refuse_x_linked(system, by_sex, runner)
        if tally.sexes_may_be_swapped:
            refuse_x_linked(system, by_sex[[UNKNOWN_SEX, FEMALE, MALE]], runner)
    if not (filled := counts.any(axis=1)).all():
        raise source.error(f"Every count is zero for the population '{tally.populations[filled.argmin()]}'.")
    return system, counts


def _inbred(system: System, options: CountsOptions) -> System:
    if not options.inbreeding or system.is_haploid.all():
        return system
    if options.inbreeding != "estimate":
        return replace(system, inbreeding=options.inbreeding)
    strata = len({*system.is_haploid.tolist()})
    if (
        len(system.alleles) > 1
        and len(system.phenotypes) - strata < len(system.alleles)
        and not system.overlaps
    ):
        message = "This system has too few phenotypes to tell inbreeding from the frequencies. Give a number."
        raise InputError(f"inbreeding: {message}", "/options/inbreeding")
    return replace(system, inbreeding=None)


def _check_size(datasets: int, alleles: int, source: Source) -> None:
    if datasets > (most := LIMITS["populations_times_alleles_squared"] // alleles**2):
        message = f"With {alleles} alleles a job can hold {most:,} populations, counting each at each locus."
        raise source.error(message, kind=LimitError)


def _seconds(batches: list[Batch], options: CountsOptions, source: Source) -> float:
    seconds = 2e-4 * options.replicates() * len(batches)
    for batch in batches:
        _check_size(datasets := len(batch.counts), alleles := len(batch.system.alleles), source)
        surface = datasets * options.surface_points ** min(alleles - 1, 2) if options.surface else 0
        if surface > LIMITS["surface_rows"]:
            message = f"That would be {surface:,} grid points; the most is {LIMITS['surface_rows']:,}."
            raise LimitError(f"surface: {message}", "/options/surface")
        fits = (options.restarts or 10) + options.replicates() + 2 * alleles
        seconds += 1e-3 + 2e-7 * datasets * max(alleles**2, batch.counts.shape[1]) * fits + 1e-6 * surface
    return seconds


def _start(system: System, options: CountsOptions) -> Floats | None:
    if options.start is None:
        return None
    given, pointer = options.start.frequencies, "/options/start/frequencies"
    if given.keys() != set(system.alleles):
        raise InputError(f"start: Give a frequency for each of {', '.join(system.alleles)}.", pointer)
    if abs((total := sum(given.values())) - 1) > _ROUNDED_START:
        raise InputError(f"start: The frequencies sum to {total:g}, not 1.", pointer)
    inbreeding = [_FIRST_INBREEDING, 1 - _FIRST_INBREEDING] if system.inbreeding is None else []
    return np.array([*(given[allele] / total for allele in system.alleles), *inbreeding])
