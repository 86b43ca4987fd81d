"""Requests for haplotype association."""

from typing import Annotated, Any, Literal, TypeAlias

from pydantic import BeforeValidator, Field

from lateo.formats.genotypes.options import LIMITS as GENOTYPE_LIMITS
from lateo.formats.genotypes.options import GenotypeOptions, Texts, as_text
from lateo.kinds.haplotypes.schema import HaplotypesInput
from lateo.kinds.schema import Options, TableInput

LIMITS = {
    **GENOTYPE_LIMITS,
    "loci_in_windows": 200_000,
    "calls_in_windows": 500_000_000,
    "haplotype_terms": 200,
    "covariate_terms": 200,
    "phases": 30_000_000,
    "permuted_samples_in_windows": 250_000_000,
}

RARE = "rare"
"""The term of the pooled haplotypes."""
MOSTLY_RARE = 0.5
"""With a larger share of the chromosomes pooled, the tests leave most of the question open."""

TraitType: TypeAlias = Literal["binomial", "gaussian", "poisson", "negative_binomial"]
Inheritance: TypeAlias = Literal["additive", "dominant", "recessive"]

STATUS_NAMES = (
    *("diagnosis", "disease", "status", "disease_status", "case_status", "affection_status", "affection"),
    *("affected", "case", "is_case", "case_control", "cc"),
)
TRAIT_NAMES = ("phenotype", "pheno", "pheno1", "trait", "outcome", "response", "resp", "y", *STATUS_NAMES)
POPULATION_NAMES = ("population", "pop", "ancestry", "ethnicity", "ethnic_group", "race", "breed", "country")
COMPONENT_NAMES = tuple(f"PC{mark}{number}" for number in range(1, 41) for mark in ("", "_"))


def _as_level(value: Any) -> Any:
    """A command line takes `true` for a boolean."""
    return str(value).lower() if isinstance(value, bool) else as_text(value)


class AssociationInput(HaplotypesInput):
    samples: TableInput | None = Field(
        None, description="The samples' traits and covariates, by id, if they are not beside the genotypes"
    )


class _TraitOptions(Options):
    trait_column: str | None = Field(
        None, description="The column that holds the trait. By default, one with a name such as `status`"
    )
    trait: TraitType | None = Field(
        None,
        description="`binomial` for cases and controls, `gaussian` for a measurement, and `poisson` or "
        "`negative_binomial` for a count. By default the values say",
    )
    case: Annotated[str, BeforeValidator(_as_level)] | None = Field(
        None,
        description="The value that marks a case. By default a word such as `case` or `yes`, or the higher "
        "of two numbers",
    )
    covariates: Texts | None = Field(None, description="Columns to adjust for, such as age and sex")
    categorical: Texts | None = Field(
        None,
        description="The covariates whose numbers are categories. By default, those with three to seven "
        "whole values or a name such as `site`",
    )
    adjust_for_ancestry: bool = Field(
        True, description="Also adjust for a column such as `population`, and for `PC1`, `PC2` and so on"
    )
    missing_values: Texts | None = Field(
        None,
        description="Codes for a missing trait or covariate. By default, a lone -9, 999 or the like",
    )
    window: int | None = Field(
        None, ge=1, le=LIMITS["loci"], description="Test each run of this many loci, and describe the best"
    )
    min_frequency: float = Field(
        0.01, ge=0, le=0.5, description="Haplotypes that are rarer are pooled in one term, `rare`"
    )
    baseline: Annotated[str, BeforeValidator(as_text)] | None = Field(
        None, description="The haplotype that the others are compared with. The default is the commonest"
    )
    permutations: int | None = Field(
        None,
        ge=0,
        le=100_000,
        description="For the p-values that allow for multiple testing. By default 9,999 down to 99, by size",
    )


class AssociationOptions(GenotypeOptions, _TraitOptions):
    group_column: str | None = Field(
        None,
        description="The column of populations, which each get their own risk and haplotype frequencies",
    )
    inheritance: Inheritance = Field(  # type: ignore[assignment]
        "additive", description="Whether each copy of a haplotype counts, or any copy, or only two"
    )
    x_linked: bool | None = Field(
        None, description="Whether a male has one copy of the loci. By default a file's chromosomes say"
    )
    use_phase: bool = Field(True, description="Take the phases that a VCF file or a GL string gives as known")

    def sample_columns(self) -> list[str]:
        named = [*filter(None, [self.trait_column]), *(self.covariates or ())]
        usual = *TRAIT_NAMES, *POPULATION_NAMES, *COMPONENT_NAMES
        loci = {name.casefold() for name in self.loci or ()}
        return [*super().sample_columns(), *named, *(name for name in usual if name.casefold() not in loci)]

    def for_genotypes(self) -> GenotypeOptions:
        """To the reader, `inheritance` is about sex chromosomes."""
        chromosome = None if self.x_linked is None else "x_linked" if self.x_linked else "autosomal"
        return self.model_copy(update={"inheritance": chromosome})
