"""Records sorted into partitions in a temporary file, so that only one partition need be in memory."""

from threading import Lock
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray


class Spill:
    def __init__(self, file: IO[bytes], partitions: int) -> None:
        self.partitions = partitions
        self._file = file
        self._bounds: list[list[int]] = []
        """For each batch, where in the file each partition starts."""
        self._dtype = np.dtype(np.uint8)
        self._reading = Lock()

    def add(self, records: NDArray[Any], partition: NDArray[np.uint8]) -> None:
        self._dtype = records.dtype
        ends = np.bincount(partition, minlength=self.partitions).cumsum() * records.itemsize
        self._bounds.append([self._file.tell(), *(self._file.tell() + ends).tolist()])
        self._file.write(records.take(partition.argsort(kind="stable")).tobytes())

    def read(self, partition: int) -> NDArray[Any]:
        pieces = []
        with self._reading:
            for bounds in self._bounds:
                self._file.seek(bounds[partition])
                pieces.append(self._file.read(bounds[partition + 1] - bounds[partition]))
        return np.frombuffer(b"".join(pieces), self._dtype)
