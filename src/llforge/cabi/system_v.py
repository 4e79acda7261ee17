"""The System V convention for x86-64: Linux, macOS and the BSDs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from enum import Enum, auto
from functools import lru_cache
from typing import ClassVar

from ..data import (
    ArrayType,
    Attribute,
    FloatType,
    IntType,
    StructType,
    Type,
    VectorType,
    f32,
    f64,
    i1,
    i8,
    i64,
    ptr,
    x86_f80,
)
from .passing import CLayout, Convention, Member, Passing, extended, in_callers_memory


class _Class(Enum):
    """Where eight bytes of a value belong."""

    NONE = auto()
    INTEGER = auto()
    SSE = auto()
    X87 = auto()
    X87_UP = auto()
    MEMORY = auto()


_IN_MEMORY = (_Class.MEMORY, _Class.MEMORY)
_BYTE = CLayout(i8, 1, 1)
_WORDS = (i64, ptr, f64, VectorType(f32, 2))


class SystemV(Convention):
    """A struct of up to 16 bytes goes in registers, if there are enough left for all of it."""

    name = "x86-64 System V"
    long_double = x86_f80
    splits_long_double: ClassVar[bool] = False
    """Whether a union's long double may go in two registers of other kinds."""

    def __init__(self) -> None:
        self._free = {_Class.INTEGER: 6, _Class.SSE: 8}

    def result(self, c_layout: CLayout) -> Passing:
        """Decide how the result comes back."""
        if not c_layout.members:
            return extended(c_layout)
        classes = self._classes(c_layout)
        if _Class.MEMORY in classes:
            self._free[_Class.INTEGER] -= 1
            return in_callers_memory(c_layout)
        return Passing("reread", x86_f80 if _Class.X87 in classes else _carrier(c_layout, classes))

    def argument(self, c_layout: CLayout) -> Passing:
        """Decide how the next argument is passed."""
        classes = self._classes(c_layout)
        fits = all(classes.count(each) <= self._free.get(each, 0) for each in classes)
        for each in classes if fits else ():
            self._free[each] -= 1
        if not c_layout.members:
            return extended(c_layout)
        if fits:
            carrier = _carrier(c_layout, classes)
            return Passing("split" if isinstance(carrier, StructType) else "reread", carrier)
        if c_layout.size <= 8 and not self._free[_Class.INTEGER]:
            # With no register left, an integer lands in the same place as a copy would.
            return Passing("reread", IntType(c_layout.size * 8))
        copy = Attribute("byval", c_layout.ir), Attribute("align", max(c_layout.align, 8))
        return Passing("by_address", ptr, copy)

    def _classes(self, c_layout: CLayout) -> tuple[_Class, ...]:
        classes = _classify(c_layout, 0, self.splits_long_double)
        if classes == (_Class.INTEGER, _Class.X87_UP):
            return _Class.INTEGER, _Class.SSE
        return tuple(each for each in classes if each != _Class.NONE)


class Darwin(SystemV):
    """macOS keeps to a draft of the convention that had no rule for half a long double."""

    name = "x86-64 macOS"
    splits_long_double = True


@lru_cache(maxsize=4096)
def _classify(c_layout: CLayout, offset: int, splits_long_double: bool) -> tuple[_Class, ...]:
    """Return the classes that `c_layout`, lying at `offset`, gives the two halves of 16 bytes."""
    if c_layout.size > 16 or offset % c_layout.align:
        return _IN_MEMORY
    if c_layout.ir == x86_f80:
        return _Class.X87, _Class.X87_UP
    if not c_layout.members:
        own = _Class.SSE if isinstance(c_layout.ir, FloatType) else _Class.INTEGER
        return (
            own if offset < 8 else _Class.NONE,
            own if offset + c_layout.size > 8 else _Class.NONE,
        )
    classes: tuple[_Class, ...] = (_Class.NONE, _Class.NONE)
    for inner, start in _placed(c_layout):
        classes = tuple(map(_merge, classes, _classify(inner, offset + start, splits_long_double)))
    is_split = classes[1] == _Class.X87_UP and classes[0] != _Class.X87
    if _Class.MEMORY in classes or (is_split and not splits_long_double):
        return _IN_MEMORY
    return classes


