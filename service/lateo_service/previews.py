"""How a request's input would be read, before any job is made of it."""

from contextlib import closing

from fastapi import APIRouter, Request, Response

from lateo.kinds import all_kinds
from lateo.request.wire import Preview, PreviewRequest
from lateo_service.auth import Writer
from lateo_service.context import json_response
from lateo_service.intake import Body, received
from lateo_service.openapi import json_body
from lateo_service.sandbox.inside import reading_for
from lateo_service.sandbox.responses import respond
from lateo_service.submission import earlier_model, own_uploads, validate
from lateo_store.file_store import Checkout
from lateo_store.inputs import file_references, sources_of
from lateo_store.store import Store
from lateo_store.uploads import find_uploads

router = APIRouter(prefix="/v1", tags=["previews"])


@router.post("/previews", response_model=Preview, openapi_extra=json_body("PreviewRequest"))
async def preview_job(request: Request, caller: Writer) -> Response:
    """The kinds that suit an input, and how it would be read. Nothing is fitted or stored."""
    async with received(request) as body:
        return await respond(request, "submit", _preview, project_id=caller.project_id, body=body)


def _preview(store: Store, project_id: str, body: Body) -> Response:
    from lateo.request.preview import preview

    request, settings = validate(PreviewRequest, body.parse(store)), store.settings
    references = file_references(request.input.items())
    uploads = own_uploads(references, find_uploads(store, project_id, set(references.values())))
    kind, model = request.kind, None
    if isinstance(job_id := request.options.get("model_from"), str):
        kind, model = earlier_model(store, project_id, job_id, kind)
    mebibytes = (body.size + sum(each.size for each in uploads.values())) / 2**20
    with closing(Checkout(store.files)) as checkout:
        sources = sources_of(request.input.items(), uploads, model, checkout, settings.max_decompressed_bytes)
        with reading_for(settings.max_read_seconds * len(all_kinds()) * max(mebibytes, 1), None):
            return json_response(preview(sources, kind, request.options))
