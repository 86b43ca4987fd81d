"""The stacked bars, and the held-out error against the number of components."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from lateo.present.figures.convergence import convergence
from lateo.present.figures.figure import Choice, Figure, Plot, Spec, View
from lateo.present.figures.style import BLUE, INK, axis, colour, named_axis, plot, text
from lateo.present.figures.thinning import evenly
from lateo.records import PlainResult

_MOST_BARS, _MOST_NAMES = 600, 60  # about a pixel each; as many as fit along the axis
_HUES = 7
_STRENGTHS = (1, 0.4, 0.7, 0.2, 0.55)  # tell the components apart once the hues have run out


def figures(result: PlainResult) -> Iterator[Figure]:
    models = result.tables["models"]
    counts = models.sort("chosen", descending=True, maintain_order=True)["components"]
    yield Figure(
        "proportions",
        "Ancestry proportions",
        "One bar for each person, by group. A component keeps its colour as K grows.",
        lambda view: _bars(result, view),
        [Choice("K", list(map(str, counts)), in_report=True)],
        wide=True,
        zooms=True,
    )
    if models.height > 1:
        caption = "Lower is better. A whisker is two standard errors of the difference from the best."
        yield Figure("models", "Held-out error", caption, lambda _: _errors(models))
    yield convergence(result)


def _tinted(component: int) -> str:
    strength, channels = _STRENGTHS[component // _HUES], bytes.fromhex(colour(component)[1:])
    return "#" + bytes(round(255 - strength * (255 - each)) for each in channels).hex()


def _people(result: PlainResult) -> pl.DataFrame:
    """In the order of the bars at every K: by group, then by main component and its share."""
    main = pl.col("proportion").arg_max()
    people = result.tables["proportions"].group_by("id", maintain_order=True)
    summed = people.agg(pl.col("population").first(), main=main, share=pl.col("proportion").max())
    groups = pl.Enum(result.tables["groups"]["population"].unique(maintain_order=True))
    keys = pl.col("population").cast(groups), pl.col("main"), -pl.col("share")
    return summed.with_row_index("row").drop_nulls("share").sort(keys, maintain_order=True)


def _bars(result: PlainResult, view: View) -> Plot:
    count, people = int(view["K"]), _people(result)
    shares = result.scan("candidates").filter(components=count).select("proportion").collect().to_numpy()
    low, high = view.within((0, people.height), min(5, people.height))
    first = int(low)
    places = first + evenly(min(int(np.ceil(high)), people.height) - first, _MOST_BARS)
    shown, widths = people[places], np.diff(places, append=places[-1] + 1)
    labels = dict(result.tables["components"].select("component", "label").drop_nulls().rows())
    data: list[Spec] = [
        {
            "type": "bar",
            "x": places + widths / 2,
            "y": values.round(4),
            "width": widths,
            "name": text(labels.get(k + 1, f"Component {k + 1}"), 40),
            "customdata": list(map(text, shown["id"])),
            "marker": {"color": _tinted(k), "line": {"width": 0}},
            "hovertemplate": "%{customdata}: %{y:.3f}",
        }
        for k, values in enumerate(shares.reshape(-1, count)[shown["row"].to_numpy()].T)
    ]
    groups = people["population"].rle().struct.unnest()
    ends = groups["len"].cum_sum().to_numpy()
    named = np.sort(np.argsort(-groups["len"].to_numpy().astype(int), kind="stable")[:_MOST_NAMES])
    middles = (ends - groups["len"].to_numpy() / 2)[named]
    x = named_axis(groups["value"].gather(named).to_list(), tickvals=middles, range=[low, high])
    dividers = [
        {"type": "line", "x0": end, "x1": end, "y0": 0, "y1": 1, "line": {"color": INK, "width": 1}}
        for end in ends[named].tolist()
        if end < people.height
    ]
    is_thinned = len(places) < high - low - 1
    note = f"{len(places):,} of these {round(high - low):,} people. Zoom in for all." if is_thinned else ""
    y = axis("Proportion", range=[0, 1], fixedrange=True, showgrid=False)
    legend = {"traceorder": "normal"}
    return plot(
        data, x, y, note=note, barmode="stack", bargap=0, shapes=dividers, showlegend=True, legend=legend
    )


def _errors(models: pl.DataFrame) -> Plot:
    chosen = models.filter("chosen")
    line = {
        "x": models["components"],
        "y": models["held_out_error"],
        "error_y": {"array": 2 * models["difference_se"], "color": BLUE, "thickness": 1, "width": 3},
        "mode": "lines+markers",
        "line": {"color": BLUE, "width": 1.5},
        "showlegend": False,
        "hovertemplate": "K = %{x}: %{y:.5f}<extra></extra>",
    }
    ring = {"symbol": "circle-open", "size": 17, "color": INK, "line": {"width": 1.5}}
    best = {"x": chosen["components"], "y": chosen["held_out_error"], "name": "Chosen", "marker": ring}
    x = axis("Components (K)", tickvals=models["components"], showgrid=False)
    data = [line, best | {"mode": "markers", "hoverinfo": "skip"}]
    return plot(data, x, axis("Held-out error"), showlegend=True)
