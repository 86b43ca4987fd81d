"""Tables that a Python caller already holds in memory."""

import math
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from lateo.errors import InputError

if TYPE_CHECKING:
    import numpy as np
    import polars as pl

_UNNAMED_INDEX = {"string": "", "datetime64": "time", "date": "time", "period": "time"}
INDEX_KEY = "lateo.index_columns"
"""In a Parquet file's metadata."""


def is_pandas(value: Any) -> bool:
    return type(value).__module__.partition(".")[0] == "pandas"


def index_columns(value: Any) -> int:
    """How many columns `as_frame` makes of an index: it counts if it has a name, or holds text or dates."""
    if not is_pandas(value):
        return 0
    is_named = any(name is not None for name in value.index.names)
    return value.index.nlevels if is_named or value.index.inferred_type in _UNNAMED_INDEX else 0


def as_frame(value: Any) -> "pl.DataFrame | None":
    """A data frame, an array or lists as a polars frame; None for what a request can hold as it is."""
    if _suits_request(value):
        return None
    import numpy as np
    import polars as pl

    if isinstance(value, Mapping):
        if len(set(map(len, value.values()))) > 1:
            raise InputError("The columns have different lengths.", "/input")
        return pl.DataFrame({str(name): _column(np.array(cells, object)) for name, cells in value.items()})
    if isinstance(value, list | tuple):
        value = np.array(value, object)
    if isinstance(value, np.ndarray) and value.dtype.names is None:
        matrix = value.reshape(len(value), math.prod(value.shape[1:]))
        return pl.DataFrame({f"x{number}": _column(column) for number, column in enumerate(matrix.T, 1)})
    if is_pandas(value):
        return _from_pandas(value)
    if isinstance(value, pl.LazyFrame):
        return value.collect()
    try:
        return pl.DataFrame(value)
    except TypeError:
        return None


def _suits_request(value: Any) -> bool:
    """Whether it is a path, a reference to a file, records, or a mapping of counts."""
    if isinstance(value, Mapping):
        return not value or not all(map(_is_column, value.values()))
    if isinstance(value, list | tuple):
        return not value or isinstance(value[0], Mapping)
    return value is None or isinstance(value, str | os.PathLike)


def _is_column(value: Any) -> bool:
    return isinstance(value, list | tuple) or getattr(value, "ndim", 0) == 1


def _from_pandas(table: Any) -> "pl.DataFrame":
    """Column by column, since polars' own conversion refuses a column that mixes numbers and words."""
    import numpy as np
    import polars as pl

    if table.ndim == 1:
        table = table.to_frame("x1" if table.name is None else table.name)
    if index_columns(table):
        name = _UNNAMED_INDEX[table.index.inferred_type] if table.index.names == [None] else None
        name = "" if name in table.columns else name
        table = table.reset_index(names=name, allow_duplicates=True)
    columns = {}
    for name, column in table.items():
        if str(name) in columns:
            raise InputError(f"The data frame has two columns named '{name}'. Rename one.", "/input")
        values = column.to_numpy()
        if values.dtype == object or not isinstance(column.dtype, np.dtype):
            values = column.to_numpy(object, na_value=None)
        columns[str(name)] = _column(values)
    return pl.DataFrame(columns)


def _column(values: "np.ndarray[Any, Any]") -> "pl.Series":
    import polars as pl

    from lateo.formats.tables.cells import as_text

    if values.dtype != object:
        return pl.Series(values)
    return pl.Series([as_text(value) for value in values], dtype=pl.String)
