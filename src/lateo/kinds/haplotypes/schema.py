"""Requests for haplotype frequencies."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from lateo.formats.genotypes.options import LIMITS as GENOTYPE_LIMITS
from lateo.formats.genotypes.options import GenotypeOptions, as_text
from lateo.kinds.schema import GenotypeFiles, Options, Schema, TableInput

LIMITS = {
    **GENOTYPE_LIMITS,
    "pairs": 10_000_000,
    "phases": 5_000_000,
    "permuted_individuals": 10_000_000,
    "locus_pairs": 5_000,
    "allele_pairs": 1_000_000,
    "haplotypes_with_errors": 4_000,
}
CROSSING = "before crossing"
"""In the history of a start that took phases from another, the stage that it climbed by itself."""


class _GenotypesInput(Schema):
    genotypes: TableInput = Field(
        description="A table with a row for each sample and one or two columns for each locus, or a VCF, "
        "BCF, PED, BED, PLINK .raw or HapMap file"
    )


class HaplotypesInput(GenotypeFiles, _GenotypesInput):
    pass


class HaplotypeStart(Schema):
    frequencies: dict[str, Annotated[float, Field(gt=0)]] = Field(
        min_length=1, description="By haplotype, with alleles joined by `~`. Others start near 0"
    )


class HaplotypesOptions(GenotypeOptions, Options):
    method: Literal["em", "mcem"] = Field(
        "em", description="`mcem` samples the phases of genotypes that have too many to list"
    )
    start: HaplotypeStart | None = Field(None, description="The first start's parameters")
    permutations: int | None = Field(
        None,
        ge=0,
        le=100_000,
        description="For the tests of equilibrium and of groups. By default only groups are permuted",
    )
    min_posterior: float = Field(
        1e-6, ge=0, le=1, description="List a sample's other phases down to this posterior probability"
    )
    use_phase: bool = Field(True, description="Take the phases that a VCF file or a GL string gives as known")
    reference_group: Annotated[str, BeforeValidator(as_text)] | None = Field(
        None, description="The group that the others are compared with. The default is the first by name"
    )
    smooth_phases: bool | None = Field(
        None,
        description="Phase a sample that has a haplotype of its own by the other samples' haplotypes. "
        "The default is to do so, unless there is only one locus",
    )

    def smooths(self, loci: int) -> bool:
        return loci > 1 if self.smooth_phases is None else self.smooth_phases
