"""Styles and scripts, at URLs that change with their content so that browsers may keep them."""

import gzip
import hashlib
from functools import cache
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Header, Response

from lateo.report.assets import PLOTLY, STATIC
from lateo_store.errors import NotFound

_FILES = {
    path.name: path for path in (PLOTLY, *STATIC.iterdir(), *Path(__file__).with_name("static").iterdir())
}
_MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}

router = APIRouter(include_in_schema=False)


@cache
def asset_url(name: str) -> str:
    return f"/static/{name}?v={hashlib.sha256(_content(name)).hexdigest()[:12]}"


@router.get("/static/{name}")
def get_asset(name: str, accept_encoding: Annotated[str, Header()] = "") -> Response:
    if name not in _FILES:
        raise NotFound("such file")
    headers = {"Cache-Control": "public, max-age=31536000, immutable", "Vary": "Accept-Encoding"}
    media_type = _MEDIA_TYPES[_FILES[name].suffix]
    if "gzip" in accept_encoding:
        return Response(_compressed(name), 200, headers | {"Content-Encoding": "gzip"}, media_type)
    return Response(_content(name), 200, headers, media_type)


@cache
def _compressed(name: str) -> bytes:
    return gzip.compress(_content(name), compresslevel=4)


@cache
def _content(name: str) -> bytes:
    return _FILES[name].read_bytes()
