"""`lateo preview`: how a file would be read."""

from collections.abc import Sequence

import typer

from lateo.library import preview
from lateo.present.display import printable, text_table
from lateo.request.wire import Preview
from lateo_cli.request import Request, as_input, pairs, reading_of
from lateo_cli.terminal import Code

_COLUMNS_LISTED, _COLUMNS_SHOWN = 50, 8  # which fit a terminal


def show_preview(
    file: str,
    kind: str | None,
    inputs: Sequence[str],
    options: Sequence[str],
    encoding: str | None,
    worksheet: str | None,
    as_json: bool,
) -> None:
    typed, reading = {"input": file} | pairs(inputs, "--input"), reading_of(encoding, worksheet)
    given = {name: as_input(name, value, reading) for name, value in typed.items()}
    found = None if kind else preview(given)
    # Only a kind can say what its options' words mean.
    if kind := kind or (found.kind if found and options else None):
        request = Request(kind)
        for name, value in pairs(options, "--option").items():
            request.add_option(name.replace("-", "_"), value)
        found = preview(given, kind, **request.options)
    assert found
    print(found.model_dump_json(indent=2) if as_json else _as_text(found))
    if found.problem:
        raise typer.Exit(Code.BAD_INPUT)


def _as_text(found: Preview) -> str:
    kinds = ", ".join(f"{kind} (as {found.inputs[kind]})" for kind in found.kinds)
    paragraphs = [f"It suits: {kinds}." if kinds else "It suits no kind as it stands."]
    if found.sheets:
        read = f" {found.sheet} was read." if found.sheet else ""
        paragraphs.append(printable(f"Worksheets: {', '.join(found.sheets)}.{read}"))
    if found.columns:
        names = [each.column for each in found.columns[:_COLUMNS_SHOWN]]
        paragraphs.append(text_table(names, [row[:_COLUMNS_SHOWN] for row in found.rows]))
    if found.columns and found.kind:
        rows = [(each.column, each.role, each.reason) for each in found.columns[:_COLUMNS_LISTED]]
        paragraphs.append(
            f"As {found.kind} reads it:\n{text_table(['column', 'role', 'reason'], rows, None)}"
        )
        if (more := len(found.columns) - _COLUMNS_LISTED) > 0:
            paragraphs[-1] += f"\n… and {more:,} more columns, which --json lists."
        if found.roles:
            paragraphs.append(f"Options that change roles: {', '.join(each.option for each in found.roles)}.")
    if not found.whole:
        paragraphs.append("The file is large, so only its first part was read.")
    paragraphs += [f"Warning: {printable(each.message)}" for each in found.warnings]
    if found.problem:
        paragraphs.append(f"A job would be refused: {printable(found.problem.detail)}")
    return "\n\n".join(paragraphs)
