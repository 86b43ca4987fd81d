"""Logs as one JSON object a line."""

import json
import logging
import traceback
from contextvars import ContextVar
from datetime import UTC, datetime

from lateo_store.settings import Settings

_FIELDS = (
    *("project", "method", "route", "status", "milliseconds"),
    *("job_id", "batch_id", "delivery_id", "kind", "worker"),
)

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, object] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        if id := request_id.get():
            line["request_id"] = id
        line |= {name: value for name in _FIELDS if (value := record.__dict__.get(name)) is not None}
        if record.exc_info and (error := record.exc_info[1]):
            # An exception's own message may quote the user's data, so only its type and place are kept.
            frames = traceback.extract_tb(error.__traceback__)
            line["exception"] = type(error).__name__
            line["cause"] = error.__cause__ and type(error.__cause__).__name__
            line["traceback"] = [f"{frame.filename}:{frame.lineno} in {frame.name}" for frame in frames]
        return json.dumps(line)


def configure_logs(settings: Settings) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    for package in ("lateo_store", "lateo_service", "lateo_worker"):
        logging.getLogger(package).setLevel(settings.log_level.upper())
