"""The System V convention for x86-64: Linux, macOS and the BSDs."""

from __future__ import annotations

from enum import Enum, auto
from functools import lru_cache

from ..data import (
    Attribute,
    FloatType,
    IntType,
    StructType,
    Type,
    VectorType,
    f32,
    f64,
    ptr,
    x86_f80,
)
from .shapes import Convention, Passing, Shape, extended, in_callers_memory


class _Class(Enum):
    """Where eight bytes of a value belong."""

    NONE = auto()
    INTEGER = auto()
    SSE = auto()
    X87 = auto()
    X87_UP = auto()
    MEMORY = auto()


_IN_MEMORY = (_Class.MEMORY, _Class.MEMORY)


class SystemV(Convention):
    """A struct of up to 16 bytes goes in registers, if there are enough left for all of it."""

    name = "x86-64 System V"
    long_double = x86_f80

    def __init__(self) -> None:
        self._free = {_Class.INTEGER: 6, _Class.SSE: 8}

    def result(self, shape: Shape) -> Passing:
        """Decide how the result comes back."""
        if not shape.members:
            return extended(shape)
        classes = _classify(shape, 0)
        if _Class.MEMORY in classes:
            self._free[_Class.INTEGER] -= 1
            return in_callers_memory(shape)
        return Passing("reread", x86_f80 if _Class.X87 in classes else _carrier(shape, classes))

    def argument(self, shape: Shape) -> Passing:
        """Decide how the next argument is passed."""
        classes = [each for each in _classify(shape, 0) if each != _Class.NONE]
        fits = all(classes.count(each) <= self._free.get(each, 0) for each in classes)
        for each in classes if fits else ():
            self._free[each] -= 1
        if not shape.members:
            return extended(shape)
        if not fits:
            copy = Attribute("byval", shape.ir), Attribute("align", max(shape.align, 8))
            return Passing("by_address", ptr, copy)
        return Passing("split" if len(classes) > 1 else "reread", _carrier(shape, tuple(classes)))


@lru_cache(maxsize=4096)
def _classify(shape: Shape, offset: int) -> tuple[_Class, ...]:
    """Return the classes that `shape`, lying at `offset`, gives the two halves of 16 bytes."""
    if shape.size > 16 or (not shape.members and offset % shape.align):
        return _IN_MEMORY
    if shape.ir == x86_f80:
        return _Class.X87, _Class.X87_UP
    if not shape.members:
        own = _Class.SSE if isinstance(shape.ir, FloatType) else _Class.INTEGER
        return _spanned(own, offset, shape.size)
    classes: tuple[_Class, ...] = (_Class.NONE, _Class.NONE)
    for inner, start, count in shape.members:
        first = _classify(inner, offset + start)
        for index in range(count):
            each = _classify(inner, offset + start + index * inner.size)
            if _Class.MEMORY in each and _Class.MEMORY not in first:
                # GCC, unlike clang, asks only of an array's first element that it be aligned.
                each = _spanned(_Class.INTEGER, offset + start + index * inner.size, inner.size)
            classes = tuple(map(_merge, classes, each))
    is_torn = classes[1] == _Class.X87_UP and classes[0] != _Class.X87
    return _IN_MEMORY if is_torn or _Class.MEMORY in classes else classes


def _spanned(own: _Class, offset: int, size: int) -> tuple[_Class, ...]:
    return own if offset < 8 else _Class.NONE, own if offset + size > 8 else _Class.NONE


def _merge(one: _Class, other: _Class) -> _Class:
    if one == other or _Class.NONE in (one, other):
        return other if one == _Class.NONE else one
    if _Class.INTEGER in (one, other) and _Class.MEMORY not in (one, other):
        return _Class.INTEGER
    return _Class.MEMORY


def _carrier(shape: Shape, classes: tuple[_Class, ...]) -> Type:
    """Return a type that LLVM puts into the right registers."""
    halves: list[Type] = []
    for start, each in zip(range(0, shape.size, 8), classes, strict=False):
        size, own = min(shape.size - start, 8), _scalars(shape, start)
        if each == _Class.INTEGER:
            halves.append(ptr if own == {ptr} else IntType(size * 8))
        else:
            halves.append(f32 if size <= 4 else VectorType(f32, 2) if own == {f32} else f64)
    return halves[0] if len(halves) == 1 else StructType(halves)


@lru_cache(maxsize=4096)
def _scalars(shape: Shape, start: int) -> frozenset[Type]:
    """Return the types of the scalars in eight bytes, since the optimiser prefers to see them."""
    if not shape.members:
        return frozenset([shape.ir] if -8 < start < shape.size else [])
    return frozenset().union(
        *(
            _scalars(inner, start - offset - index * inner.size)
            for inner, offset, count in shape.members
            for index in range(count)
        )
    )
