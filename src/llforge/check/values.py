"""IR values as flat lists of scalars, and as the Python values that reports hold."""

from __future__ import annotations

import math
from array import array
from collections.abc import Iterator, Sequence
from typing import Any

from ..data import (
    ArrayType,
    ConstantFloat,
    ConstantInt,
    FloatType,
    IntType,
    Poison,
    StructType,
    Type,
    VectorType,
    const,
    i1,
    void,
)

_MOST_SHOWN = 16


def members_of(type: Type) -> Sequence[Type] | None:
    """Return the types in a struct, array or fixed vector, and None for any other type."""
    if isinstance(type, StructType):
        return type.fields
    if isinstance(type, ArrayType) or (isinstance(type, VectorType) and not type.scalable):
        return [type.element] * type.count
    return None


def count_scalars(type: Type) -> int:
    """Return the length of `scalars_of(type)`, without making that list."""
    if isinstance(type, StructType) and type.fields is not None:
        return sum(map(count_scalars, type.fields))
    if isinstance(type, ArrayType) or (isinstance(type, VectorType) and not type.scalable):
        return type.count * count_scalars(type.element)
    return int(type != void)


def scalars_of(type: Type) -> list[Type]:
    """Return the type of each lane, field and element, in order."""
    members = members_of(type)
    if members is None:
        return [] if type == void else [type]
    return [scalar for member in members for scalar in scalars_of(member)]


def assemble(type: Type, scalars: Iterator[object]) -> Any:
    """Make a value of the next scalars: a tuple for a vector or aggregate, None for void."""
    members = members_of(type)
    if members is None:
        return None if type == void else next(scalars)
    return tuple([assemble(member, scalars) for member in members])


def from_bits(type: Type, bits: int) -> object:
    """Return a number as a call from Python would, or as a constant if no `float` is equal."""
    if isinstance(type, FloatType):
        exact = ConstantFloat(type, bits)
        is_kept = math.isnan(exact.value) or const(type, exact.value) == exact
        return exact.value if is_kept else exact
    assert isinstance(type, IntType)
    return bool(bits) if type == i1 else ConstantInt(type, bits).signed


def show(value: object) -> str:
    """Write a value for a report."""
    match value:
        case Poison():
            return "poison"
        case bool():
            return str(value).lower()
        case int() if value.bit_length() > 128:
            return hex(value)
        case tuple():
            return f"({', '.join(map(show, value))})"
        case array() | list():
            rest = f", ... {len(value)} in all" if len(value) > _MOST_SHOWN else ""
            return f"[{', '.join(map(show, value[:_MOST_SHOWN]))}{rest}]"
        case bytes() if len(value) > 4 * _MOST_SHOWN:
            return f"{value[: 4 * _MOST_SHOWN]!r} ... {len(value)} bytes in all"
    return str(value)


def show_arguments(names: Sequence[str], args: Sequence[object]) -> str:
    """Write a call's arguments for a report, as in "for %x = 1, %y = 2"."""
    pairs = [f"{name} = {show(value)}" for name, value in zip(names, args, strict=True)]
    return f"for {', '.join(pairs)}" if pairs else "with no arguments"
