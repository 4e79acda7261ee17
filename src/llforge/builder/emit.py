"""Building from data."""

from __future__ import annotations

from typing import overload

from .. import _core, data
from ..data import DebugRecord, Shorthand
from ..errors import OperandError, describe
from ..ir import Instruction
from .position import Positioned


class Emit(Positioned):
    """The part of `Builder` that takes instructions as data."""

    @overload
    def emit(self, instruction: data.Instruction[object]) -> Instruction: ...
    @overload
    def emit(self, instruction: DebugRecord) -> None: ...
    def emit(self, instruction: data.Instruction[object] | DebugRecord) -> Instruction | None:
        """Build an instruction of `llforge.data`, or place a debug record.

        An operand may be a `Local` that names what is built already, or another instruction, which
        is built first. Unlike the other methods, this takes all that is valid IR.
        """
        if isinstance(instruction, DebugRecord):
            _core.emit_debug_record(self._cursor, instruction)
            return None
        if not isinstance(instruction, data.Instruction):
            raise OperandError(
                f"expected an instruction of llforge.data, not {describe(instruction)}"
            )
        if _inner(instruction):
            return self._emit_tree(instruction)
        return self._ended(self._emit_flat(instruction))

    def _emit_flat(self, instruction: data.Instruction[object]) -> Instruction:
        plain = instruction.expand() if isinstance(instruction, Shorthand) else instruction
        return _core.emit(self._cursor, plain)

    def _emit_tree(self, root: data.Instruction[object]) -> Instruction:
        """Build operands first, from left to right. An object that stands twice is built once."""
        built: dict[int, Instruction] = {}
        pending = [root]
        with self._transaction():
            while pending:
                if waiting := [inner for inner in _inner(pending[-1]) if id(inner) not in built]:
                    pending += reversed(waiting)
                elif id(ready := pending.pop()) not in built:
                    flat = ready.map_operands(lambda operand: built.get(id(operand), operand))
                    built[id(ready)] = self._emit_flat(flat)
            return self._ended(built[id(root)])


def _inner(instruction: data.Instruction[object]) -> list[data.Instruction[object]]:
    return [operand for operand in instruction.operands if isinstance(operand, data.Instruction)]
