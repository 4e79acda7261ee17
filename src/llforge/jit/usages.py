"""What a caller can say of a parameter or result that its IR type does not."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from ..data import (
    ArrayType,
    FloatType,
    IntType,
    PointerType,
    StructType,
    Type,
    VectorType,
    f32,
    f64,
    i1,
    ptr,
)
from ..data.base import Data, set_field
from ..errors import OperandError, describe

if TYPE_CHECKING:
    import ctypes

__all__ = ["Buffer", "Unsigned"]


class Unsigned(Data, frozen=True):
    """An integer type whose values are never negative, or an aggregate whose integers are not."""

    type: Type

    def __post_init__(self) -> None:
        if not isinstance(self.type, IntType | StructType | ArrayType | VectorType):
            raise OperandError(f"{describe(self.type)} holds no integers, so it cannot be unsigned")

    def __str__(self) -> str:
        return f"unsigned {self.type}"


class Buffer(Data, frozen=True):
    """A pointer parameter that takes only a contiguous buffer of `element`s, without a copy.

    With no `element`, the items may be anything. Say `writable` if the code stores into it.
    """

    element: Type | Unsigned | None = None
    writable: bool = False

    def __post_init__(self) -> None:
        set_field(self, "element", _from_ctypes(self.element) or self.element)
        kinds = IntType | FloatType | PointerType | StructType | ArrayType | VectorType | Unsigned
        if not isinstance(self.element, kinds | None):
            raise OperandError(f"a buffer cannot hold {describe(self.element)}")

    def __str__(self) -> str:
        return f"a buffer of {self.element}" if self.element else "a buffer"


Usage: TypeAlias = Type | Unsigned | Buffer
UsageLike: TypeAlias = "Usage | Literal['unsigned'] | type[ctypes._SimpleCData[Any]] | None"


def type_of(usage: Usage) -> Type:
    """Return the IR type behind a usage."""
    return (
        usage.type if isinstance(usage, Unsigned) else ptr if isinstance(usage, Buffer) else usage
    )


def as_usage(given: object, in_ir: Type | None, what: str) -> Usage:
    """Return the usage that is `given`, which must agree with the IR where that is known."""
    if in_ir is not None and isinstance(given, str | None) and given in (None, "unsigned"):
        return Unsigned(in_ir) if given else in_ir
    usage = given if isinstance(given, Usage) else _from_ctypes(given)
    if usage is None:
        raise OperandError(f"{what} is a type, an Unsigned or a Buffer, not {describe(given)}")
    if in_ir is not None and type_of(usage) != in_ir:
        raise OperandError(f"{what} is {in_ir} in the IR, so it cannot be {usage}")
    return usage


def _from_ctypes(given: Any) -> Usage | None:
    ctypes = sys.modules.get("ctypes")
    if not (ctypes and isinstance(given, type(ctypes.c_int))):
        return None
    code, integer = given._type_, IntType(8 * ctypes.sizeof(given))
    if code in "bhilqBHILQ":
        return Unsigned(integer) if code.isupper() else integer
    others: dict[str, Usage] = {"?": i1, "f": f32, "d": f64, "P": ptr, "z": ptr}
    return others.get(code)