def _placed(c_layout: CLayout) -> Iterator[tuple[CLayout, int]]:
    """Yield each field or element, with its offset."""
    for inner, start, count in c_layout.members:
        yield from ((inner, start + index * inner.size) for index in range(count))


def _merge(one: _Class, other: _Class) -> _Class:
    if one == other or _Class.NONE in (one, other):
        return other if one == _Class.NONE else one
    if _Class.INTEGER in (one, other) and _Class.MEMORY not in (one, other):
        return _Class.INTEGER
    return _Class.MEMORY


def _carrier(c_layout: CLayout, classes: tuple[_Class, ...]) -> Type:
    """Return a type that LLVM puts into the right registers.

    It is the one that clang chooses, since a call is inlined only if the function types are equal.
    """
    halves = [
        _integer_half(c_layout, start) if each == _Class.INTEGER else _float_half(c_layout, start)
        for start, each in zip((0, 8), classes, strict=False)
    ]
    if len(halves) == 1:
        return halves[0]
    low, high = halves
    if low not in _WORDS and high not in _WORDS:  # The second would not start at byte 8.
        low = f64 if low == f32 else i64
    return StructType([low, high])


def _integer_half(c_layout: CLayout, start: int) -> Type:
    first = _scalar_at(c_layout, start)
    is_alone = (
        first and first.size <= 8 and not _holds_data(c_layout, start + first.size, start + 8)
    )
    if first and is_alone and not isinstance(first.ir, FloatType):
        return i8 if first.ir == i1 else first.ir
    return IntType(min(c_layout.size - start, 8) * 8)


def _float_half(c_layout: CLayout, start: int) -> Type:
    first, second = (_scalar_at(c_layout, offset) for offset in (start, start + 4))
    if not first or first.ir != f32:
        return f64
    if second and second.ir == f32 and start + 4 < c_layout.size:
        return VectorType(f32, 2)
    # clang has a float here in any case, and so loses four bytes of a union's other member.
    return f64 if _holds_data(c_layout, start + 4, start + 8) else f32


def _scalar_at(c_layout: CLayout, offset: int) -> CLayout | None:
    """Return the scalar that clang finds there, in the type that it gives `c_layout` in IR."""
    if not c_layout.members:
        return None if offset else c_layout
    if isinstance(
        c_layout.ir, ArrayType
    ):  # It takes an array to go on through the padding after it.
        element = c_layout.members[0].c_layout
        return _scalar_at(element, offset % element.size)
    fields = _fields_in_ir(c_layout)
    inner, start, _ = next(each for each in reversed(fields) if each.offset <= offset)
    if len(fields) < len(c_layout.members) and offset >= inner.size:
        return _BYTE  # Bytes make up the rest of a union.
    return _scalar_at(inner, offset - start)


def _fields_in_ir(c_layout: CLayout) -> Sequence[Member]:
    """Of a union, that is the member with the most alignment, and then the largest."""
    if c_layout.members[-1].offset:
        return c_layout.members
    return [
        max(c_layout.members, key=lambda each: (_align_in_ir(each.c_layout), each.c_layout.size))
    ]


@lru_cache(maxsize=4096)
def _align_in_ir(c_layout: CLayout) -> int:
    """clang makes a packed struct only of one whose fields would otherwise lie elsewhere."""
    if not c_layout.members:
        return c_layout.align
    places = [(each.offset, _align_in_ir(each.c_layout)) for each in _fields_in_ir(c_layout)]
    widest = max(align for _, align in places)
    return (
        1 if c_layout.size % widest or any(offset % align for offset, align in places) else widest
    )


@lru_cache(maxsize=4096)
def _holds_data(c_layout: CLayout, start: int, end: int) -> bool:
    """Whether any of these bytes is more than padding."""
    if not c_layout.members:
        return max(start, 0) < min(end, c_layout.size)
    return any(_holds_data(inner, start - at, end - at) for inner, at in _placed(c_layout))
