"""One entry of a job's `input`, as a kind's reader receives it."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from pydantic_core import to_json

from lateo.errors import InputError, LimitError
from lateo.formats.glance import Glance
from lateo.records import Notice

if TYPE_CHECKING:
    import polars as pl

MAX_COLUMNS = 1000
"""The most columns of measurements that one job may model."""
FOR_A_GENOME = "For people's ancestry from SNPs across the genome, use the kind `ancestry`."


@dataclass
class Source:
    """A local file, inline records, an inline mapping or a data frame."""

    key: str
    content: "Path | list[dict[str, Any]] | dict[str, Any] | pl.DataFrame"
    file_name: str | None = None
    """The user's name for a file, which is what messages show."""
    encoding: str | None = None
    sheet: str | None = None
    sha256: str | None = None
    max_bytes: int = 16 << 30
    """The most that a compressed file may hold."""
    index_columns: int = 0
    """How many of a table's first columns were a pandas index. Those are never taken for measurements."""
    columns: list[str] = field(default_factory=list)
    """The names in a table's header, once it has been read."""
    used: set[int] = field(default_factory=set)
    """The positions of those whose values a `Sheet` has handed out."""
    notices: list[Notice] = field(default_factory=list)
    """What a reader did that the user should know of."""
    glance: Glance | None = None
    """Set for a preview."""

    @property
    def name(self) -> str:
        """What messages call this input."""
        return self.file_name or self.key

    @property
    def unused_columns(self) -> list[str]:
        return [name for position, name in enumerate(self.columns) if name and position not in self.used]

    def warn(self, code: str, message: str) -> None:
        """Add a warning to the result, once."""
        if (notice := Notice(code=code, message=message)) not in self.notices:
            self.notices.append(notice)

    def check_limit(self, count: int, most: int, what: str, advice: str = "") -> None:
        """Refuse more than `most` of `what`, which is a plural such as "samples"."""
        if count > most:
            message = f"There are {count:,} {what}; a job may have {most:,}. {advice}"
            raise self.error(message.rstrip(), kind=LimitError)

    def error(
        self,
        message: str,
        row: int | None = None,
        column: str | None = None,
        kind: type[InputError] = InputError,
    ) -> InputError:
        """An error that names this input and the place in it."""
        place = [self.name]
        if row is not None:
            place.append(f"row {row}")
        if column is not None:
            place.append(f"column '{column}'")
        return kind(f"{', '.join(place)}: {message}", f"/input/{self.key}", row, column)

    def describe(self) -> dict[str, Any]:
        """This input's entry in a result's provenance."""
        how = {name: value for name, value in (("encoding", self.encoding), ("sheet", self.sheet)) if value}
        return {"name": self.file_name, "sha256": self.sha256 or self._digest(), **how}

    def _digest(self) -> str:
        if isinstance(self.content, Path):
            with self.content.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
        if isinstance(self.content, list | dict):
            return hashlib.sha256(to_json(self.content, fallback=str)).hexdigest()
        digest = hashlib.sha256(to_json(self.content.columns))
        for column in self.content:
            if column.dtype.is_numeric():
                digest.update(column.to_numpy().tobytes())
            elif column.dtype.to_python() is str:
                digest.update(column.cast(str).fill_null("\0").str.join("\x1f").item().encode())
            else:
                digest.update(to_json(column.to_list(), fallback=str))
        return digest.hexdigest()


Sources: TypeAlias = Mapping[str, Source]
"""A job's inputs by name. With the option `model_from`, the earlier job's `state` artifact is one of them."""
