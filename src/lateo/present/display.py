"""A result at a glance, for a terminal or a notebook."""

from collections.abc import Sequence
from html import escape
from typing import Any

from lateo.present.prose.words import counted
from lateo.records import FitSummary, PlainResult

_ROWS_SHOWN, _CELL_CHARACTERS = 12, 60  # which fit a small terminal


def as_text(result: PlainResult, headline: str) -> str:
    frame, height = result.head(name := next(iter(result.tables)), _ROWS_SHOWN)
    paragraphs = [
        printable(headline) + "\n" + describe_fit(result.fit),
        f"{_caption(name, height)}\n{text_table(frame.columns, frame.rows())}",
        *(f"Warning: {printable(notice.message)}" for notice in result.warnings),
        f"Tables: {', '.join(result.tables)}",
    ]
    return "\n\n".join(paragraphs)


def as_html(result: PlainResult, headline: str) -> str:
    frame, height = result.head(name := next(iter(result.tables)), _ROWS_SHOWN)
    header = "".join(f"<th>{escape(column)}</th>" for column in frame.columns)
    rows = ("".join(f"<td>{escape(_cell(value))}</td>" for value in row) for row in frame.rows())
    warnings = "".join(f"<p><b>Warning:</b> {escape(notice.message)}</p>" for notice in result.warnings)
    tables = ", ".join(f"<code>{escape(table)}</code>" for table in result.tables)
    return (
        f"<div><p><b>{escape(headline)}</b><br>{describe_fit(result.fit)}</p>{warnings}"
        f"<table><caption>{escape(_caption(name, height))}</caption><thead><tr>{header}</tr></thead>"
        f"<tbody>{''.join(f'<tr>{row}</tr>' for row in rows)}</tbody></table>"
        f"<p>In <code>.tables</code>: {tables}</p></div>"
    )


def describe_fit(fit: FitSummary) -> str:
    scores = {"Log-likelihood": fit.log_likelihood, "ELBO": fit.elbo}
    score = "".join(f" {name} {value:.4f}." for name, value in scores.items() if value is not None)
    if fit.stop_reason == "not_refitted":
        return f"Scored with an earlier fit.{score}"
    ending = "Converged" if fit.stop_reason == "converged" else f"NOT CONVERGED ({fit.stop_reason})"
    starts = (
        f"; {fit.restarts_at_best} of {fit.restarts} starts reached the best fit" if fit.restarts > 1 else ""
    )
    return f"{ending} after {counted(fit.iterations, 'iteration')}{starts}.{score}"


def text_table(
    header: Sequence[str], rows: Sequence[Sequence[Any]], widest: int | None = _CELL_CHARACTERS
) -> str:
    """Aligned columns, with numbers to the right."""
    columns = []
    for name, *values in zip(header, *rows, strict=True):
        cells = [_cell(value, widest) for value in (name, *values)]
        align = str.rjust if any(type(value) in (int, float) for value in values) else str.ljust
        width = max(map(len, cells))
        columns.append([align(cell, width) for cell in cells])
    return "\n".join("  ".join(line).rstrip() for line in zip(*columns, strict=True))


def printable(text: str) -> str:
    """Users' text without the control characters that a terminal would obey."""
    return text if text.isprintable() else "".join(each if each.isprintable() else " " for each in text)


def _caption(name: str, height: int) -> str:
    return f"{name} (the first {_ROWS_SHOWN} of {height:,} rows)" if height > _ROWS_SHOWN else name


def _cell(value: Any, widest: int | None = _CELL_CHARACTERS) -> str:
    if isinstance(value, float):
        return f"{value:.1f}" if 1e5 <= abs(value) < 1e12 else f"{value:.6g}"
    text = "" if value is None else printable(str(value))
    return text if widest is None or len(text) <= widest else text[: widest - 1] + "…"
