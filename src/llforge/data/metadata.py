"""Metadata as data.

Most of it is Python's own: a `str` is a string, a tuple is a node, None is null, and a constant
stands for itself.
"""

from __future__ import annotations

from collections.abc import Sequence
from types import NoneType
from typing import Any

from ..errors import OperandError
from .arguments import as_tuple
from .base import MAX_NESTING, Data, set_field

__all__ = ["DIArgList", "MetadataRef"]


class MetadataRef(Data, frozen=True):
    """The node with this id in a module's table of metadata: `!id`."""

    id: int


class DIArgList(Data, frozen=True):
    """Several values that a debug record's expression combines."""

    args: Sequence[Any]

    def __post_init__(self) -> None:
        set_field(self, "args", as_tuple(self.args, "args"))


LEAF_CLASSES = frozenset({NoneType, bool, int, str, MetadataRef})
"""The classes of most metadata. They hold no other, so there is nothing to convert or to count."""


def as_metadata(metadata: Any, depth: int = 0) -> Any:
    """Turn the lists in `metadata` into tuples, so that it can be hashed."""
    if not isinstance(metadata, (list, tuple)):
        return metadata
    if depth == MAX_NESTING:
        raise OperandError(
            f"metadata cannot be written more than {MAX_NESTING} deep; add the inner nodes first"
        )
    if LEAF_CLASSES.issuperset(map(type, metadata)):
        return tuple(metadata)
    return tuple([as_metadata(operand, depth + 1) for operand in metadata])
