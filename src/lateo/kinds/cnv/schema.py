"""Requests for copy-number calls."""

from typing import Literal, TypeAlias

from pydantic import Field

from lateo.kinds.schema import Options, Schema, TableInput

LIMITS = {"bins": 50_000_000, "samples": 10_000, "chromosomes": 100_000, "position": 2**32}

Sex: TypeAlias = Literal["female", "male"]


class CnvInput(Schema):
    bins: TableInput = Field(
        description="A row for each probe or bin: `chromosome`; `position`, or `start` and `end`; and "
        "`log2`, or `depth` and `expected_depth`. CNVkit's .cnr is such a table"
    )


class CnvOptions(Options):
    method: Literal["em"] = "em"
    uncertainty: Literal["information", "none"] = Field(
        "information", description="Whether the parameters get standard errors. Calls always have a quality"
    )
    bootstraps: None = Field(None, description="Not offered for copy number")
    sample_column: str | None = Field(
        None, description="The column that names each row's sample. Default: `sample`, if there is one"
    )
    sex: Sex | None = Field(
        None,
        description="The samples' sex, unless a column `sex` gives each one's. X and Y need it to be called",
    )
    reference_sex: Sex | None = Field(
        None, description="The sex of the reference behind the ratios or expected depths. X and Y need it too"
    )
    purity: float = Field(1, ge=0.05, le=1, description="The fraction of cells that carry the changes")
    false_discovery_rate: float = Field(
        0.02, gt=0, le=0.5, description="The most that a sample's expected share of false calls may be"
    )
    min_bins: int = Field(
        3, ge=1, description="The fewest bins in a call. Two outliers in a row can pass for one"
    )
