"""Reading a submission's small inputs, to refuse bad jobs at once and to choose the others' lanes."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import TypeAlias

from pydantic_core import to_json

from lateo.em.runner import Runner
from lateo.formats.tables.open import content_size
from lateo.kinds import get_kind
from lateo_store.file_store import Checkout
from lateo_store.inputs import Inputs
from lateo_store.settings import Settings
from lateo_store.uploads import upload_key

Timer: TypeAlias = Callable[[float, int | None], AbstractContextManager[object]]
"""Given the seconds allowed and the job's place in its batch, it stops a reading that takes longer."""

_MEBIBYTE = 1 << 20
_SMALL_BYTES = _MEBIBYTE
_MOST_REREAD_BYTES = 8 * _MEBIBYTE


class Reading:
    """Jobs that are alike are read once. A file is read again for other options only up to a total size."""

    def __init__(self, settings: Settings, checkout: Checkout, timer: Timer) -> None:
        self._settings = settings
        self._checkout = checkout
        self._timer = timer
        self._estimates: dict[bytes, float | None] = {}
        self._content_sizes: dict[str, int] = {}
        self._reread_bytes = 0

    def seconds(self, inputs: Inputs, entry: int | None) -> float | None:
        """The job's estimated time, or None if its input is left for its worker to read."""
        job = to_json([inputs.document.get(part) for part in ("kind", "input", "options")])
        if job not in self._estimates:
            self._estimates[job] = self._read(inputs, len(job), entry)
        return self._estimates[job]

    def _read(self, inputs: Inputs, inline_bytes: int, entry: int | None) -> float | None:
        sizes = self._content_sizes
        if any(sizes.get(id, upload.size) > _SMALL_BYTES for id, upload in inputs.uploads.items()):
            return None
        if reread := sum(sizes.get(id, 0) for id in inputs.uploads):
            self._reread_bytes += reread
            if self._reread_bytes > _MOST_REREAD_BYTES:
                return None
        paths = {id: self._checkout.path(upload_key(id)) for id in inputs.uploads}
        read = get_kind(inputs.request.kind).computation.read
        size = inline_bytes + len(inputs.model or b"") + sum(each.size for each in inputs.uploads.values())
        with self._timer(self._settings.max_read_seconds * max(size / _MEBIBYTE, 1), entry):
            sizes |= {id: content_size(path, _SMALL_BYTES) for id, path in paths.items() if id not in sizes}
            if any(sizes[id] > _SMALL_BYTES for id in paths):
                return None
            sources = inputs.sources(self._checkout, self._settings.max_decompressed_bytes)
            return read(sources, inputs.request.options, Runner(1)).seconds
