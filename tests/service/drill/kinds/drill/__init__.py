from typing import Literal

from lateo.kinds.kind import Computation, Export, Kind, Presentation
from lateo.kinds.schema import Options, Schema, TableInput


class DrillInput(Schema):
    data: TableInput | None = None


class DrillOptions(Options):
    seconds: float = 0.001
    """What the job says that it costs."""
    gate: str | None = None
    """The job waits until this file exists."""
    gate_after: int = 0
    """The rounds that come before the gate."""
    mishap: Literal["die", "spin", "toil", "hoard", "raise", "no_fit"] | None = None
    reading: Literal["abort", "fault", "spin", "hoard", "sleep", "compile"] | None = None
    """What the reader does wrong."""
    read_log: str | None = None
    """Each reading adds its process's id to this file."""
    read_gate: str | None = None
    """The reader opens its input only once this file exists."""
    rows: int = 3
    rounds: int = 0
    parts: int = 20
    model_from: str | None = None


def _computation():
    from lateo.kinds.drill import estimate, read

    return Computation(read.read, estimate.estimate)


def _presentation():
    from lateo.kinds.drill import exports

    return Presentation(lambda _: "Drawn.", lambda _: "Drawn.", lambda _: [], exports.WRITERS)


KINDS = (
    Kind(
        name="drill",
        title="Drill",
        description="Draws random numbers, and misbehaves on request.",
        load_computation=_computation,
        load_presentation=_presentation,
        input=DrillInput,
        options=DrillOptions,
        tables={"draws": "Random numbers", "parts": "The process that ran each part"},
        example={"input": {}},
        exports={"totals.txt": Export("A line for each job")},
    ),
)
