"""A request's input, read and checked: the genotypes, and who is to be analysed how."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from lateo.arrays import Bools, Ints
from lateo.em.runner import Runner
from lateo.errors import InputError, LimitError
from lateo.formats.genotypes.calls import ABSENT, Genotypes, narrowed
from lateo.formats.genotypes.numbering import Calls
from lateo.formats.genotypes.read import read_typings, side_by_side, typed_loci
from lateo.formats.genotypes.samples import NOBODY
from lateo.formats.genotypes.selection import Selection
from lateo.formats.source import Source, Sources
from lateo.formats.tables.cells import listed, quoted
from lateo.kinds.association.covariates import Adjustment, Covariate, adjustment, read_covariates
from lateo.kinds.association.phenotypes import Phenotypes
from lateo.kinds.association.schema import LIMITS, AssociationOptions
from lateo.kinds.association.trait import Trait, read_trait

_WINDOWS_A_STRETCH = 50  # a tenth of a second's work, which is one part
# By the most samples × windows: enough to know a p-value of 0.05 to within 0.002, 0.007, 0.015 and 0.02
_PERMUTATIONS = (1000, 9999), (1e7, 999), (1e8, 199), (np.inf, 99)
# Of the trait's variance. Less is rounding.
_LEAST_UNEXPLAINED = 1e-12


@dataclass(frozen=True)
class Study:
    stretches: list[Genotypes]
    """All samples at runs of loci that overlap by less than a window. Their calls are `narrowed`."""
    trait: Trait
    covariates: list[Covariate]
    populations: Covariate | None
    unrelated: Ints
    """The samples for a regression, each as often as its weight says. There may be none."""
    adjustment: Adjustment | None
    trios: Ints
    """(trio, [father, mother, child]), for each child that is a case or has a measured trait."""
    permutations: int
    seconds: float


def read(sources: Sources, options: AssociationOptions, runner: Runner) -> Study:
    if options.window and options.baseline:
        raise InputError(
            "baseline: Each window has haplotypes of its own. Choose `loci`.", "/options/baseline"
        )
    source = sources["genotypes"]
    phenotypes, loci = _read_samples(sources, options, runner)
    stretches, typed, is_on_x = [], np.zeros(len(loci[0].by_sample), np.bool_), False
    for run in _runs(loci, options.window):
        genotypes = _with_phases(run, options, source)
        typed |= genotypes.typed
        is_on_x |= len(np.unique(genotypes.slots[genotypes.typed])) > 1
        stretches.append(replace(genotypes, calls=narrowed(genotypes.calls)))
        runner.tick()
    trait = read_trait(phenotypes.trait_column(options), options)
    trait.column.assign("trait", "Its name shows that it holds the trait, or no other column could.")
    covariates, populations = read_covariates(phenotypes, trait.column, is_on_x, options)

    trios = _trios(phenotypes, trait, typed, options)
    unrelated = _unrelated(phenotypes, trait, covariates, typed, trios, options, source)
    adjusted = None
    if len(unrelated):
        adjusted = adjustment([*covariates, *filter(None, [populations])], unrelated)
        _check_variation(trait, unrelated, adjusted)
    else:
        _warn_of_trios_alone(trait, trios, options, source)

    windows = sum(max(len(each.loci) - options.window + 1, 1) for each in stretches) if options.window else 1
    units = len(unrelated) or len(trios)
    permutations = options.permutations
    if permutations is None:
        permutations = next(count for most, count in _PERMUTATIONS if units * windows <= most)
    if options.window and permutations > (most := LIMITS["permuted_samples_in_windows"] // units):
        message = f"permutations: Windows in this many samples can have {most:,}."
        raise LimitError(message, "/options/permutations")
    fit = 2e-7 * units * (options.window or len(loci)) ** 1.5 * (10 + options.replicates())
    seconds = 0.02 + fit + windows * (2e-3 + 3e-7 * units) + units * permutations * (2e-8 + 5e-10 * windows)
    return Study(stretches, trait, covariates, populations, unrelated, adjusted, trios, permutations, seconds)


def is_more_than_groups(study: Study) -> bool:
    """Genotypes with one column of labels beside them may as well be for `haplotypes`."""
    column = study.trait.column
    return study.trait.type != "binomial" or column.from_plink or bool(column.sheet.source.unused_columns)


def _read_samples(
    sources: Sources, options: AssociationOptions, runner: Runner
) -> tuple[Phenotypes, list[Calls]]:
    source, reading = sources["genotypes"], options.for_genotypes()
    selection = Selection(reading, source, LIMITS["loci_in_windows" if options.window else "loci"])
    if options.window:
        selection.most_calls = LIMITS["calls_in_windows"]
    else:
        selection.remedy = f"{selection.remedy} Or set `window`, to test each few in turn."
    typed = read_typings(source, sources, reading, selection, runner.tick)
    phenotypes = Phenotypes(typed.ids, typed.sheet, sources.get("samples"), reading)
    try:
        loci = typed_loci(typed, phenotypes, reading, source, sources.get("codes"))
    except InputError as error:
        if error.pointer != "/options/inheritance":
            raise
        message = error.message.replace("`x_linked` or `autosomal`", "true or false")
        raise InputError(message.replace("inheritance", "x_linked"), "/options/x_linked") from None
    if options.window and not options.loci:
        ranks = {
            name: rank for rank, name in enumerate(dict.fromkeys(each.locus.chromosome for each in loci))
        }
        loci.sort(key=lambda each: (ranks[each.locus.chromosome], each.locus.position or 0))
    return phenotypes, loci


def _runs(loci: list[Calls], window: int | None) -> Iterator[list[Calls]]:
    """No window spans two chromosomes, or the end of a haploid region. A shorter one is a window itself."""
    if window is None:
        yield loci
        return
    for _, group in groupby(loci, lambda each: (each.locus.chromosome, _is_haploid(each))):
        chromosome = list(group)
        for first in range(0, max(len(chromosome) - window + 1, 1), _WINDOWS_A_STRETCH):
            yield chromosome[first : first + _WINDOWS_A_STRETCH + window - 1]


def _is_haploid(locus: Calls) -> bool:
    return any(call[0][1] == ABSENT for call in locus.distinct if call)


def _with_phases(loci: list[Calls], options: AssociationOptions, source: Source) -> Genotypes:
    if not options.use_phase:
        loci = [replace(each, phase_sets=None) for each in loci]
    genotypes = side_by_side(loci, source)
    if genotypes.phases is None:
        return genotypes
    message = "The file's phases were taken as known. Set `use_phase` to false if they are only guesses."
    source.warn("phase_used", message)
    return replace(genotypes, phases=genotypes.phases.astype(np.int16))


def _trios(phenotypes: Phenotypes, trait: Trait, typed: Bools, options: AssociationOptions) -> Ints:
    father, mother = phenotypes.kinship[0]
    trios = np.column_stack([father, mother, np.arange(len(typed))])
    informs = trait.values == (1 if trait.type == "binomial" else trait.values)
    is_whole = (trios != NOBODY).all(axis=1) & typed[trios].all(axis=1) & (father != mother)
    kept = informs & is_whole & (options.relatives == "leave_out")
    return np.asarray(trios.repeat(kept * _weights(phenotypes, options), axis=0))


def _unrelated(
    phenotypes: Phenotypes,
    trait: Trait,
    covariates: list[Covariate],
    typed: Bools,
    trios: Ints,
    options: AssociationOptions,
    source: Source,
) -> Ints:
    """Those with all that a regression needs and no relative in it; or nobody, in a study of trios."""
    lacks = {"genotype": ~typed, "value of the trait": np.isnan(trait.values)}
    lacks |= {quoted(each.column.name): np.isnan(each.values) for each in covariates}
    is_complete = ~np.any(list(lacks.values()), axis=0)
    related = is_complete & phenotypes.kinship_among(is_complete)[1]
    weights = _weights(phenotypes, options) * is_complete * (~related | (options.relatives == "count"))
    samples = np.arange(len(typed)).repeat(weights)
    if trait.type == "binomial" and len(trios):
        cases = trait.values[samples].sum()
        if min(cases, len(samples) - cases) < len(trios) / 2:
            return samples[:0]

    reasons = ", ".join(f"{marks.sum():,} have no {what}" for what, marks in lacks.items() if marks.any())
    if not len(samples):
        raise source.error(f"No sample can be used: {reasons or 'all have a weight of 0'}.")
    if reasons:
        message = f"Of {len(typed):,} samples, {(~is_complete).sum():,} were left out: {reasons}."
        source.warn("incomplete_samples", message)
    if related.any():
        treatment = {
            "leave_out": "were left out of the regression",
            "count": "count as if they were unrelated, so the errors and p-values are too small",
        }[options.relatives]
        who = f"The {related.sum():,} samples with a parent or an earlier sibling in the study"
        source.warn("relatives", f"{who} {treatment}.")
    return samples


def _warn_of_trios_alone(trait: Trait, trios: Ints, options: AssociationOptions, source: Source) -> None:
    if others := np.setdiff1d(np.flatnonzero(trait.values == trait.values), trios).size:
        message = f"Only cases with both parents typed were used, which leaves out {others:,} other samples."
        source.warn("trios_only", message)
    if options.covariates:
        message = (
            "The covariates were not used: a child is compared only with what its parents could pass on."
        )
        source.warn("covariates_not_used", message)


def _weights(phenotypes: Phenotypes, options: AssociationOptions) -> Ints:
    weights = phenotypes.weights()
    if options.weight_column and ((weights % 1).any() or weights.sum() > LIMITS["samples"]):
        message = (
            "weight_column: A weight counts individuals, so each must be whole, and together they "
            f"may add up to {LIMITS['samples']:,}."
        )
        raise InputError(message, "/options/weight_column")
    return weights.astype(np.int64)


def _check_variation(trait: Trait, samples: Ints, adjusted: Adjustment) -> None:
    values = trait.values[samples]
    if values.min() == values.max():
        what = f"the value {values[0]:g}" if trait.case is None else "the same status"
        raise trait.column.error(
            f"All {len(values):,} samples that can be used have {what}, so none can be compared."
        )
    left = values - adjusted.design @ np.linalg.lstsq(adjusted.design, values)[0]
    if left.var() < _LEAST_UNEXPLAINED * values.var():
        names = listed(term.name for term in adjusted.terms[1:])
        raise trait.column.error(
            f"The trait follows exactly from {names}, which leaves nothing for haplotypes to explain. See "
            "`covariates` and `adjust_for_ancestry`."
        )
