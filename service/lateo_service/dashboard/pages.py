"""What every page shares: its templates, its security headers, and refusals as pages."""

from collections.abc import Callable, Coroutine
from datetime import timedelta
from functools import partial
from typing import Any
from urllib.parse import urlencode
from zlib import crc32

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from fastapi.routing import APIRoute

from lateo.formats.tables.write import XLSX_ROWS
from lateo.kinds import all_kinds
from lateo.present.prose.words import short_id
from lateo.records import DOUBTS
from lateo.report.assets import source_hash
from lateo.report.parts import templates
from lateo_service.dashboard.assets import asset_url
from lateo_service.dashboard.table_view import PAGE_ROWS
from lateo_service.problems import EXPECTED, MEDIA_TYPE, to_problem
from lateo_store.keys import Caller

# plotly.js adds its rules to an empty style element, and saves images through data and blob URLs.
_HEADERS = {
    "Content-Security-Policy": f"default-src 'none'; script-src 'self'; style-src 'self' {source_hash('')}; "
    "img-src 'self' data: blob:; connect-src 'self'; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
}


def duration(span: timedelta) -> str:
    seconds = max(span.total_seconds(), 0)
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 60:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


_ENVIRONMENT = templates("lateo_service.dashboard")
_ENVIRONMENT.globals |= {
    "asset_url": asset_url,
    "all_kinds": all_kinds,
    "doubt_words": DOUBTS,
    "page_rows": PAGE_ROWS,
    "xlsx_rows": XLSX_ROWS,
    "form_scripts": ["refusals.js", "options.js", "uploads.js", "sources.js", "preview.js", "form.js"],
}
_ENVIRONMENT.filters |= {
    "duration": duration,
    "short_id": short_id,
    "job_name": lambda job: job.label or f"Job {short_id(job.id)}",
    "query": partial(urlencode, doseq=True),
    "digest": lambda text: crc32(text.encode()),
}


def page(template: str, caller: Caller | None, /, status: int = 200, **context: Any) -> Response:
    return HTMLResponse(_ENVIRONMENT.get_template(template).render(user=caller, **context), status, _HEADERS)


class _PageRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_or_explain(request: Request) -> Response:
            try:
                return await handle(request)
            except EXPECTED as error:
                # A page's script asks for a refusal as the API would give it.
                if MEDIA_TYPE in request.headers.get("accept", ""):
                    raise
                problem = to_problem(error)
            if problem.status == 401:
                wanted = request.url.path + (f"?{request.url.query}" if request.url.query else "")
                return RedirectResponse("/sign-in" + f"?{urlencode({'next': wanted})}" * (wanted != "/"), 303)
            return page("problem.html", None, problem.status, problem=problem)

        return handle_or_explain


def page_router() -> APIRouter:
    return APIRouter(route_class=_PageRoute, include_in_schema=False)
