"""Whole modules as plain data, and as JSON."""

from .building import from_data
from .json_reading import from_json
from .json_writing import to_json
from .reading import to_data
from .schema import json_schema

__all__ = ["from_data", "from_json", "json_schema", "to_data", "to_json"]
