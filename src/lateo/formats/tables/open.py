"""An input file as a stream: told by its content, gunzipped, and held to a size."""

import gzip
import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, Literal, TextIO, TypeAlias

from lateo.errors import LimitError
from lateo.formats.source import Source

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

Container: TypeAlias = Literal["plain", "gzip", "workbook", "parquet", "fcs"]

_SIGNATURES: dict[bytes, Container] = {
    b"\x1f\x8b": "gzip",
    b"PK\x03\x04": "workbook",
    b"\xd0\xcf\x11\xe0": "workbook",
    b"PAR1\x15": "parquet",
    b"FCS2.0 ": "fcs",
    b"FCS3.0 ": "fcs",
    b"FCS3.1 ": "fcs",
}
_GZIP_FAULTS = (EOFError, gzip.BadGzipFile, zlib.error)
ZIP_FAULTS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, ValueError)
_CHUNK = 1 << 20
# Any table may have this many cells, or characters: they take well under a second.
_HARMLESS_CELLS, _HARMLESS_CHARACTERS = 2_000_000, 32 << 20
# Beyond that, the cells for each filled one, and the characters for each byte of the file.
_SPARSEST, _MOST_REPETITIVE = 20, 200
BLOCK_CHARACTERS = 4 << 20
"""How much text is parsed at a time."""
MAX_LINE_CHARACTERS = 32 << 20
NOT_UTF8 = "The file is not UTF-8 text. Save it as 'CSV UTF-8', or give its `encoding` (cp1252, utf-16, …)."


def container(path: Path) -> Container:
    with path.open("rb") as file:
        start = file.read(8)
    return next((name for signature, name in _SIGNATURES.items() if start.startswith(signature)), "plain")


def file_of(source: Source) -> Path:
    if not isinstance(source.content, Path):
        raise source.error("Give this input as a file.")
    return source.content


@contextmanager
def open_bytes(source: Source) -> Iterator[BinaryIO]:
    """The file's content, gunzipped if need be. `fraction_read` says how far a reader has got."""
    path = file_of(source)
    with path.open("rb") as file, io.BufferedReader(_Content(source, file), _CHUNK) as stream:
        yield stream


@contextmanager
def open_text(source: Source) -> Iterator[TextIO]:
    """As `open_bytes`, decoded, with every kind of line end read as a newline."""
    with open_bytes(source) as stream:
        try:
            text = io.TextIOWrapper(stream, source.encoding or "utf-8-sig")
        except (LookupError, ValueError):
            raise source.error(f"There is no text encoding '{source.encoding}'.") from None
        try:
            yield text
        except UnicodeError:
            wrong = f"The file is not {source.encoding} text." if source.encoding else NOT_UTF8
            raise source.error(wrong) from None


def read_lines(source: Source, stream: TextIO, characters: int) -> str:
    """About this much text, up to the end of a line; nothing at the end of the file."""
    start, rest = stream.read(characters), stream.readline(MAX_LINE_CHARACTERS)
    if len(rest) == MAX_LINE_CHARACTERS:
        limit = f"A line is longer than the limit of {MAX_LINE_CHARACTERS:,} characters."
        raise source.error(limit, kind=LimitError)
    return start + rest


def fraction_read(stream: BinaryIO | TextIO) -> float:
    """How much of the file is behind a stream from `open_bytes` or `open_text`."""
    content: _Content = getattr(stream, "buffer", stream).raw  # type: ignore[union-attr]
    return content.file.tell() / max(content.size, 1)


def content_size(path: Path, limit: int) -> int:
    """The size of what the file holds once decompressed, or some number above `limit` if it is more.

    A damaged file counts for what could be read of it; its reader names the damage.
    """
    size = path.stat().st_size
    if size > limit:
        return size
    match container(path):
        case "gzip":
            return _gunzipped_size(path, limit)
        case "workbook" if zipfile.is_zipfile(path):
            try:
                with zipfile.ZipFile(path) as archive:
                    return sum(member.file_size for member in archive.infolist())
            except (zipfile.BadZipFile, NotImplementedError, ValueError):
                return size
        case "parquet":
            return max(size, sum(_parquet_sizes(path, limit)))
    return size


def refuse_larger(source: Source, limit: int) -> None:
    if content_size(file_of(source), limit) > limit:
        raise _too_large(source, limit)


def check_parquet_size(source: Source) -> None:
    cells, text = _parquet_sizes(file_of(source), source.max_bytes)
    if cells + text > source.max_bytes:
        raise _too_large(source, source.max_bytes)
    refuse_repetitive(source, text)


def refuse_sparse(source: Source, cells: int, filled: int) -> None:
    """A few values far apart would take memory out of all proportion to their file."""
    if cells > _HARMLESS_CELLS + _SPARSEST * filled:
        message = "The table is nearly all empty cells. Look for stray values far below or beside it."
        raise source.error(message, kind=LimitError)


def harmless_characters(source: Source) -> int:
    return _HARMLESS_CHARACTERS + _MOST_REPETITIVE * file_of(source).stat().st_size


def refuse_repetitive(source: Source, characters: int) -> None:
    """A workbook or Parquet file can store a long text once, and put it in very many cells."""
    if characters > harmless_characters(source):
        message = f"Its cells repeat long texts, {characters:,} characters in all. Shorten or delete those."
        raise source.error(message, kind=LimitError)


def _too_large(source: Source, limit: int) -> Exception:
    message = f"The file holds more than the limit of {limit:,} bytes once decompressed."
    return source.error(message, kind=LimitError)


def _gunzipped_size(path: Path, limit: int) -> int:
    size = 0
    try:
        with gzip.open(path) as stream:
            while size <= limit and (chunk := stream.read(min(_CHUNK, limit + 1))):
                size += len(chunk)
    except _GZIP_FAULTS:
        pass
    return size


def _parquet_sizes(path: Path, limit: int) -> tuple[int, int]:
    """The bytes of its cells, at 8 each, and of their text, unless the cells alone pass `limit`."""
    import polars as pl

    try:
        table = pl.scan_parquet(path, glob=False)
        cells: int = 8 * table.select(pl.len()).collect().item() * len(table.collect_schema())
        if cells > limit:
            return cells, 0
        lengths = pl.col(pl.String).str.len_bytes(), pl.col(pl.Categorical, pl.Enum).cat.len_bytes()
        sums = table.select(each.cast(pl.Int64).sum() for each in lengths).collect(engine="streaming")
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
        return 0, 0
    return cells, sum(column.item() for column in sums)


class _Content(io.RawIOBase):
    def __init__(self, source: Source, file: io.BufferedReader) -> None:
        self.file = file
        self.size = file_of(source).stat().st_size
        self._source = source
        self._stream = gzip.GzipFile(fileobj=file) if container(file_of(source)) == "gzip" else file
        self._given = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        try:
            count = self._stream.readinto(buffer)
        except _GZIP_FAULTS:
            raise self._source.error("The gzip file is truncated or damaged. Copy it again.") from None
        self._given += count
        if self._given > max(self._source.max_bytes, self.size):
            raise _too_large(self._source, self._source.max_bytes)
        return count
