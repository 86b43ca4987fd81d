"""Every refusal, as an RFC 9457 problem document."""

import logging
from collections.abc import Mapping, Sequence
from http import HTTPStatus

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from lateo.errors import InputError, LateoError
from lateo.request.validation import in_plain_words
from lateo.request.wire import Finding, Problem
from lateo_store.errors import (
    DATABASE_UNAVAILABLE,
    Conflict,
    FileLost,
    FileStoreUnavailable,
    NotFound,
    QueueFull,
)

MEDIA_TYPE = "application/problem+json"
_RETRY_SECONDS = "2"

log = logging.getLogger(__name__)


class Refusal(HTTPException):
    """A problem that is ready to send, even from one process to another."""

    def __init__(self, status: int, code: str, detail: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(status, detail, headers)
        # What pickle passes to the constructor.
        self.args = status, code, detail
        self.problem = Problem.of(status, code, detail)


class InvalidRequest(LateoError):
    """Several things are wrong at once."""

    def __init__(self, errors: Sequence[InputError]) -> None:
        super().__init__(errors[0].message)
        self.errors = errors


EXPECTED = (HTTPException, RequestValidationError, ClientDisconnect, LateoError, *DATABASE_UNAVAILABLE)


def to_problem(error: BaseException) -> Problem:
    match error:
        case InputError():
            return Problem.of_input([error])
        case InvalidRequest():
            return Problem.of_input(error.errors)
        case RequestValidationError():
            findings = [
                Finding(message=f"{each['loc'][1]}: {in_plain_words([each])}") for each in error.errors()
            ]
            return Problem.of(422, "invalid_input", findings[0].message).model_copy(
                update={"errors": findings}
            )
        case Refusal():
            return error.problem
        case HTTPException():
            return Problem.of(error.status_code, HTTPStatus(error.status_code).name.lower(), error.detail)
        case ClientDisconnect():
            return Problem.of(400, "disconnected", "The request was not sent in full.")
        case NotFound():
            return Problem.of(404, "not_found", str(error))
        case Conflict():
            return Problem.of(409, "conflict", str(error))
        case QueueFull():
            return Problem.of(429, "queue_full", str(error))
    log.error("A request failed", exc_info=error)
    if isinstance(error, DATABASE_UNAVAILABLE):
        return Problem.of(503, "database_unavailable", "The database is unavailable. Try again shortly.")
    if isinstance(error, FileStoreUnavailable):
        return Problem.of(503, "file_store_unavailable", f"{error} Try again shortly.")
    if isinstance(error, FileLost):
        return Problem.of(500, "file_lost", str(error))
    return Problem.of(
        500, "internal_error", "lateo itself failed. Its log has more, under this X-Request-Id."
    )


def to_refusal(error: BaseException) -> Refusal:
    problem = to_problem(error)
    refusal = Refusal(problem.status, problem.code, problem.detail)
    refusal.problem = problem
    return refusal


def problem_response(error: Exception) -> Response:
    problem = to_problem(error)
    headers = {"Retry-After": _RETRY_SECONDS} if problem.status in (429, 503) else {}
    if isinstance(error, HTTPException):
        headers |= error.headers or {}
    return Response(problem.model_dump_json(), problem.status, headers, MEDIA_TYPE)


async def handle(_: Request, error: Exception) -> Response:
    return problem_response(error)
