"""Pickles of data hold its JSON document.

So they share that format's promise to later releases, whatever becomes of the classes' modules or
the order of their fields, and deep nesting stays within Python's limit on recursion.
"""

from __future__ import annotations

from typing import Any

from ..data.base import Data
from .json_format import CLASSES
from .json_reading import read_document
from .json_writing import write_document


def restore(document: bytes) -> Any:
    """Every stored pickle calls this, so it must keep its name and its module."""
    return read_document(document, Data)


def reduce(value: Data) -> tuple[Any, ...] | None:
    """Return how to pickle `value`, or None if it is not part of the stored format."""
    is_stored = CLASSES.get(type(value).__name__) is type(value)
    return (restore, (write_document(value),)) if is_stored else None
