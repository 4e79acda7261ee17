"""Transformations of single values."""

from __future__ import annotations

from collections.abc import Iterable

from .. import _core
from ..ir import Function, Instruction, LiveOperand
from .checks import needs_valid_ir, one_or_more


@needs_valid_ir
def simplify(instruction: Instruction) -> LiveOperand | None:
    """Return a constant or an existing value that can replace an instruction, or None.

    It changes nothing: replacing the uses is up to you.

    Examples:
        >>> m = ll.parse("define i8 @f(i8 %x) { %y = xor i8 %x, %x  ret i8 %y }")
        >>> ll.transform.simplify(m.functions["f"].instructions["y"]) == ll.const(ll.i8, 0)
        True
    """
    return _core.simplify(instruction)


@needs_valid_ir
def remove_dead_code(function: Function) -> int:
    """Erase the instructions that have no effect and lead to none, and return how many they were.

    Those that only use each other go too. Debug records are put in terms of what remains.
    """
    return _core.remove_dead_code(function)


@needs_valid_ir
def demote(instruction: Instruction) -> Instruction:
    """Keep an instruction's result in a new stack slot, and return that `alloca`.

    Each use gets a load. A phi is erased, and its predecessors store its values.
    """
    return _core.demote(instruction)


@needs_valid_ir
def promote(function_or_allocas: Function | Instruction | Iterable[Instruction]) -> int:
    """Turn stack slots into values and phis, and return how many.

    For a function these are all that `mem2reg` takes. If you name the slots, one that is not only
    loaded and stored raises `TransformError`.
    """
    if isinstance(function_or_allocas, Function):
        return _core.promote_function(function_or_allocas)
    slots = one_or_more(function_or_allocas, Instruction, "a function or allocas")
    return _core.promote_slots(slots)
