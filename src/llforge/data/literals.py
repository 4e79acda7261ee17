"""Constants from Python's own values."""

from __future__ import annotations

import operator
import struct
from collections.abc import Iterable
from typing import Any, overload

from ..errors import OperandError, describe
from . import floats
from .constants import (
    MAX_ELEMENTS,
    PACKED_ELEMENTS,
    Constant,
    ConstantAggregate,
    ConstantData,
    ConstantExpr,
    ConstantFloat,
    ConstantInt,
    ConstantSplat,
    Null,
    Poison,
    Undef,
    element_types,
)
from .instructions import Instruction
from .operands import Global
from .types import ArrayType, FloatType, IntType, PointerType, Type, VectorType, check_type, i8

__all__ = ["const"]

_FLOAT_CODES = {"half": "e", "float": "f", "double": "d"}


@overload
def const(type: IntType, value: int) -> ConstantInt: ...
@overload
def const(type: FloatType, value: float) -> ConstantFloat: ...
@overload
def const(type: Type, value: object) -> Constant: ...
def const(type: Type, value: Any) -> Any:
    """Make a constant of `type`. It needs no module.

    | `value` | gives |
    |---|---|
    | a number | an integer or float; for a vector, that in every lane |
    | None | zero, null or `zeroinitializer` |
    | bytes, a str, or a buffer such as a NumPy array | an array or vector, in one copy |
    | a sequence of any of these, of constants or of globals | a struct, array or vector |
    | an instruction of `llforge.data` over constants | a constant expression |
    """
    check_type(type, "a constant")
    if isinstance(value, Instruction):
        return ConstantExpr(type, value)
    if isinstance(value, Global) or isinstance(getattr(value, "type", None), Type):
        return _checked(type, value)
    if isinstance(type, IntType):
        return ConstantInt(type, 0 if value is None else _plain(value))
    if isinstance(type, FloatType):
        return _float(type, 0 if value is None else _plain(value))
    if value is None:
        return Null(type)
    if isinstance(type, PointerType):
        raise OperandError(
            f"{describe(value)} is not a constant of type {type}; "
            "use ll.const(ptr, None) for null, "
            "global_string for text and inttoptr for an address"
        )
    if isinstance(type, VectorType) and not isinstance(value, Iterable):
        return _splat(type, const(type.element, value))
    return _aggregate(type, value)


def _checked(type: Type, value: Any) -> Any:
    own = getattr(value, "type", type)
    if isinstance(type, VectorType) and own == type.element:
        return _splat(type, value)
    # Whether two mentions of a named struct agree is for the module to say.
    if str(own) != str(type):
        raise OperandError(f"expected a constant of type {type}, but {describe(value)} is {own}")
    return value


def _plain(value: Any) -> Any:
    """NumPy's booleans are not integers to Python."""
    return bool(value) if getattr(value, "dtype", None) == "bool" and not value.ndim else value


def _float(type: FloatType, value: Any) -> ConstantFloat:
    try:
        number = value if hasattr(value, "as_integer_ratio") else operator.index(value)
        return ConstantFloat(type, floats.to_bits(type.format, number))
    except TypeError:
        raise OperandError(f"{type} needs a number, not {describe(value)}") from None
    except OverflowError:
        raise OperandError(f"{describe(value)} is too large for {type}") from None


def _splat(type: VectorType, element: Any) -> Constant:
    if uniform := _uniform(type, [element]):
        return uniform
    if type.scalable or type.count > MAX_ELEMENTS:
        return ConstantSplat(type, element)
    if type.element in PACKED_ELEMENTS and isinstance(element, ConstantInt | ConstantFloat):
        return ConstantData(type, _packed(element) * type.count)
    return ConstantAggregate(type, (element,) * type.count)


def _aggregate(type: Type, value: Any) -> Constant:
    if isinstance(value, str):
        value = value.encode(errors="surrogateescape")
    try:
        view = memoryview(value)
    except (TypeError, ValueError):
        if not isinstance(value, Iterable):
            raise OperandError(f"{type} needs a sequence, not {describe(value)}") from None
        return _from_items(type, list(value))
    if not view.ndim:
        raise OperandError(f"{type} needs a sequence, not {describe(value)}")
    if isinstance(type, ArrayType | VectorType) and view.ndim == 1 and _is_raw(view, type.element):
        if len(view) != type.count:
            raise OperandError(f"{type} has {type.count} elements, but {len(view)} were given")
        data = value if isinstance(value, bytes) else view.tobytes()
        return Null(type) if data == bytes(len(data)) else ConstantData(type, data)
    return _from_items(type, list(value))


def _is_raw(view: memoryview, element: Type) -> bool:
    """Whether the buffer's items are already the bytes of `element`."""
    code = view.format.lstrip("@=<")
    if isinstance(element, FloatType):
        return code == _FLOAT_CODES.get(element.format)
    if element not in PACKED_ELEMENTS or len(code) != 1 or code not in "bBhHiIlLqQnNc":
        return False
    return element == (i8 if code == "c" else IntType(view.itemsize * 8))


def _from_items(type: Type, items: list[Any]) -> Constant:
    wanted = element_types(type, len(items))
    packs = isinstance(type, ArrayType | VectorType) and type.element in PACKED_ELEMENTS
    if packs and items and (data := _pack_numbers(wanted[0], items)) is not None:
        return _aggregate(type, data)
    elements = [const(element, item) for element, item in zip(wanted, items, strict=True)]
    if uniform := _uniform(type, elements):
        return uniform
    if packs and all(isinstance(element, ConstantInt | ConstantFloat) for element in elements):
        assert isinstance(type, ArrayType | VectorType)
        return ConstantData(type, b"".join(map(_packed, elements)))
    return ConstantAggregate(type, elements)


def _pack_numbers(element: Type, items: list[Any]) -> memoryview | None:
    """Pack a list of plain numbers at once, if it is one."""
    code = {"i8": "b", "i16": "h", "i32": "i", "i64": "q", "float": "f", "double": "d"}
    plain = float if isinstance(element, FloatType) else int
    if str(element) not in code or not all(item.__class__ is plain for item in items):
        return None
    try:
        packed = struct.pack(f"={len(items)}{code[str(element)]}", *items)
    except (struct.error, OverflowError):
        return None
    return memoryview(packed).cast(code[str(element)])  # type: ignore[call-overload,no-any-return]


def _packed(number: Any) -> bytes:
    bits: int = number.unsigned if isinstance(number, ConstantInt) else number.bits
    return bits.to_bytes(number.type.bits // 8, "little")


def _is_zero(constant: Any) -> bool:
    match constant:
        case Null() | ConstantInt(value=0) | ConstantFloat(bits=0):
            return True
    return False


def _uniform(type: Type, elements: list[Any]) -> Constant | None:
    if all(map(_is_zero, elements)):
        return Null(type)
    for kind in (Poison, Undef):
        if all(isinstance(element, kind) for element in elements):
            return kind(type)
    return None
