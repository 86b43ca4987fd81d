"""The series in time, with its states."""

import numpy as np
import polars as pl

from lateo.arrays import Floats, Ints
from lateo.present.figures.figure import Plot, Spec, View
from lateo.present.figures.style import (
    BACKGROUND,
    GREY,
    RULE,
    axis,
    colour,
    marker,
    named_axis,
    plot,
    text,
    tint,
)
from lateo.present.figures.thinning import (
    MOST_POINTS,
    broken,
    bucket_means,
    buckets,
    commonest,
    envelope,
    evenly,
)
from lateo.records import PlainResult

ALL = "All, end to end"
_BUCKETS = 800  # about one for each pixel of a track
_TIME_TICKS = 6  # dates with times of day still fit side by side
_MOST_BORDERS = 60  # between sequences, that are drawn


def in_time(result: PlainResult, column: str | None = None, sequence: str = ALL) -> pl.DataFrame:
    """The rows of `states` in order of time, with the column `observed`, and each `gap` in steps."""
    states = result.tables["states"]
    if column is not None:
        states = states.with_columns(observed=result.artifacts["data"].get_column(column))
    if "order" in result.artifacts:
        states = states[result.artifacts["order"]["row"]]
    states = states.with_columns(gap=result.artifacts["gaps"]["steps"] if "gaps" in result.artifacts else 1)
    if sequence != ALL:
        return states.filter(sequence=sequence)
    if "sequence" in states.columns:
        return states.sort(pl.col("row").min().over("sequence"), maintain_order=True)
    return states


def track(result: PlainResult, view: View) -> Plot:
    states = in_time(result, view["Column"], view["Sequence"])
    gaps = states["gap"].to_numpy().astype(np.float64)
    usual, later = np.median(gaps[1:]) if len(gaps) > 1 else 1, np.empty(0, np.int64)
    if "sequence" in states.columns:
        later = states["sequence"].rle().struct.field("len").cum_sum().to_numpy()[:-1]
    gaps[later] = usual
    times = gaps.cumsum()
    bounds = np.r_[times[0] - usual / 2, times[1:] - gaps[1:] / 2, times[-1] + usual / 2]
    low, high = view.within((bounds[0], bounds[-1]), 4 * usual)
    first, last = int(bounds.searchsorted(low, "right")) - 1, int(bounds.searchsorted(high))
    shown, times = states[first:last], times[first:last]
    path = shown["viterbi"].to_numpy().astype(np.int64)
    starts = buckets(shown.height, _BUCKETS)
    edges = bounds[first + np.append(starts, shown.height)]
    count = sum(name.startswith("probability_") for name in states.columns)

    data, y = _observations(shown["observed"], path, times, count)
    likeliest = commonest(path, starts)
    for state in range(1, count + 1):
        flat = {"mode": "lines", "legendgroup": state, **BACKGROUND}
        entered = np.flatnonzero(np.diff(likeliest == state, prepend=False, append=False)).reshape(-1, 2)
        strip = {"x": broken(*edges[entered].T), "y": broken(*np.zeros_like(entered).T), "yaxis": "y2"}
        data.append(flat | strip | {"line": {"color": colour(state - 1), "width": 14, "simplify": False}})
        chances = bucket_means(shown[f"probability_{state}"].to_numpy(), starts)
        area = {"x": edges, "y": np.append(chances, chances[-1]).round(4), "yaxis": "y3", "stackgroup": "all"}
        data.append(flat | area | {"fillcolor": tint(state - 1, 0.6), "line": {"width": 0, "shape": "hv"}})
    note = (
        f"The lower tracks sum up {starts[1]:,} observations at a time." if len(starts) < shown.height else ""
    )
    if shown.height > MOST_POINTS:
        note += f" The points are an even sample of {shown.height:,}."
    marks: Spec = {}
    if 0 < len(later) <= _MOST_BORDERS:
        marks = {"minor": {"tickvals": bounds[later], "showgrid": True, "gridcolor": GREY}}
    title = "Observation" if "time" not in shown.columns else "Steps of time" if len(later) else "Time"
    if title == "Time":
        marked = np.unique(
            times.searchsorted(np.linspace(times[0], times[-1], _TIME_TICKS)).clip(max=len(times) - 1)
        )
        marks = {"tickvals": times[marked], "ticktext": [text(str(each)) for each in shown["time"][marked]]}
    return plot(
        data,
        axis(title, range=[low, high], anchor="y3", showgrid=False, **marks),
        axis(view["Column"], domain=[0.33, 1], fixedrange=True, **y),
        440,
        note,
        yaxis2=named_axis(["Path"], domain=[0.22, 0.3], range=[-1, 1], fixedrange=True, showline=False),
        yaxis3=axis("Probability", domain=[0, 0.19], range=[0, 1], dtick=1, fixedrange=True),
        legend={"itemsizing": "constant", "traceorder": "normal"},
    )


def _observations(values: pl.Series, path: Ints, times: Floats, states: int) -> tuple[list[Spec], Spec]:
    """The traces of the top panel, and what its axis needs."""
    rows = evenly(len(values), MOST_POINTS)
    behind: list[Spec] = []
    if values.dtype.is_numeric():
        heights, names = values.cast(float).to_numpy(), {}
        starts = buckets(len(values), _BUCKETS if len(values) > MOST_POINTS else len(values))
        # Down and up through each bucket's range, which for single observations is their line.
        x, y = np.repeat(times[starts], 2), np.column_stack(envelope(heights, starts)).ravel()
        line = {"color": RULE if len(rows) < len(values) else "#cfd6dc", "width": 1.2}
        behind = [{"x": x, "y": y, "mode": "lines", "line": line, **BACKGROUND}]
    else:
        symbols = values.drop_nulls().unique().sort().to_list()
        heights, names = values.rank("dense").cast(float).to_numpy() - 1, named_axis(symbols, 12)
    points = [
        {
            "x": times[rows[path[rows] == state + 1]],
            "y": heights[rows[path[rows] == state + 1]],
            "mode": "markers",
            "name": f"State {state + 1}",
            "legendgroup": state + 1,
            "marker": marker(state, size=3.5 if len(rows) > 600 else 6),
        }
        for state in range(states)
    ]
    return behind + points, names
