"""A fitted model as the `state` artifact, from which `model_from` scores new rows."""

import json
from typing import Any, Self

import numpy as np
import polars as pl
from pydantic import BaseModel, ValidationError

from lateo.arrays import Floats
from lateo.columns import Table
from lateo.em.driver import Estimate
from lateo.em.intervals import Summary
from lateo.errors import InputError
from lateo.formats.measurements import Measurements
from lateo.formats.source import Source
from lateo.formats.variables import Coding
from lateo.kinds.latent.given import refusal
from lateo.kinds.stored import current_state


class State(BaseModel):
    """A kind adds what else describes its model. Stored jobs hold this: see `stored.current_state`."""

    format: int = 2
    columns: list[str]
    codings: list[Coding]
    covariates: list[Coding] = []
    predictors: list[Coding] = []
    centre: list[float] = []
    scale: list[float] = []
    parameters: list[float]
    """In the model's own units, which `centre` and `scale` define."""
    summary: list[list[float | None]]
    """The four fields of a `Summary`."""

    @classmethod
    def read(cls, source: Source) -> Self:
        frame = source.content
        try:
            if isinstance(frame, pl.DataFrame) and frame.columns == ["json"]:
                return cls.model_validate(current_state(json.loads(frame.item())))
        except ValidationError:
            pass
        raise InputError("model_from: That job left no model that this kind can use.", "/options/model_from")

    @classmethod
    def of(cls, data: Measurements | None, found: Estimate[Any], **own: Any) -> Self:
        """`own` are the kind's fields."""
        return cls(
            centre=data.centre.tolist() if data else [],
            scale=data.scale.tolist() if data else [],
            parameters=found.fit.parameters[0].tolist(),
            summary=np.concatenate(found.uncertainty.summary).tolist(),
            **own,
        )

    def check_columns(self, count: int) -> None:
        if count != len(self.columns):
            raise refusal("columns", f"The model has {len(self.columns)} columns: {', '.join(self.columns)}.")

    def artifact(self) -> Table:
        return {"json": [self.model_dump_json()]}

    def summarised(self) -> Summary:
        return Summary(*np.array(self.summary, np.float64))

    def measurements(self, values: Floats, names: list[str] | None = None) -> Measurements:
        """New (column, row) values, which are overwritten, on the scale of the fitted ones."""
        centre, scale = np.array(self.centre), np.array(self.scale)
        fitted = Measurements(
            names or self.columns, values[:, :0], centre, scale, 0 * centre, np.eye(len(scale))
        )
        return fitted.of_other(values)
