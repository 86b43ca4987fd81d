"""A result's figures as plotly's own objects."""

import json
from collections.abc import Mapping
from typing import Any

from plotly.graph_objects import Figure as PlotlyFigure

from lateo.errors import InputError
from lateo.formats.tables.cells import listed, match_key, quoted
from lateo.present.figures.figure import Figure, View
from lateo.present.figures.style import text
from lateo.records import PlainResult
from lateo.report.parts import figures_of

_TITLE_PIXELS = 56


def plotly_figures(result: PlainResult, picks: Mapping[str, Any]) -> dict[str, PlotlyFigure]:
    """`picks` choose from the figures' menus, by label. A figure with nothing to show is left out."""
    figures, wanted = list(figures_of(result)), {match_key(label): str(pick) for label, pick in picks.items()}
    labels = {match_key(choice.label): choice.label for figure in figures for choice in figure.choices}
    for label in picks:
        if match_key(label) not in labels:
            choices = listed(each.lower().replace(" ", "_") for each in labels.values())
            raise InputError(f"No figure has a choice of {quoted(label)}. There are: {choices or 'none'}.")
    drawn = {figure.name: _drawn(figure, _view(figure, wanted)) for figure in figures}
    return {name: figure for name, figure in drawn.items() if figure.data}


def _view(figure: Figure, wanted: Mapping[str, str]) -> View:
    chosen = {}
    for choice in figure.choices:
        chosen[choice.label] = pick = wanted.get(match_key(choice.label), choice.options[0])
        if pick not in choice.options:
            raise InputError(f"{choice.label}: {quoted(pick)} is not among {listed(choice.options, 10)}.")
    return View(chosen)


def _drawn(figure: Figure, view: View) -> PlotlyFigure:
    plot = json.loads(figure.draw(view).to_json())
    drawn = PlotlyFigure(plot["data"], plot["layout"])
    if drawn.data:
        picks = [f"{each.label}: {view[each.label]}" for each in figure.choices if len(each.options) > 1]
        subtitle = {"text": text(" · ".join(filter(None, [*picks, plot["note"]])), 400)}
        top = drawn.layout.margin.t or drawn.layout.template.layout.margin.t
        drawn.update_layout(
            title={"text": text(figure.title), "subtitle": subtitle, "x": 0.01, "y": 1, "pad": {"t": 24}},
            margin={"t": top + _TITLE_PIXELS},
            height=drawn.layout.height + _TITLE_PIXELS,
        )
    return drawn
