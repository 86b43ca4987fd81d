"""The OpenAPI document as a page that needs no network and no key."""

import json
import shlex
from typing import Any

from fastapi import Request, Response

from lateo_service.context import BaseUrl
from lateo_service.dashboard.json_schema import allowed_values, alternatives, referred_name
from lateo_service.dashboard.pages import page, page_router

_EXAMPLE_ITEMS = 4

router = page_router()


@router.get("/docs")
def show_docs(request: Request, base_url: BaseUrl) -> Response:
    document = request.app.openapi()
    groups: dict[str, list[dict[str, Any]]] = {}
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            described = operation | {"method": method.upper(), "path": path}
            groups.setdefault(operation["tags"][0], []).append(
                described | {"curl": _curl(described, base_url)}
            )
    return page(
        "docs.html",
        None,
        document=document,
        groups=groups,
        alternatives=alternatives,
        allowed_values=allowed_values,
        referred_name=referred_name,
        excerpt=_excerpt,
    )


def _curl(operation: dict[str, Any], base_url: str) -> str:
    words = ["curl" if operation["method"] == "GET" else f"curl -X {operation['method']}"]
    words[0] += f" {shlex.quote(base_url + operation['path'])}"
    if "security" in operation:
        words.append('-H "Authorization: Bearer $LATEO_API_KEY"')
    if content := operation.get("requestBody", {}).get("content"):
        media_type = next(iter(content))
        body = "request.json" if media_type == "application/json" else "data.csv"
        words.append(f"-H 'Content-Type: {media_type}' --data-binary @{body}")
    return " \\\n  ".join(words)


def _excerpt(value: Any, indent: str = "") -> str:
    """An example as JSON, with a record on each line and long tables cut short."""
    whole, inner = json.dumps(value, ensure_ascii=False), indent + "  "
    if len(whole) < 80 or not isinstance(value, dict | list):
        return whole
    if isinstance(value, dict):
        lines = [f"{json.dumps(key)}: {_excerpt(each, inner)}" for key, each in value.items()]
    else:
        lines = [_excerpt(each, inner) for each in value[:_EXAMPLE_ITEMS]]
        lines += [f"… {len(value) - _EXAMPLE_ITEMS:,} more"] * (len(value) > _EXAMPLE_ITEMS)
    return f"{whole[0]}\n{inner}" + f",\n{inner}".join(lines) + f"\n{indent}{whole[-1]}"
