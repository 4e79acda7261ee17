"""Functions and their blocks as data."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Self, TypeAlias

from .arguments import as_tuple, as_tuple_of
from .attributes import AttributeLike, as_attributes
from .base import Data, set_field
from .calling_conventions import CallingConvention, as_calling_convention
from .debug_records import DebugRecord
from .globals import GlobalObject, check_name
from .instructions import Instruction
from .operands import Operand
from .types import FunctionType, Type, void

__all__ = ["Block", "Function", "Parameter"]

Rewrite: TypeAlias = Callable[
    [Instruction[Any]], Instruction[Any] | Iterable[Instruction[Any] | DebugRecord] | None
]
"""Gives what is to stand in an instruction's place: one, any number, or None to keep it."""


class Parameter(Data, frozen=True):
    """A parameter of a function, which its body refers to as `Local(name)`."""

    type: Type
    name: str | int = ""
    attributes: Sequence[AttributeLike] = ()

    def __post_init__(self) -> None:
        check_name(self.name)
        set_field(self, "attributes", as_attributes(self.attributes))


class Block(Data, frozen=True):
    """A basic block. Debug records stand among its instructions, as they do in the text."""

    name: str | int
    instructions: Sequence[Instruction[Any] | DebugRecord] = ()

    def __post_init__(self) -> None:
        check_name(self.name)
        items = as_tuple_of((Instruction, DebugRecord), self.instructions, "a block's instructions")
        set_field(self, "instructions", items)

    def map_instructions(self, rewrite: Rewrite) -> Self:
        """Return a copy with what `rewrite` returns in the place of each instruction.

        It may return an instruction, a list of them (an empty one deletes), or None for no change.
        Debug records stay where they are.
        """
        items: list[Instruction[Any] | DebugRecord] = []
        for old in self.instructions:
            new = None if isinstance(old, DebugRecord) else rewrite(old)
            if new is None or isinstance(new, Instruction):
                items.append(old if new is None else new)
            else:
                items += as_tuple(new, "what replaces an instruction")
        return self.replace(instructions=items)


class Function(GlobalObject, frozen=True):
    """A function, which is a declaration unless it has `blocks`. A parameter may be a bare type."""

    name: str | int
    result: Type = void
    params: Sequence[Parameter | Type] = ()
    blocks: Sequence[Block] = ()
    vararg: bool = False
    result_attributes: Sequence[AttributeLike] = ()
    calling_convention: CallingConvention | str | int = CallingConvention.C
    gc: str = ""
    personality: Operand | None = None
    prefix: Operand | None = None
    prologue: Operand | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        params = as_tuple_of((Parameter, Type), self.params, "a function's params")
        set_field(self, "params", tuple(Parameter(p) if isinstance(p, Type) else p for p in params))
        set_field(self, "blocks", as_tuple_of((Block,), self.blocks, "a function's blocks"))
        self._convert("result_attributes", as_attributes)
        self._convert("calling_convention", as_calling_convention)

    @property
    def function_type(self) -> FunctionType:
        """Its signature."""
        types = [param.type for param in self.params if isinstance(param, Parameter)]
        return FunctionType(self.result, types, self.vararg)

    @property
    def is_declaration(self) -> bool:
        """Whether it has no blocks."""
        return not self.blocks

    @property
    def instructions(self) -> tuple[Instruction[Any], ...]:
        """The instructions of all its blocks, without the debug records."""
        items = (item for block in self.blocks for item in block.instructions)
        return tuple(item for item in items if isinstance(item, Instruction))

    def map_instructions(self, rewrite: Rewrite) -> Self:
        """Return a copy with `Block.map_instructions` applied to each block."""
        return self.replace(blocks=[block.map_instructions(rewrite) for block in self.blocks])
