"""A zip of data files, unpacked into uploads so that each can be a job of a batch."""

import hashlib
import os
import shutil
import zipfile
from contextlib import closing
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from fastapi import Response
from pydantic_core import to_json

from lateo.errors import InputError
from lateo.formats.source import Source
from lateo.formats.tables.cells import natural_order
from lateo.formats.tables.open import ZIP_FAULTS, refuse_larger
from lateo.kinds import all_kinds
from lateo.request.wire import MAX_BATCH_JOBS, Upload
from lateo_service.auth import Writer
from lateo_service.context import TheStore
from lateo_service.dashboard.pages import page_router
from lateo_service.sandbox.responses import sandboxed
from lateo_store import uploads
from lateo_store.file_store import Checkout
from lateo_store.store import Store

_NAME_CHARACTERS = 255  # as for any upload

router = page_router()


@router.post("/files/{file_id}/unpack")
@sandboxed("submit")
def unpack(file_id: str, store: TheStore, caller: Writer) -> Response:
    """The files in it, by name. A zip of folders that some kind reads as one input stays whole."""
    whole = uploads.get_file(store, caller.project_id, file_id)
    with closing(Checkout(store.files)) as checkout:
        source = Source("zip", path := checkout.path(uploads.upload_key(whole.id)), whole.name)
        refuse_larger(source, store.settings.max_decompressed_bytes)
        try:
            with zipfile.ZipFile(path) as archive:
                members = _members(source, archive)
                if any(map(_is_of_a_folder, members)):
                    files: list[Upload] = [whole]
                else:
                    files = [_stored(store, caller.project_id, archive, *each) for each in members.items()]
        except InputError:
            raise
        except ZIP_FAULTS:
            raise source.error("The zip file is damaged or locked. Make it again.") from None
    return Response(to_json(files), media_type="application/json")


def _members(source: Source, archive: zipfile.ZipFile) -> dict[str, zipfile.ZipInfo]:
    """By their paths below the folder that holds them all, without a computer's own hidden files."""
    paths = [
        (PurePosixPath(each.filename.replace("\\", "/").lstrip("/")), each) for each in archive.infolist()
    ]
    shown = [(path, each) for path, each in paths if not each.is_dir() and not _is_hidden(path)]
    if not shown:
        raise source.error("The zip file holds no file.")
    source.check_limit(len(shown), MAX_BATCH_JOBS, "files")
    folder = os.path.commonpath([path.parent for path, _ in shown])
    members = {str(path.relative_to(folder)): each for path, each in shown}
    if len(members) < len(shown):
        raise source.error("Two files in it have the same name.")
    return {name: members[name] for name in sorted(members, key=natural_order)}


def _is_hidden(path: PurePosixPath) -> bool:
    own = (".", "__MACOSX", "~$", "Thumbs.db", "desktop.ini")
    return any(part.startswith(own) and part != ".." for part in path.parts)


def _is_of_a_folder(path: str) -> bool:
    name = PurePosixPath(path).name.removesuffix(".gz")
    inputs = (patterns for kind in all_kinds().values() for patterns in kind.folders.values())
    return any(fnmatchcase(name, pattern) for patterns in inputs for pattern in patterns)


def _stored(
    store: Store, project_id: str, archive: zipfile.ZipFile, name: str, member: zipfile.ZipInfo
) -> Upload:
    with uploads.receiving(store) as file, archive.open(member) as content:
        shutil.copyfileobj(content, file)
        file.flush()
        with (draft := Path(file.name)).open("rb") as written:
            sha256 = hashlib.file_digest(written, "sha256").hexdigest()
        return uploads.add_upload(store, project_id, name[-_NAME_CHARACTERS:], draft, sha256, keep=False)
