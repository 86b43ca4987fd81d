"""The loci of a file of genotypes, as the phenotypes of codominant markers."""

from collections.abc import Sequence
from functools import partial
from itertools import combinations_with_replacement

import numpy as np

from lateo.arrays import Bools
from lateo.columns import Table
from lateo.em.runner import Runner, side_by_side
from lateo.errors import InputError
from lateo.formats.genotypes.calls import Allowed
from lateo.formats.genotypes.counting import count_genotypes
from lateo.formats.genotypes.options import GenotypeOptions
from lateo.formats.genotypes.panel import Alike
from lateo.formats.genotypes.samples import ID_NAMES
from lateo.formats.genotypes.table import shows_genotypes
from lateo.formats.source import Sources
from lateo.formats.tables.sheet import Sheet
from lateo.kinds.alleles.batch import Batch
from lateo.kinds.alleles.built_in import BUILT_IN
from lateo.kinds.alleles.codominant import ALTERNATIVES
from lateo.kinds.alleles.layout import COLUMNS_JUDGED, COUNT_NAMES, PHENOTYPE_NAMES, holds_phenotypes
from lateo.kinds.alleles.naming import Naming
from lateo.kinds.alleles.schema import AllelesOptions, CountsOptions
from lateo.kinds.alleles.system import HAPLOID, Pair, System, check_size
from lateo.kinds.alleles.tally import NOT_WHOLE

NO_SYSTEM = "options: Give either `system` or `phenotypes`. If these are genotypes, name the loci in `loci`."
_OWN_OPTIONS = {name for name in GenotypeOptions.model_fields if name not in CountsOptions.model_fields}
_CODOMINANT = BUILT_IN["codominant"]


def are_genotypes(sources: Sources, sheet: Sheet | None, naming: Naming, options: AllelesOptions) -> bool:
    """A table of phenotypes could pass for genotypes, so the request or the table must say that it is."""
    if len(sources) > 1 or options.model_dump(include=_OWN_OPTIONS, exclude_defaults=True):
        return True
    if sheet is None:
        return not isinstance(sources["counts"].content, dict)
    if naming is not _CODOMINANT or options.phenotype_column:
        return False
    columns = range(min(len(sheet.columns), COLUMNS_JUDGED))
    holding = sum(bool(sheet.sample(at)) and holds_phenotypes(sheet, naming, at) for at in columns)
    if holding > 1 and sheet.find(*PHENOTYPE_NAMES) is None:
        return True
    if options.system:
        return not holding and shows_genotypes(sheet)
    return shows_genotypes(sheet) or not any(
        sum(other.recognises(sheet.columns[at]) and sheet.is_numeric(at) for at in columns) > 1
        or (name == "ABO" and any(_holds_only(sheet, other, at) for at in columns))
        for name, other in BUILT_IN.items()
    )


def _holds_only(sheet: Sheet, naming: Naming, column: int) -> bool:
    labels = sheet.sample(column)
    return len(labels) > 1 and all(map(naming.recognises, labels))


def from_genotypes(
    sources: Sources, sheet: Sheet | None, naming: Naming, options: AllelesOptions, runner: Runner
) -> tuple[list[Batch], list[str], Table]:
    """The batches, the populations, and the table of loci."""
    source = sources["counts"]
    if naming is not _CODOMINANT or options.phenotype_column:
        message = "Genotype files and their options go with no `phenotype_column` and no other system than"
        raise InputError(f"options: {message} `codominant`.", "/options")
    columns = {
        "group_column": options.group_column or _column_named(sheet, "population"),
        "weight_column": options.weight_column or options.count_column or _column_named(sheet, *COUNT_NAMES),
    }
    count = partial(count_genotypes, source, sources, options.model_copy(update=columns), runner.tick, sheet)
    # The provenance's digest of a genome-wide file takes as long as counting it.
    panel, described = side_by_side(count, source.describe)
    source.sha256 = described["sha256"]
    # One column of genotypes could as well be a summary, whose counts would be lost.
    if (
        sheet
        and len(panel.names) == 1
        and not (options.loci or options.id_column or columns["weight_column"])
    ):
        is_plain = shows_genotypes(sheet) or sheet.find(*ID_NAMES) is not None or options.layout != "auto"
        if not is_plain and source.unused_columns:
            raise InputError(NO_SYSTEM, "/options")
    if columns["weight_column"] and any((group.counts % 1).any() for group in panel.groups):
        raise source.error(NOT_WHOLE)
    loci: Table = {"locus": panel.names, "chromosome": panel.chromosomes, "position": panel.positions}
    return [_batch(group, len(panel.names) == 1) for group in panel.groups], panel.populations, loci


def _column_named(sheet: Sheet | None, *names: str) -> str | None:
    return None if sheet is None or (column := sheet.find(*names)) is None else sheet.columns[column]


def _batch(group: Alike, is_alone: bool) -> Batch:
    check_size(size := len(group.alleles), "/input/counts")
    # Alleles that no typing tells apart are joined as those that no phenotype does.
    spellings = [names.str.replace_all("/", "|", literal=True) for names in group.alleles]
    alleles = [names[0] for names in spellings] if is_alone else [f"{{{each}}}" for each in range(size)]
    counts = group.counts[:, 0]
    loci, populations = np.nonzero(counts @ np.ones(counts.shape[2]))
    counts, names = counts[loci, populations], [] if is_alone else [each.gather(loci) for each in spellings]
    if group.likelihoods is None:
        system, columns = _codominant(alleles, group.calls, np.ones(len(counts)) @ counts > 0)
        placed = np.zeros((len(counts), len(system.phenotypes)))
        for call, phenotype in columns.items():
            placed[:, phenotype] = counts[:, call]
        return Batch(system, placed, populations, group.places[loci], names)
    likelihoods = group.likelihoods[loci]
    pairs = [(one, other) for other in range(size) for one in range(other + 1)]
    if likelihoods[:, :, len(pairs) :].any():
        pairs += [(one, HAPLOID) for one in range(size)]
    system = System(alleles, dict.fromkeys(map(str, range(counts.shape[1])), pairs))
    flat = likelihoods[:, :, : len(pairs)].reshape(len(loci), -1)
    return Batch(system, counts, populations, group.places[loci], names, flat)


def _codominant(alleles: list[str], calls: Sequence[Allowed], seen: Bools) -> tuple[System, dict[int, int]]:
    """A system with every genotype and any other calls, and the phenotype of each call that was seen."""
    # The reader numbers alleles from 1, so its absent one becomes `HAPLOID`.
    sets = {
        place: tuple(sorted((low - 1, high - 1) if low else (high - 1, HAPLOID) for high, low in call))
        for place, call in enumerate(calls)
        if seen[place]
    }
    ploidies = {pairs[0][1] == HAPLOID for pairs in sets.values()}
    whole: list[Pair] = [*combinations_with_replacement(range(len(alleles)), 2)] * (False in ploidies)
    whole += [(one, HAPLOID) for one in range(len(alleles))] * (True in ploidies)
    places = {
        pairs: at for at, pairs in enumerate(dict.fromkeys([*((each,) for each in whole), *sets.values()]))
    }
    phenotypes = {
        ALTERNATIVES.join("/".join(alleles[each] for each in pair if each != HAPLOID) for pair in pairs): [
            *pairs
        ]
        for pairs in places
    }
    return System(alleles, phenotypes), {place: places[pairs] for place, pairs in sets.items()}
