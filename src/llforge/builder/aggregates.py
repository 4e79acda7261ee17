"""Vector and aggregate operations."""

from __future__ import annotations

from collections.abc import Iterable

from .. import _core
from ..data.arguments import as_tuple
from ..ir import Instruction, Operand
from .position import Positioned


class Aggregates(Positioned):
    """The part of `Builder` for vector and aggregate operations."""

    def extractelement(self, vector: Operand, index: Operand, *, name: str = "") -> Instruction:
        """Take one lane of a vector."""
        return _core.build_extractelement(self._cursor, vector, index, name)

    def insertelement(
        self, vector: Operand, element: Operand, index: Operand, *, name: str = ""
    ) -> Instruction:
        """Give a vector with one lane replaced."""
        return _core.build_insertelement(self._cursor, vector, element, index, name)

    def shufflevector(
        self, lhs: Operand, rhs: Operand, mask: Iterable[int | None], *, name: str = ""
    ) -> Instruction:
        """Pick lanes, counted through both vectors; None in `mask` gives poison."""
        return _core.build_shufflevector(self._cursor, lhs, rhs, as_tuple(mask, "mask"), name)

    def extractvalue(
        self, aggregate: Operand, indices: int | Iterable[int], *, name: str = ""
    ) -> Instruction:
        """Take a member of a struct or array."""
        path = (indices,) if isinstance(indices, int) else as_tuple(indices, "indices")
        return _core.build_extractvalue(self._cursor, aggregate, path, name)

    def insertvalue(
        self, aggregate: Operand, element: Operand, indices: int | Iterable[int], *, name: str = ""
    ) -> Instruction:
        """Give a struct or array with one member replaced."""
        path = (indices,) if isinstance(indices, int) else as_tuple(indices, "indices")
        return _core.build_insertvalue(self._cursor, aggregate, element, path, name)
