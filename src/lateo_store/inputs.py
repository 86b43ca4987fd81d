"""A job's input and options, as they are stored and as a kind receives them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

from pydantic_core import from_json, to_json

from lateo.formats.source import Source
from lateo.kinds.schema import FileReference
from lateo.request.wire import JobRequest, Upload, request_model
from lateo_store.file_store import Checkout
from lateo_store.uploads import upload_key

Entries: TypeAlias = Iterable[tuple[str, Any]]
"""A request's checked inputs, each after its name."""


@dataclass(frozen=True)
class Inputs:
    document: dict[str, Any]
    """The request as it was sent."""
    request: JobRequest
    """The same, validated for its kind."""
    uploads: Mapping[str, Upload]
    model: bytes | None
    """With `model_from`, the earlier job's fitted state as Parquet."""

    @classmethod
    def load(cls, body: bytes, model: bytes | None) -> Self:
        stored = from_json(body)
        document = stored["request"]
        uploads = {each["id"]: Upload(**each) for each in stored["uploads"]}
        return cls(document, request_model(document["kind"]).model_validate(document), uploads, model)

    def dump(self) -> bytes:
        return to_json({"request": self.document, "uploads": list(self.uploads.values())})

    def sources(self, checkout: Checkout, max_bytes: int) -> dict[str, Source]:
        return sources_of(self.request.input, self.uploads, self.model, checkout, max_bytes)


def sources_of(
    input: Entries, uploads: Mapping[str, Upload], model: bytes | None, checkout: Checkout, max_bytes: int
) -> dict[str, Source]:
    sources = {}
    for key, value in input:
        if isinstance(value, FileReference):
            upload = uploads[value.file]
            path = checkout.path(upload_key(upload.id))
            sources[key] = Source(
                key, path, upload.name, value.encoding, value.sheet, upload.sha256, max_bytes
            )
        elif value is not None:
            sources[key] = Source(key, value)
    if model is not None:
        import polars as pl

        sources["model_from"] = Source("model_from", pl.read_parquet(model))
    return sources


def file_references(input: Entries) -> dict[str, str]:
    """The id of each input that is a file."""
    return {key: value.file for key, value in input if isinstance(value, FileReference)}
