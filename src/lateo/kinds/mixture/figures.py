"""Clusters in pictures."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
import polars as pl

from lateo.arrays import Floats
from lateo.present.figures.estimates import interval_chart
from lateo.present.figures.figure import Choice, Figure, Plot, Spec, View
from lateo.present.figures.models import model_choice
from lateo.present.figures.residuals import residual_figures
from lateo.present.figures.style import BACKGROUND, GREY, INK, axis, colour, empty, marker, plot, text
from lateo.present.figures.thinning import evenly
from lateo.present.prose.latent import SPREADS
from lateo.records import PlainResult

_GAUSSIAN_FREEDOM = 1e7  # a t that no figure can tell from a Gaussian
_HEIGHT, _MOST_BARS = 400, 24


def figures(result: PlainResult) -> list[Figure]:
    columns, predictors, found = _columns(result), _predictors(result), []
    if predictors:
        caption = (
            "Each row in the colour of its likeliest component. With one predictor, each one's line too."
        )
        choices = [Choice("Across", predictors), Choice("Up", columns)]
        found.append(Figure("clusters", "Regressions", caption, partial(_regressions, result), choices))
    elif columns:
        caption = "Each row in the colour of its likeliest component. An ellipse holds 95% of a component."
        if len(columns) == 1:
            caption = "The rows, with each component's fitted density and their sum."
        choices = [Choice("Across", columns), Choice("Up", columns[1:] + columns[:1])]
        found.append(Figure("clusters", "Clusters", caption, partial(_clusters, result), choices))
    if names := _discrete(result)["parameter"].unique(maintain_order=True).to_list():
        caption = "Each component's estimates for the columns that are not Gaussian, with 95% intervals."
        found.append(
            Figure("profiles", "Profiles", caption, partial(_profiles, result), [Choice("Parameter", names)])
        )
    return [
        *found,
        *residual_figures(result),
        *model_choice(result, "components", "covariance", "distribution"),
    ]


def _continuous(result: PlainResult) -> pl.Series:
    return (
        result.tables["parameters"]
        .filter(pl.col("parameter").is_in(SPREADS))["column"]
        .unique(maintain_order=True)
    )


def _columns(result: PlainResult) -> list[str]:
    """Those that the artifact `points` holds, as `x1`, `x2` and so on."""
    return [
        name
        for number, name in enumerate(_continuous(result), 1)
        if f"x{number}" in result.artifacts["points"]
    ]


def _predictors(result: PlainResult) -> list[str]:
    names = result.tables["parameters"].filter(parameter="slope")["column_2"].unique(maintain_order=True)
    return [name for number, name in enumerate(names, 1) if f"z{number}" in result.artifacts["points"]]


def _discrete(result: PlainResult) -> pl.DataFrame:
    name, is_continuous = pl.col("parameter"), pl.col("column").is_in(_continuous(result).to_list())
    is_discrete = name.is_in(
        ["probability", "rate", "extra_zeros", "dispersion", "shape", "concentration"]
    ) | ((name == "mean") & ~is_continuous)
    return result.tables["parameters"].filter(is_discrete)


def _profiles(result: PlainResult, view: View) -> Plot:
    own = _discrete(result).filter(parameter=view["Parameter"])
    own = own.with_columns(name=pl.concat_str("column", "column_2", separator=": ", ignore_nulls=True))
    names = own["name"].unique(maintain_order=True)
    note = f"The first {_MOST_BARS} of {len(names):,}." if len(names) > _MOST_BARS else ""
    shown = own.filter(pl.col("name").is_in(names.head(_MOST_BARS).to_list()))
    groups = {str(number): table for (number,), table in shown.group_by("component", maintain_order=True)}
    return interval_chart(groups, "name", "estimate", view["Parameter"].replace("_", " ").capitalize(), note)


def _sample(result: PlainResult, x: str, y: str) -> tuple[pl.DataFrame, str]:
    """The rows to draw from two columns of the artifact, and a note."""
    sampled = result.artifacts["points"][evenly(result.artifacts["points"].height)]
    name = pl.col("id") if "id" in sampled.columns else pl.format("Row {}", "row")
    points = sampled.select(
        "component", "probability", name=name, x=pl.col(x).fill_nan(None), y=pl.col(y).fill_nan(None)
    )
    points, rows = points.drop_nulls(["x", "y"]), result.tables["assignments"].height
    note = f"Showing {points.height:,} of {rows:,} rows." if points.height < rows else ""
    if result.provenance.options["weight_column"]:
        note += " Rows are drawn without their weights."
    return points, note


def _title(result: PlainResult, column: str) -> str:
    scale = "columns" in result.tables and result.tables["columns"].filter(column=column)["transform"][0]
    return f"{scale} {column}" if scale else column


def _names(result: PlainResult) -> dict[int, str]:
    """Each component's entry in a legend, by its number."""
    weights = result.tables["parameters"].filter(parameter="weight").select("component", "estimate")
    return {number: f"{number or 'Noise'} ({weight:.0%})" for number, weight in weights.iter_rows()}


