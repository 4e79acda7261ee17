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
from .passing import CLayout, Convention, Passing, extended, in_callers_memory


class AArch64(Convention):
    """Up to four equal floats go in float registers, and any other 16 bytes in integer ones."""

    name = "AArch64"
    long_double = f128
    char_is_signed = False
    wchar = (i32, False)

    def result(self, c_layout: CLayout) -> Passing:
        """Decide how the result comes back."""
        if not c_layout.members:
            return self._scalar(c_layout)
        if floats := _homogeneous(c_layout):
            # A union's IR type is made of integers, so the struct's own type will not always do.
            return Passing("reread", StructType([floats.element] * floats.count))
        if c_layout.size > 16:
            return in_callers_memory(c_layout)
        return Passing(
            "reread", IntType(c_layout.size * 8) if c_layout.size <= 8 else _words(c_layout, i64)
        )

    def argument(self, c_layout: CLayout) -> Passing:
        """Decide how the next argument is passed."""
        if not c_layout.members:
            return self._scalar(c_layout)
        if floats := _homogeneous(c_layout):
            return Passing("reread", floats, self._on_the_stack(c_layout))
        if c_layout.size > 16:
            return Passing("by_address", ptr)
        return Passing("reread", _words(c_layout, ptr if _holds_only_pointers(c_layout) else i64))

    def _scalar(self, c_layout: CLayout) -> Passing:
        return Passing("as_is", c_layout.ir)

    def _on_the_stack(self, floats: CLayout) -> tuple[Attribute, ...]:
        return (Attribute("alignstack", 16 if floats.align >= 16 else 8),)


class Apple(AArch64):
    """Small integers are widened, and the stack is packed; LLVM sees to variadic arguments."""

    name = "Apple AArch64"
    long_double = f64
    char_is_signed = True
    wchar = (i32, True)

    def _scalar(self, c_layout: CLayout) -> Passing:
        return extended(c_layout)

    def _on_the_stack(self, floats: CLayout) -> tuple[Attribute, ...]:
        return ()


def _words(c_layout: CLayout, word: Type) -> Type:
    if c_layout.align == 16:
        return i128
    return word if c_layout.size <= 8 else ArrayType(word, 2)


def _homogeneous(c_layout: CLayout) -> ArrayType | None:
    """Return the floats that `c_layout` consists of, if they are of one type and at most four."""
    if c_layout.size > 64:
        return None
    element, *others = _scalars(c_layout)
    if others or not isinstance(element, FloatType):
        return None
    count = c_layout.size * 8 // element.bits
    return ArrayType(element, count) if count <= 4 else None


def _holds_only_pointers(c_layout: CLayout) -> bool:
    return _scalars(c_layout) == {ptr}


@lru_cache(maxsize=4096)
def _scalars(c_layout: CLayout) -> frozenset[Type]:
    if not c_layout.members:
        return frozenset([c_layout.ir])
    return frozenset().union(*(_scalars(member.c_layout) for member in c_layout.members))
