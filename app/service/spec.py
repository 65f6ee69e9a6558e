"""What FastAPI cannot declare in the OpenAPI document."""

import json
from functools import cache
from typing import Any

from fastapi import Body, FastAPI

from app.service.responses import PROBLEM_JSON


def shown_as(example: dict[str, Any]) -> Any:
    """A body with its example for the docs page. As text, or FastAPI would drop its nulls."""
    return Body(examples=[json.dumps(example)])


def install(app: FastAPI) -> None:
    generate = app.openapi
    app.openapi = cache(lambda: _amended(generate()))  # type: ignore[method-assign]


def _amended(document: dict[str, Any]) -> dict[str, Any]:
    for path in document["paths"].values():
        for operation in path.values():
            _amend(operation)
    _list_constants(document["components"])
    return document


def _list_constants(node: object) -> None:
    """In a union, a generated Python client rejects other values on meeting a `const`."""
    if isinstance(node, dict):
        for member in node.get("anyOf", []):
            if "const" in member:
                member["enum"] = [member.pop("const")]
        node = list(node.values())
    for child in node if isinstance(node, list) else []:
        _list_constants(child)


def _amend(operation: dict[str, Any]) -> None:
    for status, response in operation["responses"].items():
        if int(status) >= 400:
            response["content"] = {
                PROBLEM_JSON: {"schema": {"$ref": "#/components/schemas/Problem"}}
            }
    # Beside a $ref, the docs page would not show an example.
    for media in operation.get("requestBody", {}).get("content", {}).values():
        if examples := media["schema"].pop("examples", None):
            media["example"] = json.loads(examples[0])
    # FastAPI lists the schemes as alternatives. A token is always needed, and the key only if set.
    if schemes := [name for entry in operation.get("security", []) for name in entry]:
        keyless = [name for name in schemes if name != "ApiKey"]
        operation["security"] = [{name: [] for name in names} for names in (schemes, keyless)]
