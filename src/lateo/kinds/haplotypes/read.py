"""A request's input, read and checked."""

from dataclasses import dataclass, replace

import numpy as np

from lateo.arrays import Floats
from lateo.em.runner import Runner
from lateo.errors import InputError
from lateo.formats.genotypes.calls import JOINER, Codes, Genotypes
from lateo.formats.genotypes.read import Samples, read_genotypes
from lateo.formats.source import Sources
from lateo.formats.tables.cells import listed, quoted
from lateo.kinds.haplotypes.families import Units, join_families
from lateo.kinds.haplotypes.schema import HaplotypesOptions


@dataclass(frozen=True)
class Cohort(Samples):
    units: Units
    start: tuple[Codes, Floats] | None
    """(haplotype, locus) alleles and their frequencies."""
    seconds: float


def read(sources: Sources, options: HaplotypesOptions, runner: Runner) -> Cohort:
    samples = read_genotypes(sources["genotypes"], sources, options, runner.tick)
    if not options.use_phase:
        samples = replace(samples, genotypes=replace(samples.genotypes, phases=None))
    elif samples.genotypes.phases is not None:
        phased = samples.genotypes.phases.any(axis=0).sum()
        message = f"The phases that the file gives for {phased:,} of the samples were taken as known."
        sources["genotypes"].warn(
            "phase_used", f"{message} Set `use_phase` to false if they are only guesses."
        )
    genotypes = samples.genotypes
    if options.reference_group not in (None, *samples.populations):
        message = f"reference_group: There is no such group, only {listed(samples.populations, 10)}."
        raise InputError(message, "/options/reference_group")
    units = join_families(samples, options.relatives == "leave_out", sources["genotypes"])
    refits = (options.restarts or 10) + options.replicates() / 4 + (options.permutations or 0)
    seconds = 0.01 + 1e-7 * genotypes.calls.size * len(genotypes.loci) ** 0.5 * refits
    if len(samples.populations) > 1:
        seconds += 0.3
    start = _start(genotypes, options.start.frequencies) if options.start else None
    return Cohort(**vars(samples), units=units, start=start, seconds=seconds)


def is_linked(cohort: Cohort) -> bool:
    """Haplotypes are of several loci on one chromosome."""
    loci = cohort.genotypes.loci
    return len(loci) > 1 and len({each.chromosome for each in loci}) == 1


def _start(genotypes: Genotypes, frequencies: dict[str, float]) -> tuple[Codes, Floats]:
    numbers = [{name: number for number, name in enumerate(locus.alleles, 1)} for locus in genotypes.loci]
    haplotypes = []
    for name in frequencies:
        try:
            haplotypes.append(
                [known[allele] for known, allele in zip(numbers, name.split(JOINER), strict=True)]
            )
        except (KeyError, ValueError):
            example = JOINER.join(locus.alleles[0] for locus in genotypes.loci)
            message = (
                f"start: {quoted(name)} is not a haplotype of these loci's alleles, as {quoted(example)} is."
            )
            raise InputError(message, "/options/start/frequencies") from None
    values = np.array(list(frequencies.values())) / max(frequencies.values())
    return np.array(haplotypes, np.int32), values / values.sum()
