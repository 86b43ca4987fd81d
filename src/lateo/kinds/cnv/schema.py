"""Requests for copy-number calls."""

from typing import Literal, TypeAlias

from pydantic import Field

from lateo.kinds.schema import Options, Schema, TableInput

LIMITS = {"bins": 50_000_000, "samples": 10_000, "chromosomes": 100_000, "position": 2**32}
LEAST_NOISE = 0.005
# Arrays compress ratios. Any more than this, and the waves in a normal sample would pass for changes.
RESPONSES = 2 / 3, 1.25

Sex: TypeAlias = Literal["female", "male"]


class CnvInput(Schema):
    bins: TableInput = Field(
        description="A row for each probe or bin: `chromosome`; `position`, or `start` and `end`; and "
        "`log2`, or `depth` and `expected_depth`. CNVkit's .cnr is such a table"
    )


class CnvStart(Schema):
    """Any of the parameters, as the `parameters` table shows them. Every sample starts there."""

    level: float | None = Field(None, ge=-100, le=100, description="The log2 ratio of two copies")
    response: float | None = Field(
        None, ge=RESPONSES[0], le=RESPONSES[1], description="Observed log2 ratios over theoretical ones"
    )
    noise: float | None = Field(
        None, ge=LEAST_NOISE, le=100, description="The scale of a typical bin's noise"
    )
    outlier_fraction: float | None = Field(
        None, ge=1e-12, lt=1, description="The share of bins that are outliers"
    )
    entry_rate: float | None = Field(None, ge=1e-12, description="Changes per megabase of normal genome")
    exit_rate: float | None = Field(None, ge=1e-12, description="Ends per megabase of altered genome")


class CnvOptions(Options):
    method: Literal["em"] = "em"
    start: CnvStart | None = Field(None, description="The first start's parameters")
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
