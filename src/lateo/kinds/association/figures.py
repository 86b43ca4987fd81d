"""Haplotypes' effects as a forest plot, and p-values along the windows."""

from functools import partial

import numpy as np
import polars as pl

from lateo.kinds.association.prose import haplotype_effects, study_of
from lateo.present.figures.figure import Choice, Figure, Plot, Spec, View
from lateo.present.figures.style import (
    BACKGROUND,
    BLUE,
    GREY,
    INK,
    SKY,
    VERMILION,
    axis,
    empty,
    named_axis,
    plot,
    text,
)
from lateo.present.figures.thinning import MOST_POINTS, buckets
from lateo.present.prose.words import SIGNIFICANT
from lateo.records import PlainResult

_ROWS_SHOWN = 30
_LEAST_P_VALUE = 1e-300
_FEWEST_WINDOWS = 10  # in view


def figures(result: PlainResult) -> list[Figure]:
    caption = "Each haplotype against the baseline, with its 95% interval. Its frequency is in brackets."
    found = [Figure("effects", "Effects of haplotypes", caption, partial(_forest, result))]
    if "windows" in result.tables:
        caption = "Each point is a window's test of all its haplotypes. Higher is stronger evidence."
        chromosomes = result.tables["windows"].sort("chosen", descending=True, maintain_order=True)[
            "chromosome"
        ]
        choices = [Choice("Chromosome", ["All", *Choice.among("", chromosomes).options])] * (
            chromosomes.n_unique() > 1
        )
        found.insert(0, Figure("windows", "Windows", caption, partial(_windows, result), choices, True, True))
    return found


def _forest(result: PlainResult, _: View) -> Plot:
    study, effects = study_of(result), haplotype_effects(result)
    note = f"The {_ROWS_SHOWN} clearest of {effects.height} effects. " * (effects.height > _ROWS_SHOWN)
    effects = effects.filter(pl.col("p_value").fill_null(0).rank("ordinal") <= _ROWS_SHOWN)
    are_ratios = study["trait"] != "gaussian"
    columns = ("ratio", "ratio_low", "ratio_high") if are_ratios else ("estimate", "ci_low", "ci_high")
    values, low, high = effects.select(columns).cast(pl.Float64).to_numpy().T
    baseline, none = effects["against"][0], float(are_ratios)
    frequency = result.tables["frequencies"].filter(haplotype=baseline)["frequency"][0]
    names = [_label(*row) for row in [(baseline, frequency), *effects.select("term", "frequency").rows()]]
    rows, has_interval, is_absent = np.arange(1, len(names)), ~np.isnan(low + high), np.isnan(values)
    whiskers = {"array": (high - low)[has_interval], "arrayminus": 0 * rows[has_interval], "color": BLUE}
    data: list[Spec] = [
        {"x": [none, none], "y": [-1, len(names)], "mode": "lines", "line": {"color": GREY, "width": 1}}
        | BACKGROUND,
        {"x": low[has_interval], "y": rows[has_interval], "mode": "markers", "marker": {"opacity": 0}}
        | {"error_x": whiskers | {"thickness": 1.6, "width": 0}, **BACKGROUND},
        {
            "x": values,
            "y": rows,
            "mode": "markers",
            "marker": {
                "color": BLUE,
                "size": 10,
                "symbol": ["square-open" if flag else "square" for flag in effects["flag"]],
            },
            "hovertext": [
                f"{text(term)}: {value:.3g}" + f" ({start:.3g} to {end:.3g})" * bool(start < end)
                for term, value, start, end in zip(effects["term"], values, low, high, strict=True)
            ],
            "hoverinfo": "text",
        },
        {
            "x": [none] * (1 + is_absent.sum()),
            "y": [0, *rows[is_absent]],
            "mode": "markers+text",
            "marker": {"color": INK, "symbol": "diamond", "size": [9] + [0] * is_absent.sum()},
            "text": ["baseline"] + ["no estimate"] * is_absent.sum(),
            "textposition": "middle right",
            **BACKGROUND,
        },
    ]
    title = f"Change in {study['trait_column']}"
    if are_ratios:
        title = (
            "Ratio of means"
            if study["trait"] != "binomial"
            else "Odds ratio"
            if study["samples"]
            else "Relative risk"
        )
    note += "An open square rests on very few samples." * ("sparse" in effects["flag"].to_list())
    x = axis(title, **_ratio_axis(np.concatenate([values, low, high])) if are_ratios else {})
    y = named_axis(names, 40, range=[len(names) - 0.4, -0.6])
    return plot(data, x, y, max(340, 110 + 24 * len(names)), note.strip(), showlegend=False)


