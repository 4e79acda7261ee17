"""Repairing SSA form for a variable with several definitions."""

from __future__ import annotations

from .. import _core
from ..data import Type
from ..errors import OperandError
from ..ir import Block, Function, Instruction, LiveOperand, Operand, PhiInstruction, Use
from ..ir.transactions import Transaction
from .checks import expect, needs_valid_ir


class SSAUpdater:
    """Finds the value that one variable has at any place in a function, and adds phis for it.

    Make all definitions before you ask. The function need not be valid, but its edges must be
    there. On a path without a definition, the variable is poison.

    Examples:
        >>> m = ll.parse('''define void @f(i1 %c) {
        ...   a: br i1 %c, label %b, label %end
        ...   b: br label %end
        ...   end: ret void }''')
        >>> a, b, end = m.functions["f"].blocks
        >>> variable = ll.transform.SSAUpdater(ll.i32)
        >>> variable.define(a, 1)
        >>> variable.define(b, 2)
        >>> print(str(variable.value_at(end.terminator)).strip())
        %0 = phi i32 [ 2, %b ], [ 1, %a ]
    """

    __slots__ = ("_defined", "_derived", "_flow_version", "_function", "_inside", "_type")

    def __init__(self, type: Type) -> None:
        self._type = expect(type, Type, "a type")
        self._function: Function | None = None
        # The value at the end of a block: as it was given, or as it follows for these edges.
        self._defined: dict[Block, LiveOperand] = {}
        self._derived: dict[Block, LiveOperand] = {}
        self._flow_version = -1
        # The definitions that are instructions of their block.
        self._inside: dict[Block, list[Instruction]] = {}

    def define(self, block: Block, value: Operand) -> None:
        """Say that the variable has `value` at the end of `block`.

        If that is an instruction of the block, the variable has it from there on.
        """
        definition = _core.ssa_definition(block, self._type, value)
        self._function = self._function_of(block)
        self._defined[block] = definition
        self._derived.clear()
        if isinstance(definition, Instruction) and definition in block.instructions:
            self._inside.setdefault(block, []).append(definition)

    @needs_valid_ir
    def value_at(self, place: Instruction | Use) -> LiveOperand:
        """Return the variable's value just before an instruction, or for one of a value's `uses`.

        A phi uses each operand at the end of the block that it comes from, so pass its `Use`.
        """
        user = place.user if isinstance(place, Use) else place
        instruction = expect(user, Instruction, "an instruction, or a use by one")
        with Transaction(instruction.function.module):
            block = instruction.block
            function = self._function_of(block)
            if isinstance(place, Use) and isinstance(instruction, PhiInstruction):
                block = _core.incoming_block(instruction, place.operand_index)
                value = self._defined.get(block)
            else:
                value = self._defined_before(instruction)
            if value is not None:
                return _core.ssa_definition(block, self._type, value)  # It may have been erased.
            if (version := _core.flow_version(function)) != self._flow_version:
                self._derived, self._flow_version = {}, version
            return _core.ssa_value_on_entry(block, self._type, self._defined, self._derived)

    def _defined_before(self, place: Instruction) -> LiveOperand | None:
        at_end = self._defined.get(place.block)
        if place.is_terminator and at_end is not None and at_end != place:
            return at_end
        latest = None
        for definition in self._inside.get(place.block, ()):
            if _core.comes_before(definition, place) and (
                latest is None or _core.comes_before(latest, definition)
            ):
                latest = definition
        return latest

    def _function_of(self, block: Block) -> Function:
        if self._function is not None and block.function != self._function:
            raise OperandError(
                f"this variable is defined in @{self._function.name}, not @{block.function.name}"
            )
        return block.function

    def __repr__(self) -> str:
        return f"<SSAUpdater of {self._type}>"
