"""A runnable request for each call on the docs page. `make openapi` rewrites the derived ones."""

import json
from importlib.resources import files
from typing import Any


def example_json(kind: str) -> bytes:
    return files(__name__).joinpath(f"{kind}.json").read_bytes()


def example(kind: str) -> dict[str, Any]:
    document: dict[str, Any] = json.loads(example_json(kind))
    return document