def _label(name: str, frequency: float) -> str:
    # SNP haplotypes read best as one word.
    alleles = name.split("~")
    return f"{''.join(alleles) if max(map(len, alleles)) == 1 else name} ({frequency:.1%})"


def _ratio_axis(values: np.ndarray) -> Spec:
    logs = np.log10([0.8, 1.25, *values[values > 0]])
    span = np.ptp(logs)
    ticks = [0.5, 0.6, 0.8, 1, 1.25, 1.5, 2, 2.5, 3] if span < 0.7 else [0.01, 0.1, 1, 10, 100]
    if 0.7 <= span < 2.5:
        ticks = [step * power for power in (0.01, 0.1, 1, 10, 100) for step in (1, 2, 5)]
    shown = {"tickvals": ticks, "ticktext": [f"{tick:g}" for tick in ticks]}
    return {"type": "log", "range": [logs.min() - 0.05 * span, logs.max() + 0.05 * span], **shown}


def _windows(result: PlainResult, view: View) -> Plot:
    windows = everywhere = result.tables["windows"].drop_nulls("p_value")
    if view.chosen.get("Chromosome", "All") != "All":
        windows = windows.filter(chromosome=view["Chromosome"])
    if windows.is_empty():
        return empty("No window here could be tested.")
    by_position = windows["chromosome"].n_unique() == 1 and not windows["start"].has_nulls()
    windows = windows.with_columns(
        x=(pl.col("start") + pl.col("end")) / 2 if by_position else pl.col("window"),
        y=-pl.col("p_value").clip(_LEAST_P_VALUE).log10(),
        shade=pl.col("chromosome").rle_id() % 2,
    ).sort("x")
    first, last = windows["x"][0], windows["x"][-1]
    step = max((last - first) / windows.height, 1)
    margin = max(step, 0.01 * (last - first))
    low, high = view.within((first - margin, last + margin), _FEWEST_WINDOWS * step)
    shown = windows.filter(pl.col("x").is_between(low, high))
    note = "The highest of each few neighbours is shown. Zoom in for all." * (shown.height > MOST_POINTS)
    starts = buckets(shown.height, MOST_POINTS)
    bucket = pl.Series(np.arange(len(starts)).repeat(np.diff(starts, append=shown.height)))
    shown = shown.filter(pl.col("y").rank("ordinal", descending=True).over(bucket) == 1)
    passed = pl.col("adjusted_p_value").fill_null(1) < SIGNIFICANT
    data = [
        _points(shown.filter(~passed, shade=0), BLUE) | {"showlegend": False},
        _points(shown.filter(~passed, shade=1), SKY) | {"showlegend": False},
        _points(shown.filter(passed), VERMILION) | {"name": "p < 0.05, allowing for all windows"},
    ]
    threshold = np.log10(everywhere.height / SIGNIFICANT)
    line = {"color": INK, "width": 1, "dash": "dot"}
    data.append(
        {"x": [low, high], "y": [threshold] * 2, "mode": "lines", "line": line, "hoverinfo": "skip"}
        | {"name": "Bonferroni's threshold"}
    )
    x = axis("Window", range=[low, high], showgrid=False)
    if by_position:
        x |= axis(f"Position on chromosome {windows['chromosome'][0] or ''}", tickformat=",d")
    elif windows["chromosome"].n_unique() > 1:
        middles = windows.group_by("chromosome", maintain_order=True).agg(pl.col("x").mean())
        x |= axis(
            "Chromosome", tickvals=middles["x"], ticktext=[text(name, 12) for name in middles["chromosome"]]
        )
    return plot(data, x, axis("−log₁₀ p", rangemode="tozero", fixedrange=True), 360, note, showlegend=True)


def _points(windows: pl.DataFrame, colour: str) -> Spec:
    described = [
        f"{text(first)} to {text(last)}<br>p = {p_value:.2g}"
        for first, last, p_value in windows.select("first_locus", "last_locus", "p_value").iter_rows()
    ]
    points = {"x": windows["x"], "y": windows["y"], "mode": "markers", "marker": {"color": colour, "size": 6}}
    return points | {"hovertext": described, "hoverinfo": "text"}
