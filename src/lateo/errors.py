"""What can go wrong, in words that name the situation and, where there is one, the remedy."""


class LateoError(Exception):
    """The root of every error that lateo raises on purpose."""


class InputError(LateoError, ValueError):
    """The request or its data cannot be used as given.

    `pointer` is a JSON pointer into the request. `row` is the line or spreadsheet row as the user sees it,
    or the record's position, counting from 1. `message` names the place too, so it can be shown alone.
    """

    def __init__(
        self, message: str, pointer: str | None = None, row: int | None = None, column: str | None = None
    ) -> None:
        super().__init__(message)
        self.message = message
        self.pointer = pointer
        self.row = row
        self.column = column


class LimitError(InputError):
    """The job is larger than a stated limit."""


class FitError(LateoError):
    """The input was valid, but no start reached a usable fit."""


class Cancelled(LateoError):
    """Raised by a progress callback to stop the fit."""
