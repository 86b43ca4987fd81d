"""Folders on the caller's disk as one zip file, which is the form that a job takes them in."""

import os
import shutil
import weakref
import zipfile
from collections.abc import Collection, Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from tempfile import mkdtemp

from lateo.errors import InputError
from lateo.formats.source import Source


def zipped(key: str, folders: Sequence[Path], patterns: Collection[str], encoding: str | None) -> Source:
    """Only files whose names fit a pattern, gzipped or not, are packed. The zip is erased with its source."""
    folders = [Path(os.path.abspath(folder)) for folder in folders]  # noqa: PTH100 (links keep their names)
    paths: set[Path] = set()
    for folder in folders:
        if not (own := set(_files(folder, patterns))):
            raise InputError(
                f"{key}: The folder {folder} holds no file that this input reads.", f"/input/{key}"
            )
        paths |= own
    parent = Path(os.path.commonpath([folder.parent for folder in folders]))
    scratch = Path(mkdtemp(prefix="lateo-"))
    file = scratch / f"{(folders[0] if len(folders) == 1 else parent).name}.zip"
    source = Source(key, file, file.name, encoding)
    weakref.finalize(source, shutil.rmtree, scratch, ignore_errors=True)
    with zipfile.ZipFile(file, "w") as archive:
        for path in sorted(paths):
            # A bare name has a fixed date, so the same files always have the same checksum.
            member = zipfile.ZipInfo(path.relative_to(parent).as_posix())
            with path.open("rb") as content, archive.open(member, "w", force_zip64=True) as packed:
                shutil.copyfileobj(content, packed)
    return source


def _files(folder: Path, patterns: Collection[str], above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Links are followed, since workflow managers publish folders so, but never in a circle."""
    if (real := folder.resolve()) not in above:
        for path in folder.iterdir():
            if path.is_dir():
                yield from _files(path, patterns, (*above, real))
            elif any(fnmatchcase(path.name.removesuffix(".gz"), pattern) for pattern in patterns):
                yield path
