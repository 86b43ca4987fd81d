"""A result as a folder: what `lateo fit --out` and `Result.save` write, and `lateo.load` reads."""

import json
from collections.abc import Iterable, Mapping, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import TypeAdapter

from lateo.errors import InputError
from lateo.formats.tables.write import FORMATS, read_written, replacing, write_table
from lateo.records import PREVIEW_ROWS, History, PlainResult

if TYPE_CHECKING:
    import polars as pl

RESULT_FILE, STATE = "result.json", "state"
_DETAILS = "details"


def artifact_path(folder: Path, name: str) -> Path:
    """The fitted model lies beside the tables, and what only figures and exports need lies below them."""
    return folder / ("" if name == STATE else _DETAILS) / f"{name}.parquet"


def write_frame(frame: "pl.DataFrame", format: str, path: Path) -> None:
    with replacing(path) as draft:
        write_table(frame, format, draft)


def write_details(result: PlainResult, folder: Path, whole: bool = True) -> list[str]:
    """Write the model and, if `whole`, the histories and other artifacts. Gives the artifacts' names."""
    if whole:
        (folder / _DETAILS).mkdir(exist_ok=True)
        with replacing(_history_path(folder)) as draft:
            draft.write_bytes(TypeAdapter(list[History]).dump_json(list(result.history)))
    names = [name for name in result.artifacts if whole or name == STATE]
    for name in names:
        write_frame(result.artifacts[name], "parquet", artifact_path(folder, name))
    return names


def document(result: PlainResult, tags: Mapping[str, str]) -> dict[str, Any]:
    """The result as the service would describe its job."""
    tables = {
        name: {
            "row_count": frame.height,
            "columns": frame.columns,
            "types": [dtype.base_type().__name__ for dtype in frame.dtypes],
            "rows": json.loads(frame.head(PREVIEW_ROWS).write_json()),
        }
        for name, frame in result.tables.items()
    }
    summary = {
        "fit": json.loads(result.fit.model_dump_json()),
        "tables": tables,
        "warnings": [each.model_dump() for each in result.warnings],
        "provenance": json.loads(result.provenance.model_dump_json()),
    }
    about = {"id": result.job_id, "kind": result.kind, "label": result.label, "tags": dict(tags)}
    return about | {"status": "succeeded", "error": None, "result": summary}


def listing(format: str, tables: Iterable[str], artifacts: Sequence[str], history: bool) -> dict[str, Any]:
    """The document's list of what was written with it, so that an earlier run's files are never loaded."""
    return {"saved": {"format": format, "tables": list(tables), "artifacts": artifacts, "history": history}}


def write_document(job: Mapping[str, Any], folder: Path) -> None:
    """Last of all the files, so that a folder that has it is complete."""
    with replacing(folder / RESULT_FILE) as draft:
        draft.write_text(json.dumps(job, indent=2) + "\n")


class Folder:
    """One that was written earlier. Its methods raise whatever a missing or altered file does."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.job = json.loads((path / RESULT_FILE).read_bytes())
        self.summary = self.job["result"]
        listed = self.job.get("saved") or self._found()
        self._format, self._has_history = listed["format"], listed["history"]
        self.tables = [name for name in self.summary["tables"] if name in listed["tables"]]
        self.artifacts: list[str] = listed["artifacts"]

    def table(self, name: str) -> "pl.DataFrame":
        about, path = self.summary["tables"][name], self.path / f"{name}.{self._format}"
        frame = read_written(path, self._format, _schema(about))
        if (frame.height, frame.columns) != (about["row_count"], about["columns"]):
            raise InputError(f"{path} has changed since it was written.")
        return frame.rechunk()

    def artifact(self, name: str) -> "pl.DataFrame":
        import polars as pl

        return pl.read_parquet(artifact_path(self.path, name), glob=False)

    def history(self) -> list[History]:
        content = _history_path(self.path).read_bytes() if self._has_history else b"[]"
        return TypeAdapter(list[History]).validate_json(content)

    def _found(self) -> dict[str, Any]:
        """Version 0.2.0 listed nothing."""
        names = self.summary["tables"]
        found = {
            each: [name for name in names if (self.path / f"{name}.{each}").exists()] for each in FORMATS
        }
        format = max(found, key=lambda each: len(found[each]))
        state = [STATE] * artifact_path(self.path, STATE).exists()
        return dict(listing(format, found[format], state, history=False)["saved"])


def _history_path(folder: Path) -> Path:
    return folder / _DETAILS / "history.json"


def _schema(about: Mapping[str, Any]) -> "dict[str, Any]":
    """Text files hold no types. Those that the document does not state show in its first rows."""
    import polars as pl

    shown = pl.DataFrame(about["rows"], about["columns"], infer_schema_length=None).dtypes
    types = [getattr(pl, name) if name else own for name, own in zip_longest(about.get("types", []), shown)]
    is_cut = len(about["rows"]) < about["row_count"]
    return {
        name: pl.String if type in (pl.Enum, pl.Categorical) or (type == pl.Null and is_cut) else type
        for name, type in zip(about["columns"], types, strict=True)
    }
