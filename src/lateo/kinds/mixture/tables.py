"""What a fitted mixture says about each row, and what to doubt in it."""

import numpy as np
import polars as pl

from lateo.columns import Table, take
from lateo.em.fit import Fit
from lateo.kinds.mixture.model import Assigned, Mixture
from lateo.latent.measurements import Measurements
from lateo.latent.parameters import Estimates
from lateo.records import Notice

_POINTS_KEPT, _COLUMNS_KEPT = 5000, 10
# With fewer rows' worth of information about a component, simulated 95% intervals cover less than 93%.
_FEWEST_ROWS = 20


def assignments_table(assigned: Assigned, ids: pl.Series | None) -> Table:
    return {
        "row": np.arange(1, len(assigned.component) + 1),
        **({} if ids is None else {"id": ids}),
        "component": assigned.component.astype(np.int64) + 1,
        "probability": assigned.probability,
        **{f"probability_{number}": column for number, column in enumerate(assigned.posteriors, 1)},
        "log_density": assigned.log_density,
    }


def points_artifact(data: Measurements, assignments: Table) -> Table:
    """For figures: evenly spaced rows, with the first modelled columns as `x1`, `x2` and so on."""
    rows = np.linspace(0, data.rows - 1, min(data.rows, _POINTS_KEPT)).round().astype(np.int64)
    values = data.values[:_COLUMNS_KEPT, rows].T * data.scale[:_COLUMNS_KEPT] + data.centre[:_COLUMNS_KEPT]
    about: Table = {
        name: assignments[name] for name in ("row", "id", "component", "probability") if name in assignments
    }
    return take(about, rows) | {f"x{number}": column for number, column in enumerate(values.T, 1)}


def cautions(model: Mixture, fit: Fit, estimates: Estimates) -> list[Notice]:
    if np.isnan(estimates.summary.se).all():
        return []
    counts = fit.parameters[0, : model.components] * model.observations
    if small := np.flatnonzero(counts < _FEWEST_ROWS).tolist():
        message = (
            f"Fewer than {_FEWEST_ROWS} rows belong to component {', '.join(str(k + 1) for k in small)}. "
            "Intervals for so small a component are too narrow, so take them as a rough guide."
        )
        return [Notice(code="small_component", message=message)]
    information = estimates.information
    if information is None or model.components == 1 or information.not_identified().any():
        return []
    if counts.min() * information.observed_share.min() < _FEWEST_ROWS:
        message = (
            "The components overlap too much for these rows to pin them down, so the intervals may be too "
            "narrow. Check them with `uncertainty: bootstrap`, or fit fewer components."
        )
        return [Notice(code="overlapping_components", message=message)]
    return []
