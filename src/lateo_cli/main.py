"""The `lateo` command. Each command imports what it needs only when it runs, so that help is quick."""

import atexit
import gc
import sys
from typing import Annotated

import typer

from lateo import __version__
from lateo_cli import estimate, files, jobs, keys, server

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.add_typer(estimate.app)
app.add_typer(jobs.app, name="jobs", rich_help_panel=estimate.PANEL)
app.add_typer(files.app, name="files", rich_help_panel=estimate.PANEL)
app.add_typer(server.app)
app.add_typer(keys.app, name="keys", rich_help_panel=server.PANEL)


def _show_version(asked: bool) -> None:
    if asked:
        print(__version__)
        raise typer.Exit


@app.callback()
def _lateo(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Maximum-likelihood estimation from incomplete data by the EM algorithm."""


def main() -> None:
    # In the command's own process only: httpx would spend 0.1 s on loading a command line of its own.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    # Collecting garbage among the imports, and again at exit, takes a fifth of a small job's time.
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)
    app()
