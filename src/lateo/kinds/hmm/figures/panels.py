"""The figures beside the track."""

import polars as pl

from lateo.em.intervals import Z_95
from lateo.kinds.hmm.figures.track import ALL, in_time
from lateo.present.figures.figure import Plot, Spec, View
from lateo.present.figures.style import (
    BACKGROUND,
    BLUE,
    GREY,
    INK,
    RULE,
    axis,
    colour,
    empty,
    marker,
    named_axis,
    plot,
    text,
    tint,
)
from lateo.present.figures.thinning import (
    MOST_POINTS,
)
from lateo.records import PlainResult

_STATES_NUMBERED = 10  # the most whose transitions are shown as numbers
_LAGS = 20
_FEWEST_PAST, _PAST_PER_AHEAD = 40, 3  # rows shown before a forecast
_MOST_SYMBOLS = 12


def transitions(result: PlainResult, _: View) -> Plot:
    rows = result.tables["parameters"].filter(parameter="transition").sort("state", "to_state")
    states = rows["state"].unique().sort().to_list()
    matrix = {
        "type": "heatmap",
        "z": rows["estimate"].to_numpy().reshape(len(states), -1),
        "zmin": 0,
        "zmax": 1,
        # Most transitions are rare, so the scale is steep near 0.
        "colorscale": [[0, "#f5f7f9"], [0.1, "#c4dff0"], [1, BLUE]],
        "showscale": False,
        "xgap": 3,
        "ygap": 3,
        "texttemplate": "%{z:.3~g}" if len(states) <= _STATES_NUMBERED else "",
        "textfont": {"size": 13 if len(states) < 6 else 10},
        "hovertemplate": "%{y} to %{x}: %{z:.4~g}<extra></extra>",
    }
    sides = named_axis(states, showline=False)
    return plot([matrix], axis("To state", **sides), axis("From state", autorange="reversed", **sides), 400)


def effect(parameter: str, result: PlainResult, view: View) -> Plot:
    term = view["Against"]
    rows = result.artifacts["effects"].filter(parameter=parameter, column_2=term)
    is_mean = parameter == "mean"
    rows = (
        rows.filter(column=view["Column"]) if is_mean else rows.filter(pl.col("state") != pl.col("to_state"))
    )
    bands, lines = list[Spec](), list[Spec]()
    for at, own in enumerate(rows.partition_by("state", "to_state")):
        origin, target = own["state"][0], own["to_state"][0]
        name = f"State {origin}" if is_mean else f"{origin} → {target}"
        bands.append(_band(own["value"], own["ci_low"], own["ci_high"], at) | {"legendgroup": name})
        mode = "lines" if own.height > 2 else "lines+markers"
        line = {"x": own["value"], "y": own["estimate"], "mode": mode, "line": {"color": colour(at)}}
        lines.append(line | {"name": name, "legendgroup": name, "showlegend": True})
    up = axis(view["Column"]) if is_mean else axis("Probability in a step", rangemode="tozero")
    return plot(bands + lines, axis(term), up, 400)


def forecast(result: PlainResult, view: View) -> Plot:
    column, sequence = view["Column"], view["Sequence"]
    ahead = result.tables["forecast"].filter(column=column)
    ahead = ahead if sequence == ALL else ahead.filter(sequence=sequence)
    across = axis("Steps after the last row")
    if "symbol" in ahead.columns and ahead["symbol"].count():
        lines = [
            {"x": own["step"], "y": own["mean"], "name": text(own["symbol"][0], 28), "marker": marker(at)}
            for at, own in enumerate(ahead.partition_by("symbol")[:_MOST_SYMBOLS])
        ]
        return plot(lines, across, axis("Probability", range=[0, 1]), 400)
    past = in_time(result, column, sequence).tail(
        min(max(_FEWEST_PAST, _PAST_PER_AHEAD * ahead.height), MOST_POINTS)
    )
    times = past["gap"].cum_sum() - past["gap"].sum()
    seen = {"x": times, "y": past["observed"], "name": "Observed", "mode": "lines+markers"}
    seen |= {"line": {"color": GREY, "width": 1}, "marker": {"color": INK, "size": 4}}
    mean = {"x": ahead["step"], "y": ahead["mean"], "name": "Forecast", "marker": marker(0, size=5)}
    return plot([_band(ahead["step"], ahead["low"], ahead["high"], 0), seen, mean], across, axis(column), 400)


def autocorrelation(result: PlainResult, _: View) -> Plot:
    rows = in_time(result)
    residual = pl.col("residual") - pl.col("residual").mean()
    earlier = [residual.shift(lag) for lag in range(1, _LAGS + 1)]
    if "sequence" in rows.columns:
        earlier = [
            pl.when(pl.col("sequence") == pl.col("sequence").shift(lag)).then(each)
            for lag, each in enumerate(earlier, 1)
        ]
    products = [each * residual / residual.var() for each in earlier]
    found = (
        rows.select(
            correlation=pl.concat_list(each.mean() for each in products),
            pairs=pl.concat_list(each.count() for each in products),
        )
        .explode("correlation", "pairs")
        .with_row_index("lag", 1)
        .filter(pl.col("pairs") > 1)
    )
    if not found.height:
        return empty("No sequence is long enough.")
    reach = Z_95 / found["pairs"].sqrt()
    bars = {
        "type": "bar",
        "x": found["lag"],
        "y": found["correlation"],
        "marker": {"color": BLUE},
        "width": 0.4,
    }
    chance = _band(found["lag"], -reach, reach, 0) | {"fillcolor": RULE}
    return plot(
        [bars | {"showlegend": False, "zorder": 1}, chance], axis("Rows apart"), axis("Correlation"), 400
    )


def _band(x: pl.Series, low: pl.Series, high: pl.Series, index: int) -> Spec:
    is_known = low.is_not_null() & high.is_not_null()
    x, low, high = (each.filter(is_known) for each in (x, low, high))
    outline = {"x": pl.concat([x, x.reverse()]), "y": pl.concat([high, low.reverse()]), "mode": "lines"}
    return outline | {"fill": "toself", "fillcolor": tint(index, 0.19), "line": {"width": 0}, **BACKGROUND}
