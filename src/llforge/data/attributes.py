"""Attributes of functions, results, parameters, calls and global variables."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any, TypeAlias

from ..errors import OperandError, describe
from .arguments import as_int, as_pairs, as_tuple
from .attribute_kinds import AttributeName
from .base import Data, set_field
from .types import IntType, Type, quote

__all__ = ["Attribute", "Range", "StringAttribute"]

_ALIGNMENTS = {"align": 1 << 32, "alignstack": 256}
_SIZES = {"dereferenceable", "dereferenceable_or_null"}
_TYPED = {"byref", "byval", "elementtype", "inalloca", "preallocated", "sret"}
_SPELT = {"allockind", "allocsize", "captures", "memory", "nofpclass", "uwtable", "vscale_range"}


class Range(Data, frozen=True):
    """The integers from `lower` up to but not including `upper`, wrapping around."""

    type: IntType
    lower: int
    upper: int

    def __post_init__(self) -> None:
        if not isinstance(self.type, IntType):
            raise OperandError(f"a range needs an integer type, not {describe(self.type)}")
        half = 1 << self.type.bits - 1
        for field in ("lower", "upper"):
            end = as_int(
                getattr(self, field), -half, 2 * half - 1, f"an end of a {self.type} range"
            )
            set_field(self, field, end - 2 * half if end >= half else end)

    def __contains__(self, value: int) -> bool:
        size = 1 << self.type.bits
        return (value - self.lower) % size < (self.upper - self.lower) % size


AttributeValue: TypeAlias = int | str | Type | Range | Sequence[tuple[int, int]] | None


class Attribute(Data, frozen=True):
    """One of LLVM's own attributes.

    | `value` | for |
    |---|---|
    | None | most, such as `nounwind` |
    | an int | `align`, `alignstack`, `dereferenceable`, `dereferenceable_or_null` |
    | a type | `byval`, `byref`, `sret`, `inalloca`, `preallocated`, `elementtype` |
    | a `Range` | `range` |
    | pairs of offsets | `initializes` |
    | what IR has in brackets, as `"argmem: read"` | `memory`, `captures`, `nofpclass`, `allockind`, `allocsize`, `uwtable`, `vscale_range` |
    """  # noqa: E501

    name: AttributeName | str
    value: AttributeValue = None

    def __post_init__(self) -> None:
        set_field(self, "name", AttributeName(self.name))
        set_field(self, "value", _checked_value(self.name, self.value))

    def __str__(self) -> str:
        match self.value:
            case None | "":
                return str(self.name)
            case Range(type, lower, upper):
                return f"range({type} {lower}, {upper})"
            case tuple(ranges):
                return f"{self.name}({', '.join(map(str, ranges))})"
        if self.name == "allockind":
            return f'allockind("{self.value}")'
        return f"align {self.value}" if self.name == "align" else f"{self.name}({self.value})"


def _checked_value(name: str, value: Any) -> Any:
    if name in _ALIGNMENTS:
        if as_int(value, 1, _ALIGNMENTS[name], name).bit_count() != 1:
            raise OperandError(f"{name} must be a power of two, not {value}")
        return int(value)
    if name in _SIZES:
        return as_int(value, 1, (1 << 64) - 1, name)
    if name == "initializes":
        return as_pairs(value, "the ranges of initializes")
    if name in _SPELT and isinstance(value, int | None):
        return "" if value is None else str(value)
    expected, what = (
        (Type, "a type") if name in _TYPED
        else (Range, "a Range") if name == "range"
        else (str, "its arguments as text") if name in _SPELT
        else (type(None), "no value")
    )  # fmt: skip
    if not isinstance(value, expected):
        raise OperandError(f"the attribute {name} takes {what}, not {describe(value)}")
    return value


class StringAttribute(Data, frozen=True):
    """A free-form attribute, such as `"target-cpu"="znver4"`."""

    name: str
    value: str = ""

    def __post_init__(self) -> None:
        if not (isinstance(self.name, str) and isinstance(self.value, str)):
            raise OperandError(f"a string attribute holds two strings, not {describe(self)}")

    def __str__(self) -> str:
        return f"{quote(self.name)}={quote(self.value)}" if self.value else quote(self.name)


AnyAttribute: TypeAlias = Attribute | StringAttribute
AttributeLike: TypeAlias = Attribute | StringAttribute | str
"""An attribute, or its text in IR if that names no type: `"align 8"`, `"memory(none)"`."""

_CLASSES = frozenset({Attribute, StringAttribute})


def as_attribute(attribute: AttributeLike) -> AnyAttribute:
    """Return the attribute that `attribute` is or spells."""
    if isinstance(attribute, Attribute | StringAttribute):
        return attribute
    if not isinstance(attribute, str):
        raise OperandError(f"expected an attribute, not {describe(attribute)}")
    if pair := re.fullmatch(r'"([^"\\]*)"(?:="([^"\\]*)")?', attribute):
        return StringAttribute(pair[1], pair[2] or "")
    if parts := re.fullmatch(r'(\w+)(?: (\d+)|\("?(.*?)"?\))', attribute):
        value = parts[2] or parts[3]
        return Attribute(parts[1], int(value) if value.isdecimal() else value)
    if "-" in attribute:
        raise OperandError(
            f"{attribute!r} is none of LLVM's own attributes; "
            f"for a free-form one, write StringAttribute({attribute!r}, value)"
        )
    return Attribute(attribute)


def as_attributes(attributes: Iterable[AttributeLike] | str) -> tuple[AnyAttribute, ...]:
    """Return a set of attributes as a tuple, in a fixed order so that equal sets are equal."""
    if type(attributes) is tuple and _CLASSES.issuperset(map(type, attributes)):
        return _in_order(attributes)
    if isinstance(attributes, Attribute | StringAttribute | str):
        return (as_attribute(attributes),)
    return _in_order(tuple(map(as_attribute, as_tuple(attributes, "attributes"))))


@lru_cache(maxsize=4096)
def _in_order(attributes: tuple[AnyAttribute, ...]) -> tuple[AnyAttribute, ...]:
    by_name = {(isinstance(a, StringAttribute), a.name): a for a in attributes}
    return tuple(by_name[key] for key in sorted(by_name))
