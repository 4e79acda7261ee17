"""Whether a buffer's items are values of an IR type, going by the format that PEP 3118 defines."""

from __future__ import annotations

import math
import re
import struct
import sys
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from ..data import (
    ArrayType,
    IntType,
    PointerType,
    StructType,
    Type,
    VectorType,
    bf16,
    f16,
    f32,
    f64,
    f128,
    i1,
    i8,
    x86_f80,
)
from ..ir.triples import host_triple, parse_triple
from ..target import DataLayout, Target
from .usages import Unsigned, type_of

_SIGNED_CODES, _UNSIGNED_CODES, _POINTER_CODES = "bhilqn", "BHILQNPc", "PLQN"
LONG_DOUBLE = f128 if parse_triple(host_triple()).architecture == "aarch64" else x86_f80
# No buffer has a code for bfloat, so its bits may come as integers; "E" stands for a tensor's.
_CODES: dict[Type, str] = {i1: "?", f16: "e", bf16: "HhE", f32: "f", f64: "d", LONG_DOUBLE: "g"}
_FOREIGN_ORDERS = (">", "!") if sys.byteorder == "little" else ("<",)
_TOKEN = re.compile(
    r"(?P<order>[@=<>!^])|\((?P<shape>[\d,]+)\)|(?P<count>\d+)|:[^:]*:|\s"
    r"|(?P<code>T\{|\}|X\{\}|Z[efdg]|.)",
    re.DOTALL,
)
_SAME_AS = {"s": "B", "z": "P", "Z": "P", "O": "P", "X{}": "P", "w": "I", "u": "I"}


class _Scalar(NamedTuple):
    offset: int
    size: int
    codes: str


class _Item(NamedTuple):
    scalars: list[_Scalar]
    size: int
    align: int


def codes_for(type: Type, is_unsigned: bool) -> str:
    """Return the `struct` codes that can stand for a scalar type; none for any other."""
    if isinstance(type, IntType) and type != i1:
        return _UNSIGNED_CODES + ("" if is_unsigned else _SIGNED_CODES)
    return _POINTER_CODES if isinstance(type, PointerType) else _CODES.get(type, "")


@lru_cache(maxsize=256)
def items_fit(element: Type | Unsigned, format: str) -> bool:
    """Whether items of `format`, which have the size of `element`, hold its numbers in place."""
    wanted = list(_scalars_of(Target().layout, type_of(element), isinstance(element, Unsigned), 0))
    # Before Python 3.12, ctypes gives each field a byte order, and leaves the padding out.
    may_lack_padding = "<" in format and "x" not in re.sub(":[^:]*:", "", format)
    try:
        layouts = [_Reader(format, False), *[_Reader(format, True)] * may_lack_padding]
        return any(_matches(wanted, reader.read_fields().scalars) for reader in layouts)
    except struct.error:
        return False


def has_foreign_order(format: str) -> bool:
    """Whether a format says that numbers are stored with their bytes the other way round."""
    return any(order in re.sub(":[^:]*:", "", format) for order in _FOREIGN_ORDERS)


def _matches(wanted: list[_Scalar], given: list[_Scalar]) -> bool:
    if all(scalar.codes in "Bc" for scalar in given):  # Raw bytes, which say nothing.
        return True
    code_at = {(scalar.offset, scalar.size): scalar.codes for scalar in given}
    filled = {scalar.offset + n for scalar in given for n in range(scalar.size)}
    return all(
        code_at.get((offset, size), "!") in (codes + "?" if size == 1 else codes)
        or (size == 1 and offset not in filled)  # Front ends write padding as bytes.
        for offset, size, codes in wanted
    )


def _scalars_of(layout: DataLayout, type: Type, is_unsigned: bool, at: int) -> Iterator[_Scalar]:
    if isinstance(type, StructType):
        for index, field in enumerate(type.fields or ()):
            yield from _scalars_of(layout, field, is_unsigned, at + layout.offset_of(type, index))
    elif isinstance(type, VectorType) and layout.bits_of(type.element) % 8:
        yield _Scalar(at, layout.store_size_of(type), codes_for(i8, is_unsigned))
    elif isinstance(type, ArrayType | VectorType):
        first = list(_scalars_of(layout, type.element, is_unsigned, at))
        stride = layout.size_of(type.element)
        for index in range(type.count):
            yield from (scalar._replace(offset=scalar.offset + index * stride) for scalar in first)
    else:
        yield _Scalar(at, layout.size_of(type), codes_for(type, is_unsigned))


class _Reader:
    """Lays out a format. With `aligns_all`, fields are aligned whatever their byte order says."""

    def __init__(self, format: str, aligns_all: bool) -> None:
        self._tokens = _TOKEN.finditer(format)
        self._aligns_all, self._order = aligns_all, "@"

    def read_fields(self) -> _Item:
        """Read up to the end of a struct."""
        scalars: list[_Scalar] = []
        size, align = 0, 1
        while field := self._read_field():
            start = size + -size % field.align
            scalars += (each._replace(offset=start + each.offset) for each in field.scalars)
            size, align = start + field.size, max(align, field.align)
        return _Item(scalars, size + -size % align if self._aligns_all else size, align)

    def _read_field(self) -> _Item | None:
        count = 1
        for token in self._tokens:
            self._order = token["order"] or self._order
            if repeat := token["shape"] or token["count"]:
                count *= math.prod(int(each) for each in repeat.split(",") if each)
            elif code := token["code"]:
                return None if code == "}" else _repeated(self._read_item(code), count)
        return None

    def _read_item(self, code: str) -> _Item:
        if code == "T{":
            return self.read_fields()
        if code == "x":
            return _Item([], 1, 1)
        if code == "&":
            self._read_field()
            return self._read_item("P")
        if len(code) == 2:  # A complex number.
            return _repeated(self._read_item(code[1]), 2)
        code = _SAME_AS.get(code, code)
        is_native = self._order in "@^" or code in "PnN"
        size = 16 if code == "g" else struct.calcsize(code if is_native else "=" + code)
        is_swapped = size > 1 and self._order in _FOREIGN_ORDERS
        align = size if self._aligns_all or self._order == "@" else 1
        return _Item([_Scalar(0, size, "!" if is_swapped else code)], size, align)


def _repeated(item: _Item, count: int) -> _Item:
    stride = item.size + -item.size % item.align if count > 1 else item.size
    scalars = [s._replace(offset=s.offset + n * stride) for n in range(count) for s in item.scalars]
    return _Item(scalars, stride * count, item.align)
