"""What a caller can say of a parameter or result that its IR type does not."""

from __future__ import annotations

import re
import sys
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from msgspec.structs import replace

from ..data import (
    ArrayType,
    FloatType,
    IntType,
    PointerType,
    StringAttribute,
    StructType,
    Type,
    VectorType,
    f32,
    f64,
    i1,
    i8,
    i16,
    i32,
    i64,
    ptr,
)
from ..data.arguments import as_int
from ..data.base import Data, set_field
from ..errors import OperandError, counted, describe
from ..ir import Argument, Operand, parse

if TYPE_CHECKING:
    import ctypes

    from ..builder import Builder
    from .array_views import ArrayView

__all__ = ["Array", "Buffer", "Unsigned"]

ARRAY_ATTRIBUTE = "llforge-array"
_MOST_DIMENSIONS = 64
_SCALARS: dict[str, Type] = {str(type): type for type in (i1, i8, i16, i32, i64, f32, f64)}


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
        if self.element is not None:
            set_field(self, "element", _as_element(self.element, "a buffer"))

    def __str__(self) -> str:
        return f"a buffer of {self.element}" if self.element else "a buffer"


class Array(Data, frozen=True):
    """A pointer parameter that takes an array of `ndim` dimensions and any strides, without a copy.

    The array is a buffer, or a tensor on the CPU that speaks DLPack. Say `writable` if the code
    stores into it. The code gets the address of a descriptor, which lasts for the call:
    `{ptr data, [ndim x i64] shape, [ndim x i64] strides}`, with the strides in bytes.

    Examples:
        >>> m = ll.Module()
        >>> f = m.add_function("last", ll.FunctionType(ll.i8, [ll.ptr]))
        >>> b = ll.Builder(f.append_block())
        >>> a = ll.Array(ll.i8).view(b, f.args[0], checked=True)
        >>> b.return_(a.load(b.sub(a.shape[0], 1)))
        >>> ll.JIT().add(m)["last"](memoryview(bytes(range(10)))[::4])
        8
    """

    element: Type | Unsigned
    ndim: int = 1
    writable: bool = False

    def __post_init__(self) -> None:
        set_field(self, "element", _as_element(self.element, "an array"))
        set_field(self, "ndim", as_int(self.ndim, 0, _MOST_DIMENSIONS, "ndim"))
        set_field(self, "writable", bool(self.writable))

    def view(self, builder: Builder, pointer: Operand, checked: bool = False) -> ArrayView:
        """Read the descriptor at `pointer`, and return what builds accesses to the elements.

        With `checked`, an index that is out of bounds raises `IndexError`. If `pointer` is a
        parameter, that takes this kind of array from then on, with no need for `params`.
        """
        from ..builder import Builder
        from .array_views import ArrayView

        if not isinstance(builder, Builder):
            raise OperandError(f"expected a Builder, not {describe(builder)}")
        if getattr(pointer, "type", None) != ptr:
            raise OperandError(f"an array's descriptor is a ptr, not {describe(pointer)}")
        element = type_of(self.element)
        with builder._transaction():
            view = ArrayView(builder, pointer, element, self.ndim, self.writable, bool(checked))
            if isinstance(pointer, Argument):
                known = pointer.attributes.get(ARRAY_ATTRIBUTE)
                first = array_from(known) if isinstance(known, str) else self
                mark = _as_text(replace(first, writable=first.writable or self.writable))
                pointer.attributes.add(StringAttribute(ARRAY_ATTRIBUTE, mark))
        return view

    def __str__(self) -> str:
        return f"an array of {self.element} with {counted(self.ndim, 'dimension')}"


class PythonObject(Data, frozen=True):
    """A pointer to an object, as `ctypes.py_object` asks for."""

    def __str__(self) -> str:
        return "a Python object"


Usage: TypeAlias = Type | Unsigned | Buffer | Array | PythonObject
UsageLike: TypeAlias = "Usage | Literal['unsigned'] | type[ctypes._SimpleCData[Any]] | None"


def type_of(usage: Usage) -> Type:
    """Return the IR type behind a usage."""
    return usage if isinstance(usage, Type) else usage.type if isinstance(usage, Unsigned) else ptr


def _as_element(given: object, holder: str) -> Type | Unsigned:
    element = _from_ctypes(given) or given
    kinds = IntType, FloatType, PointerType, StructType, ArrayType, VectorType, Unsigned
    if not isinstance(element, kinds):
        raise OperandError(f"{holder} cannot hold {describe(given)}")
    return element


def without_names(type: Type) -> Type:
    """Return a type that is laid out alike, and has only literal structs."""
    if isinstance(type, StructType):
        return StructType([without_names(each) for each in type.fields or ()], packed=type.packed)
    if isinstance(type, ArrayType):
        return ArrayType(without_names(type.element), type.count)
    return type


def _as_text(array: Array) -> str:
    access = "write" if array.writable else "read"
    sign = "unsigned" if isinstance(array.element, Unsigned) else "any"
    return f"{array.ndim} {access} {sign} {without_names(type_of(array.element))}"


@lru_cache(maxsize=256)
def array_from(text: str) -> Array:
    """Return the array that `view` has recorded on a parameter."""
    if not (match := re.fullmatch(r"(\d\d?) (read|write) (any|unsigned) (.+)", text)):
        raise OperandError(f"the attribute {ARRAY_ATTRIBUTE} cannot be {describe(text)}")
    ndim, access, sign, name = match.groups()
    element = _SCALARS.get(name) or parse(f"@a = external global {name}").globals["a"].value_type
    return Array(Unsigned(element) if sign == "unsigned" else element, int(ndim), access == "write")


def as_usage(given: object, in_ir: Type | None, what: str) -> Usage:
    """Return the usage that is `given`, which must agree with the IR where that is known."""
    if in_ir is not None and isinstance(given, str | None) and given in (None, "unsigned"):
        return Unsigned(in_ir) if given else in_ir
    usage = given if isinstance(given, Usage) else _from_ctypes(given)
    if usage is None:
        raise OperandError(
            f"{what} is a type, an Unsigned, a Buffer or an Array, not {describe(given)}"
        )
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
    return PythonObject() if code == "O" else others.get(code)
