"""Tables that a Python caller already holds in memory."""

import math
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from lateo.errors import InputError

if TYPE_CHECKING:
    import numpy as np
    import polars as pl


def as_frame(value: Any) -> "pl.DataFrame | None":
    """A data frame or an array as a polars frame; None for what a request can hold as it is."""
    if value is None or isinstance(value, str | os.PathLike | list | tuple | Mapping):
        return None
    import numpy as np
    import polars as pl

    if isinstance(value, np.ndarray) and value.dtype.names is None:
        matrix = value.reshape(len(value), math.prod(value.shape[1:]))
        return pl.DataFrame([_column(f"x{index + 1}", column) for index, column in enumerate(matrix.T)])
    if type(value).__module__.partition(".")[0] == "pandas":
        return _from_pandas(value)
    if isinstance(value, pl.LazyFrame):
        return value.collect()
    try:
        return pl.DataFrame(value)
    except TypeError:
        return None


def _from_pandas(table: Any) -> "pl.DataFrame":
    """Column by column, since polars' own conversion needs pyarrow. An index with a name is a column."""
    import numpy as np
    import polars as pl

    if table.ndim == 1:
        table = table.to_frame("x1" if table.name is None else table.name)
    if any(name is not None for name in table.index.names):
        table = table.reset_index(allow_duplicates=True)
    if table.columns.has_duplicates:
        repeated = table.columns[table.columns.duplicated()][0]
        raise InputError(f"The data frame has two columns named '{repeated}'. Rename one.", "/input")
    columns = []
    for name, column in table.items():
        values = column.to_numpy()
        if values.dtype == object or not isinstance(column.dtype, np.dtype):
            values = column.to_numpy(object, na_value=None)
        columns.append(_column(str(name), values))
    return pl.DataFrame(columns)


def _column(name: str, values: "np.ndarray[Any, Any]") -> "pl.Series":
    import polars as pl

    from lateo.tables.cells import as_text

    if values.dtype != object:
        return pl.Series(name, values)
    return pl.Series(name, [as_text(value) for value in values], pl.String)
