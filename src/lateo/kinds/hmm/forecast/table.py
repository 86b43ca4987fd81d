"""The states and values to come after each sequence's last row, given the estimates.

Covariates and predictors stay as they were in that row.
"""

import numpy as np
import polars as pl

from lateo.arrays import Floats
from lateo.columns import Table, take
from lateo.formats import times as clock
from lateo.kinds.hmm.build import Builder
from lateo.kinds.hmm.forecast.estimates import Estimates
from lateo.kinds.hmm.forecast.moments import moments_ahead
from lateo.kinds.hmm.forecast.values import LEVELS, values_of
from lateo.kinds.hmm.state import HmmState


def forecast(
    builder: Builder, state: HmmState, table: Table, last: Floats, matrices: Floats, ahead: int
) -> Table:
    """By sequence, `last` has the states' probabilities at its last row, and `matrices` its transitions."""
    series, estimates, path = builder.series, Estimates(table, state), [last]
    for _ in range(ahead):
        path.append((path[-1][:, None] @ matrices)[:, 0])
    chances = np.stack(path[1:], axis=1).reshape(-1, state.form.states)
    rows, steps = (
        series.timeline.in_table(series.timeline.ends).repeat(ahead),
        np.tile(np.arange(1, ahead + 1), len(last)),
    )
    about: Table = {name: column[rows] for name, column in series.labels.items() if name == "sequence"}
    about["step"] = steps
    if series.timeline.times and state.time_step:
        about["time"] = clock.later(series.timeline.times, rows, state.time_step, steps)
    about["state"] = chances.argmax(axis=1) + 1
    about |= {f"probability_{number}": own for number, own in enumerate(chances.T, 1)}

    moments = moments_ahead(builder, state, estimates, path, matrices) if state.form.continuous else {}
    values = [
        each
        for coding, kind in zip(state.codings, state.form.types, strict=True)
        for each in values_of(
            coding, kind, estimates, chances, moments.get(coding.name), state.form.point_mass
        )
    ]
    places = np.arange(len(chances) * len(values))
    stacked = pl.concat(values, how="diagonal")[places // len(values) + places % len(values) * len(chances)]
    wanted = [name for name in ("column", "symbol", "mean", *LEVELS) if name in stacked]
    return take(about, places // len(values)) | {name: stacked[name] for name in wanted}
