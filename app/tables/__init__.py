"""Instances from files: tables as people save them, and JSON.

A table goes one way: bytes → `grids` → `header` → `items` → `instances`.
"""

from app.tables.instances import Loaded, load, parse
from app.tables.options import TableOptions

__all__ = ["Loaded", "TableOptions", "load", "parse"]
