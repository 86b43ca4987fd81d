"""Choosing a kind, by hand or by dropping a file, and its form."""

from typing import Any

from fastapi import Response

from lateo.kinds import all_kinds
from lateo_service.auth import Writer
from lateo_service.context import TheStore
from lateo_service.dashboard.input_fields import any_kinds_fields, input_fields, of_earlier, of_example
from lateo_service.dashboard.option_fields import option_fields
from lateo_service.dashboard.pages import page, page_router
from lateo_service.sandbox.responses import sandboxed
from lateo_store import jobs
from lateo_store.errors import NotFound

router = page_router()


@router.get("/new")
def show_kinds(caller: Writer) -> Response:
    return page("kinds.html", caller, inputs=any_kinds_fields())


@router.get("/new/{name}")
@sandboxed("view")
def show_form(
    name: str, store: TheStore, caller: Writer, example: bool = False, again: str = "", model_from: str = ""
) -> Response:
    if (kind := all_kinds().get(name)) is None:
        raise NotFound(f"kind '{name}'")
    start: dict[str, Any] = dict(kind.example) if example else {}
    given, file_names = of_example(kind) if example else {}, []
    if again:
        earlier = jobs.get_inputs(store, caller.project_id, again)
        if earlier.request.kind != name:
            raise NotFound(f"{name} job {again}")
        start, file_names = earlier.document, [upload.name for upload in earlier.uploads.values()]
        inputs = ((key, value) for key, value in start["input"].items() if value is not None)
        given = {key: of_earlier(store, key, value, earlier.uploads) for key, value in inputs}
    options = {"model_from": model_from} | start.get("options", {})
    model_from = options["model_from"] or ""
    return page(
        "form.html",
        caller,
        kind=kind,
        again=again,
        model_from=model_from,
        model=jobs.find_summary(store, caller.project_id, model_from),
        inputs=input_fields(kind, given),
        options=option_fields(kind, options),
        # A label that is only a file's name follows the file.
        label="" if start.get("label") in (None, *file_names) else start["label"],
        tags=start.get("tags", {}),
    )
