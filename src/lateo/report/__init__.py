"""One self-contained HTML file for a result. The dashboard shows the same parts."""

from collections.abc import Iterator, Mapping
from functools import cache
from itertools import product
from typing import NamedTuple

from markupsafe import Markup

from lateo.kinds import result_kind
from lateo.present.figures.figure import Figure
from lateo.records import PlainResult
from lateo.report.assets import PLOTLY, STATIC, source_hash
from lateo.report.parts import figures_of, plot_json, saved_name, templates

_MOST_OPTIONS = 8
_ENVIRONMENT = templates()


class Drawn(NamedTuple):
    figure: Figure
    subtitle: str
    plot: Markup


def render_report(result: PlainResult, details: Mapping[str, str] | None = None) -> str:
    """`details` are further lines for the provenance, such as when the job ran."""
    style, scripts, policy = _assets()
    name = saved_name(result.kind, result.label, result.job_id)
    return _ENVIRONMENT.get_template("report.html").render(
        result=result,
        kind=result_kind(result.kind),
        details=details or {},
        drawn=[each for figure in figures_of(result) for each in _views(figure, name)],
        style=style,
        scripts=scripts,
        policy=policy,
    )


def _views(figure: Figure, job_name: str) -> Iterator[Drawn]:
    counts = [len(choice.options) if choice.in_report else 1 for choice in figure.choices]
    for picks in product(*(range(count if count <= _MOST_OPTIONS else 1) for count in counts)):
        view = figure.view(picks)
        subtitle = " · ".join(
            f"{choice.label}: {view[choice.label]}"
            + f" (the first of {count + choice.left_out:,})" * (count > _MOST_OPTIONS)
            for choice, count in zip(figure.choices, counts, strict=True)
            if len(choice.options) > 1
        )
        # Without "<", no label can end the script element that holds it.
        yield Drawn(
            figure, subtitle, Markup(plot_json(figure, view, job_name).decode().replace("<", "\\u003c"))
        )


@cache
def _assets() -> tuple[Markup, list[Markup], str]:
    style, *scripts = (
        Markup(path.read_text("utf-8"))
        for path in (STATIC / "result.css", PLOTLY, STATIC / "memory.js", STATIC / "figures.js")
    )
    # plotly.js adds its rules to an empty style element.
    policy = (
        f"default-src 'none'; script-src {' '.join(map(source_hash, scripts))}; "
        f"style-src {source_hash(style)} {source_hash('')}; img-src data: blob:; base-uri 'none'; "
        "form-action 'none'"
    )
    return style, scripts, policy
