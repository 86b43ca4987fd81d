"""What a request may say about how its genotypes are read."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, Field

LIMITS = {"samples": 2_000_000, "loci": 500, "calls": 100_000_000, "alleles": 5_000, "populations": 1_000}
COUNTING_LIMITS = {"loci": 5_000_000, "counts": 50_000_000}
"""Where each locus is counted apart."""


def as_text(value: Any) -> Any:
    """Codes and names are text, even when a command line has taken `0` for a number."""
    return str(value) if type(value) is int else value


def _as_texts(value: Any) -> Any:
    values = [value] if isinstance(value, str | int) else value
    return list(map(as_text, values)) if isinstance(values, list) else values


Texts = Annotated[list[str], BeforeValidator(_as_texts)]


class GenotypeOptions(BaseModel, defer_build=True):
    """A base for the options of each kind that reads genotypes."""

    loci: Texts | None = Field(
        None, min_length=1, description="The loci to use, in order. The default is all"
    )
    region: Annotated[str, BeforeValidator(as_text)] | None = Field(
        None,
        description="The part of a VCF, PED or BED file to use, with both ends included",
        examples=["20:1500000-1510000"],
    )
    missing: Texts | None = Field(
        None,
        description="Codes for a missing allele, beyond the usual ones. An empty list says that all codes "
        "such as 0 are alleles",
        examples=[["0"]],
    )
    allele_codes: Texts | None = Field(
        None, description="Codes that often mean missing, but are alleles here", examples=[["-"]]
    )
    blank_allele: Literal["missing", "homozygous"] | None = Field(
        None,
        description="What a blank beside one allele means. By default it is missing, unless the file lacks "
        "homozygotes",
    )
    layout: Literal["auto", "two_columns", "one_column", "dosage"] = Field(
        "auto", description="How a table holds a locus: as two alleles, as one genotype, or as 0, 1 or 2"
    )
    fields: int | None = Field(
        None, ge=1, le=4, description="Cut HLA names to this many fields: 2 makes 02:01 of 02:01:01:02"
    )
    id_column: str | None = Field(None, description="The column that names each sample")
    group_column: str | None = Field(
        None, description="The column that names each sample's group. Groups are fitted apart and compared"
    )
    weight_column: str | None = Field(
        None, description="The column that says how many individuals each sample stands for"
    )
    inheritance: Literal["autosomal", "x_linked"] | None = Field(
        None, description="Under `x_linked` a male has one copy. By default a file's chromosomes say"
    )
    sex_column: str | None = Field(None, description="The column that gives each sample's sex")
    relatives: Literal["leave_out", "count"] = Field(
        "leave_out", description="Whether a pedigree's children and siblings count towards the frequencies"
    )

    def sample_columns(self) -> list[str]:
        """The names of columns that are not to be taken for loci."""
        return [name for name in (self.group_column, self.weight_column, self.sex_column) if name]
