"""The loci, cut into stretches that each hold a run of windows in few bytes."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

import numpy as np

from lateo.arrays import Ints
from lateo.em.runner import tick
from lateo.formats.genotypes.calls import ABSENT, Genotypes, narrowed
from lateo.formats.genotypes.numbering import Calls
from lateo.formats.genotypes.read import side_by_side
from lateo.formats.source import Source
from lateo.kinds.association.schema import AssociationOptions

_WINDOWS_A_STRETCH = 50  # some hundredths of a second's work, which is one part


def stretches(loci: list[Calls], options: AssociationOptions, source: Source) -> Iterator[Genotypes]:
    """Neighbours overlap by one locus less than a window. Without windows, there is one."""
    if not options.use_phase:
        loci = [replace(each, phase_sets=None) for each in loci]
    for run in (
        _runs(loci if options.loci else _by_position(loci), options.window) if options.window else [loci]
    ):
        tick()
        genotypes = side_by_side(run, source)
        phases = (
            None if genotypes.phases is None else genotypes.phases.astype(np.min_scalar_type(-len(run) - 1))
        )
        yield replace(genotypes, calls=narrowed(genotypes.calls), phases=phases)


def widened(stretch: Genotypes) -> Genotypes:
    """As the kernels take it."""
    phases = None if stretch.phases is None else stretch.phases.astype(np.int32)
    return replace(stretch, calls=stretch.calls.astype(np.int32), phases=phases)


def windows_in(stretch: Genotypes, width: int) -> list[Ints]:
    """Each one's loci. A stretch that is too short for a window is one itself."""
    loci = np.arange(len(stretch.loci))
    return [loci[first : first + width] for first in range(max(len(loci) - width + 1, 1))]


def _by_position(loci: list[Calls]) -> list[Calls]:
    ranks = {name: rank for rank, name in enumerate(dict.fromkeys(each.locus.chromosome for each in loci))}
    return sorted(loci, key=lambda each: (ranks[each.locus.chromosome], each.locus.position or 0))


def _runs(loci: list[Calls], width: int) -> Iterator[list[Calls]]:
    """No window spans two chromosomes, or the end of a haploid region."""
    for _, group in groupby(loci, lambda each: (each.locus.chromosome, _is_haploid(each))):
        region = list(group)
        for first in range(0, max(len(region) - width + 1, 1), _WINDOWS_A_STRETCH):
            yield region[first : first + _WINDOWS_A_STRETCH + width - 1]


def _is_haploid(locus: Calls) -> bool:
    return any(call[0][1] == ABSENT for call in locus.distinct if call)
