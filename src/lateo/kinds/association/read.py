"""A request's input, read and checked: the genotypes, and who is to be analysed how."""

from dataclasses import dataclass

import numpy as np

from lateo.arrays import Ints
from lateo.em.runner import Runner
from lateo.errors import InputError, LimitError
from lateo.formats.genotypes.calls import Genotypes
from lateo.formats.genotypes.numbering import Calls
from lateo.formats.genotypes.read import read_typings, typed_loci
from lateo.formats.genotypes.selection import Selection
from lateo.formats.source import Sources
from lateo.kinds.association.cohort import (
    check_coding,
    check_pedigree,
    check_variation,
    informative_trios,
    unrelated_samples,
)
from lateo.kinds.association.covariates import Adjustment, Covariate, adjustment, read_covariates
from lateo.kinds.association.phenotypes import Phenotypes
from lateo.kinds.association.schema import LIMITS, TRAIT_NAMES, AssociationOptions
from lateo.kinds.association.stretches import stretches, widened, windows_in
from lateo.kinds.association.trait import Trait, read_trait

# By the most samples × windows: enough to know a p-value of 0.05 to within 0.002, 0.007, 0.015 and 0.02
_PERMUTATIONS = (1000, 9999), (1e7, 999), (1e8, 199), (np.inf, 99)


@dataclass(frozen=True)
class Study:
    stretches: list[Genotypes]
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
    kept = list(stretches(loci, options, source))
    typed = np.any([each.typed for each in kept], axis=0)
    is_on_x = any(len(np.unique(each.slots[each.typed])) > 1 for each in kept)
    trait = read_trait(phenotypes.trait_column(options), options)
    trait.column.assign("trait", "Its name shows that it holds the trait, or no other column could.")
    covariates, populations = read_covariates(phenotypes, trait.column, is_on_x, options)

    trios = informative_trios(phenotypes, trait, typed, options)
    if len(trios):
        check_pedigree(widened(kept[0]), trios, source)
    unrelated = unrelated_samples(phenotypes, trait, covariates, typed, trios, options, source)
    adjusted = None
    if len(unrelated):
        adjusted = adjustment([*covariates, *filter(None, [populations])], unrelated)
        check_variation(trait, unrelated, adjusted)
        for stretch in kept if trait.type == "binomial" else ():
            check_coding(stretch, trait, unrelated, source)
        if any(each.phases is not None for each in kept):
            message = (
                "The file's phases were taken as known. Set `use_phase` to false if they are only guesses."
            )
            source.warn("phase_used", message)

    windows = sum(len(windows_in(each, options.window)) for each in kept) if options.window else 1
    units = len(unrelated) or len(trios)
    permutations = options.permutations
    if permutations is None:
        permutations = next(count for most, count in _PERMUTATIONS if units * windows <= most)
    if options.window and permutations > (most := LIMITS["permuted_samples_in_windows"] // units):
        message = f"permutations: Windows in this many samples can have {most:,}."
        raise LimitError(message, "/options/permutations")
    fit = 2e-7 * units * (options.window or len(loci)) ** 1.5 * (10 + options.replicates())
    seconds = 0.02 + fit + windows * (8e-4 + 1e-7 * units) + units * permutations * (1e-8 + 1e-10 * windows)
    return Study(kept, trait, covariates, populations, unrelated, adjusted, trios, permutations, seconds)


def is_more_than_groups(study: Study) -> bool:
    """Two numbers in a column that is not named as a trait may as well label groups, for `haplotypes`."""
    column = study.trait.column
    return column.is_named(TRAIT_NAMES) or study.trait.type != "binomial" or not column.holds_numbers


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
    return phenotypes, loci
