"""What all steps of a reduction share."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

from ...data import Constant, IntType, Null, Opcode, Poison, TargetExtensionType, Type, const, void
from ...ir import AddressConstant, Block, CallInstruction, Instruction, Module, Value

Edit = Callable[[], object]
"""Makes a module simpler in one place, or returns a simpler module. It may raise an `Error`."""


class Step(NamedTuple):
    """One kind of edit.

    The search makes a run of a step's edits on one copy of the module, the last first, and skips
    those that raise. No edit may undo another's work, or the search might never end.
    """

    name: str
    edits: Callable[[Module], Iterable[Edit]]
    around: Callable[[Module], AbstractContextManager[object]] = nullcontext
    one_at_a_time: bool = False


def instructions_of(module: Module) -> Iterator[Instruction]:
    """Yield the instructions of all functions."""
    for function in module.functions:
        yield from function.instructions


def count_instructions(module: Module) -> int:
    """Return the number of instructions in all functions."""
    return sum(len(function.instructions) for function in module.functions)


def zero(type: Type) -> Constant:
    """Return the plainest constant. Poison would often make a test hold for a wrong reason."""
    if isinstance(type, TargetExtensionType):
        return Poison(type)
    return const(type, 0) if isinstance(type, IntType) else Null(type)


def replace_by_zero(value: Value) -> None:
    """Leave a value without uses."""
    if value.type != void:
        drop_lifetime_markers(value)
        value.replace_all_uses_with(zero(value.type))


def drop_lifetime_markers(value: Value) -> None:
    """Erase the calls that are valid only with this very `alloca`."""
    is_slot = isinstance(value, Instruction) and value.opcode == Opcode.ALLOCA
    for user in value.users if is_slot else ():
        if isinstance(user, CallInstruction) and user.callee.name.startswith("llvm.lifetime."):
            user.erase()


def forget_address(block: Block) -> None:
    """Put null in the place of the block's address."""
    for user in block.users:
        if isinstance(user, AddressConstant):
            user.replace_all_uses_with(Null(user.type))
