"""What a regression adjusts for: the columns that were named, and those that could otherwise mislead."""

import re
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lateo.arrays import Floats, Ints
from lateo.errors import InputError, LimitError
from lateo.formats.genotypes.samples import SEX_NAMES
from lateo.formats.tables.cells import name_key, quoted
from lateo.kinds.association.phenotypes import Column, Phenotypes
from lateo.kinds.association.schema import COMPONENT_NAMES, LIMITS, POPULATION_NAMES, AssociationOptions

_CODE_NAME = re.compile(
    r"(.+_)?(site|cent(re|er)|hospital|clinic|lab|batch|plate|array|chip|region|cohort|study|group|"
    rf"{'|'.join(POPULATION_NAMES)})(_?(id|no|num|number|code))?"
)
# Categories hold any trend as a special case, and so few cost little.
_FEW_LEVELS = 7


@dataclass(frozen=True)
class Covariate:
    column: Column
    values: Floats
    """By sample: a number, a place among `levels`, or NaN."""
    levels: list[str] | None = None


class Term(NamedTuple):
    """A row of the table `effects`."""

    name: str
    against: str | None = None
    haplotype: int | None = None
    """Its place among the common ones. The next is for the rare."""


@dataclass(frozen=True)
class Adjustment:
    """The intercept and the covariates, as columns of a regression."""

    terms: list[Term]
    design: Floats
    """(sample, term), less `centres` and over `scales`."""
    centres: Floats
    scales: Floats


def read_covariates(
    phenotypes: Phenotypes, trait: Column, is_on_x: bool, options: AssociationOptions
) -> tuple[list[Covariate], Covariate | None]:
    """The covariates, and the populations."""
    columns = [phenotypes.column(name, "covariates") for name in options.covariates or ()]
    groups = [phenotypes.column(options.group_column, "group_column")] if options.group_column else []
    taken = [trait.place]
    for option, named in (("covariates", columns), ("group_column", groups)):
        for column in named:
            if column.place in taken:
                message = f"{option}: {quoted(column.name)} is already the trait or a covariate."
                raise InputError(message, f"/options/{option}")
            taken.append(column.place)
    if options.adjust_for_ancestry:
        components = phenotypes.named(COMPONENT_NAMES)
        columns += [] if any(each.place in taken for each in components) else components
        populations = phenotypes.named(POPULATION_NAMES)
        if populations and not groups and not any(each.place in taken for each in populations):
            # Fractions are shares of ancestry.
            is_share = populations[0].holds_numbers and np.nansum(
                populations[0].numbers(options.missing_values) % 1
            )
            (columns if is_share else groups).append(populations[0])
    if is_on_x:
        # Males' copies vary more than females', which misleads a test if their risks differ too.
        sexes = phenotypes.named([options.sex_column] if options.sex_column else SEX_NAMES)
        columns += [each for each in sexes[:1] if each.place not in taken]
    categorical = None
    if options.categorical is not None:
        categorical = [phenotypes.column(name, "categorical").place for name in options.categorical]
    covariates = [_covariate(column, categorical, options.missing_values) for column in columns]
    for column in columns:
        column.assign("covariate", "Its name shows that it holds ancestry, or sex for loci on X.")
    if not groups:
        return covariates, None
    groups[0].assign("group", "Its name shows that it holds each sample's population.")
    codes, levels = groups[0].levels(options.missing_values)
    return covariates, Covariate(groups[0], np.nan_to_num(codes, nan=len(levels)), [*levels, "unknown"])


def _covariate(
    column: Column, categorical: list[tuple[str, int]] | None, missing: list[str] | None
) -> Covariate:
    if not column.holds_numbers or column.place in (categorical or ()):
        return Covariate(column, *column.levels(missing))
    values, name = column.numbers(missing), name_key(column.name)
    levels = np.unique(values[values == values])
    if name in SEX_NAMES and {0, 2} <= {*levels.tolist()} <= {0, 1, 2}:
        # PLINK's code for unknown
        return Covariate(column, np.where(values > 0, values, np.nan))
    is_code = len(levels) > 2 and (len(levels) <= _FEW_LEVELS or _CODE_NAME.fullmatch(name))
    if categorical is None and is_code and not (levels % 1).any():
        return Covariate(column, *column.levels(missing))
    return Covariate(column, values)


def adjustment(covariates: list[Covariate], samples: Ints) -> Adjustment:
    """Each level that these samples have is compared with the first."""
    terms, columns = [Term("intercept")], [np.ones(len(samples))]
    for covariate in covariates:
        name, values = covariate.column.name, covariate.values[samples]
        if (levels := covariate.levels) is None:
            terms.append(Term(name))
            columns.append(values)
            continue
        first, *others = np.unique(values).astype(int).tolist()
        terms += [Term(f"{name}={levels[each]}", f"{name}={levels[first]}") for each in others]
        if len(terms) > LIMITS["covariate_terms"]:
            message = (
                f"With these {len(others) + 1:,} categories, the covariates have over "
                f"{LIMITS['covariate_terms']} terms. Merge some, or leave the column out."
            )
            raise covariate.column.sheet.source.error(message, None, name, LimitError)
        columns += [values == each for each in others]
    design = np.column_stack(columns)
    # A yes or no stays 0 or 1, so that a level without cases takes no other coefficient to infinity with it.
    low, high = design.min(axis=0), design.max(axis=0)
    is_binary = ((design == low) | (design == high)).all(axis=0)
    centres = np.append(0, np.where(is_binary, low, design.mean(axis=0))[1:])
    scales = np.where(high > low, np.where(is_binary, high - low, design.std(axis=0)), 1)
    return Adjustment(terms, (design - centres) / scales, centres, scales)
