"""How Python's values travel to and from compiled code: flattened into 64-bit slots."""

from __future__ import annotations

import operator
import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from ..data import (
    ArrayType,
    ConstantFloat,
    ConstantInt,
    FloatType,
    IntType,
    PointerType,
    StructType,
    Type,
    VectorType,
    const,
    f32,
    f64,
    i1,
    void,
)
from ..data.arguments import as_tuple
from ..data.constants import element_types
from ..errors import OperandError, describe
from ..target import Target
from .buffers import codes_for
from .usages import Array, Buffer, PythonObject, Unsigned, Usage, type_of

_MOST_SLOTS = 4096


class SlotKind(NamedTuple):
    """What a slot holds, as the core reads it."""

    family: str
    size: int = 0
    formats: str = ""
    element: object = None
    writable: bool = False
    alignment: int = 1
    rank: int = 0


def members_of(type: Type) -> Sequence[Type] | None:
    """Return the types in an aggregate or vector, and None for a scalar."""
    if isinstance(type, StructType) and type.fields is not None:
        return type.fields
    if isinstance(type, ArrayType | VectorType) and type.count <= _MOST_SLOTS:
        return element_types(type, type.count)
    if isinstance(type, IntType | FloatType | PointerType):
        return None
    raise OperandError(f"a value of type {type} cannot pass between Python and compiled code")


def takes_one_slot(usage: Usage) -> bool:
    """Whether the core can convert such values by itself."""
    type = type_of(usage)
    is_word = isinstance(type, PointerType) or (isinstance(type, IntType) and type.bits <= 64)
    return is_word or type in (f32, f64)


def word_count(type: IntType | FloatType) -> int:
    """Wide integers, and floats that Python lacks, travel as their bits in words."""
    return (type.bits + 63) // 64


def _slots(type: Any, is_unsigned: bool) -> Iterator[SlotKind]:
    if (members := members_of(type)) is not None:
        for member in members:
            yield from _slots(member, is_unsigned)
    elif not takes_one_slot(type):
        yield from [SlotKind("unsigned", 64)] * word_count(type)
    elif isinstance(type, IntType):
        yield SlotKind("unsigned" if is_unsigned else "integer", type.bits)
    else:
        yield SlotKind({f32: "float", f64: "double"}.get(type, "pointer"))


def _buffer_slot(buffer: Buffer | Array) -> SlotKind:
    if buffer.element is None:
        return SlotKind("buffer", writable=bool(buffer.writable))
    type, layout = type_of(buffer.element), Target().layout
    formats = codes_for(type, isinstance(buffer.element, Unsigned))
    size, alignment = layout.size_of(type), layout.align_of(type)
    kind = SlotKind("buffer", size, formats, buffer.element, bool(buffer.writable), alignment)
    return kind._replace(family="array", rank=buffer.ndim) if isinstance(buffer, Array) else kind


def _slots_for(usage: Usage) -> Iterable[SlotKind]:
    if isinstance(usage, Buffer | Array):
        return [_buffer_slot(usage)]
    if isinstance(usage, PythonObject):
        return [SlotKind("object", element=sys.modules["ctypes"].py_object)]
    return _slots(type_of(usage), isinstance(usage, Unsigned))


def slot_kinds(usages: Sequence[Usage]) -> list[SlotKind]:
    """Return the kind of each slot that such values take."""
    slots = (kind for usage in usages if usage != void for kind in _slots_for(usage))
    kinds = list(islice(slots, _MOST_SLOTS + 1))
    if len(kinds) > _MOST_SLOTS:
        raise OperandError(f"a call can pass at most {_MOST_SLOTS} numbers; pass a pointer instead")
    return kinds


def flatten(type: Any, value: Any, is_unsigned: bool = False) -> Iterator[object]:
    """Give what goes into the slots of `value`."""
    if members_of(type) is not None:
        items = as_tuple(value, f"a value of type {type}")
        for member, item in zip(element_types(type, len(items)), items, strict=True):
            yield from flatten(member, item, is_unsigned)
    elif takes_one_slot(type):
        yield value
    else:
        bits = bits_of(type, value, is_unsigned)
        yield from (bits >> 64 * word & (1 << 64) - 1 for word in range(word_count(type)))


def assemble(type: Any, slots: Iterator[Any], is_unsigned: bool = False) -> Any:
    """Make a value of `type` from the next slots."""
    if (members := members_of(type)) is not None:
        return tuple(assemble(member, slots, is_unsigned) for member in members)
    if takes_one_slot(type):
        return next(slots)
    bits = sum(next(slots) << 64 * word for word in range(word_count(type)))
    return number_from(type, bits, is_unsigned)


def bits_of(type: IntType | FloatType, value: Any, is_unsigned: bool = False) -> int:
    """Return the bits of a number, or raise if it does not fit `type`."""
    if value is None:
        raise OperandError(f"{type} needs a number, not None")
    constant = const(type, value)
    if isinstance(constant, ConstantFloat):
        return constant.bits
    if not isinstance(constant, ConstantInt):
        raise OperandError(f"{type} needs a number, not {describe(value)}")
    if is_unsigned and hasattr(value, "__index__") and operator.index(value) < 0:
        raise OperandError(f"{describe(value)} does not fit unsigned {type}")
    return constant.unsigned


def number_from(type: IntType | FloatType, bits: int, is_unsigned: bool = False) -> int | float:
    """Return the number in the low bits of `bits`."""
    bits %= 1 << type.bits
    if isinstance(type, FloatType):
        return ConstantFloat(type, bits).value
    return bits if is_unsigned else bool(bits) if type == i1 else ConstantInt(type, bits).signed
