from typing import Literal

from lateo.kinds.kind import Export, Kind
from lateo.kinds.schema import Options, Schema, TableInput


class DrillInput(Schema):
    data: TableInput | None = None


class DrillOptions(Options):
    seconds: float = 0.001
    """What the job says that it costs."""
    gate: str | None = None
    """The job waits until this file exists."""
    mishap: Literal["die", "spin", "hoard", "raise", "no_fit"] | None = None
    rows: int = 3
    rounds: int = 0
    parts: int = 20
    model_from: str | None = None


KINDS = (
    Kind(
        name="drill",
        title="Drill",
        description="Draws random numbers, and misbehaves on request.",
        package=__name__,
        input=DrillInput,
        options=DrillOptions,
        tables={"draws": "Random numbers", "parts": "The process that ran each part"},
        example={"input": {}},
        exports={"totals.txt": Export("A line for each job")},
    ),
)
