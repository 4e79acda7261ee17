"""Vector and aggregate operations."""

from __future__ import annotations

from collections.abc import Sequence

from ..arguments import as_tuple
from ..enums import Opcode
from .base import Instruction, V

__all__ = ["ExtractElement", "ExtractValue", "InsertElement", "InsertValue", "ShuffleVector"]


class ExtractElement(Instruction[V], frozen=True):
    """One lane of a vector."""

    opcode = Opcode.EXTRACTELEMENT
    _operand_fields = ("vector", "index")

    vector: V
    index: V


class InsertElement(Instruction[V], frozen=True):
    """A vector with one lane replaced."""

    opcode = Opcode.INSERTELEMENT
    _operand_fields = ("vector", "element", "index")

    vector: V
    element: V
    index: V


class ShuffleVector(Instruction[V], frozen=True):
    """The lanes of two vectors that `mask` picks; None there gives poison."""

    opcode = Opcode.SHUFFLEVECTOR
    _operand_fields = ("lhs", "rhs")

    lhs: V
    rhs: V
    mask: Sequence[int | None]

    def _normalise(self) -> None:
        self._convert("mask", as_tuple)


class ExtractValue(Instruction[V], frozen=True):
    """A member of a struct or array."""

    opcode = Opcode.EXTRACTVALUE
    _operand_fields = ("aggregate",)

    aggregate: V
    indices: Sequence[int]

    def _normalise(self) -> None:
        self._convert("indices", as_tuple)


class InsertValue(Instruction[V], frozen=True):
    """A struct or array with one member replaced."""

    opcode = Opcode.INSERTVALUE
    _operand_fields = ("aggregate", "element")

    aggregate: V
    element: V
    indices: Sequence[int]

    def _normalise(self) -> None:
        self._convert("indices", as_tuple)
