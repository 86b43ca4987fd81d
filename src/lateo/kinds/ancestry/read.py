"""A request's input, read and checked."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from lateo.arrays import Ints
from lateo.em.cost import TYPICAL_PASSES
from lateo.em.runner import Runner
from lateo.errors import InputError, LimitError
from lateo.formats.source import Source, Sources
from lateo.kinds.ancestry.choice import folds_for
from lateo.kinds.ancestry.genotypes import read_genotypes
from lateo.kinds.ancestry.linkage import linkage_order
from lateo.kinds.ancestry.matrix import Matrix
from lateo.kinds.ancestry.model import step_seconds
from lateo.kinds.ancestry.packing import tiled
from lateo.kinds.ancestry.people import read_people
from lateo.kinds.ancestry.reference import Reference
from lateo.kinds.ancestry.schema import LIMITS, AncestryOptions

# Starts share a budget of genotypes. The fewest show whether starts agree. The most are for a panel of linked
# sites, where a third of them may find the best fit.
_FEWEST_STARTS, MOST_STARTS, _BUDGET = 4, 16, 100_000_000
_FEWEST_SITES = 10  # as in the smallest panels of markers of ancestry
_MANY_SITES = 100  # beyond what haplotypes are estimated from
# The default search goes no further, and gives each component at least so many people and sites.
_MOST_BY_DEFAULT, _SUPPORT = 15, 3
_USUAL_SEARCH = 7  # numbers that the default search tries
_REASONS = {
    "monomorphic": "monomorphic",
    "multiallelic": "multiallelic",
    "sex_chromosome": "on sex chromosomes or mitochondria",
    "untyped": "without any call",
    "not_in_model": "not in the model",
}


@dataclass(frozen=True)
class Cohort:
    ids: list[str]
    groups: list[str]
    """Each person's."""
    labels: Ints
    """Each person's known component, or −1."""
    label_names: list[str]
    sites: pl.DataFrame
    """`locus`, `allele` and `other_allele` of the matrix's sites."""
    order: Ints
    """Each one's place among them in the file."""
    left_out: pl.DataFrame
    matrix: Matrix
    counts: list[int]
    """The numbers of components that may be tried."""
    restarts: int
    reference: Reference | None
    seconds: float


def read(sources: Sources, options: AncestryOptions, runner: Runner) -> Cohort:
    source, genotypes = sources["genotypes"], read_genotypes(sources, options)
    ids, sites, reference = genotypes.ids, genotypes.sites, None
    groups, label_names, labels = read_people(genotypes, sources.get("samples"), options)
    if "model_from" in sources:
        reference, sites = Reference.read(sources["model_from"]).matched(sites, source)
        label_names = reference.about.labels
    is_used = sites["reason"].is_null()
    left_out = sites.filter(~is_used).select("locus", "reason").drop_nulls()
    _account_for_sites(int(is_used.sum()), left_out, source)
    matrix, sites = tiled(genotypes.pieces, is_used.to_numpy(), len(ids)), sites.filter(is_used)
    order = linkage_order(sites, matrix)
    sites = sites.select("locus", "allele", "other_allele")
    if (np.diff(order) < 0).any():
        matrix, sites, reference = matrix.at(order), sites[order], reference and reference.at(order)

    counts = (
        [reference.components] if reference else _counts(options, len(ids), sites.height, len(label_names))
    )
    restarts = min(max(_BUDGET // (matrix.people * matrix.sites), _FEWEST_STARTS), MOST_STARTS)
    # With the frequencies given, or one component, there is a single optimum.
    restarts = 1 if reference or counts == [1] else restarts
    seconds = _seconds(matrix, counts, options.restarts or restarts, options)
    return Cohort(
        ids, groups, labels, label_names, sites, order, left_out, matrix, counts, restarts, reference, seconds
    )


def has_many_sites(cohort: Cohort) -> bool:
    return cohort.sites.height >= _MANY_SITES


def _seconds(matrix: Matrix, counts: list[int], restarts: int, options: AncestryOptions) -> float:
    tried = counts if options.components else counts[:_USUAL_SEARCH]
    passes = sum(step_seconds(matrix, count) * (folds_for(matrix) + 1) for count in tried) * (len(tried) > 1)
    return 0.05 + TYPICAL_PASSES * (
        passes + step_seconds(matrix, tried[-1]) * (restarts + options.replicates())
    )


def _account_for_sites(used: int, left_out: pl.DataFrame, source: Source) -> None:
    counts = dict(left_out["reason"].value_counts().rows())
    why = ", ".join(f"{counts[reason]:,} {words}" for reason, words in _REASONS.items() if reason in counts)
    if used < _FEWEST_SITES:
        if source.glance:
            # So that a preview does not suggest this kind
            source.glance.roles, source.glance.has_own_format = {}, False
        raise source.error(
            f"Ancestry needs at least {_FEWEST_SITES} sites with two alleles, and usually thousands, but "
            f"there are {used}." + f" Others were left out: {why}." * bool(why)
        )
    if why:
        source.warn("sites_left_out", f"Some sites were left out: {why}. The table `left_out` lists them.")


def _counts(options: AncestryOptions, people: int, sites: int, labels: int) -> list[int]:
    pointer = "/options/components"
    most = min(LIMITS["components"], LIMITS["loci_times_components"] // sites)
    if options.components is not None:
        counts = sorted(
            {options.components} if isinstance(options.components, int) else {*options.components}
        )
    elif labels > 1:
        counts = [labels]
    elif people < 2 * _SUPPORT:
        message = f"components: Fewer than {2 * _SUPPORT} people are too few to choose it from. Give it"
        raise InputError(f"{message}, or project them with `model_from`.", pointer)
    else:
        counts = list(range(1, min(_MOST_BY_DEFAULT, most, min(people, sites) // _SUPPORT) + 1))
    if counts[-1] > most:
        message = f"components: With {sites:,} sites there may be {most} components, not {counts[-1]}."
        raise LimitError(message, pointer)
    if counts[-1] > min(people, sites):
        raise InputError(
            f"components: {counts[-1]} is too many for {people:,} people at {sites:,} sites.", pointer
        )
    if counts[0] < labels:
        message = f"components: `label_column` names {labels} ancestries, so {counts[0]} is too few."
        raise InputError(message, pointer)
    return counts
