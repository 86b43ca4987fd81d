"""Requests for ancestry proportions."""

from collections.abc import Collection
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from lateo.formats.genotypes.options import GenotypeOptions, Texts, as_text
from lateo.kinds.schema import FileReference, Options, Schema, TableInput

LIMITS = {
    "samples": 200_000,
    "loci": 5_000_000,
    "calls": 20_000_000_000,
    "components": 30,
    "loci_times_components": 40_000_000,
}

Count = Annotated[int, Field(ge=1, le=LIMITS["components"])]


class AncestryInput(Schema):
    genotypes: TableInput = Field(
        description="A PLINK BED or PED file, a VCF or BCF file, or a table of dosages or genotypes"
    )
    bim: FileReference | None = Field(None, description="The BIM file of a BED file")
    fam: FileReference | None = Field(None, description="The FAM file of a BED file")
    map: FileReference | None = Field(None, description="The MAP file of a PED file")
    samples: TableInput | None = Field(None, description="The samples' groups or known ancestries, by id")


class _Reading(GenotypeOptions):
    label_column: str | None = None

    def sample_columns(self) -> list[str]:
        return [*super().sample_columns(), *filter(None, [self.label_column])]


class AncestryOptions(Options):
    components: (
        Count | Annotated[list[Count], Field(min_length=1, max_length=LIMITS["components"])] | None
    ) = Field(
        None,
        description="The number of ancestral populations, K, or a list to choose among. Default: from 1 "
        "upwards, until held-out genotypes are predicted no better",
    )
    label_column: str | None = Field(
        None, description="The column that names the one ancestry of some people, and is empty for the rest"
    )
    group_column: str | None = Field(
        None, description="The column by which people are grouped in the figure. It does not affect the fit"
    )
    model_from: str | None = Field(
        None, description="An earlier job, onto whose components these people are projected"
    )
    id_column: str | None = Field(None, description="The column that names each sample")
    loci: Texts | None = Field(None, min_length=1, description="The sites to use. The default is all")
    region: Annotated[str, BeforeValidator(as_text)] | None = Field(
        None, description="The part of a VCF, PED or BED file to use", examples=["20"]
    )
    sex_chromosomes: Texts | None = Field(
        None,
        description="The chromosomes to leave out. Default: X, Y, Z, W and MT, and any high number "
        "whose shortage of heterozygotes shows it to be one of those",
    )
    missing: Texts | None = Field(
        None, description="A table's codes for no call, beyond the usual ones", examples=[["9"]]
    )
    layout: Literal["auto", "two_columns", "one_column", "dosage"] = Field(
        "auto", description="How a table holds a site: as two alleles, as one genotype, or as 0, 1 or 2"
    )

    @classmethod
    def for_scoring(cls) -> Collection[str]:
        return cls.model_fields.keys() - {"components", "label_column"}

    @model_validator(mode="after")
    def _has_effect(self) -> Self:
        for name in sorted(type(self).model_fields.keys() - self.for_scoring()):
            if self.model_from is not None and getattr(self, name) is not None:
                raise ValueError(f"`{name}` has no effect with `model_from`, whose components are kept")
        return self

    def for_reading(self) -> GenotypeOptions:
        return _Reading(**self.model_dump(include=_Reading.model_fields.keys() & type(self).model_fields))
