"""Ids that begin with their time of creation, so that one index serves order, paging and time filters."""

import re
import secrets
import time
from datetime import UTC, datetime, timedelta
from threading import Lock

_EPOCH = datetime.fromtimestamp(0, UTC)
_MICROSECOND = timedelta(microseconds=1)
_TIME_DIGITS = 14
_ID = re.compile("[0-9a-f]{32}")

_issuing = Lock()
_latest = 0


def new_id() -> str:
    """Greater than any that this process has issued."""
    global _latest
    with _issuing:
        _latest = max(_latest + 1, time.time_ns() // 1000)
        return f"{_latest:0{_TIME_DIGITS}x}{secrets.token_hex(9)}"


def is_id(text: str) -> bool:
    return _ID.fullmatch(text) is not None


def created_at(id: str) -> datetime:
    return _EPOCH + int(id[:_TIME_DIGITS], 16) * _MICROSECOND


def first_id_at(moment: datetime) -> str:
    """A lower bound on the ids made from this moment on. A moment without a zone is in UTC."""
    elapsed = moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH
    return f"{min(max(elapsed // _MICROSECOND, 0), 16**_TIME_DIGITS - 1):0{_TIME_DIGITS}x}"
