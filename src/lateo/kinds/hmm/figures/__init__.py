"""Hidden states in pictures."""

from collections.abc import Iterator
from functools import partial

from lateo.kinds.hmm.figures import panels
from lateo.kinds.hmm.figures.track import ALL, track
from lateo.present.figures.figure import Choice, Figure
from lateo.present.figures.models import model_choice
from lateo.present.figures.residuals import residual_figures
from lateo.records import PlainResult


def figures(result: PlainResult) -> Iterator[Figure]:
    runs = result.tables["runs"]
    sequences = Choice.among("Sequence", runs["sequence"]) if "sequence" in runs.columns else Choice("", [])
    columns = Choice("Column", result.artifacts["data"].columns, in_report=True)
    yield Figure(
        "track",
        "State track",
        "The observations, the likeliest path of states, and each state's probability. Drag to zoom.",
        partial(track, result),
        [Choice("Sequence", [ALL, *sequences.options], left_out=sequences.left_out), columns],
        wide=True,
        zooms=True,
    )
    yield Figure(
        "transitions",
        "Transitions",
        "The probability of each next state.",
        partial(panels.transitions, result),
    )
    yield from _effects(result)
    if "forecast" in result.tables:
        choices = [Choice("Sequence", sequences.options or [ALL], left_out=sequences.left_out), columns]
        caption = "The values expected after the last row, with 95% intervals."
        yield Figure("forecast", "Forecast", caption, partial(panels.forecast, result), choices)
    yield from residual_figures(result)
    if "residuals" in result.artifacts and result.artifacts["residuals"].height:
        caption = "If the states explain the rows' order, the residuals stay near the grey band."
        yield Figure("autocorrelation", "Autocorrelation", caption, partial(panels.autocorrelation, result))
    yield from model_choice(result, "states", "distribution")


def _effects(result: PlainResult) -> Iterator[Figure]:
    if "effects" not in result.artifacts:
        return
    for (parameter,), rows in result.artifacts["effects"].group_by("parameter", maintain_order=True):
        choices = [Choice.among("Against", rows["column_2"])]
        if parameter == "mean":
            choices.append(Choice.among("Column", rows["column"]))
            title, caption = "Effect on the means", "Each state's mean along a predictor, with 95% intervals."
        else:
            title, caption = (
                "Effect on the transitions",
                "Each move's probability along a covariate, with 95% intervals.",
            )
        yield Figure(
            f"{parameter}_effect", title, caption, partial(panels.effect, parameter, result), choices
        )
