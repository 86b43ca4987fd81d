"""A zip of salmon's or kallisto's output folders, as the inputs that each would be if given file by file."""

import errno
import shutil
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from lateo.formats.source import Source, Sources
from lateo.formats.tables.open import ZIP_FAULTS, file_of, refuse_larger
from lateo.kinds.transcripts.schema import FOLDER_FILES

# kb's matrices lie one folder down. Its filtered cells are the ones that people go on with.
_KB_FOLDERS = ("counts_filtered", "counts_unfiltered")
_NO_CLASSES = {
    "salmon": "salmon was run without `--dumpEq`, so it kept no classes of reads to share. Run it again with "
    "`--dumpEqWeights`.",
    "kallisto": "`kallisto quant` keeps only its estimates, and no classes of reads to share. Run "
    "`kallisto bus` and `bustools count`, or `kb count --tcc`, and give that folder.",
    "bustools": "There are classes here, but no counts of them. Run `bustools count`, or `kb count --tcc`.",
}


@dataclass(frozen=True)
class _Listing:
    source: Source
    files: dict[PurePosixPath, list[str]]
    """The names in each folder."""

    def find(self, folder: PurePosixPath, role: str) -> PurePosixPath | None:
        """The file that fits the role's first pattern that any fits."""
        for pattern in FOLDER_FILES[role]:
            names = [
                name for name in self.files.get(folder, ()) if fnmatchcase(name.removesuffix(".gz"), pattern)
            ]
            if len({name.removesuffix(".gz") for name in names}) > 1:
                raise self.error(folder, f"Both {names[0]} and {names[-1]} could be its {role}. Keep one.")
            if names:
                return folder / names[0]
        return None

    def error(self, folder: PurePosixPath, message: str) -> Exception:
        return self.source.error(f"Folder {folder}: {message}" if folder.parts else message)


def unpacked(source: Source) -> Iterator[tuple[str, Sources]]:
    """Each folder's name and inputs, in order of name. The files last until the next is asked for."""
    refuse_larger(source, source.max_bytes)
    try:
        archive = zipfile.ZipFile(file_of(source))
    except ZIP_FAULTS:
        raise source.error("This is not a whole zip file of salmon's or kallisto's output folders.") from None
    with archive:
        members = {PurePosixPath(each.filename.replace("\\", "/")): each for each in archive.infolist()}
        listing = _Listing(source, defaultdict(list))
        for path in sorted(members):
            if path.name and not members[path].is_dir() and not path.name.startswith("._"):
                listing.files[path.parent].append(path.name)
        runs = _runs(listing)
        for name, files in zip(_names(list(runs), source), runs.values(), strict=True):
            with TemporaryDirectory(prefix="lateo-") as folder:
                inputs = {}
                for role, path in files.items():
                    _extract(source, archive, members[path], copy := Path(folder, role))
                    inputs[role] = Source(
                        source.key,
                        copy,
                        str(path),
                        source.encoding,
                        max_bytes=source.max_bytes,
                        notices=source.notices,
                    )
                yield name, inputs


def _extract(source: Source, archive: zipfile.ZipFile, member: zipfile.ZipInfo, copy: Path) -> None:
    try:
        with archive.open(member) as content, copy.open("wb") as file:
            shutil.copyfileobj(content, file)
    except (*ZIP_FAULTS, OSError) as fault:
        # A wrong offset makes a seek invalid, and bzip2's faults have no number. A full disk is ours.
        if isinstance(fault, OSError) and fault.errno not in (None, errno.EINVAL):
            raise
        raise source.error(f"{member.filename} is damaged or locked. Make the zip file again.") from None


def _runs(listing: _Listing) -> dict[PurePosixPath, dict[str, PurePosixPath]]:
    """The files of each tool's run, by role. A folder that was meant as one is never passed over."""
    runs = {}
    for folder in listing.files:
        if classes := listing.find(folder, "salmon_classes"):
            is_within = folder.name.startswith("aux") or listing.find(folder.parent, "salmon_estimates")
            home = folder.parent if is_within and not listing.find(folder, "lengths") else folder
            fragments = listing.find(home / "libParams", "fragments")
            runs[home] = {
                "classes": classes,
                "lengths": listing.find(home, "lengths"),
                "fragments": fragments,
            }
        elif listing.find(folder, "names") and (files := _of_kallisto(listing, folder)):
            runs[folder] = files
    for folder in sorted(listing.files):
        if folder not in runs:
            if listing.find(folder, "salmon_estimates"):
                raise listing.error(folder, _NO_CLASSES["salmon"])
            if not runs.keys().isdisjoint(folder.parents):
                continue
            if listing.find(folder, "salmon_run"):
                raise listing.error(folder, "salmon did not finish: it wrote neither quant.sf nor classes.")
            if listing.find(folder, "classes"):
                lacking = (
                    _NO_CLASSES["bustools"] if listing.find(folder, "names") else "It has no transcripts.txt."
                )
                raise listing.error(folder, lacking)
            if listing.find(folder, "kallisto_estimates"):
                raise listing.error(folder, _NO_CLASSES["kallisto"])
    if not runs:
        raise listing.source.error("No folder here holds salmon's eq_classes.txt or kallisto's matrix.ec.")
    return {home: {role: path for role, path in runs[home].items() if path} for home in sorted(runs)}


def _of_kallisto(listing: _Listing, home: PurePosixPath) -> dict[str, PurePosixPath | None] | None:
    for folder in (*(home / name for name in _KB_FOLDERS), home):
        files = {role: listing.find(folder, role) for role in ("classes", "counts", "samples")}
        if files["classes"] and files["counts"]:
            # `kallisto pseudo` leaves an empty list of samples beside the counts of its only one.
            if files["counts"].name.startswith("pseudoalignments"):
                files["samples"] = None
            return files | {role: listing.find(home, role) for role in ("names", "lengths")}
    return None


def _names(homes: list[PurePosixPath], source: Source) -> list[str]:
    """What sets each path apart: `run/s1/salmon` and `run/s2/salmon` are `s1` and `s2`."""
    paths = [list(home.parts) or ["." if len(homes) > 1 else Path(source.name).stem] for home in homes]
    for end in 0, -1:
        while min(map(len, paths)) > 1 and len({path[end] for path in paths}) == 1:
            for path in paths:
                path.pop(end)
    return ["/".join(path) for path in paths]
