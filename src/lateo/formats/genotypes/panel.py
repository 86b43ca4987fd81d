"""Many loci's calls as counts, and what sex chromosomes and untyped loci make of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from lateo.arrays import Bools, Floats, Ints
from lateo.formats.genotypes.calls import Allowed
from lateo.formats.genotypes.options import GenotypeOptions
from lateo.formats.genotypes.ploidy import copies_by_sex, may_be_haploid, with_copies
from lateo.formats.genotypes.read import warn_of_untyped
from lateo.formats.genotypes.zygosity import Zygosity
from lateo.formats.source import Source


@dataclass(frozen=True)
class Alike:
    """Loci with as many alleles, and the same calls among them."""

    places: Ints
    alleles: Sequence[pl.Series]
    """Each allele's name at each locus."""
    calls: Sequence[Allowed]
    counts: Floats
    """(locus, sex, population, call). Sexes are pooled once they no longer matter."""
    likelihoods: Floats | None = None
    """(locus, call, genotype), as `Site` has them, in place of `calls`."""

    def take(self, loci: Ints | Bools) -> "Alike":
        rows = np.arange(len(self.places))[loci]
        likelihoods = None if self.likelihoods is None else self.likelihoods[rows]
        alleles = [names.gather(rows) for names in self.alleles]
        return Alike(self.places[rows], alleles, self.calls, self.counts[rows], likelihoods)

    def zygosity(self) -> Zygosity:
        return Zygosity.of(self.calls, self.counts.sum(axis=2)[:, :, : len(self.calls)])


@dataclass(frozen=True)
class Panel:
    names: pl.Series
    chromosomes: pl.Series
    positions: pl.Series
    populations: list[str]
    groups: list[Alike]


def doubtful_loci(chromosomes: pl.Series, options: GenotypeOptions, sexes: Ints) -> Bools:
    """`may_be_haploid`, asked once for each chromosome."""
    names = (filled := chromosomes.fill_null("")).unique()
    return filled.is_in([name for name in names if may_be_haploid(name, options, sexes)]).to_numpy()


def with_ploidy(panel: Panel, sexes: Ints, options: GenotypeOptions, source: Source) -> Panel:
    by_sex = [group for group in panel.groups if group.counts.shape[1] > 1 and len(group.places)]
    if not by_sex:
        return panel
    groups = [group for group in panel.groups if group.counts.shape[1] == 1]
    copies, at = np.full((len(panel.names), 3), 2), np.concatenate([group.places for group in by_sex])
    names, chromosomes = panel.names.gather(at).to_list(), panel.chromosomes.gather(at).to_list()
    zygosity, autosomal = (
        Zygosity.joined(each.zygosity() for each in by_sex),
        [each.zygosity() for each in groups],
    )
    copies[at] = copies_by_sex(names, chromosomes, zygosity, autosomal, sexes, options, source)
    for group in by_sex:
        patterns, which = np.unique(copies[group.places], axis=0, return_inverse=True)
        groups += [
            _pooled(group.take(which.ravel() == at), each.tolist()) for at, each in enumerate(patterns)
        ]
    return replace(panel, groups=groups)


def _pooled(group: Alike, copies: list[int]) -> Alike:
    """The sexes together, each with its number of copies."""
    if (likelihoods := group.likelihoods) is not None:
        alleles = np.arange(count := len(group.alleles))
        haploid = np.zeros_like(likelihoods)
        haploid[:, :, -count:] = likelihoods[:, :, -count:] + likelihoods[:, :, alleles * (alleles + 3) // 2]
        likelihoods = np.hstack([likelihoods if own == 2 else haploid for own in copies])
        counts = np.concatenate([group.counts[:, sex] * bool(own) for sex, own in enumerate(copies)], axis=2)
        return replace(group, counts=counts[:, None], likelihoods=likelihoods)
    changed = [[with_copies(call, own) for call in group.calls] for own in copies]
    calls = sorted({call for each in changed for call in each} - {()})
    numbers = {call: number for number, call in enumerate(calls)}
    counts = np.zeros((len(group.places), 1, group.counts.shape[2], len(calls)))
    for sex, each in enumerate(changed):
        for place, call in enumerate(each):
            if call:
                counts[:, 0, :, numbers[call]] += group.counts[:, sex, :, place]
    return replace(group, calls=calls, counts=counts)


def typed_only(panel: Panel, source: Source) -> Panel:
    has_calls = np.zeros(len(panel.names), np.bool_)
    for group in panel.groups:
        has_calls[group.places] = np.einsum("ijkl->i", group.counts) > 0
    if has_calls.all():
        return replace(panel, groups=[group for group in panel.groups if len(group.places)])
    warn_of_untyped(panel.names.to_list(), has_calls.tolist(), source)
    groups = [group.take(typed) for group in panel.groups if (typed := has_calls[group.places]).any()]
    return replace(panel, groups=groups)
