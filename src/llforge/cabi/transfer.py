"""Builds the code that turns a C value into what travels, and back. It goes through memory."""

from __future__ import annotations

from collections.abc import Sequence

from ..builder import Builder
from ..data import ArrayType, Null, const, i8, i64, ptr
from ..errors import OperandError, describe
from ..ir import Argument, Instruction, Operand, Value
from .passing import CLayout, Passing

# Enough for any carrier, and what Windows demands of the copies that it passes by address.
_SLOT_ALIGN = 16


def checked(builder: Builder, c_layout: CLayout, given: object, role: str) -> Operand:
    """Return `given` as a value of the c_layout, or the address of one. It builds nothing."""
    if not hasattr(given, "type"):
        return const(c_layout.ir, given)
    operand: Operand = given  # type: ignore[assignment]
    if isinstance(given, Value):
        home = given.function if isinstance(given, Instruction | Argument) else builder.function
        if given.module != builder.module or home != builder.function:
            raise OperandError(f"{role} is {describe(given)}, of another function or module")
    if str(given.type) != str(c_layout.ir) and not _is_address(c_layout, operand):
        either = " or its address" if c_layout.members else ""
        raise OperandError(
            f"{role} must be {c_layout.ir}{either}, but {describe(given)} is {given.type}"
        )
    return operand


def _is_address(c_layout: CLayout, value: Operand) -> bool:
    return bool(c_layout.members) and getattr(value, "type", None) == ptr


def new_slot(builder: Builder, c_layout: CLayout) -> Instruction:
    """Make room for a value, and for the carrier that may be larger."""
    slot = builder.variable(ArrayType(i8, c_layout.size + -c_layout.size % _SLOT_ALIGN))
    slot.update(align=_SLOT_ALIGN)
    return slot


def write(builder: Builder, c_layout: CLayout, value: Operand, address: Operand) -> None:
    """Put a value, which a struct's address may stand for, at `address`."""
    size = const(i64, c_layout.size)
    if _is_address(c_layout, value):
        builder.intrinsic("memcpy", [address, value, size, False])
    elif isinstance(value, Null):
        builder.intrinsic("memset", [address, 0, size, False])
    else:
        builder.store(value, address, align=c_layout.align)


def pack(builder: Builder, c_layout: CLayout, passing: Passing, value: Operand) -> list[Operand]:
    """Return the IR values that carry `value`."""
    if passing.mode == "as_is":
        return [value]
    slot = new_slot(builder, c_layout)
    write(builder, c_layout, value, slot)
    if passing.mode == "by_address":
        return [slot]
    carrier = builder.load(passing.carrier, slot)
    if passing.mode == "reread":
        return [carrier]
    return [builder.extractvalue(carrier, index) for index in range(len(passing.types))]


def unpack(builder: Builder, c_layout: CLayout, passing: Passing, parts: Sequence[Value]) -> Value:
    """Return the address of the value that `parts` carry, which did not come `"as_is"`."""
    if passing.mode == "by_address":
        return parts[0]
    slot = new_slot(builder, c_layout)
    for index, part in enumerate(parts):
        builder.store(part, builder.struct_gep(passing.carrier, slot, index) if index else slot)
    return slot
