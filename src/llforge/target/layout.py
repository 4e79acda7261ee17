"""Sizes and alignments."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

from .. import _core
from ..data import PointerType, StructType, Type
from ..data.arguments import as_int
from ..data.base import Data
from ..errors import OperandError, describe
from ..ir import Module

__all__ = ["DataLayout"]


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
