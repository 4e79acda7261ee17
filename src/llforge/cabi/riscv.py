"""The conventions of 64-bit RISC-V, which differ in the floats that their registers take."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from typing import ClassVar

from ..data import ArrayType, Attribute, FloatType, IntType, StructType, f128, i32, i64, i128, ptr
from .passing import CLayout, Convention, Member, Passing, extended, in_callers_memory


class LP64(Convention):
    """Up to 16 bytes go in integer registers, and all else by the address of a copy."""

    name = "RISC-V lp64"
    recorded_abi = "lp64"
    long_double = f128
    char_is_signed = False
    float_size: ClassVar[int] = 0
    """The size of the widest float that goes in a floating-point register."""

    def __init__(self) -> None:
        self._free_integers = 8
        self._free_floats = 8

    def result(self, c_layout: CLayout) -> Passing:
        """Decide how the result comes back: as it would go if it were the first argument."""
        if c_layout.size > 16:
            self._free_integers -= 1
            return in_callers_memory(c_layout)
        passing = type(self)().argument(c_layout)
        return passing._replace(mode="reread") if passing.mode == "split" else passing

    def argument(self, c_layout: CLayout) -> Passing:
        """Decide how the next argument is passed."""
        fields = self._flattened(c_layout)
        floats = sum(isinstance(field.c_layout.ir, FloatType) for field in fields)
        integers = len(fields) - floats
        if 0 < floats <= self._free_floats and integers <= self._free_integers:
            self._free_floats -= floats
            self._free_integers -= integers
            return _by_fields(fields) if c_layout.members else Passing("as_is", c_layout.ir)
        needed = 2 if 8 < c_layout.size <= 16 else 1
        self._free_integers = max(self._free_integers - needed, 0)
        return _as_integers(c_layout)

    def variadic_argument(self, c_layout: CLayout) -> Passing:
        """These never go in floating-point registers, so nothing is left to count."""
        return _as_integers(c_layout)

    def _flattened(self, c_layout: CLayout) -> list[Member]:
        """Return the value's one or two scalars, if each is a number that fits a register."""
        if c_layout.size > 16:
            return []
        fields = list(islice(_leaves(c_layout, 0), 3))
        fit = all(self._fits_a_register(field.c_layout) for field in fields)
        return fields if fit and len(fields) <= 2 else []

    def _fits_a_register(self, leaf: CLayout) -> bool:
        if isinstance(leaf.ir, FloatType):
            return leaf.size <= self.float_size
        return isinstance(leaf.ir, IntType) and leaf.size <= 8  # A pointer does not count.


class LP64E(LP64):
    """It has fewer registers, which LLVM sees to."""

    name = "RISC-V lp64e"
    recorded_abi = "lp64e"


class LP64F(LP64):
    """A struct of a float and at most one other number is flattened, while registers last."""

    name = "RISC-V lp64f"
    recorded_abi = "lp64f"
    float_size = 4


class LP64D(LP64):
    """As lp64f, with doubles too."""

    name = "RISC-V lp64d"
    recorded_abi = "lp64d"
    float_size = 8


def _leaves(c_layout: CLayout, offset: int) -> Iterator[Member]:
    """Yield each scalar with its offset. A union is never flattened, and comes whole."""
    if c_layout.is_union or not c_layout.members:
        yield Member(c_layout, offset)
        return
    for inner, start, count in c_layout.members:
        for index in range(count):
            yield from _leaves(inner, offset + start + index * inner.size)


def _by_fields(fields: list[Member]) -> Passing:
    if len(fields) == 1:
        return Passing("reread", fields[0].c_layout.ir)
    # The offsets place the fields. The type is packed as clang's is, so that calls can be inlined.
    is_packed = any(field.offset % field.c_layout.align for field in fields)
    carrier = StructType([field.c_layout.ir for field in fields], packed=is_packed)
    return Passing("split", carrier, offsets=tuple(field.offset for field in fields))


def _as_integers(c_layout: CLayout) -> Passing:
    if c_layout.ir == i32:  # Registers hold even an unsigned one extended by its sign.
        return Passing("as_is", i32, (Attribute("signext"),))
    if not c_layout.members:
        return extended(c_layout)
    if c_layout.size > 16:
        return Passing("by_address", ptr)
    if c_layout.size <= 8:
        return Passing("reread", i64)
    return Passing("reread", i128 if c_layout.align == 16 else ArrayType(i64, 2))
