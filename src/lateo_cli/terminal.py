"""Progress, errors and exit codes, as every client command gives them."""

import io
import json
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from enum import IntEnum
from typing import TYPE_CHECKING

import typer

from lateo.errors import InputError, LateoError

if TYPE_CHECKING:
    from lateo.present.progress import Watcher


class Code(IntEnum):
    FAILED = 1
    BAD_INPUT = 2
    SERVICE = 3
    TIMED_OUT = 4


def say(message: str) -> None:
    """A line for the person, which stays out of the output that a program reads."""
    from lateo.present.display import printable

    print(f"lateo: {printable(message)}", file=sys.stderr)


@contextmanager
def reporting(as_json: bool = False) -> Iterator[None]:
    """Turn an error into a line of plain words and an exit code."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        yield
    except BrokenPipeError:
        raise
    except (LateoError, OSError) as error:
        say(
            f"{error.filename}: {error.strerror}."
            if isinstance(error, OSError) and error.filename
            else str(error)
        )
        if as_json:
            print(json.dumps({"error": describe(error)}, indent=2))
        raise typer.Exit(exit_code(error)) from None


def describe(error: Exception) -> dict[str, object]:
    """The error in the shape of the service's problem documents."""
    from lateo.request.wire import Problem

    problem = Problem.of_input([error]) if isinstance(error, InputError) else getattr(error, "problem", None)
    return problem.model_dump() if problem else {"detail": str(error)}


def exit_code(error: Exception) -> Code:
    from lateo.client.connection import ServiceError

    if isinstance(error, TimeoutError):
        return Code.TIMED_OUT
    if isinstance(error, InputError | OSError):
        return Code.BAD_INPUT
    return Code.SERVICE if isinstance(error, ServiceError) else Code.FAILED


def progress_bar() -> "AbstractContextManager[Watcher | None]":
    """Gives a function that moves a bar, or None if there is no terminal to draw it on."""
    from lateo.present.progress import watching

    return watching(sys.stderr.isatty(), delay=0)
