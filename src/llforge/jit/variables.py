"""Global variables of JIT code, read and written from Python."""

from __future__ import annotations

import struct
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from .. import _core
from ..data import ArrayType, FloatType, IntType, PointerType, StructType, Type, VectorType, i8
from ..data.arguments import as_tuple
from ..data.constants import element_types
from ..errors import OperandError
from ..target import DataLayout
from . import slots
from .pointers import as_address
from .signatures import Storage

__all__ = ["JITVariable"]

_STRUCT_CODES = {"i16": "h", "i32": "i", "i64": "q", "half": "e", "float": "f", "double": "d"}


class JITVariable:
    """A global variable in a JIT, which it keeps alive."""

    def __init__(
        self,
        name: str,
        storage: Storage,
        address: int,
        layout: DataLayout,
        tracker: _core.CallTracker,
        owner: object,
    ) -> None:
        self.name = name
        """The variable's name."""
        self.type = storage.type
        """The type of what it holds."""
        self.address = address
        """Where it lies."""
        self._is_constant = storage.is_constant
        self._layout, self._tracker, self._owner = layout, tracker, owner

    @property
    def value(self) -> Any:
        """What it holds: a number or address, bytes for an array of `i8`, or else a tuple."""
        with self._memory() as memory:
            return _decode(self._layout, self.type, memoryview(bytes(memory)))

    @value.setter
    def value(self, value: object) -> None:
        if self._is_constant:
            raise OperandError(f"@{self.name} is a constant, which lies in read-only memory")
        content = bytearray(self._layout.store_size_of(self.type))
        _encode(self._layout, self.type, value, memoryview(content))
        with self._memory() as memory:
            memory[:] = content

    @contextmanager
    def _memory(self) -> Iterator[memoryview]:
        import ctypes

        use = self._tracker.begin_call(self.name)
        try:
            size = self._layout.store_size_of(self.type)
            yield memoryview((ctypes.c_char * size).from_address(self.address)).cast("B")
        finally:
            _core.end_call(use)

    def __repr__(self) -> str:
        return f"<JITVariable @{self.name}: {self.type} at {self.address:#x}>"


def _members(layout: DataLayout, type: Type) -> Iterator[tuple[Type, int]]:
    """Give the type and offset of each member of an aggregate."""
    if isinstance(type, StructType):
        return ((field, layout.offset_of(type, n)) for n, field in enumerate(type.fields or ()))
    if isinstance(type, ArrayType | VectorType):
        stride = layout.size_of(type.element)
        if isinstance(type, ArrayType) or layout.bits_of(type.element) == 8 * stride:
            return ((type.element, index * stride) for index in range(type.count))
    raise OperandError(f"a variable of type {type} cannot be read or written from Python")


def _decode(layout: DataLayout, type: Type, content: memoryview) -> Any:
    if isinstance(type, IntType | FloatType | PointerType):
        bits = int.from_bytes(content[: layout.store_size_of(type)], sys.byteorder)
        return bits if isinstance(type, PointerType) else slots.number_from(type, bits)
    if isinstance(type, ArrayType) and type.element == i8:
        return bytes(content[: type.count])
    if isinstance(type, ArrayType) and (code := _STRUCT_CODES.get(str(type.element))):
        return struct.unpack_from(f"={type.count}{code}", content)
    return tuple(_decode(layout, member, content[at:]) for member, at in _members(layout, type))


def _encode(layout: DataLayout, type: Type, value: Any, content: memoryview) -> None:
    if isinstance(type, IntType | FloatType | PointerType):
        size = layout.store_size_of(type)
        if isinstance(type, PointerType):
            address = 0 if value is None else getattr(value, "address", value)
            bits = as_address(address, 0, size)
        else:
            bits = slots.bits_of(type, value)
        content[:size] = bits.to_bytes(size, sys.byteorder)
        return
    items = value if isinstance(value, bytes) else as_tuple(value, f"a value of type {type}")
    element_types(type, len(items))
    for (member, at), item in zip(_members(layout, type), items, strict=True):
        _encode(layout, member, item, content[at:])
