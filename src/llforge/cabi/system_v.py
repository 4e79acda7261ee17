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
from .shapes import Convention, Member, Passing, Shape, extended, in_callers_memory


class _Class(Enum):
    """Where eight bytes of a value belong."""

    NONE = auto()
    INTEGER = auto()
    SSE = auto()
    X87 = auto()
    X87_UP = auto()
    MEMORY = auto()


_IN_MEMORY = (_Class.MEMORY, _Class.MEMORY)
_BYTE = Shape(i8, 1, 1)
_WORDS = (i64, ptr, f64, VectorType(f32, 2))


class SystemV(Convention):
    """A struct of up to 16 bytes goes in registers, if there are enough left for all of it."""

    name = "x86-64 System V"
    long_double = x86_f80
    splits_long_double: ClassVar[bool] = False
    """Whether a union's long double may go in two registers of other kinds."""

    def __init__(self) -> None:
        self._free = {_Class.INTEGER: 6, _Class.SSE: 8}

    def result(self, shape: Shape) -> Passing:
        """Decide how the result comes back."""
        if not shape.members:
            return extended(shape)
        classes = self._classes(shape)
        if _Class.MEMORY in classes:
            self._free[_Class.INTEGER] -= 1
            return in_callers_memory(shape)
        return Passing("reread", x86_f80 if _Class.X87 in classes else _carrier(shape, classes))

    def argument(self, shape: Shape) -> Passing:
        """Decide how the next argument is passed."""
        classes = self._classes(shape)
        fits = all(classes.count(each) <= self._free.get(each, 0) for each in classes)
        for each in classes if fits else ():
            self._free[each] -= 1
        if not shape.members:
            return extended(shape)
        if fits:
            carrier = _carrier(shape, classes)
            return Passing("split" if isinstance(carrier, StructType) else "reread", carrier)
        if shape.size <= 8 and not self._free[_Class.INTEGER]:
            # With no register left, an integer lands in the same place as a copy would.
            return Passing("reread", IntType(shape.size * 8))
        copy = Attribute("byval", shape.ir), Attribute("align", max(shape.align, 8))
        return Passing("by_address", ptr, copy)

    def _classes(self, shape: Shape) -> tuple[_Class, ...]:
        classes = _classify(shape, 0, self.splits_long_double)
        if classes == (_Class.INTEGER, _Class.X87_UP):
            return _Class.INTEGER, _Class.SSE
        return tuple(each for each in classes if each != _Class.NONE)


class Darwin(SystemV):
    """macOS keeps to a draft of the convention that had no rule for half a long double."""

    name = "x86-64 macOS"
    splits_long_double = True


@lru_cache(maxsize=4096)
def _classify(shape: Shape, offset: int, splits_long_double: bool) -> tuple[_Class, ...]:
    """Return the classes that `shape`, lying at `offset`, gives the two halves of 16 bytes."""
    if shape.size > 16 or offset % shape.align:
        return _IN_MEMORY
    if shape.ir == x86_f80:
        return _Class.X87, _Class.X87_UP
    if not shape.members:
        own = _Class.SSE if isinstance(shape.ir, FloatType) else _Class.INTEGER
        return own if offset < 8 else _Class.NONE, own if offset + shape.size > 8 else _Class.NONE
    classes: tuple[_Class, ...] = (_Class.NONE, _Class.NONE)
    for inner, start in _placed(shape):
        classes = tuple(map(_merge, classes, _classify(inner, offset + start, splits_long_double)))
    is_split = classes[1] == _Class.X87_UP and classes[0] != _Class.X87
    if _Class.MEMORY in classes or (is_split and not splits_long_double):
        return _IN_MEMORY
    return classes


def _placed(shape: Shape) -> Iterator[tuple[Shape, int]]:
    """Yield each field or element, with its offset."""
    for inner, start, count in shape.members:
        yield from ((inner, start + index * inner.size) for index in range(count))


def _merge(one: _Class, other: _Class) -> _Class:
    if one == other or _Class.NONE in (one, other):
        return other if one == _Class.NONE else one
    if _Class.INTEGER in (one, other) and _Class.MEMORY not in (one, other):
        return _Class.INTEGER
    return _Class.MEMORY


def _carrier(shape: Shape, classes: tuple[_Class, ...]) -> Type:
    """Return a type that LLVM puts into the right registers.

    It is the one that clang chooses, since a call is inlined only if the function types are equal.
    """
    halves = [
        _integer_half(shape, start) if each == _Class.INTEGER else _float_half(shape, start)
        for start, each in zip((0, 8), classes, strict=False)
    ]
    if len(halves) == 1:
        return halves[0]
    low, high = halves
    if low not in _WORDS and high not in _WORDS:  # The second would not start at byte 8.
        low = f64 if low == f32 else i64
    return StructType([low, high])


def _integer_half(shape: Shape, start: int) -> Type:
    first = _scalar_at(shape, start)
    is_alone = first and first.size <= 8 and not _holds_data(shape, start + first.size, start + 8)
    if first and is_alone and not isinstance(first.ir, FloatType):
        return i8 if first.ir == i1 else first.ir
    return IntType(min(shape.size - start, 8) * 8)


def _float_half(shape: Shape, start: int) -> Type:
    first, second = (_scalar_at(shape, offset) for offset in (start, start + 4))
    if not first or first.ir != f32:
        return f64
    if second and second.ir == f32 and start + 4 < shape.size:
        return VectorType(f32, 2)
    # clang has a float here in any case, and so loses four bytes of a union's other member.
    return f64 if _holds_data(shape, start + 4, start + 8) else f32


def _scalar_at(shape: Shape, offset: int) -> Shape | None:
    """Return the scalar that clang finds there, in the type that it gives `shape` in IR."""
    if not shape.members:
        return None if offset else shape
    if isinstance(shape.ir, ArrayType):  # It takes an array to go on through the padding after it.
        element = shape.members[0].shape
        return _scalar_at(element, offset % element.size)
    fields = _fields_in_ir(shape)
    inner, start, _ = next(each for each in reversed(fields) if each.offset <= offset)
    if len(fields) < len(shape.members) and offset >= inner.size:
        return _BYTE  # Bytes make up the rest of a union.
    return _scalar_at(inner, offset - start)


def _fields_in_ir(shape: Shape) -> Sequence[Member]:
    """Of a union, that is the member with the most alignment, and then the largest."""
    if shape.members[-1].offset:
        return shape.members
    return [max(shape.members, key=lambda each: (_align_in_ir(each.shape), each.shape.size))]


@lru_cache(maxsize=4096)
def _align_in_ir(shape: Shape) -> int:
    """clang makes a packed struct only of one whose fields would otherwise lie elsewhere."""
    if not shape.members:
        return shape.align
    places = [(each.offset, _align_in_ir(each.shape)) for each in _fields_in_ir(shape)]
    widest = max(align for _, align in places)
    return 1 if shape.size % widest or any(offset % align for offset, align in places) else widest


@lru_cache(maxsize=4096)
def _holds_data(shape: Shape, start: int, end: int) -> bool:
    """Whether any of these bytes is more than padding."""
    if not shape.members:
        return max(start, 0) < min(end, shape.size)
    return any(_holds_data(inner, start - at, end - at) for inner, at in _placed(shape))
