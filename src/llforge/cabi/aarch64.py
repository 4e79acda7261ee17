"""The procedure call standard for AArch64, and Apple's variant of it."""

from __future__ import annotations

from functools import lru_cache

from ..data import (
    ArrayType,
    Attribute,
    FloatType,
    IntType,
    StructType,
    Type,
    f64,
    f128,
    i32,
    i64,
    i128,
    ptr,
)
from .shapes import Convention, Passing, Shape, extended, in_callers_memory


class AArch64(Convention):
    """Up to four equal floats go in float registers, and any other 16 bytes in integer ones."""

    name = "AArch64"
    long_double = f128
    char_is_signed = False
    wchar = (i32, False)

    def result(self, shape: Shape) -> Passing:
        """Decide how the result comes back."""
        if not shape.members:
            return self._scalar(shape)
        if floats := _homogeneous(shape):
            # A union's IR type is made of integers, so the struct's own type will not always do.
            return Passing("reread", StructType([floats.element] * floats.count))
        if shape.size > 16:
            return in_callers_memory(shape)
        return Passing("reread", IntType(shape.size * 8) if shape.size <= 8 else _words(shape, i64))

    def argument(self, shape: Shape) -> Passing:
        """Decide how the next argument is passed."""
        if not shape.members:
            return self._scalar(shape)
        if floats := _homogeneous(shape):
            return Passing("reread", floats, self._on_the_stack(shape))
        if shape.size > 16:
            return Passing("by_address", ptr)
        return Passing("reread", _words(shape, ptr if _holds_only_pointers(shape) else i64))

    def _scalar(self, shape: Shape) -> Passing:
        return Passing("as_is", shape.ir)

    def _on_the_stack(self, floats: Shape) -> tuple[Attribute, ...]:
        return (Attribute("alignstack", 16 if floats.align >= 16 else 8),)


class Apple(AArch64):
    """Small integers are widened, and the stack is packed; LLVM sees to variadic arguments."""

    name = "Apple AArch64"
    long_double = f64
    char_is_signed = True
    wchar = (i32, True)

    def _scalar(self, shape: Shape) -> Passing:
        return extended(shape)

    def _on_the_stack(self, floats: Shape) -> tuple[Attribute, ...]:
        return ()


def _words(shape: Shape, word: Type) -> Type:
    if shape.align == 16:
        return i128
    return word if shape.size <= 8 else ArrayType(word, 2)


def _homogeneous(shape: Shape) -> ArrayType | None:
    """Return the floats that `shape` consists of, if they are of one type and at most four."""
    if shape.size > 64:
        return None
    element, *others = _scalars(shape)
    if others or not isinstance(element, FloatType):
        return None
    count = shape.size * 8 // element.bits
    return ArrayType(element, count) if count <= 4 else None


def _holds_only_pointers(shape: Shape) -> bool:
    return _scalars(shape) == {ptr}


@lru_cache(maxsize=4096)
def _scalars(shape: Shape) -> frozenset[Type]:
    if not shape.members:
        return frozenset([shape.ir])
    return frozenset().union(*(_scalars(member.shape) for member in shape.members))