def _clusters(result: PlainResult, view: View) -> Plot:
    across, up, parameters = view["Across"], view["Up"], result.tables["parameters"]
    points, note = _sample(result, *(f"x{_columns(result).index(name) + 1}" for name in (across, up)))
    if points.is_empty():
        return empty("No row has a value in these columns.")
    numbers, weights, means, covariances = _components(parameters, across, up)
    names, x = _names(result), _title(result, across)
    freedom = next(iter(parameters.filter(parameter="degrees_of_freedom")["estimate"]), _GAUSSIAN_FREEDOM)
    if across == up:
        named = {number: names[number] for number in numbers}
        data = _densities(
            points["x"].to_numpy(), named, weights / weights.sum(), means[:, 0], covariances[:, 0, 0], freedom
        )
        density = axis("Density", rangemode="nonnegative")
        return plot(data, axis(x, showgrid=False), density, _HEIGHT, note, bargap=0.05)
    data = [_points(points, number, name) for number, name in names.items()]
    # The squared distance that holds 95% of a bivariate t, and in the limit of a Gaussian.
    data += map(_ellipse, numbers, means, covariances * freedom * np.expm1(-2 * np.log(0.05) / freedom))
    return plot(data, axis(x), axis(_title(result, up)), _HEIGHT, note, legend={"itemsizing": "constant"})


def _regressions(result: PlainResult, view: View) -> Plot:
    across, up, predictors = view["Across"], view["Up"], _predictors(result)
    points, note = _sample(result, f"z{predictors.index(across) + 1}", f"x{_columns(result).index(up) + 1}")
    data = [_points(points, number, name) for number, name in _names(result).items()]
    if len(predictors) == 1 and points.height:
        own, x = result.tables["parameters"].filter(column=up), np.quantile(points["x"].to_numpy(), [0, 1])
        intercepts, slopes = (own.filter(parameter=name) for name in ("intercept", "slope"))
        for number, intercept, slope in zip(
            slopes["component"], intercepts["estimate"], slopes["estimate"], strict=True
        ):
            data.append(_line(number, x, intercept + slope * x))
    return plot(
        data, axis(across), axis(_title(result, up)), _HEIGHT, note, legend={"itemsizing": "constant"}
    )


def _components(parameters: pl.DataFrame, across: str, up: str) -> tuple[list[int], Floats, Floats, Floats]:
    """The numbers and weights of the components that have a spread, and their means and covariances."""
    numbers = parameters.filter(pl.col("parameter").is_in(SPREADS))["component"].unique().sort().to_list()
    parameters = parameters.filter(pl.col("component").is_in(numbers))

    def estimates(names: Sequence[str], *columns: str) -> Floats:
        rows = parameters.filter(pl.col("parameter").is_in(names))
        orders = [dict(zip(("column", "column_2"), each, strict=False)) for each in (columns, columns[::-1])]
        found = max((rows.filter(True, **order)["estimate"] for order in orders), key=len)
        # Diagonal families list only their variances.
        return found.to_numpy() if len(found) else np.zeros(len(numbers))

    means = np.column_stack([estimates(["mean"], across), estimates(["mean"], up)])
    covariances = [[estimates(SPREADS, one, other) for one in (across, up)] for other in (across, up)]
    return numbers, estimates(["weight"]), means, np.transpose(covariances)


def _points(points: pl.DataFrame, number: int, name: str) -> Spec:
    own, crowded = points.filter(component=number), points.height > 1000
    look = marker(number - 1) if number else {"color": INK, "symbol": "x"}
    return {
        "x": own["x"],
        "y": own["y"],
        "mode": "markers",
        "name": name,
        "legendgroup": number or "noise",
        "marker": look | {"size": 3.5 if crowded else 6, "opacity": 0.5 if crowded else 0.75},
        "hovertext": [
            f"{text(row)}: component {number}, probability {probability:.3f}"
            for row, probability in own.select("name", "probability").iter_rows()
        ],
        "hoverinfo": "x+y+text",
    }


def _line(number: int, x: Floats, y: Floats) -> Spec:
    line = {"color": colour(number - 1), "width": 1.8}
    return {"x": x, "y": y, "mode": "lines", "line": line, "legendgroup": number, **BACKGROUND}


def _ellipse(number: int, mean: Floats, reach: Floats) -> Spec:
    deviations = np.sqrt(reach.diagonal())
    lag = np.arccos(np.clip(reach[0, 1] / deviations.prod(), -1, 1))
    angles = np.linspace(0, 2 * np.pi, 91)
    return _line(number, *(mean[:, None] + deviations[:, None] * np.cos([angles, angles + lag])))


def _densities(
    values: Floats, names: dict[int, str], weights: Floats, means: Floats, variances: Floats, freedom: float
) -> list[Spec]:
    heights, edges = np.histogram(values, int(np.clip(2 * np.sqrt(len(values)), 10, 80)), density=True)
    deviations = np.sqrt(variances)[:, None]
    near_means = means[:, None] + deviations * np.linspace(-3.5, 3.5, 41)
    x = np.union1d(np.linspace(edges[0], edges[-1], 200), near_means[:20])
    peak = math.exp(math.lgamma((freedom + 1) / 2) - math.lgamma(freedom / 2)) / math.sqrt(math.pi * freedom)
    falls = np.exp(-(freedom + 1) / 2 * np.log1p(((x - means[:, None]) / deviations) ** 2 / freedom))
    curves = weights[:, None] * peak * falls / deviations
    middles, fill = (edges[:-1] + edges[1:]) / 2, {"color": GREY, "opacity": 0.45}
    dotted = {"color": INK, "width": 1, "dash": "dot"}
    return [
        {"type": "bar", "x": middles, "y": heights, "name": "Rows", "marker": fill},
        *(
            {"x": x, "y": curve, "mode": "lines", "name": name, "line": {"color": colour(number - 1)}}
            for (number, name), curve in zip(names.items(), curves, strict=True)
        ),
        {"x": x, "y": curves.sum(axis=0), "mode": "lines", "name": "Sum", "line": dotted},
    ]
