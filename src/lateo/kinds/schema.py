"""The pieces of a request that every kind shares."""

from collections.abc import Collection
from typing import Annotated, Any, ClassVar, Literal, TypeAlias

from pydantic import BaseModel, ConfigDict, Discriminator, Field, Tag


class Schema(BaseModel):
    """Unknown fields are refused, so a misspelt option never falls back to its default."""

    # Building is deferred because every command imports all the kinds' schemas, and uses one.
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, protected_namespaces=(), defer_build=True
    )


class FileReference(Schema):
    """An uploaded file."""

    file: str = Field(description="The id that `POST /v1/files` returned")
    encoding: str | None = Field(None, description="The text encoding, if it is not UTF-8, such as `cp1252`")
    sheet: str | None = Field(None, description="The worksheet to read, if a workbook has several")


Records: TypeAlias = list[dict[str, str | int | float | bool | None]]


def input_form(value: Any) -> str:
    """Tells the forms of an input apart, so that an error speaks only of the form that was sent."""
    if isinstance(value, FileReference) or (isinstance(value, dict) and "file" in value):
        return "file"
    return "mapping" if isinstance(value, dict) else "records"


INPUT_FORMS = frozenset({"file", "mapping", "records"})
FileForm: TypeAlias = Annotated[FileReference, Tag("file")]
RecordsForm: TypeAlias = Annotated[Records, Tag("records")]
TableInput: TypeAlias = Annotated[
    FileForm | RecordsForm,
    Discriminator(
        input_form,
        custom_error_type="table_input",
        custom_error_message='Give {"file": ID} or a list of records',
    ),
]
AnyInput: TypeAlias = Annotated[
    FileForm | RecordsForm | Annotated[dict[str, Any], Tag("mapping")], Discriminator(input_form)
]


class GenotypeFiles(Schema):
    """The inputs that may go beside a file of genotypes."""

    map: FileReference | None = Field(None, description="The MAP file of a PED file")
    bim: FileReference | None = Field(None, description="The BIM file of a BED file")
    fam: FileReference | None = Field(None, description="The FAM file of a BED file")
    samples: TableInput | None = Field(
        None, description="The samples' groups, weights, sexes or parents, by id"
    )
    codes: FileReference | None = Field(None, description="The NMDP's allele codes, or IMGT's G or P groups")


class Options(Schema):
    """Options that every kind takes. A kind narrows `method` and `start`, and adds its own."""

    seed: int = Field(0, ge=0, lt=2**63, description="The same request and seed give the same numbers")
    restarts: int | None = Field(
        None,
        ge=1,
        le=10_000,
        description="Number of random starts; more never fit worse. The default depends on the data's size",
    )
    tolerance: float | None = Field(
        None, gt=0, description="Stop when the objective left to gain is estimated to be less, in log units"
    )
    max_iterations: int = Field(10_000, ge=1, le=1_000_000, description="The cap on each start's iterations")
    accelerate: bool = Field(True, description="Turn off for textbook EM, step for step")
    uncertainty: Literal["information", "bootstrap", "none"] = Field(
        "information", description="Where standard errors come from"
    )
    bootstraps: int | None = Field(
        None, ge=2, le=100_000, description="Number of bootstrap replicates; giving it asks for them"
    )

    default_bootstraps: ClassVar[int] = 200
    """Enough for a standard error to within 5%."""

    @property
    def errors(self) -> Literal["information", "bootstrap", "none"]:
        """Where the errors come from: giving `bootstraps` asks for the bootstrap."""
        return "bootstrap" if self.bootstraps else self.uncertainty

    @classmethod
    def for_scoring(cls) -> Collection[str]:
        """Those that apply with `model_from`, if the kind has it."""
        return ()

    def replicates(self) -> int:
        """How many bootstrap replicates were asked for."""
        return self.bootstraps or (self.default_bootstraps if self.uncertainty == "bootstrap" else 0)
