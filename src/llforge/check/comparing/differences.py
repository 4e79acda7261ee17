"""Where the outcomes of two calls differ."""

from __future__ import annotations

import math
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ...data import ArrayType, ConstantFloat, FloatType, IntType, StructType, Type, VectorType
from ...data.types import spell_name
from ...errors import Error
from ...ir import Module
from ...target import DataLayout
from ..pairs import without_names
from ..values import assemble, from_bits, members_of, scalars_of, show
from .calls import Outcome


class Region(NamedTuple):
    """A buffer or variable, and what it holds on each side before the call."""

    type: Type
    initial: Sequence[bytes]


class Finding(NamedTuple):
    """One place in which two calls differ. `text` is a sentence about it."""

    where: str
    before: Any
    after: Any
    text: str


def shared_variables(first: Module, second: Module) -> dict[str, Type]:
    """Return the writable variables that both modules define alike, and that hold only numbers."""

    def writable(module: Module) -> dict[str, Type]:
        return {
            each.name: without_names(each.value_type)
            for each in module.globals
            if each.name and not (each.is_declaration or each.is_constant)
        }

    others = writable(second)
    same = {name: type for name, type in writable(first).items() if others.get(name) == type}
    return {name: type for name, type in same.items() if _holds_numbers(type)}


def _holds_numbers(type: Type) -> bool:
    if isinstance(type, StructType):
        return all(map(_holds_numbers, type.fields or ()))
    if isinstance(type, VectorType):  # Lanes of other sizes are packed as bits.
        return getattr(type.element, "bits", 0) in (8, 16, 32, 64)
    return (
        _holds_numbers(type.element)
        if isinstance(type, ArrayType)
        else isinstance(type, IntType | FloatType)
    )


def in_ending(
    result: Type, before: Outcome, after: Outcome, ignored: Collection[int]
) -> Finding | None:
    """Compare the results but for the `ignored` lanes, or the errors that took their place."""
    scalars = scalars_of(result)
    if before.error or after.error:
        if (type(before.error), str(before.error)) == (type(after.error), str(after.error)):
            return None
    elif set(_unequal(scalars, before.result, after.result)) <= set(ignored):
        return None

    def ending(outcome: Outcome) -> tuple[Any, str]:
        if error := outcome.error:
            said = str(error).partition("\n")[0]
            if not isinstance(error, Error):
                return error, f"raises {type(error).__name__}({said!r})"
            return error, f"fails ({said})"
        value = assemble(result, map(_scalar, scalars, outcome.result))
        return value, f"gives {show(value)}" if scalars else "returns"

    (first, did), (second, does) = ending(before), ending(after)
    return Finding("result", first, second, f"before {did}, but after {does}")


def in_effects(
    regions: Mapping[int | str, Region], layout: DataLayout, before: Outcome, after: Outcome
) -> Finding | None:
    """Compare what the calls wrote and printed."""
    written = before.written or {}, after.written or {}
    for key, (type, initial) in regions.items():
        contents = [side.get(key, start) for side, start in zip(written, initial, strict=True)]
        if contents[0] == contents[1] or not any(key in side for side in written):
            continue
        scalars = scalars_of(type)
        bits = [list(_read(type, layout, content, 0)) for content in contents]
        for index in _unequal(scalars, *bits):
            where = f"argument {key + 1}" if isinstance(key, int) else f"@{spell_name(key)}"
            first, second = ([*map(from_bits, scalars, each)] for each in bits)
            place = where if members_of(type) is None else f"element {index} of {where}"
            old, new = show(first[index]), show(second[index])
            text = f"before leaves {old} in {place}, but after leaves {new}"
            return Finding(where, assemble(type, iter(first)), assemble(type, iter(second)), text)
    if before.printed != after.printed:
        text = f"before prints {show(before.printed)}, but after prints {show(after.printed)}"
        return Finding("output", before.printed, after.printed, text)
    return None


def _scalar(type: Type, value: int | str | None) -> object:
    return from_bits(type, value) if isinstance(value, int) else value


def _unequal(types: Sequence[Type], first: Sequence[Any], second: Sequence[Any]) -> Iterator[int]:
    """LangRef leaves the sign and payload of most NaNs open, so all are equal."""
    for index, (type, *pair) in enumerate(zip(types, first, second, strict=True)):
        if pair[0] != pair[1] and not (
            isinstance(type, FloatType)
            and all(math.isnan(ConstantFloat(type, bits).value) for bits in pair)
        ):
            yield index


def _read(type: Any, layout: DataLayout, content: bytes, start: int) -> Iterator[int]:
    """Yield the bits of each scalar, which leaves the padding out."""
    if isinstance(type, StructType):
        for index, field in enumerate(type.fields or ()):
            yield from _read(field, layout, content, start + layout.offset_of(type, index))
    elif isinstance(type, ArrayType | VectorType):
        stride = layout.size_of(type.element)
        for index in range(type.count):
            yield from _read(type.element, layout, content, start + index * stride)
    else:
        stored = content[start : start + (type.bits + 7) // 8]
        yield int.from_bytes(stored, sys.byteorder) % (1 << type.bits)
