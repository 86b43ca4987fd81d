"""A fitted model's parameters by name."""

from collections import defaultdict

import numpy as np

from lateo.arrays import Floats
from lateo.columns import Table
from lateo.kinds.hmm.state import HmmState


class Estimates:
    """The table `parameters`, by state."""

    def __init__(self, table: Table, state: HmmState) -> None:
        self._found = defaultdict[tuple[str, str | None, str | None], Floats](
            lambda: np.zeros(state.form.states)
        )
        columns = (table[name] for name in ("parameter", "column", "column_2", "state", "estimate"))
        for name, column, second, number, value in zip(*columns, strict=True):
            self._found[name, column, second][number - 1] = value
        if state.form.point_mass:
            # Its distribution has no weight, and only needs to be a valid one.
            for values in self._found.values():
                values[0] = values[1]

    def __call__(self, name: str, column: str | None, second: str | None = None) -> Floats:
        """Zeros, if there is no such parameter."""
        return self._found[name, column, second]
