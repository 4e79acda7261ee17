"""Builds the code that turns a C value into what travels, and back. It goes through memory."""

from __future__ import annotations

from collections.abc import Sequence
from math import gcd

from ..builder import Builder
from ..data import ArrayType, Null, Poison, Type, const, i1, i8, i64, ptr
from ..errors import OperandError, describe
from ..ir import Argument, Instruction, Operand, Value
from .passing import CLayout, Passing
from .steps import Steps

# Enough for any carrier, and what Windows demands of the copies that it passes by address.
_SLOT_ALIGN = 16


def checked(builder: Builder, c_layout: CLayout, given: object, role: str) -> Operand:
    """Return `given` as a value of the C type, or the address of one. It builds nothing."""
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


def new_slot(steps: Steps, c_layout: CLayout) -> Instruction:
    """Make room for a value, and for the carrier that may be larger."""
    room = ArrayType(i8, c_layout.size + -c_layout.size % _SLOT_ALIGN)
    slot = steps.add_slot(steps.builder.variable(room))
    slot.update(align=_SLOT_ALIGN)
    return slot


def read(steps: Steps, c_layout: CLayout, address: Operand) -> Instruction:
    """Load the value at `address`."""
    return steps.add(steps.builder.load(c_layout.ir, address, align=c_layout.align))


def write(steps: Steps, c_layout: CLayout, value: Operand, address: Operand) -> None:
    """Put a value, which a struct's address may stand for, at `address`."""
    builder, size = steps.builder, const(i64, c_layout.size)
    if _is_address(c_layout, value):
        steps.may_declare("llvm.memcpy.p0.p0.i64")
        steps.add(builder.intrinsic("memcpy", [address, value, size, False]))
    elif isinstance(value, Null):
        steps.may_declare("llvm.memset.p0.i64")
        steps.add(builder.intrinsic("memset", [address, 0, size, False]))
    else:
        steps.add(builder.store(value, address, align=c_layout.align))


def pack(steps: Steps, c_layout: CLayout, passing: Passing, value: Operand) -> list[Operand]:
    """Return the IR values that carry `value`."""
    if passing.mode == "as_is":
        return [value]
    builder, slot = steps.builder, new_slot(steps, c_layout)
    write(steps, c_layout, value, slot)
    if passing.mode == "by_address":
        return [slot]
    if passing.offsets:
        places = zip(getattr(passing.carrier, "fields", ()), passing.offsets, strict=True)
        fields: list[Operand] = [_load(steps, type, slot, offset) for type, offset in places]
        return fields if passing.mode == "split" else [_joined(steps, passing.carrier, fields)]
    carrier = _load(steps, passing.carrier, slot, 0)
    if passing.mode == "reread":
        return [carrier]
    return [steps.add(builder.extractvalue(carrier, index)) for index in range(len(passing.types))]


def unpack(steps: Steps, c_layout: CLayout, passing: Passing, parts: Sequence[Value]) -> Value:
    """Return the address of the value that `parts` carry, which did not come `"as_is"`."""
    if passing.mode == "by_address":
        return parts[0]
    builder, slot = steps.builder, new_slot(steps, c_layout)
    if passing.offsets:
        for index, offset in enumerate(passing.offsets):
            is_split = passing.mode == "split"
            field = parts[index] if is_split else steps.add(builder.extractvalue(parts[0], index))
            _store(steps, field, slot, offset)
        return slot
    _store(steps, parts[0], slot, 0)
    for index, part in enumerate(parts[1:], 1):
        steps.add(builder.store(part, steps.add(builder.struct_gep(passing.carrier, slot, index))))
    return slot


def _joined(steps: Steps, type: Type, fields: Sequence[Operand]) -> Operand:
    whole: Operand = Poison(type)
    for index, field in enumerate(fields):
        whole = steps.add(steps.builder.insertvalue(whole, field, index))
    return whole


def _load(steps: Steps, type: Type, slot: Instruction, offset: int) -> Instruction:
    if type == i1:  # In memory it is a byte.
        return steps.add(steps.builder.trunc(_load(steps, i8, slot, offset), i1))
    address, align = _within(steps, slot, offset)
    return steps.add(steps.builder.load(type, address, align=align))


def _store(steps: Steps, value: Value, slot: Instruction, offset: int) -> None:
    if value.type == i1:
        value = steps.add(steps.builder.zext(value, i8))
    address, align = _within(steps, slot, offset)
    steps.add(steps.builder.store(value, address, align=align))


def _within(steps: Steps, slot: Instruction, offset: int) -> tuple[Instruction, int]:
    """Return the address of a byte of the slot, and its alignment."""
    if not offset:
        return slot, _SLOT_ALIGN
    address = steps.add(steps.builder.gep(i8, slot, [offset], inbounds=True))
    return address, gcd(offset, _SLOT_ALIGN)
