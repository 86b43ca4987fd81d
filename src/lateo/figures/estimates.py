"""Named estimates with their intervals, a row each."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from lateo.figures.figure import Plot, Spec
from lateo.figures.style import INK, axis, colour, marker, named_axis, plot, text

_ROW_SHARE = 0.66


def interval_chart(
    groups: Mapping[str, pl.DataFrame],
    name: str,
    estimate: str,
    title: str,
    bars: bool = True,
    note: str = "",
) -> Plot:
    """Each group's table has the columns `name`, `estimate`, `ci_low` and `ci_high`."""
    names = pl.concat(table[name] for table in groups.values()).unique(maintain_order=True).to_list()
    rows = {each: row for row, each in enumerate(names)}
    thickness = _ROW_SHARE / len(groups)
    data = []
    for index, (group, table) in enumerate(groups.items()):
        values, low, high = (
            table[column].cast(float).to_numpy() for column in (estimate, "ci_low", "ci_high")
        )
        trace: Spec = {
            "name": text(group, 30),
            "x": values,
            "y": np.array([rows[each] for each in table[name]]) + (index + 0.5) * thickness - _ROW_SHARE / 2,
            "error_x": {
                "array": high - values,
                "arrayminus": values - low,
                "color": INK if bars else colour(index),
                "thickness": 1.3,
                "width": 3 if bars else 0,
            },
            "hovertext": list(map(_described, table[name], values, low, high)),
            "hoverinfo": "text+name" if len(groups) > 1 else "text",
        }
        if bars:
            fill = {"color": colour(index), "opacity": 0.72}
            data.append(trace | {"type": "bar", "orientation": "h", "width": thickness, "marker": fill})
        else:
            data.append(trace | {"mode": "markers", "marker": marker(index, size=8)})
    return plot(
        data,
        axis(title, rangemode="tozero" if bars else "normal"),
        named_axis(names, range=[len(names) - 0.4, -0.6]),
        max(340, 70 + len(names) * (12 + 9 * len(groups))),
        note,
        showlegend=len(groups) > 1,
        barmode="overlay",
    )


def _described(name: str, value: float, low: float, high: float) -> str:
    interval = "" if np.isnan(low) else f" ({low:,.5g} to {high:,.5g})"
    return f"{text(name)}: {value:,.5g}{interval}"
