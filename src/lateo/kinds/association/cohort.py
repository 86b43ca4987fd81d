"""Who is analysed: unrelated samples in a regression, trios in a transmission test, or both."""

import numpy as np

from lateo.arrays import Bools, Ints
from lateo.errors import InputError
from lateo.formats.genotypes.calls import Genotypes
from lateo.formats.genotypes.samples import NOBODY
from lateo.formats.source import Source
from lateo.formats.tables.cells import listed, quoted
from lateo.kinds.association.covariates import Adjustment, Covariate
from lateo.kinds.association.phenotypes import Phenotypes
from lateo.kinds.association.schema import LIMITS, AssociationOptions
from lateo.kinds.association.trait import Trait
from lateo.kinds.haplotypes.families import shows_transmission, trio_genotypes

# Of the trait's variance. Less is rounding.
_LEAST_UNEXPLAINED = 1e-12
# Real trios had errors at 0.15% of their calls, and with strangers for parents at 3%.
_MOST_MENDELIAN_ERRORS, _FEW_ERRORS = 0.02, 5
# So many cases and controls would all but surely share an allele, even of an HLA gene.
_ENOUGH_TO_SHARE = 20


def informative_trios(
    phenotypes: Phenotypes, trait: Trait, typed: Bools, options: AssociationOptions
) -> Ints:
    father, mother = phenotypes.kinship[0]
    trios = np.column_stack([father, mother, np.arange(len(typed))])
    informs = trait.values == (1 if trait.type == "binomial" else trait.values)
    is_whole = (trios != NOBODY).all(axis=1) & typed[trios].all(axis=1) & (father != mother)
    kept = informs & is_whole & (options.relatives == "leave_out")
    return np.asarray(trios.repeat(kept * _weights(phenotypes, options), axis=0))


def check_pedigree(people: Genotypes, trios: Ints, source: Source) -> None:
    """The trios that fit a wrong pedigree by chance would give confident nonsense."""
    if not len(trios := trios[shows_transmission(people, trios)]):
        return
    errors = np.median((trio_genotypes(people, trios).calls < 0).sum(axis=1))
    if errors > max(_MOST_MENDELIAN_ERRORS * len(trios), _FEW_ERRORS):
        raise source.error(
            f"At a typical locus, {errors:,.0f} of {len(trios):,} children have calls that their parents "
            "could not have passed on. Check that the columns of parents hold the samples' own ids. If those "
            "are numbered within each family, name the columns FID and IID."
        )


def check_coding(people: Genotypes, trait: Trait, samples: Ints, source: Source) -> None:
    """Cases and controls who each vary at a locus, but share no allele, were typed or written differently."""
    if not (loci := [at for at, locus in enumerate(people.loci) if len(locus.alleles) >= 4]):
        return
    call_of_pair = np.arange(len(people.call_starts) - 1).repeat(np.diff(people.call_starts))
    groups = [samples[trait.values[samples] == value] for value in (1, 0)]
    for at in loci:
        calls, locus = [people.calls[at, rows] for rows in groups], people.loci[at]
        cases, controls = (
            {locus.alleles[allele - 1] for allele in people.call_pairs[np.isin(call_of_pair, own), 0]}
            for own in calls
        )
        both_vary = min(len(cases), len(controls)) > 1
        if both_vary and cases.isdisjoint(controls) and min(map(np.count_nonzero, calls)) >= _ENOUGH_TO_SHARE:
            raise source.error(
                f"At {quoted(locus.name)} the cases have {listed(sorted(cases))} and the controls "
                f"{listed(sorted(controls))}, as when they were typed on opposite strands. Write their "
                "alleles in the same way, or leave the locus out of `loci`."
            )


def unrelated_samples(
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
            _warn_of_trios_alone(trait, trios, options, source)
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


def check_variation(trait: Trait, samples: Ints, adjusted: Adjustment) -> None:
    values = trait.values[samples]
    if values.min() == values.max():
        what = f"the value {values[0]:g}" if trait.case is None else "the same status"
        raise trait.column.error(
            f"All the samples that can be used ({len(values):,}) have {what}, so none can be compared."
        )
    left = values - adjusted.design @ np.linalg.lstsq(adjusted.design, values)[0]
    if left.var() < _LEAST_UNEXPLAINED * values.var():
        names = listed(term.name for term in adjusted.terms[1:])
        raise trait.column.error(
            f"The trait follows exactly from {names}, which leaves nothing for haplotypes to explain. See "
            "`covariates` and `adjust_for_ancestry`."
        )
