"""What routes share, as FastAPI dependencies."""

from typing import Annotated, Any, TypeAlias

from fastapi import Depends, Request, Response
from pydantic import BaseModel

from lateo_store.store import Store


async def store_of(request: Request) -> Store:
    store: Store = request.app.state.store
    return store


async def base_url_of(request: Request) -> str:
    """Where others reach this service, without a final slash."""
    return str(request.app.state.store.settings.public_url or request.base_url).rstrip("/")


TheStore: TypeAlias = Annotated[Store, Depends(store_of)]
BaseUrl: TypeAlias = Annotated[str, Depends(base_url_of)]


def json_response(document: BaseModel, **options: Any) -> Response:
    return Response(document.model_dump_json(), media_type="application/json", **options)
