"""Sizes and alignments."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

from .. import _core
from ..data import (
    PointerType,
    StructType,
    Type,
    VectorType,
    f16,
    f32,
    f64,
    f128,
    i1,
    i8,
    i16,
    i32,
    i64,
    i128,
    ptr,
    x86_f80,
)
from ..data.arguments import as_int
from ..data.base import Data
from ..errors import OperandError, describe
from ..ir import Module

__all__ = ["DataLayout"]

_COMMON_TYPES = (ptr, i1, i8, i16, i32, i64, f32, f64, StructType([i8]))

# Layouts that are written by hand leave these out. Each has a pattern that finds it in IR.
_RARE_TYPES: dict[Type, str] = {
    i128: r"\bi(6[5-9]|[7-9][0-9]|[0-9]{3,})\b",
    f16: r"\b(half|bfloat)\b",
    f128: r"\b(ppc_)?fp128\b",
    x86_f80: r"\bx86_fp80\b",
    **{VectorType(i8, size): r"<[0-9]+ x " for size in (2, 4, 8, 16, 32, 64)},
}


class _Measures(NamedTuple):
    size: int
    store_size: int
    bits: int
    align: int
    preferred_align: int
    offsets: tuple[int, ...]


def _scratch_module(layout: str) -> Module:
    module = Module._blank("", None)
    module.data_layout = layout
    return module


@lru_cache(maxsize=4096)
def _measure(layout: str, type: Type) -> _Measures:
    return _Measures(*_core.measure_type(_scratch_module(layout), type))


class DataLayout(Data, frozen=True):
    """How a target lays out values, from a string such as `Module.data_layout`. All is in bytes."""

    text: str

    def __post_init__(self) -> None:
        _scratch_module(self.text)

    def _measures(self, type: Type) -> _Measures:
        if not isinstance(type, Type):
            raise OperandError(f"expected a type, not {describe(type)}")
        return _measure(self.text, type)

    def size_of(self, type: Type) -> int:
        """Return the distance between values in an array, as C's `sizeof` does."""
        return self._measures(type).size

    def store_size_of(self, type: Type) -> int:
        """Return how much a store may write, which leaves out padding at the end."""
        return self._measures(type).store_size

    def bits_of(self, type: Type) -> int:
        """Return the number of bits in a value."""
        return self._measures(type).bits

    def align_of(self, type: Type) -> int:
        """Return the alignment that the ABI demands."""
        return self._measures(type).align

    def preferred_align_of(self, type: Type) -> int:
        """Return the alignment that variables get."""
        return self._measures(type).preferred_align

    def offset_of(self, type: StructType, field: int) -> int:
        """Return where a field of a struct starts."""
        offsets = self._measures(type).offsets
        if not offsets:
            raise OperandError(f"{type} has no fields")
        return offsets[as_int(field, 0, len(offsets) - 1, f"a field of {type}")]

    def pointer_size(self, address_space: int = 0) -> int:
        """Return the size of a pointer."""
        return self.size_of(PointerType(address_space))

    @property
    def is_big_endian(self) -> bool:
        """Whether the most significant byte comes first."""
        return _core.is_big_endian(_scratch_module(self.text))

    def __str__(self) -> str:
        return self.text


def layout_conflict(module: Module, layout: DataLayout) -> str | None:
    """Say how the module's own layout puts values elsewhere than `layout` does, if it does."""
    if module.data_layout in ("", layout.text):
        return None
    own = DataLayout(module.data_layout)
    if own.is_big_endian != layout.is_big_endian:
        return "the order of bytes differs"
    for type in _COMMON_TYPES:
        if conflict := _conflict_over(type, own, layout):
            return conflict
    # Printing is slow, but hardly any module comes this far.
    text = str(module)
    spaces = sorted(
        {int(number) for number in re.findall(r"\bptr addrspace\(([0-9]{1,7})\)", text)}
    )
    used = [type for type, pattern in _RARE_TYPES.items() if re.search(pattern, text)]
    conflicts = (_conflict_over(type, own, layout) for type in (*used, *map(PointerType, spaces)))
    return next(filter(None, conflicts), None)


def _conflict_over(type: Type, own: DataLayout, layout: DataLayout) -> str | None:
    if (size := own.size_of(type)) != layout.size_of(type):
        return f"{type} has {size} bytes in the module, but {layout.size_of(type)} on the target"
    if (align := own.align_of(type)) != (wanted := layout.align_of(type)):
        return f"{type} is aligned to {align} in the module, but to {wanted} on the target"
    return None
