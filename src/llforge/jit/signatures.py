"""How Python's values travel to and from compiled code: flattened into 64-bit slots."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import count, islice
from typing import Any, NamedTuple

from ..builder import Builder
from ..data import (
    ArrayType,
    ConstantFloat,
    ConstantInt,
    FloatType,
    FunctionType,
    IntType,
    PointerType,
    Poison,
    StructType,
    Type,
    VectorType,
    const,
    f32,
    f64,
    i1,
    i64,
    ptr,
    void,
)
from ..data._checks import as_tuple
from ..data.attributes import AnyAttribute
from ..data.constants import element_types
from ..errors import OperandError
from ..ir import Function, Module, Operand, Value
from ..target import Target
from .runtime import load_for_good

# The core's kinds of slot; any other is the width of an integer.
_POINTER_SLOT, _FLOAT_SLOT = 0, -1
_MOST_SLOTS = 4096

_ABI_ATTRIBUTES = frozenset(
    {"signext", "zeroext", "inreg", "byval", "byref", "sret", "nest", "align", "alignstack"}
    | {"swiftself", "swiftasync"}
)


class Signature(NamedTuple):
    """All that decides how a function is called."""

    type: FunctionType
    calling_convention: str | int
    arg_attributes: tuple[tuple[AnyAttribute, ...], ...]

    @classmethod
    def of(cls, function: Function) -> Signature:
        """Read it from the IR."""
        attributes = tuple(
            tuple(attribute for attribute in arg.attributes if attribute.name in _ABI_ATTRIBUTES)
            for arg in function.args
        )
        return cls(function.function_type, function.calling_convention, attributes)


def _members(type: Type) -> Sequence[Type] | None:
    """Return the types in an aggregate or vector, and None for a scalar."""
    if isinstance(type, StructType) and type.fields is not None:
        return type.fields
    if isinstance(type, ArrayType | VectorType) and type.count <= _MOST_SLOTS:
        return element_types(type, type.count)
    if isinstance(type, IntType | FloatType | PointerType):
        return None
    raise OperandError(f"a value of type {type} cannot pass between Python and compiled code")


def takes_one_slot(type: Type) -> bool:
    """Whether the core can convert values of `type` by itself."""
    return type in (f32, f64, ptr) or (isinstance(type, IntType) and type.bits <= 64)


def _word_count(type: Any) -> int:
    """Wide integers, and floats that Python lacks, travel as their bits in words."""
    return int(getattr(type, "bits", 64) + 63) // 64


def _slots(type: Type) -> Iterator[int]:
    if (members := _members(type)) is not None:
        for member in members:
            yield from _slots(member)
    elif isinstance(type, PointerType):
        yield _POINTER_SLOT
    elif takes_one_slot(type):
        yield type.bits if isinstance(type, IntType) else _FLOAT_SLOT
    else:
        yield from [64] * _word_count(type)


def slot_kinds(types: Sequence[Type]) -> list[int]:
    """Return the kind of each slot that values of `types` take."""
    slots = (kind for type in types if type != void for kind in _slots(type))
    kinds = list(islice(slots, _MOST_SLOTS + 1))
    if len(kinds) > _MOST_SLOTS:
        raise OperandError(f"a call can pass at most {_MOST_SLOTS} numbers; pass a pointer instead")
    return kinds


def flatten(type: Type, value: Any) -> Iterator[object]:
    """Give what goes into the slots of `value`."""
    if _members(type) is not None:
        items = as_tuple(value, f"a value of type {type}")
        for member, item in zip(element_types(type, len(items)), items, strict=True):
            yield from flatten(member, item)
    elif takes_one_slot(type) or isinstance(type, PointerType):
        yield value
    elif value is None:
        raise OperandError(f"{type} needs a number, not None")
    else:
        constant: Any = const(type, value)
        bits = constant.unsigned if isinstance(type, IntType) else constant.bits
        yield from (bits >> 64 * word & (1 << 64) - 1 for word in range(_word_count(type)))


def assemble(type: Type, slots: Iterator[Any]) -> Any:
    """Make a value of `type` from the next slots."""
    if (members := _members(type)) is not None:
        return tuple(assemble(member, slots) for member in members)
    if takes_one_slot(type) or isinstance(type, PointerType):
        return next(slots)
    bits = sum(next(slots) % (1 << 64) << 64 * word for word in range(_word_count(type)))
    if isinstance(type, IntType):
        return ConstantInt(type, bits % (1 << type.bits)).signed
    assert isinstance(type, FloatType)
    return ConstantFloat(type, bits % (1 << type.bits)).value


@cache
def trampoline(signature: Signature, target: Target, isolate: bool) -> int:
    """Return the address of `void (function, slots)`, which calls a function with `signature`."""
    module = Module("trampoline", target)
    entry = module.add_function("trampoline", FunctionType(void, [ptr, ptr]))
    entry.attributes.add("uwtable")
    function, slots = entry.args
    b = Builder(entry.append_block())

    def each_slot() -> Iterator[Value]:
        return (b.gep(i64, slots, [index]) for index in count())

    incoming = each_slot()
    result = b.call(
        function,
        [_load(b, type, incoming) for type in signature.type.params],
        type=signature.type,
        calling_convention=signature.calling_convention,
        arg_attributes=signature.arg_attributes,
    )
    if result.type != void:
        _store(b, result, each_slot())
    b.ret_void()
    return load_for_good(module, entry.name, target, isolate)


def _load(b: Builder, type: Type, slots: Iterator[Value]) -> Operand:
    if (members := _members(type)) is not None:
        whole: Operand = Poison(type)
        insert = b.insertelement if isinstance(type, VectorType) else b.insertvalue
        for index, member in enumerate(members):
            whole = insert(whole, _load(b, member, slots), index)
        return whole
    if isinstance(type, PointerType):
        return b.pointer_cast(b.load(ptr, next(slots)), type)
    if type in (f32, f64):
        return b.float_cast(b.load(f64, next(slots)), type)
    assert isinstance(type, IntType | FloatType)
    first, *_ = islice(slots, _word_count(type))
    words = b.load(IntType(64 * _word_count(type)), first, align=8)
    return b.trunc_or_bitcast(b.int_cast(words, IntType(type.bits), signed=False), type)


def _store(b: Builder, value: Value, slots: Iterator[Value]) -> None:
    type = value.type
    if (members := _members(type)) is not None:
        extract = b.extractelement if isinstance(type, VectorType) else b.extractvalue
        for index in range(len(members)):
            _store(b, extract(value, index), slots)
    elif isinstance(type, PointerType):
        b.store(b.ptrtoint(value, i64), next(slots))
    elif type in (f32, f64):
        b.store(b.float_cast(value, f64), next(slots))
    else:
        assert isinstance(type, IntType | FloatType)
        first, *_ = islice(slots, _word_count(type))
        bits = b.trunc_or_bitcast(value, IntType(type.bits))
        words = b.int_cast(bits, IntType(64 * _word_count(type)), signed=type != i1)
        b.store(words, first, align=8)
