"""The OpenAPI document, with a typed request and a working example for each kind.

`python -m lateo_service.openapi > openapi/openapi.json` brings the committed copy up to date.
"""

import json
from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from lateo.kinds import all_kinds
from lateo.request.wire import BatchRequest, PreviewRequest, Problem, request_model
from lateo_service.problems import MEDIA_TYPE

_SCHEMAS = "#/components/schemas/"
_REFUSALS = (400, 401, 403, 404, 409, 413, 415, 422, 429, 503)


def json_body(schema: str) -> dict[str, Any]:
    """Describes a body that its route reads by itself, after the key is checked and off the event loop."""
    examples = {kind.name: {"kind": kind.name, **kind.example} for kind in all_kinds().values()}
    if schema == "BatchRequest":
        examples = {"two": {"jobs": list(examples.values())[:2]}}
    if schema == "PreviewRequest":
        examples = {"any kind": {"input": next(iter(examples.values()))["input"]}}
    content = {
        "schema": {"$ref": _SCHEMAS + schema},
        "examples": {name: {"value": example} for name, example in examples.items()},
    }
    return {"requestBody": {"required": True, "content": {"application/json": content}}}


def accepted(model: type[BaseModel]) -> dict[int | str, dict[str, Any]]:
    location = {"Location": {"schema": {"type": "string"}, "description": "Where to ask after it"}}
    return {
        200: {"description": "It ended, well or not, within `Prefer: wait`", "headers": location},
        202: {"description": "Accepted", "model": model, "headers": location},
    }


def describe(app: FastAPI) -> dict[str, Any]:
    document = get_openapi(
        title=app.title, version=app.version, description=app.description, routes=app.routes
    )
    schemas = document["components"]["schemas"]
    del schemas["HTTPValidationError"], schemas["ValidationError"]
    schemas |= {name: schema for name, schema in _request_schemas().items() if name not in schemas}
    document["components"]["responses"] = {
        "Problem": {
            "description": "A refusal",
            "content": {MEDIA_TYPE: {"schema": {"$ref": _SCHEMAS + "Problem"}}},
        }
    }
    for path, operations in document["paths"].items():
        refusals = _REFUSALS if path.startswith("/v1/") else (422, 503)
        for operation in operations.values():
            operation["responses"] |= {
                str(status): {"$ref": "#/components/responses/Problem"} for status in refusals
            }
    return document


def _request_schemas() -> dict[str, Any]:
    requests = {name: request_model(name) for name in all_kinds()}
    models: list[type[BaseModel]] = [*requests.values(), BatchRequest, PreviewRequest, Problem]
    _, found = models_json_schema(
        [(model, "validation") for model in models], ref_template=_SCHEMAS + "{model}"
    )
    schemas: dict[str, Any] = found["$defs"]
    mapping = {name: _SCHEMAS + model.__name__ for name, model in requests.items()}
    schemas["JobRequest"] = {
        "oneOf": [{"$ref": reference} for reference in mapping.values()],
        "discriminator": {"propertyName": "kind", "mapping": mapping},
    }
    schemas["BatchRequest"]["properties"]["jobs"]["items"] = {"$ref": _SCHEMAS + "JobRequest"}
    return schemas


if __name__ == "__main__":
    from lateo_service.app import create_routes

    print(json.dumps(create_routes().openapi(), indent=1))
