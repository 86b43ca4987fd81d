"""Keeping a long job's finished parts, for its next attempt and for the workers that help with it."""

import hashlib
import pickle
import sys
from functools import cache
from importlib.metadata import version
from pathlib import Path
from threading import Lock
from typing import Any

from llvmlite.binding import get_host_cpu_name

import lateo
from lateo.em.runner import Place
from lateo_store import parts
from lateo_store.store import Store

# What reads the input or computes with it, and what a part may return.
_LIBRARIES = (
    *("numpy", "scipy", "numba", "llvmlite", "polars", "pydantic"),
    *("bed-reader", "fastexcel", "flowio", "oxbow", "pyarrow", "pysam"),
)


class Journal:
    """Any of the worker's threads may use it."""

    def __init__(self, store: Store, job_id: str, build: str) -> None:
        self._store = store
        self._job_id = job_id
        self._build = build
        self._found: dict[Place, bytes] = {}
        self._unsaved: dict[Place, bytes] = {}
        self._folders: set[str] = set()
        self._turn = Lock()

    def __contains__(self, place: Place) -> bool:
        return place in self._found

    def take(self, place: Place) -> Any:
        return pickle.loads(self._found.pop(place))

    def add(self, place: Place, result: object) -> None:
        # Pickled now, before the fit can change it.
        self._unsaved[place] = pickle.dumps(result)

    def save(self) -> None:
        with self._turn:
            if entries := self._unsaved.copy():
                self._folders.add(parts.save(self._store, self._job_id, self._build, pickle.dumps(entries)))
                for place in entries:
                    del self._unsaved[place]

    def load(self) -> None:
        """Read what earlier attempts and other workers have saved, except the parts of finished parts."""
        with self._turn:
            for folder, content in parts.load(self._store, self._job_id, self._build, self._folders):
                self._folders.add(folder)
                for place, pickled in reversed(pickle.loads(content).items()):
                    if not any(place[:length] in self for length in range(2, len(place), 2)):
                        self._found[place] = pickled


@cache
def this_build() -> str:
    """Equal for workers that compute the same numbers: those with the same code, libraries and CPU."""
    platform = [sys.version_info[:2], get_host_cpu_name(), *map(version, _LIBRARIES)]
    digest = hashlib.sha256(str(platform).encode())
    for package in (lateo.__file__, __file__):
        for path in sorted(Path(package).parent.rglob("*.py")):
            digest.update(path.read_bytes())
    return f"{lateo.__version__}+{digest.hexdigest()[:16]}"
