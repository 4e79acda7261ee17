"""Pickles of data hold its JSON document.

So they share that format's promise to later releases, whatever becomes of the classes' modules or
the order of their fields, and deep nesting stays within Python's limit on recursion.
"""

from __future__ import annotations

import copyreg
from typing import Any

from ..data._checks import Data
from .json_format import CLASSES
from .json_reading import read_document
from .json_writing import write_document


def restore(document: bytes) -> Any:
    """Every stored pickle calls this, so it must keep its name and its module."""
    return read_document(document, Data)


def _reduce(value: Data) -> tuple[Any, ...]:
    return restore, (write_document(value),)


for _class in CLASSES.values():
    copyreg.pickle(_class, _reduce)
