"""Tables that a Python caller already holds in memory."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    import polars as pl


def as_frame(value: Any) -> "pl.DataFrame | None":
    """A data frame or an array as a polars frame; None for what a request can hold as it is."""
    if value is None or isinstance(value, str | os.PathLike | list | tuple | Mapping):
        return None
    import polars as pl

    if isinstance(value, np.ndarray):
        matrix = value.reshape(len(value), -1)
        return pl.DataFrame({f"x{index + 1}": column for index, column in enumerate(matrix.T)})
    return pl.DataFrame(value)
